"""`count` and `render`: tracks that exist already, with their IDs as they are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import tee
from typing import Unpack

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.counting import Counter
from trackkit.counting.shapes import Shape
from trackkit.counting.steps import Steps, step_frames
from trackkit.counting.study import Row
from trackkit.data.trajectories import Rows
from trackkit.io.protection import RENDER_TAG, protect
from trackkit.io.video import VideoWriter
from trackkit.pipeline.job import TrackedStep
from trackkit.pipeline.rendering import Style, camera_painter, ground_painter
from trackkit.pipeline.stored import Stored, StoredOptions
from trackkit.pipeline.study_files import StudyFiles, study_options
from trackkit.pipeline.synchronizing import SINGLE_CAMERA, Moment
from trackkit.pipeline.threads import in_background


@dataclass(frozen=True)
class Tables:
    """A study's tables, as rows by column name. A number that is not known is NaN."""

    counts: list[Row]
    intervals: list[Row]
    events: list[Row]
    movements: list[Row]
    objects: list[Row]


def count(
    tracks: PathLike | Rows, video: PathLike | None = None, **options: Unpack[StoredOptions]
) -> Tables:
    """Count finished tracks, and write the files that are named.

    Args:
        tracks: boxes or ground positions with IDs, or a file of them in any format.
        video: their footage, or a rig file; it gives the frame rate, the start and the picture.
        **options: the lines and zones, the outputs, and how to read the tracks.

    Keyword Args:
        zones: lines and zones to count at: a TOML file, or a `Counter`, whose totals go on.
        counts: a CSV of their totals, or with `interval` of each interval's counts.
        events: a CSV of each crossing, entry and exit.
        movements: a CSV of the ways from one line or zone to the next.
        objects: a CSV with a row for each object.
        heatmap: a picture of where objects pass.
        dwell_heatmap: a picture of where they spend their time.
        report: an HTML file with all of these.
        interval: seconds, or text such as "15m".
        start: the date and time of the first frame.
        units: of speeds: "m/s", "km/h" or "mph".
        floor: draw the heatmaps on the floor, not on the frame.
        plan: a picture of the floor.
        plan_area: what that shows: x_min, y_min, x_max, y_max in metres.
        camera: a `Camera` or its file, for metres and speeds.
        fps: overrides the file's times and the video's frame rate.
        classes: keep only these, by name or number.
        columns: a table's, in place of its header.
        image_size: width and height, where there is no video to say.
        points: take x and y for pixels, as they are anyway if the zones are.
        overwrite: replace a video that trackkit did not render, or a sequence's own files.
    """
    stored = Stored(tracks, video, options)
    files = StudyFiles(stored.setting, study_options(options), keeps_rows=True)
    protect(files.paths.values(), stored.inputs + files.inputs, options.get("overwrite", False))
    _study(stored, files)
    return Tables(counts=files.study.totals(), movements=files.study.movements(), **files.rows)


def totals(stored: Stored, shapes: Mapping[str, Shape]) -> list[Row]:
    """Just the rows of `counts`, which is quicker, as no object is followed."""
    files = StudyFiles(stored.setting, {"zones": Counter(shapes)})
    _study(stored, files)
    return files.study.totals()


def _study(stored: Stored, files: StudyFiles) -> None:
    with files.writing(lambda name: None):
        for numbers, steps in stored.chunks():
            files.add(numbers.tolist(), steps)
        files.finish()


def render(
    tracks: PathLike | Rows,
    video: PathLike | None,
    out: PathLike,
    progress: bool = False,
    **options: Unpack[StoredOptions],
) -> Tables:
    """Draw finished tracks on their video, with any lines and zones and their running counts.

    Ground positions are drawn on a floor plan, beside the video or a rig's views if one is given.
    The options and the result are those of `count`.
    """
    stored = Stored(tracks, video, options)
    setting, files = stored.setting, StudyFiles(stored.setting, study_options(options), True)
    protect(
        [out, *files.paths.values()], stored.inputs + files.inputs, options.get("overwrite", False)
    )
    feeds = stored.feeds.feeds.values() if stored.feeds else ()
    if setting.has_boxes and not any(feed.source.frames for feed in feeds):
        raise InputError("Boxes need their video to be drawn on.")
    style = Style(files.counter, files.plan, files.study.units)
    if setting.has_boxes:
        camera = setting.cameras.get(SINGLE_CAMERA)
        names = setting.class_names if len(set(stored.rows.class_ids.tolist())) > 1 else ()
        has_plan = bool(camera or files.plan) and setting.is_on_ground
        paint = camera_painter(lambda: camera, has_plan, stored.fps, names, style)
    else:
        paint = ground_painter(setting.cameras, setting.area, style)
    counted = set(step_frames(stored.rows, stored.length).tolist())
    fps, length = (stored.feeds.fps, stored.feeds.length) if stored.feeds else (stored.fps, None)
    with (
        files.writing(lambda name: None),
        VideoWriter(out, options.get("fps") or fps, tag=RENDER_TAG) as writer,
        in_background(writer.write) as encode,
    ):
        for step, time in with_progress(_steps(stored), "Drawing", length, progress):
            if step.number in counted:
                files.add([step.number], Steps.of(step.tracks, time))
            encode(paint(step), step.time)
        files.finish()
    return Tables(counts=files.study.totals(), movements=files.study.movements(), **files.rows)


def _steps(stored: Stored) -> Iterator[tuple[TrackedStep, float]]:
    """Each moment of the footage with its tracks, and its time by the tracks' clock."""
    rows, last = stored.rows, int(stored.rows.frames.max(initial=0))
    frames = step_frames(rows)
    moments = stored.feeds.moments() if stored.feeds else (Moment(k, {}) for k in frames.tolist())
    moments, ahead = tee(moments)
    known = np.arange(min(frames.min(initial=1), 1), max(last, stored.length or 0) + 2)
    times, number = dict(zip(known.tolist(), stored.times(known).tolist(), strict=True)), 0
    for moment, tracks in zip(moments, rows.by_frame(m.number for m in ahead), strict=True):
        number, time = moment.number, times.get(moment.number, 0.0)
        shown_at = moment.time if moment.shots else time
        yield TrackedStep(number, shown_at, moment.images, {}, tracks), time
    if number < last or not number:
        raise InputError(f"The tracks go on to frame {last}, but the video has {number} frames.")
