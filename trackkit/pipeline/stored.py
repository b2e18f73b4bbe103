"""`count` and `render`: tracks that exist already, with their IDs as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import tee
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike, logger
from trackkit.core.progress import with_progress
from trackkit.counting.setting import Setting
from trackkit.counting.steps import Steps, in_chunks, step_frames
from trackkit.counting.study import Row
from trackkit.data.trajectories import Rows
from trackkit.detectors import class_ids_of
from trackkit.engine.clock import checked_fps
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.protection import RENDER_TAG, protect
from trackkit.io.reading import read_identified
from trackkit.io.site import View
from trackkit.io.sources import open_source
from trackkit.io.urls import short_name
from trackkit.io.video import VideoWriter
from trackkit.linking.timeline import frame_rate, frame_times
from trackkit.pipeline.feeds import Feed
from trackkit.pipeline.job import TrackedStep
from trackkit.pipeline.rendering import Style, camera_painter, ground_painter
from trackkit.pipeline.site_job import open_site
from trackkit.pipeline.study_files import StudyFiles, StudyOptions, study_options
from trackkit.pipeline.synchronizing import SINGLE_CAMERA, Feeds, Moment, SiteFeeds
from trackkit.pipeline.threads import in_background

EARLIEST_DATE = 1e8  # seconds; later times count from 1970, and so say when they were
STRAY_PERCENT = 0.1  # of the ground positions at each end, which the floor may leave out


class StoredOptions(StudyOptions, total=False):
    """See `count`."""

    camera: PathLike | Camera | None
    fps: float | None
    classes: Sequence[str | int] | str | None
    columns: str | Sequence[str] | None
    image_size: tuple[int, int] | None
    overwrite: bool


@dataclass(frozen=True)
class Tables:
    """A study's tables, as rows by column name. A number that is not known is NaN."""

    counts: list[Row]
    intervals: list[Row]
    events: list[Row]
    movements: list[Row]
    objects: list[Row]


class Stored:
    """A file's tracks, timed and put on the ground, and the footage that they come from."""

    def __init__(
        self, tracks: PathLike | Rows, video: PathLike | None, options: StoredOptions
    ) -> None:
        for name in sorted(options.keys() - StoredOptions.__annotations__.keys()):
            raise unknown_name("option", name, StoredOptions.__annotations__)
        self.feeds, area, cameras = _footage(video, options.get("fps"))
        feed = self.feeds and self.feeds.feeds.get(SINGLE_CAMERA)
        size = (feed.image_size if feed else None) or options.get("image_size")
        given = options.get("camera")
        if given is not None:
            camera = given if isinstance(given, Camera) else read_camera(given, image_size=size)
            camera.check_size(size := size or camera.image_size)
            cameras = {SINGLE_CAMERA: camera}
        rows = (
            tracks
            if isinstance(tracks, Rows)
            else read_identified(tracks, options.get("columns"), size)
        )
        rows = _chosen(rows, options.get("classes"))
        if rows.xyxy is not None and cameras.keys() - {SINGLE_CAMERA}:
            raise InputError("These tracks are one camera's boxes. Give its video, not a rig.")
        rows, start, knows_time = self._timed(rows, options.get("fps"))
        self.rows = rows = rows.on_ground(
            cameras.get(SINGLE_CAMERA) if rows.xyxy is not None else None
        )
        if rows.xy is not None and area is None:
            area = _extent(rows.xy, Setting(False, True, cameras=cameras).floor())
        if rows.xyxy is not None and size is None and len(rows):
            size = tuple(np.ceil(rows.xyxy[:, 2:].max(axis=0)).clip(1).astype(int).tolist())
        files = {"video": video, "tracks": tracks, "camera": given}
        self.inputs = [f for f in files.values() if isinstance(f, str | Path)]
        self.inputs += getattr(self.feeds, "files", [])
        origin = {k: short_name(f) for k, f in files.items() if isinstance(f, str | Path)}
        self.setting = Setting(
            rows.xyxy is not None,
            rows.xy is not None,
            knows_time,
            rows.class_names,
            size,
            cameras,
            area,
            start or (feed.source.start if feed else None),
            feed.first_image if feed else lambda: None,
            (origin or {"tracks": "tracks"})
            | {"frame rate": f"{self.fps:g}" + ", assumed" * (not knows_time)},
        )

    def times(self, frames: Ints) -> Floats:
        return (
            frame_times(self.rows, frames, self.fps) if len(self.rows) else (frames - 1) / self.fps
        )

    def _timed(self, rows: Rows, given: float | None) -> tuple[Rows, datetime | None, bool]:
        """By `given`, or else by their own times, or else by the video's rate."""
        feeds, start = self.feeds.feeds.values() if self.feeds else (), None
        own = None if given is not None else frame_rate(rows)
        fps = (
            given
            if given is not None
            else own or max((f.fps for f in feeds if f.knows_fps), default=None)
        )
        self.fps = checked_fps(DEFAULT_FPS if fps is None else fps)
        if fps is None and len(rows):
            logger.warning(
                "The frame rate is not known, so times and speeds stay empty. Give --fps."
            )
        if not own:
            velocity = None if rows.times is not None or given else rows.velocity
            return (
                rows.replace(times=(rows.frames - 1) / self.fps, velocity=velocity),
                None,
                fps is not None,
            )
        if rows.times[0] > EARLIEST_DATE:
            start = datetime.fromtimestamp(rows.times[0], UTC)
            rows = rows.replace(times=rows.times - rows.times[0])
        return rows, start, True


def count(
    tracks: PathLike | Rows, video: PathLike | None = None, **options: Unpack[StoredOptions]
) -> Tables:
    """Count finished tracks, and write the files that are named.

    Args:
        tracks: boxes or ground positions with IDs, or a file of them in any format.
        video: their footage, or a rig file; it gives the frame rate, the start and the picture.
        **options: the lines and zones, the outputs, and how to read the tracks.

    Keyword Args:
        zones: lines and zones to count at: a TOML file, or a `Counter`.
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
        overwrite: replace a video that trackkit did not render, or a sequence's own files.
    """
    stored = Stored(tracks, video, options)
    files = StudyFiles(stored.setting, study_options(options), keeps_rows=True)
    protect(files.paths.values(), stored.inputs + files.inputs, options.get("overwrite", False))
    length = stored.feeds.length if stored.feeds else None
    frames = step_frames(stored.rows, length or 0)
    with files.writing(lambda name: None):
        for numbers, steps in in_chunks(stored.rows, frames, stored.times(frames)):
            files.add(numbers.tolist(), steps)
        files.finish()
    return Tables(counts=files.study.totals(), movements=files.study.movements(), **files.rows)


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
    counted = set(step_frames(stored.rows, (stored.feeds and stored.feeds.length) or 0).tolist())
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
    known = np.arange(min(frames.min(initial=1), 1), last + 2)
    times, number = dict(zip(known.tolist(), stored.times(known).tolist(), strict=True)), 0
    for moment, tracks in zip(moments, rows.by_frame(m.number for m in ahead), strict=True):
        number, time = moment.number, times.get(moment.number, 0.0)
        shown_at = moment.time if moment.shots else time
        yield TrackedStep(number, shown_at, moment.images, {}, tracks), time
    if number < last or not number:
        raise InputError(f"The tracks go on to frame {last}, but the video has {number} frames.")


def _footage(
    video: PathLike | None, fps: float | None
) -> tuple[Feeds | None, Any, dict[str, Camera]]:
    if video is None:
        return None, None, {}
    if Path(video).suffix.lower() == ".toml":
        site = open_site(video)
        feeds = SiteFeeds(site)
        return feeds, site.area, feeds.cameras
    if (source := open_source(video)).live:
        raise InputError("Finished tracks go with a recording, not with a live source.")
    return Feeds({SINGLE_CAMERA: Feed(View(None, fps=fps), source)}), None, {}


def _chosen(rows: Rows, classes: Any) -> Rows:
    """Without what ground truth marks as not to be scored. A missing class is 0, as in tracking."""
    rows = rows.without_regions()
    if 0 < np.count_nonzero(rows.scores) < len(rows) and np.isin(rows.scores, (0, 1)).all():
        rows = rows[rows.scores != 0]
    rows = rows.replace(class_ids=rows.class_ids.clip(0), embeddings=None)
    if not classes:
        return rows
    return rows[np.isin(rows.class_ids, class_ids_of(classes, rows.class_names))]


def _extent(xy: Floats, in_view: Any) -> Any:
    known = xy[:: len(xy) // 100_000 + 1]
    known = known[np.isfinite(known).all(axis=1)]
    if not len(known):
        return in_view
    low, high = np.percentile(known, [STRAY_PERCENT, 100 - STRAY_PERCENT], axis=0)
    border = 0.05 * (high - low).max() + 0.5
    corners = np.array([low - border, high + border])
    return (corners if in_view is None else corners.clip(in_view[:2], in_view[2:])).ravel()
