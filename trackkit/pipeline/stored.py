"""Finished tracks, read and timed, with the footage that they come from."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trackkit.core.arrays import Floats, Ints
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike, logger
from trackkit.counting import Counter
from trackkit.counting.setting import Setting
from trackkit.counting.shapes import read_shapes
from trackkit.counting.steps import Steps, in_chunks, step_frames
from trackkit.data.shapes import POINT
from trackkit.data.trajectories import Rows, Trajectories
from trackkit.detectors import class_ids_of
from trackkit.engine.clock import checked_fps
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.reading import read_identified
from trackkit.io.site import View
from trackkit.io.sources import open_source
from trackkit.io.urls import short_name
from trackkit.linking.timeline import frame_rate, frame_times
from trackkit.pipeline.feeds import Feed
from trackkit.pipeline.site_job import is_site, open_site
from trackkit.pipeline.study_files import StudyOptions
from trackkit.pipeline.synchronizing import SINGLE_CAMERA, Feeds, SiteFeeds

EARLIEST_DATE = 1e8  # seconds; later times count from 1970, and so say when they were
POINT_SHARE = 0.005  # of the points' extent: half the side of a point's box
STRAY_PERCENT = 0.1  # of the ground positions at each end, which the floor may leave out


class StoredOptions(StudyOptions, total=False):
    """See `count`."""

    camera: PathLike | Camera | None
    fps: float | None
    classes: Sequence[str | int] | str | None
    columns: str | Sequence[str] | None
    image_size: tuple[int, int] | None
    points: bool
    overwrite: bool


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
        rows = _objects_of(rows)
        if rows.xyxy is None and rows.velocity is None and not cameras and _is_in_pixels(options):
            rows = as_points(rows)
        rows, start, knows_time = self._timed(rows, options.get("fps"))
        self.length = self.feeds.length if self.feeds else None
        check_fit(rows, bool(cameras.keys() - {SINGLE_CAMERA}), self.length)
        self._timing = rows[np.diff(rows.frames, prepend=rows.frames[:1] - 1) > 0]
        if classes := options.get("classes"):
            rows = rows[np.isin(rows.class_ids, class_ids_of(classes, rows.class_names))]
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
            self.fps,
            origin=(origin or {"tracks": "tracks"})
            | {"frame rate": f"{self.fps:g}" + ", assumed" * (not knows_time)},
        )

    def times(self, frames: Ints) -> Floats:
        return (
            frame_times(self._timing, frames, self.fps)
            if len(self._timing)
            else (frames - 1) / self.fps
        )

    def chunks(self) -> Iterator[tuple[Ints, Steps]]:
        """The tracks as a study takes them, with the frames of each chunk."""
        frames = step_frames(self.rows, self.length)
        return in_chunks(self.rows, frames, self.times(frames))

    def _timed(self, rows: Rows, given: float | None) -> tuple[Rows, datetime | None, bool]:
        """By `given`, or else by their own times, or else by the video's rate."""
        feeds, start = self.feeds.feeds.values() if self.feeds else (), None
        if rows.times is not None and len(rows) and rows.times[0] > EARLIEST_DATE:
            origin = rows.times[0] - (rows.frames[0] - 1) / (frame_rate(rows) or inf)
            start = datetime.fromtimestamp(origin, UTC).astimezone()
            rows = rows.replace(times=rows.times - origin)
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
                start,
                fps is not None,
            )
        return rows, start, True


def check_fit(rows: Rows, is_rig: bool, length: int | None) -> None:
    """Refuse boxes that cannot be of this footage."""
    if rows.xyxy is None:
        return
    if is_rig:
        raise InputError("These tracks are one camera's boxes. Give its video, not a rig.")
    if length and (last := rows.frames.max(initial=0)) > length + 1:
        raise InputError(f"The tracks go on to frame {last}, but the video has {length} frames.")


def _footage(
    video: PathLike | None, fps: float | None
) -> tuple[Feeds | None, Any, dict[str, Camera]]:
    if video is None:
        return None, None, {}
    if is_site(video):
        site = open_site(video)
        feeds = SiteFeeds(site)
        return feeds, site.area, feeds.cameras
    if (source := open_source(video)).live:
        raise InputError("Finished tracks go with a recording, not with a live source.")
    return Feeds({SINGLE_CAMERA: Feed(View(None, fps=fps), source)}), None, {}


def _objects_of(rows: Rows) -> Rows:
    """Without what ground truth marks as not to be scored. Each ID gets its commonest class."""
    rows = rows.without_regions()
    if 0 < np.count_nonzero(rows.scores) < len(rows) and np.isin(rows.scores, (0, 1)).all():
        rows = rows[rows.scores != 0]
    classes = rows.class_ids.clip(0)
    if len(rows) and classes.min() < classes.max():
        tracks = np.unique(rows.ids, return_inverse=True)[1]
        classes = csr_array((np.ones(len(rows)), (tracks, classes))).argmax(axis=1)[tracks]
    return rows.replace(class_ids=classes.astype(np.int64), embeddings=None)


def _is_in_pixels(options: StoredOptions) -> bool:
    """Positions are taken for metres, unless the lines and zones are not on the ground."""
    zones = options.get("zones")
    shapes = zones.shapes if isinstance(zones, Counter) else read_shapes(zones) if zones else {}
    return any(not shape.ground for shape in shapes.values()) or bool(options.get("points"))


def as_points(rows: Rows) -> Rows:
    """Positions, taken for pixels."""
    half = POINT_SHARE * np.ptp(rows.xy, axis=0).max() if len(rows) else 0.0
    boxes, data = np.hstack([rows.xy - half, rows.xy + half]), rows.data | {POINT: rows.xy}
    columns = {"times": rows.times, "data": data, "class_names": rows.class_names}
    frames = rows.frames + (0 in rows.frames)
    return Trajectories(frames, rows.ids, boxes, rows.scores, rows.class_ids, **columns)


def _extent(xy: Floats, in_view: Any) -> Any:
    known = xy[:: len(xy) // 100_000 + 1]
    known = known[np.isfinite(known).all(axis=1)]
    if not len(known):
        return in_view
    low, high = np.percentile(known, [STRAY_PERCENT, 100 - STRAY_PERCENT], axis=0)
    border = 0.05 * (high - low).max() + 0.5
    corners = np.array([low - border, high + border])
    return (corners if in_view is None else corners.clip(in_view[:2], in_view[2:])).ravel()
