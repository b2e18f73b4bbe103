"""`track` and `track_site`: a whole video, or all of a site's cameras, in one call."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.tracks import Tracks
from trackkit.io.site import Site
from trackkit.pipeline.camera_job import CameraJob, CameraOptions
from trackkit.pipeline.delay import Delay, lag_of
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.run import RunOptions, Summary, run, split_options
from trackkit.pipeline.site_job import SiteJob, SiteOptions
from trackkit.pipeline.synchronizing import SINGLE_CAMERA


class TrackOptions(RunOptions, CameraOptions, total=False):
    """See `track`."""


class TrackSiteOptions(RunOptions, SiteOptions, total=False):
    """See `track_site`."""


class TrackedFrame(NamedTuple):
    """One frame of a run."""

    number: int  # from 1
    time: float  # seconds; at 30 fps if the source does not give its rate
    image: Image | None
    detections: Any  # what `tracks.detection_index` points into; None between strides
    tracks: Tracks


def track(
    source: PathLike | int | None = None, *, link: bool = False, **options: Unpack[TrackOptions]
) -> Summary:
    """Track a source and write the results. A failed run leaves earlier files as they were.

    Args:
        source: a video, an image folder, a sequence folder, a URL or a camera's index.
        link: give the tracklet-linking paper's offline result.
        **options: the outputs, where the boxes come from, and what follows them.

    Keyword Args:
        out: a file for the tracks, in the format that its suffix names; "-" is standard output.
        format: such as "csv" or "kitti", in place of what the suffix says.
        render: a video file with boxes, IDs and trails.
        save_detections: a CSV of the detector's boxes, to give later runs as `detections`.
        zones: lines and zones to count at. All of `count`'s outputs and their options work here.
        checkpoint: a file kept up to date, from which the same call carries on after a kill.
        refine: give our best offline result, with hindsight.
        lag: seconds by which results come later, improved with that much hindsight.
        overwrite: replace a video that trackkit did not render, or a sequence's own files.
        progress: show a progress bar on a terminal.
        detector: as `create_detector` takes it, with `weights`, `device` and `classes`.
        batch: images in each call of the detector.
        detections: a file in any format instead; by default a sequence's det/det.txt.
        columns: that file's, such as "frame,x1,y1,x2,y2,score", in place of its header.
        image_size: width and height, where there are no frames to say.
        class_groups: lists of classes that may continue one another.
        tracker: a recipe's name, a TOML file, a `Recipe`, or a `Tracker` to take the recipe of.
        tracker_options: passed to `create_tracker`.
        reid: an ONNX ReID model, or a function of an image and boxes that gives embeddings.
        camera: a `Camera` or its file; adds metres to .csv and .jsonl, and a plan to the video.
        warps: a file of camera motion, one affine a frame.
        fps: overrides a recording's frame rate and timestamps.
        stride: detect on every Nth frame, and predict the boxes in between; or "auto", to detect
            only when needed and interpolate, with a `lag` of a second unless one is given.
        tiles: also detect in overlapping crops, for small objects: True, or their side in pixels.
        patience: the reconnect timeout of a live source, in seconds.

    Example:
        `track("street.mp4", classes="person", out="tracks.csv").tracks` is the number of IDs.
    """
    if link and options.get("tracker") is None:
        options["tracker"] = "tracklets"
    outputs, rest = split_options(options)
    return run(CameraJob(source, **rest), link, **outputs)


def iter_tracks(
    source: PathLike | int | None = None,
    *,
    lag: float | None = None,
    **options: Unpack[CameraOptions],
) -> Iterator[TrackedFrame]:
    """Like `track`, but yields each frame's `number`, `time`, `image`, `detections`, `tracks`."""
    job = CameraJob(source, **options)
    return _frames(job, _steps(job, lag))


def _steps(job: Job, lag: float | None) -> Iterator[TrackedStep]:
    seconds = lag_of(job, lag)
    return Delay(job, seconds, with_images=True).applied_to(job.steps()) if seconds else job.steps()


def _frames(job: CameraJob, steps: Iterator[TrackedStep]) -> Iterator[TrackedFrame]:
    for number, time, images, found, tracks, _ in steps:
        yield TrackedFrame(number, time, images[SINGLE_CAMERA], found.get(SINGLE_CAMERA), tracks)
    if job.feed.failure:
        raise InputError(job.feed.failure)


def track_site(rig: PathLike | Site, **options: Unpack[TrackSiteOptions]) -> Summary:
    """Follow everyone across a site's cameras.

    Args:
        rig: a rig file, or a data set's folder.
        **options: those of `track`, but for what the rig says of each camera.

    Keyword Args:
        out: a .csv or .jsonl file for the ground positions, or "-" for standard output.
        render: a video of the views beside a floor plan.
        save_detections: a folder, which gets CAMERA.csv for each.
        tracker: a `Recipe` across cameras or its TOML file, in place of the rig's settings.
        tracker_options: passed to `MultiCameraTracker`.
    """
    outputs, rest = split_options(options)
    return run(SiteJob(rig, **rest), **outputs)


def iter_site(
    rig: PathLike | Site, *, lag: float | None = None, **options: Unpack[SiteOptions]
) -> Iterator[TrackedStep]:
    """Like `track_site`, but yields each `TrackedStep`, with its `people`."""
    return _steps(SiteJob(rig, **options), lag)
