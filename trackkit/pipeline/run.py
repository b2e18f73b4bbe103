"""`track` and `iter_tracks`: a whole video in one call."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Unpack

import cv2
import numpy as np

from trackkit.arrays import Image
from trackkit.drawing import Annotator, TopDownView
from trackkit.errors import InputError, unknown_name
from trackkit.files import PathLike, refuse_overwriting
from trackkit.io.video import VideoWriter
from trackkit.io.writers import TrackWriter
from trackkit.pipeline.job import Job, JobOptions, TrackedFrame
from trackkit.pipeline.offline import with_hindsight
from trackkit.progress import with_progress


@dataclass(frozen=True)
class Summary:
    """What a run did."""

    frames: int
    tracks: int
    boxes: int
    fps: float  # the source's frame rate, as given, read or assumed
    seconds: float


def track(
    source: PathLike | None = None,
    *,
    out: PathLike | None = None,
    render: PathLike | None = None,
    refine: bool = False,
    link: bool = False,
    progress: bool = False,
    **options: Unpack[JobOptions],
) -> Summary:
    """Track a source and write the results. A failed run leaves earlier files as they were.

    Args:
        source: a video, an image folder or a sequence folder; optional with `detections`.
        out: a .txt (MOTChallenge), .csv or .jsonl file for the tracks.
        render: a video file with boxes, IDs and trails.
        refine: give our best offline result, with hindsight.
        link: give that of the tracklet-linking paper instead.
        progress: show a progress bar on a terminal.
        detector: "yolox" (with `weights`), "motion", or a function of a BGR image.
        detections: a MOTChallenge file instead; by default a sequence's det/det.txt.
        classes: keep only these, by name or number.
        class_groups: lists of classes that may continue one another.
        tracker: a recipe's name, a TOML file, a `Recipe`, or a `Tracker` to take the recipe of.
        tracker_options: passed to `create_tracker`.
        reid: an ONNX ReID model, or a function of an image and boxes that gives embeddings.
        camera: a `Camera` or its file; adds metres to .csv and .jsonl, and a plan to the video.
        warps: a file of camera motion, one affine a frame.
        fps: overrides the source's frame rate and timestamps.
    """
    started = time.perf_counter()
    if refine and link:
        raise InputError("Give either --refine or --link, not both.")
    if link and options.get("tracker") is None:
        options["tracker"] = "tracklets"
    job = _open(source, options)
    refuse_overwriting([path for path in (out, render) if path is not None], job.inputs)
    if render is not None and job.source.frames is None:
        raise InputError(f"{source or 'A detections file'} has no frames to render on.")
    several = len(job.classes or job.class_names) > 1
    annotate = Annotator(round(2 * job.fps), job.class_names if several else ())
    plan = None
    frames = boxes = last_id = 0
    with ExitStack() as outputs:
        rows = (
            None
            if out is None
            else outputs.enter_context(TrackWriter(out, job.tracker.is_on_ground))
        )
        video = None if render is None else outputs.enter_context(VideoWriter(render, job.fps))
        is_offline, draws = refine or link, video is not None
        results = with_progress(
            job.frames(draws and not is_offline), "Tracking", job.length, progress
        )
        for frame in with_hindsight(job, results, link, draws) if is_offline else results:
            if rows:
                rows.write(frame.number, frame.tracks, frame.time)
            if video and frame.image is not None:
                picture = annotate(frame.image, frame.tracks)
                if job.tracker.is_on_ground:
                    plan = plan or TopDownView(len(picture), round(2 * job.fps))
                    picture = _beside(picture, plan(frame.tracks, job.tracker.camera))
                video.write(picture)
            frames, boxes = frame.number, boxes + len(frame.tracks)
            last_id = frame.tracks.ids.max(initial=last_id)
    return Summary(frames, int(last_id), boxes, job.fps, time.perf_counter() - started)


def iter_tracks(
    source: PathLike | None = None, **options: Unpack[JobOptions]
) -> Iterator[TrackedFrame]:
    """Like `track`, but yields each frame's `number`, `time`, `image`, `detections`, `tracks`."""
    return _open(source, options).frames(with_images=True)


def _beside(picture: Image, plan: Image) -> Image:
    return np.hstack([picture, cv2.resize(plan, (len(picture),) * 2)], dtype=np.uint8)


def _open(source: PathLike | None, options: JobOptions) -> Job:
    for name in sorted(options.keys() - JobOptions.__annotations__.keys()):
        raise unknown_name("option", name, [*JobOptions.__annotations__, "out", "render"])
    return Job(source, **options)
