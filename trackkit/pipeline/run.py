"""`track` and `iter_tracks`: a whole video in one call."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

from trackkit.counting import Counter
from trackkit.errors import InputError
from trackkit.files import Interrupted, PathLike, logger, refuse_overwriting
from trackkit.pipeline.job import Job, JobOptions, TrackedFrame
from trackkit.pipeline.offline import with_hindsight
from trackkit.pipeline.outputs import Outputs
from trackkit.pipeline.resuming import Progress, Resumer
from trackkit.pipeline.stopping import Stop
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

    Example:
        `track("street.mp4", classes="person", out="tracks.csv").tracks` is the number of IDs.
    """
    started, is_offline = time.perf_counter(), refine or link
    if link and options.get("tracker") is None:
        options["tracker"] = "tracklets"
    job = Job(source, **options)
    live, tally = job.source.live, Tally(zones, counts, events, job.class_names)
    if (refine and link) or (is_offline and (live or checkpoint)):
        raise InputError("--refine and --link exclude each other, a live source and --checkpoint.")
    files = {"out": out, "render": render, "events": events, "save_detections": save_detections}
    refuse_overwriting([*files.values(), counts, checkpoint], [*job.inputs, tally.file])
    resumer = None if checkpoint is None else Resumer(checkpoint, job, tally.counter, files, format)
    before = resumer.progress if resumer else Progress() if live else None

    with ExitStack() as stack:
        stop = stack.enter_context(Stop(live.stop) if live else Stop())
        outputs = Outputs(stack, job, files, format, tally, before)
        done, draws = outputs.progress["frames"], render is not None
        running = job.frames(draws and not is_offline, done, resumer.start if resumer else 0.0)
        frames = outputs.saving_detections(stop.until(stack.enter_context(closing(running))))
        frames = with_progress(frames, "Tracking", job.length and job.length - done, progress)
        for frame in with_hindsight(job, frames, link, draws) if is_offline else frames:
            outputs.write(frame, is_guess=frame.detections is None and not is_offline)
            if resumer and resumer.is_due():
                resumer.save(outputs.writers, **outputs.progress)
        if resumer:
            resumer.save(outputs.writers, **outputs.progress)
        if stop.has_cut and not live:
            if resumer:
                logger.warning("Stopped early. Run the same again to carry on.")
            raise Interrupted
    if resumer and not live:
        resumer.finish()
    count, ids, boxes = (outputs.progress[name] for name in ("frames", "last_id", "boxes"))
    seconds = time.perf_counter() - started
    return Summary(count, ids, boxes, job.fps, seconds, tally.totals(), outputs.video)


def iter_tracks(
    source: PathLike | int | None = None, **options: Unpack[JobOptions]
) -> Iterator[TrackedFrame]:
    """Like `track`, but yields each frame's `number`, `time`, `image`, `detections`, `tracks`."""
    return Job(source, **options).frames(with_images=True)
