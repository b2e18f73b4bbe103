"""One source, with where its detections come from and the tracker that follows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from trackkit.arrays import Image
from trackkit.detections import Detections, as_detections
from trackkit.detectors import Detector, class_ids_of, create_detector
from trackkit.detectors.reid import Embedder, Reid
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import DEFAULT_FPS, Tracker, checked_fps
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.motchallenge import read_detections, read_warps
from trackkit.io.sources import Source, open_source
from trackkit.io.trajectories import Trajectories
from trackkit.recipes import create_tracker
from trackkit.recipes.ground import with_image_size
from trackkit.tracks import Tracks


class JobOptions(TypedDict, total=False):
    """See `trackkit.track`."""

    detector: str | Detector | None
    weights: PathLike | None
    detections: PathLike | None
    classes: Sequence[str | int] | str | None
    class_groups: Sequence[Sequence[str | int]] | None
    tracker: PathLike | Recipe | Tracker | None
    tracker_options: dict[str, Any] | None
    reid: PathLike | Embedder | None
    camera: PathLike | Camera | None
    warps: PathLike | None
    fps: float | None


class TrackedFrame(NamedTuple):
    """One frame of a run."""

    number: int  # from 1
    time: float  # seconds
    image: Image | None
    detections: Any  # what the tracker was given, which `tracks.detection_index` points into
    tracks: Tracks


@dataclass
class _Recorded:
    path: PathLike
    rows: Trajectories

    @property
    def last_frame(self) -> int:
        return int(self.rows.frames.max(initial=0))


class Job:
    """Everything is opened and checked here, before the first frame."""

    def __init__(self, source: PathLike | None, **options: Unpack[JobOptions]) -> None:
        self.source = Source() if source is None else open_source(source)
        self._detector, self._recorded = self._open_detections(source, options)
        self.class_names: Sequence[str] = getattr(self._detector, "class_names", ())
        self.classes = self._chosen_classes(options.get("classes"))

        reid = options.get("reid")
        if reid is not None and self.source.frames is None:
            raise InputError(f"{source or 'A detections file'} has no frames for --reid to see.")
        self._embed = reid if reid is None or callable(reid) else Reid(reid)

        given_fps, tracker = options.get("fps"), options.get("tracker")
        sequence_fps = self.source.sequence and self.source.sequence.fps
        self._trust_timestamps = given_fps is None and not sequence_fps
        fallback = tracker.fps if isinstance(tracker, Tracker) else DEFAULT_FPS
        self.fps = checked_fps((self.source.fps or fallback) if given_fps is None else given_fps)
        self.tracker = self._build_tracker(options)
        warps = options.get("warps")
        self.warps = {} if warps is None else read_warps(warps)
        self.length = self.source.length
        self.inputs = [source, warps, options.get("weights"), None if callable(reid) else reid]
        self.inputs += [path for path in [options.get("camera")] if not isinstance(path, Camera)]
        if self._recorded:
            self.length = self.length or self._recorded.last_frame
            self.inputs.append(self._recorded.path)
        if sequence := self.source.sequence:
            self.inputs += [sequence.ground_truth, sequence.detections, sequence.frames]

    def image_size(self) -> tuple[int, int] | None:
        """The width and height of the frames, from the first or else from seqinfo.ini."""
        for _, image in self.source.frames or ():
            return image.shape[1], image.shape[0]
        return self.source.sequence.image_size if self.source.sequence else None

    def frames(self, with_images: bool) -> Iterator[TrackedFrame]:
        """Run. Without `with_images`, frames are decoded only if something needs them."""
        recorded = self._recorded.rows.detections(count(1)) if self._recorded else repeat(None)
        number = 0
        for number, time, image in self._timed_images(with_images):
            found: Any = next(recorded) if self._detector is None else self._detect(image)
            if self._embed is not None and image is not None:
                found = as_detections(found)
                embeddings = self._embed(image, found.xyxy)
                found = Detections(found.xyxy, found.scores, found.class_ids, embeddings)
            tracks = self.tracker.update(found, image, time, self.warps.get(number))
            yield TrackedFrame(number, time, image, found, tracks)
        if self._recorded and self._recorded.last_frame > number:
            raise InputError(
                f"{self._recorded.path} goes on to frame {self._recorded.last_frame}, "
                f"but the source has {number} frames."
            )

    def _timed_images(self, wanted: bool) -> Iterator[tuple[int, float, Image | None]]:
        source = self.source
        needed = wanted or self._detector or self._embed or self.tracker.uses_images
        if source.frames is None or (source.sequence and not needed):
            yield from ((k + 1, k / self.fps, None) for k in range(self.length or 0))
            return
        start, time = None, 0.0
        for k, (stamp, image) in enumerate(source.frames):
            if stamp is None or not self._trust_timestamps:
                time = k / self.fps
            else:
                start = stamp if start is None else start
                if k and stamp - start <= time:  # joined recordings, or a broken header
                    start = stamp - time - 1 / self.fps
                time = stamp - start
            yield k + 1, time, image

    def _detect(self, image: Image | None) -> Any:
        assert self._detector is not None and image is not None
        found = as_detections(self._detector(image))
        return found if self.classes is None else found[np.isin(found.class_ids, self.classes)]

    def _open_detections(
        self, source: PathLike | None, options: JobOptions
    ) -> tuple[Detector | None, _Recorded | None]:
        detector, weights, path = (
            options.get("detector"),
            options.get("weights"),
            options.get("detections"),
        )
        if detector is not None and path is not None:
            raise InputError("Give either --detector or --detections, not both.")
        if weights is not None and not isinstance(detector, str):
            raise InputError("--weights goes with a detector's name, such as --detector yolox.")
        if detector is not None:
            if self.source.frames is None:
                raise InputError(f"{source or 'The source'} has no frames for a detector to see.")
            return create_detector(detector, weights) if isinstance(
                detector, str
            ) else detector, None
        if path is None and self.source.sequence:
            path = self.source.sequence.detections
        if path is None:
            raise InputError(
                "Say where the boxes come from: --detector yolox --weights FILE, "
                "--detector motion for a fixed camera, or --detections FILE."
            )
        return None, _Recorded(path, read_detections(path))

    def _chosen_classes(self, classes: Sequence[str | int] | str | None) -> list[int] | None:
        if not classes:
            return None
        if self._recorded:
            raise InputError("A detections file has no classes; --classes needs a detector.")
        wanted = classes.split(",") if isinstance(classes, str) else classes
        return class_ids_of(wanted, self.class_names)

    def _build_tracker(self, options: JobOptions) -> Tracker:
        tracker, settings = options.get("tracker"), dict(options.get("tracker_options") or {})
        for name in sorted(settings.keys() & {"fps", "name"}):
            raise InputError(f"{name} is not a tracker option; use --fps and --tracker.")
        if groups := options.get("class_groups"):
            settings["class_groups"] = [class_ids_of(group, self.class_names) for group in groups]
        # A given tracker lends only its recipe: a run starts afresh, at the source's frame rate.
        recipe = tracker.recipe if isinstance(tracker, Tracker) else tracker
        if camera := options.get("camera"):
            size = self.image_size()
            camera = camera if isinstance(camera, Camera) else read_camera(camera, image_size=size)
            camera.check_size(size or camera.image_size)
            settings["camera"] = camera
        built = create_tracker(recipe, fps=self.fps, **settings)
        if built.is_on_ground and not camera and (size := self.image_size()):
            built = Tracker.from_recipe(with_image_size(built.recipe, size), self.fps)
        return built
