"""`track` and `iter_tracks`: a whole video in one call."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, Unpack

from trackkit.counting import Counter
from trackkit.detections import as_detections
from trackkit.errors import InputError
from trackkit.files import Interrupted, PathLike, refuse_overwriting
from trackkit.io.live import name_of
from trackkit.io.video import VideoWriter
from trackkit.io.writers import DetectionWriter, TrackWriter
from trackkit.pipeline.film import painter
from trackkit.pipeline.job import Job, JobOptions, TrackedFrame
from trackkit.pipeline.offline import with_hindsight
from trackkit.pipeline.overlap import in_background
from trackkit.pipeline.resuming import Progress, Resumer
from trackkit.pipeline.stopping import stop_requests
from trackkit.pipeline.tally import Tally
from trackkit.progress import with_progress


@dataclass(frozen=True)
class Summary:
    """What a run did."""

    frames: int
    tracks: int
    boxes: int
    fps: float  # the source's frame rate, as given, read or assumed
    seconds: float
    counts: list[dict[str, Any]] = field(default_factory=list)  # the rows of the `counts` file
    video: Path | None = None


def track(
    source: PathLike | int | None = None,
    *,
    out: PathLike | None = None,
    format: str | None = None,
    render: PathLike | None = None,
    save_detections: PathLike | None = None,
    zones: PathLike | Counter | None = None,
    counts: PathLike | None = None,
    events: PathLike | None = None,
    checkpoint: PathLike | None = None,
    refine: bool = False,
    link: bool = False,
    progress: bool = False,
    **options: Unpack[JobOptions],
) -> Summary:
    """Track a source and write the results. A failed run leaves earlier files as they were.

    Args:
        source: a video, an image folder, a sequence folder, a URL or a camera's index.
        out: a .txt (MOTChallenge), .csv or .jsonl file for the tracks; "-" is standard output.
        format: "txt", "csv" or "jsonl", in place of what the suffix says.
        render: a video file with boxes, IDs and trails.
        save_detections: a CSV of the detector's boxes, to give later runs as `detections`.
        zones: lines and zones to count at: a TOML file, or a `Counter`.
        counts: a CSV of their totals.
        events: a CSV of each crossing, entry and exit.
        checkpoint: a file kept up to date, from which the same call carries on after a kill.
        refine: give our best offline result, with hindsight.
        link: give that of the tracklet-linking paper instead.
        progress: show a progress bar on a terminal.
        **options: where the boxes come from, and what follows them.

    Keyword Args:
        detector: as `create_detector` takes it, with `weights`, `device` and `classes`.
        batch: images in each call of the detector.
        detections: a MOTChallenge file instead; by default a sequence's det/det.txt.
        class_groups: lists of classes that may continue one another.
        tracker: a recipe's name, a TOML file, a `Recipe`, or a `Tracker` to take the recipe of.
        tracker_options: passed to `create_tracker`.
        reid: an ONNX ReID model, or a function of an image and boxes that gives embeddings.
        camera: a `Camera` or its file; adds metres to .csv and .jsonl, and a plan to the video.
        warps: a file of camera motion, one affine a frame.
        fps: overrides a recording's frame rate and timestamps.
        stride: detect on every Nth frame, and predict the boxes in between.
        patience: seconds to keep trying a live source after a break.
    """
    started, is_offline = time.perf_counter(), refine or link
    if link and options.get("tracker") is None:
        options["tracker"] = "tracklets"
    job = Job(source, **options)
    live, tally = job.source.live, Tally(zones, counts, events, job.class_names)
    if (refine and link) or (is_offline and (live or checkpoint)):
        raise InputError("--refine and --link exclude each other, a live source and --checkpoint.")
    if render is not None and job.source.frames is None:
        raise InputError("The source has no frames to render on.")
    files = {"out": out, "events": events, "save_detections": save_detections}
    refuse_overwriting([*files.values(), render, counts, checkpoint], [*job.inputs, tally.file])

    resumer, before = None, Progress()
    if checkpoint is not None:
        run = {name: path and Path(path).name for name, path in files.items()}
        origin = live.name if live else [Path(name_of(source)).name, job.length]
        resumer = Resumer(
            checkpoint, job, tally.counter, run | {"source": origin, "format": format}
        )
        before = resumer.progress
    in_place = bool(live or resumer)
    keep = {name: before.sizes.get(name, 0) if in_place else None for name in files}
    if render is not None and before.frames:  # a video cannot be added to
        render = Path(render).with_stem(f"{Path(render).stem}-from-{before.frames + 1}")

    reached = {name: getattr(before, name) for name in ("frames", "time", "boxes", "last_id")}
    with ExitStack() as stack:
        stopped = stack.enter_context(stop_requests(live.stop if live else lambda: None))
        writers: dict[str, Any] = {}
        if out is not None:
            writers["out"] = TrackWriter(
                out, job.tracker.is_on_ground, form=format, keep=keep["out"]
            )
        if save_detections is not None:
            writers["save_detections"] = DetectionWriter(save_detections, keep["save_detections"])
        video = None if render is None else VideoWriter(render, job.fps, in_place)
        for writer in filter(None, [*writers.values(), video]):
            stack.enter_context(writer)
        writers |= stack.enter_context(tally.writing(keep["events"]))
        encode, paint = (
            video and stack.enter_context(in_background(video.write)),
            painter(job, tally.counter),
        )

        running = job.frames(
            bool(video) and not is_offline, before.frames, resumer.start if resumer else 0.0
        )
        frames: Iterable[TrackedFrame] = stack.enter_context(closing(running))
        frames = _saving_detections(frames, writers.get("save_detections"))
        frames = with_progress(
            frames, "Tracking", job.length and job.length - before.frames, progress
        )
        if is_offline:
            frames = with_hindsight(
                job, takewhile(lambda _: not stopped.is_set(), frames), link, bool(video)
            )
        for frame in frames:
            tracks = frame.tracks
            tally.add(frame.number, tracks, frame.time)
            if out is not None:
                writers["out"].write(frame.number, tracks, frame.time)
            if encode:
                encode(paint(frame), frame.time)
            reached["frames"], reached["time"] = frame.number, frame.time
            reached["boxes"] += len(tracks)
            reached["last_id"] = int(tracks.ids.max(initial=reached["last_id"]))
            if resumer and resumer.is_due():
                resumer.save(writers, **reached)
            if stopped.is_set() and not is_offline:
                break
        if resumer:
            resumer.save(writers, **reached)
        if stopped.is_set() and not live:
            raise Interrupted
    if resumer and not live:
        resumer.finish()
    seconds, film = time.perf_counter() - started, None if render is None else Path(render)
    return Summary(
        reached["frames"],
        reached["last_id"],
        reached["boxes"],
        job.fps,
        seconds,
        tally.totals(),
        film,
    )


def iter_tracks(
    source: PathLike | int | None = None, **options: Unpack[JobOptions]
) -> Iterator[TrackedFrame]:
    """Like `track`, but yields each frame's `number`, `time`, `image`, `detections`, `tracks`."""
    return Job(source, **options).frames(with_images=True)


def _saving_detections(
    frames: Iterable[TrackedFrame], writer: DetectionWriter | None
) -> Iterator[TrackedFrame]:
    for frame in frames:
        if writer and frame.detections is not None:
            writer.write(frame.number, as_detections(frame.detections))
        yield frame
