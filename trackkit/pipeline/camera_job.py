"""The job of one camera."""

import os
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.defaults import DEFAULT_FPS, RECONNECT_TIMEOUT
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.counting.setting import Setting
from trackkit.detectors import class_ids_of
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.motchallenge import read_warps
from trackkit.io.saving import open_writer
from trackkit.io.site import View
from trackkit.io.sources import Source, open_source
from trackkit.pipeline.detection import DetectionOptions, DetectionStage
from trackkit.pipeline.feeds import Feed
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.rendering import Painter, Style, camera_painter
from trackkit.pipeline.synchronizing import SINGLE_CAMERA, Feeds, Moment
from trackkit.recipes import create_tracker
from trackkit.recipes.ground import with_image_size


class CameraOptions(DetectionOptions, total=False):
    """See `trackkit.track`."""

    detections: PathLike | None
    columns: str | Sequence[str] | None
    image_size: tuple[int, int] | None
    class_groups: Sequence[Sequence[str | int]] | None
    tracker: PathLike | Recipe | Tracker | None
    tracker_options: dict[str, Any] | None
    camera: PathLike | Camera | None
    warps: PathLike | None
    fps: float | None
    patience: float


class CameraJob(Job):
    """A source, where its detections come from, and the `Tracker` that follows them."""

    tracker: Tracker

    def __init__(self, origin: PathLike | int | None, **options: Unpack[CameraOptions]) -> None:
        super().__init__(options, list(CameraOptions.__annotations__))
        timeout, tracker = options.get("patience", RECONNECT_TIMEOUT), options.get("tracker")
        self.source = Source() if origin is None else open_source(origin, timeout)
        view = View(
            None,
            detections=self._detections_file(options),
            fps=options.get("fps"),
            columns=options.get("columns"),
        )
        has_rate = isinstance(tracker, Tracker) and tracker.fps != DEFAULT_FPS
        self.feed = Feed(
            view,
            self.source,
            getattr(tracker, "fps", None) if has_rate else None,
            options.get("image_size"),
        )
        if view.columns and view.detections is None:
            raise InputError("--columns names the columns of --detections, and there are none.")
        self.feeds = Feeds({SINGLE_CAMERA: self.feed})
        self.detection = DetectionStage(self.feeds, options)
        self.detection.keep_only(options.get("classes"))
        self.tracker = self._build_tracker(options)
        self.feed.is_tied_to_pixels = self.tracker.is_on_ground
        self.warps = read_warps(warps) if (warps := options.get("warps")) else {}
        self._warp: Floats | None = None  # since the last frame that was detected

        given: dict[str, Any] = dict(options)
        names = "detector", "weights", "detections", "classes", "reid", "warps"
        self.identity = {name: given.get(name) or None for name in names} | {"source": origin}
        self.identity |= {"stride": self.stride, "fps": None if self.source.live else self.feed.fps}
        self.identity |= {k: given[k] for k in ("columns", "image_size") if given.get(k)}
        names_too = "tracker", "tracker_options", "class_groups", "camera"
        self.tracker_identity = [given.get(name) or None for name in names_too]
        named = [origin, view.detections, *map(given.get, ("weights", "reid", "warps", *names_too))]
        if sequence := self.source.sequence:
            named += [sequence.ground_truth, sequence.detections, sequence.frames]
        self.inputs = [path for path in named if isinstance(path, str | os.PathLike)]

    @property
    def camera(self) -> Camera | None:
        return self.tracker.camera

    def track(self, moment: Moment, found: dict[str, Any]) -> TrackedStep:
        shot = moment.shots[SINGLE_CAMERA]
        number, time, image, boxes = shot.number, shot.time, shot.image, shot.detections
        warp = _followed_by(self._warp, self.warps.get(number))
        if boxes is None:
            tracks, self._warp = self.tracker.predict(time, warp) if self.predicts else None, warp
        else:
            tracks, self._warp = self.tracker.update(boxes, image, time, warp), None
        return TrackedStep(number, time, {SINGLE_CAMERA: image}, found, tracks)

    def use_recipe(self, recipe: Recipe) -> None:
        self.tracker = Tracker.from_recipe(recipe, self.tracker.fps)

    def setting(self, has_shapes: bool) -> Setting:
        feed, camera = self.feed, self.camera
        feed.is_tied_to_pixels |= has_shapes
        return Setting(
            True,
            self.tracker.is_on_ground,
            self.knows_time,
            self.class_names,
            feed.image_size,
            {SINGLE_CAMERA: camera} if camera else {},
            start=self.source.start,
            frame=feed.first_image,
            origin=self.origin(self.identity["source"], self.tracker_identity[0]),
            **self.timing(),
        )

    def row_writer(self, path: PathLike, **options: Any) -> Any:
        on_ground, size = self.tracker.is_on_ground, self.feed.image_size
        has_boxes = not (on_ground and self.tracker.recipe.motion.on_ground)
        return open_writer(
            path, has_boxes=has_boxes, on_ground=on_ground, image_size=size, **options
        )

    def painter(self, style: Style) -> Painter:
        if self.source.frames is None:
            raise InputError("The source has no frames to render on.")
        detector = self.detection.detector
        names = self.class_names if detector and len(detector.class_ids) > 1 else ()
        return camera_painter(
            lambda: self.camera, self.tracker.is_on_ground, self.feed.fps, names, style
        )

    def explain_no_tracks(self) -> str:
        return self.diagnosis.explanation(self.identity | {"detections": self.feed.view.detections})

    def _detections_file(self, options: CameraOptions) -> PathLike | None:
        path, sequence = options.get("detections"), self.source.sequence
        if options.get("detector") is None and options.get("weights") is None:
            return sequence.detections if path is None and sequence else path
        if path is not None:
            raise InputError("--detections cannot go with a detector.")
        return None

    def _build_tracker(self, options: CameraOptions) -> Tracker:
        tracker, settings = options.get("tracker"), dict(options.get("tracker_options") or {})
        for name in sorted(settings.keys() & {"fps", "name"}):
            raise InputError(f"{name} is not a tracker option; use --fps and --tracker.")
        if groups := options.get("class_groups"):
            settings["class_groups"] = [class_ids_of(group, self.class_names) for group in groups]
        # A given tracker lends only its recipe: a run starts afresh, at the source's frame rate.
        recipe = tracker.recipe if isinstance(tracker, Tracker) else tracker
        if camera := options.get("camera"):
            size = self.feed.image_size
            camera = camera if isinstance(camera, Camera) else read_camera(camera, image_size=size)
            camera.check_size(size or camera.image_size)
            settings["camera"] = camera
        built = create_tracker(recipe, fps=self.detection.fps, **settings)
        if built.is_on_ground and not camera and (size := self.feed.image_size):
            built = Tracker.from_recipe(with_image_size(built.recipe, size), built.fps)
        return built


def _followed_by(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(second @ np.vstack([first, (0, 0, 1)]))
