"""One source, with where its detections come from and the tracker that follows them."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, tee
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from trackkit.arrays import Floats, Image
from trackkit.defaults import DEFAULT_FPS, PATIENCE
from trackkit.detections import Detections, as_detections
from trackkit.detectors import Adapter, Detector, class_ids_of, create_detector
from trackkit.detectors.adapter import Classes
from trackkit.detectors.reid import Embedder, Reid
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker, checked_fps
from trackkit.errors import InputError, unknown_name
from trackkit.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.motchallenge import read_named_detections, read_warps
from trackkit.io.sources import Source, open_source
from trackkit.io.trajectories import Trajectories
from trackkit.pipeline.overlap import prefetched, spread
from trackkit.pipeline.recorded import of_classes
from trackkit.recipes import create_tracker
from trackkit.recipes.ground import with_image_size
from trackkit.tracks import Tracks

MAX_BATCH = 256


class JobOptions(TypedDict, total=False):
    """See `trackkit.track`."""

    detector: str | Detector | None
    weights: PathLike | None
    device: str | None
    batch: int
    detections: PathLike | None
    classes: Sequence[str | int] | str | None
    class_groups: Sequence[Sequence[str | int]] | None
    tracker: PathLike | Recipe | Tracker | None
    tracker_options: dict[str, Any] | None
    reid: PathLike | Embedder | None
    camera: PathLike | Camera | None
    warps: PathLike | None
    fps: float | None
    stride: int
    patience: float


class TrackedFrame(NamedTuple):
    """One frame of a run."""

    number: int  # from 1
    time: float  # seconds
    image: Image | None
    detections: Any  # what `tracks.detection_index` points into; None between strides
    tracks: Tracks


class _Shot(NamedTuple):
    number: int
    time: float
    image: Image | None
    detections: Any = None


class Job:
    """Everything is opened and checked here, before the first frame."""

    def __init__(self, source: PathLike | int | None, **options: Unpack[JobOptions]) -> None:
        for name in sorted(options.keys() - JobOptions.__annotations__.keys()):
            raise unknown_name("option", name, [*JobOptions.__annotations__, "out", "render"])
        self.origin, self.options = source, options
        self.stride, self._batch = options.get("stride", 1), options.get("batch", 1)
        if not (self.stride >= 1 and 1 <= self._batch <= MAX_BATCH):
            raise InputError(f"--stride must be 1 or more, and --batch from 1 to {MAX_BATCH}.")
        self.source = (
            Source() if source is None else open_source(source, options.get("patience", PATIENCE))
        )
        given_fps = options.get("fps")
        tracker = options.get("tracker")
        sequence = self.source.sequence
        self._by_timestamps = bool(self.source.live) or (
            given_fps is None and not (sequence and sequence.fps)
        )
        fallback = tracker.fps if isinstance(tracker, Tracker) else DEFAULT_FPS
        self.fps = checked_fps((self.source.fps or fallback) if given_fps is None else given_fps)

        self.detector: Adapter | None = None
        self._recorded: Trajectories | None = None
        self.class_names: Sequence[str] = ()
        self._file = self._open_detections(options)
        self.keep_only(options.get("classes"))
        reid, warps, camera = options.get("reid"), options.get("warps"), options.get("camera")
        if reid is not None and self.source.frames is None:
            raise InputError("The source has no frames for --reid to see.")
        self._embed = reid if reid is None or callable(reid) else Reid(reid)
        self.tracker = self._build_tracker(options)
        self.warps = {} if warps is None else read_warps(warps)

        self._last_recorded = (
            0 if self._recorded is None else int(self._recorded.frames.max(initial=0))
        )
        self.length = self.source.length or self._last_recorded or None
        named = [source, warps, camera, reid, tracker, options.get("weights"), self._file]
        if sequence:
            named += [sequence.ground_truth, sequence.detections, sequence.frames]
        self.inputs: list[Any] = [path for path in named if isinstance(path, str | os.PathLike)]

    def keep_only(self, classes: Classes) -> None:
        """Narrow the run to these classes, if any are given."""
        if self.detector:
            self.detector = self.detector.only(classes)
        elif self._recorded is not None:
            self._recorded = of_classes(self._recorded, classes, self.class_names)

    def frames(
        self, with_images: bool, done: int = 0, start: float = 0.0
    ) -> Generator[TrackedFrame, None, None]:
        """Run. Without `with_images`, frames are decoded only if something needs them.

        The tracker has seen `done` frames already. A live source's next is at `start` seconds.
        """
        warp, number = None, done
        for number, time, image, found in self._detected(self._shots(with_images, done, start)):
            warp = _followed_by(warp, self.warps.get(number))
            if found is None:
                yield TrackedFrame(number, time, image, None, self.tracker.predict(time, warp))
                continue
            if self._embed is not None and image is not None:
                found = as_detections(found)
                found = Detections(
                    found.xyxy, found.scores, found.class_ids, self._embed(image, found.xyxy)
                )
            tracks, warp = self.tracker.update(found, image, time, warp), None
            yield TrackedFrame(number, time, image, found, tracks)
        if self._last_recorded > number:
            raise InputError(
                f"{self._file} goes on to frame {self._last_recorded}, "
                f"but the source has {number} frames."
            )

    def _shots(self, with_images: bool, done: int, start: float) -> Iterator[_Shot]:
        source = self.source
        needed = with_images or self.detector or self._embed or self.tracker.uses_images
        if source.frames is None or (source.sequence and not needed):
            yield from (_Shot(k + 1, k / self.fps, None) for k in range(done, self.length or 0))
            return
        timed = source.timed(self.fps, self._by_timestamps)
        if source.live:
            yield from (_Shot(k, start + t, image) for k, (t, image) in enumerate(timed, done + 1))
            return
        for number, (time, image) in enumerate(prefetched(timed), 1):
            if number > done:
                yield _Shot(number, time, image)
            elif self.detector and self.detector.has_memory and self._is_due(number):
                self.detector(image)

    def _is_due(self, number: int) -> bool:
        return (number - 1) % self.stride == 0

    def _detected(self, shots: Iterator[_Shot]) -> Iterable[_Shot]:
        if self.detector is None:
            assert self._recorded is not None
            shots, again = tee(shots)
            recorded = self._recorded.detections(shot.number for shot in again)
            pairs = zip(shots, recorded, strict=False)
            return (
                s._replace(detections=found) if self._is_due(s.number) else s for s, found in pairs
            )
        size = 1 if self.source.live else self._batch * min(self.stride, 8)
        groups = iter(lambda: list(islice(shots, size)), [])
        # A live frame waits for no other, and gets every core.
        detector, threads = (
            (self.detector, 1) if self.source.live else self.detector.side_by_side(self._batch)
        )
        return chain.from_iterable(spread(partial(self._detect, detector), groups, threads))

    def _detect(self, detector: Adapter, shots: list[_Shot]) -> list[_Shot]:
        due: list[Any] = [shot.image for shot in shots if self._is_due(shot.number)]
        found = iter(detector.batch(due))
        return [s._replace(detections=next(found)) if self._is_due(s.number) else s for s in shots]

    def _open_detections(self, options: JobOptions) -> PathLike | None:
        detector = options.get("detector")
        weights = options.get("weights")
        path = options.get("detections")
        wants_detector = detector is not None or weights is not None
        if path is not None and (wants_detector or self.source.live):
            raise InputError("--detections cannot go with a detector or a live source.")
        if path is None and not wants_detector and self.source.sequence:
            path = self.source.sequence.detections
        if path is None:
            if self.source.frames is None:
                raise InputError(
                    "There are no frames for a detector to see. Give a video, or --detections FILE."
                )
            self.detector = create_detector(detector, weights, options.get("device")).fresh()
            self.class_names = self.detector.class_names
            return None
        self._recorded, self.class_names = read_named_detections(path)
        return path

    def _build_tracker(self, options: JobOptions) -> Tracker:
        tracker, settings = options.get("tracker"), dict(options.get("tracker_options") or {})
        for name in sorted(settings.keys() & {"fps", "name"}):
            raise InputError(f"{name} is not a tracker option; use --fps and --tracker.")
        if groups := options.get("class_groups"):
            settings["class_groups"] = [class_ids_of(group, self.class_names) for group in groups]
        # A given tracker lends only its recipe: a run starts afresh, at the source's frame rate.
        recipe = tracker.recipe if isinstance(tracker, Tracker) else tracker
        if camera := options.get("camera"):
            size = self.source.image_size()
            camera = camera if isinstance(camera, Camera) else read_camera(camera, image_size=size)
            camera.check_size(size or camera.image_size)
            settings["camera"] = camera
        built = create_tracker(recipe, fps=self.fps / self.stride, **settings)
        if built.is_on_ground and not camera and (size := self.source.image_size()):
            built = Tracker.from_recipe(with_image_size(built.recipe, size), built.fps)
        return built


def _followed_by(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(second @ np.vstack([first, (0, 0, 1)]))
