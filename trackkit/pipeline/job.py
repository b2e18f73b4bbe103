"""What a run needs of one camera or of many: sources, a detector, and a tracker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from trackkit.core.arrays import Floats, Image
from trackkit.core.errors import unknown_name
from trackkit.core.files import PathLike
from trackkit.counting.setting import Setting
from trackkit.engine.loop import Loop
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.io.urls import short_name
from trackkit.pipeline.detection import DetectionStage
from trackkit.pipeline.diagnosis import Diagnosis
from trackkit.pipeline.feeds import Shot
from trackkit.pipeline.rendering import Painter, Style
from trackkit.pipeline.synchronizing import Feeds, Moment


class TrackedStep(NamedTuple):
    """One moment of a run."""

    number: int
    time: float  # seconds
    images: dict[str, Image | None]  # by camera, for those in this step
    detections: dict[str, Any]  # by camera; empty between strides
    tracks: Any  # `Tracks` of one camera, or `People` across cameras
    heatmap: Floats | None = None  # over the site's area, from the multi-view network

    @property
    def people(self) -> Any:
        return self.tracks


class Job(ABC):
    """A subclass opens and checks everything when it is made, and says how a moment is tracked."""

    feeds: Feeds
    detection: DetectionStage
    tracker: Loop
    inputs: list[Any]  # the files that it reads
    identity: dict[str, Any]  # the settings that must be the same to carry on from a checkpoint
    tracker_identity: list[Any]  # and those from which its tracker was built
    warps: Mapping[int, Floats] = {}
    predicts = True  # false where hindsight fills the steps that were not detected

    def __init__(self, options: Mapping[str, Any], known: Sequence[str]) -> None:
        for name in sorted(options.keys() - set(known)):
            raise unknown_name("option", name, [*known, "out", "render"])
        self.diagnosis = Diagnosis()
        self.on_detected: Callable[[str, Shot], None] | None = None

    @property
    def stride(self) -> int | str:
        return self.detection.stride

    @property
    def tiles(self) -> int:
        """Their side in pixels, or 0."""
        return self.detection.tiles

    @property
    def class_names(self) -> Sequence[str]:
        return self.detection.class_names

    @property
    def camera(self) -> Camera | None:
        """The calibration that puts its boxes on the ground, if it gives boxes and has one."""
        return None

    @property
    def knows_time(self) -> bool:
        return all(feed.knows_fps for feed in self.feeds.feeds.values())

    def moments(self, with_images: bool, done: int = 0, start: float = 0.0) -> Iterator[Moment]:
        return self.feeds.moments(with_images, done, start)

    def steps(
        self, with_images: bool = True, done: int = 0, start: float = 0.0
    ) -> Generator[TrackedStep, None, None]:
        """Run. Without `with_images`, frames are decoded only if something needs them.

        The tracker has had `done` steps already. A live source's next is at `start` seconds.
        """
        needs_images = with_images or self.detection.uses_images or self.tracker.uses_images
        self.detection.convert_ahead(with_images)
        moments = self.moments(needs_images, done, start)
        for moment in self.detection.detected(moments, 0 if self.feeds.is_live else done):
            found = {}
            for name, shot in moment.shots.items():
                if shot.detections is not None:
                    found[name] = shot.detections
                    if self.on_detected:
                        self.on_detected(name, shot)
                elif not with_images:
                    moment.shots[name] = shot._replace(picture=None)
            step = self.track(moment, found)
            self.detection.observe(moment, found, step.tracks)
            if found:
                self.diagnosis.add(found, step.tracks)
            yield step

    @property
    def stateful(self) -> dict[str, Any]:
        """By name, what has a `state` to `restore` beside the tracker's."""
        return self.detection.stateful

    def timing(self) -> dict[str, Any]:
        """For its `Setting`."""
        step = self.stride if isinstance(self.stride, int) else 1
        return {"fps": self.feeds.fps, "max_frame_step": step, "is_live": self.feeds.is_live}

    def origin(self, source: Any, tracker: Any) -> dict[str, str]:
        """How its tracks are made, for a report. Files go by their names alone."""
        names = "detector", "weights", "detections", "classes", "stride"
        given = {"source": source} | {name: self.identity.get(name) for name in names}
        given |= {"tracker": tracker or "the default", "frame rate": f"{self.feeds.fps:g}"}
        return {name: short_name(value) for name, value in given.items() if value}

    def explain_no_tracks(self) -> str:
        return self.diagnosis.explanation(self.identity)

    @abstractmethod
    def track(self, moment: Moment, found: dict[str, Any]) -> TrackedStep:
        """Update the tracker with the detections that were `found`; with none, predict."""

    @abstractmethod
    def use_recipe(self, recipe: Recipe) -> None:
        """Replace the tracker by a new one of this recipe."""

    @abstractmethod
    def setting(self, has_shapes: bool) -> Setting:
        """For a study of its tracks."""

    @abstractmethod
    def row_writer(self, path: PathLike, **options: Any) -> Any:
        """For its tracks, with `write(number, tracks, time)`. The options are `open_writer`'s."""

    @abstractmethod
    def painter(self, style: Style) -> Painter:
        """Draws each step in turn."""
