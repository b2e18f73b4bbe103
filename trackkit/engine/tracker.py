"""The one loop that every tracker runs."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from itertools import groupby
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike

from trackkit.arrays import Floats, Image
from trackkit.association.matcher import Solver, matchers
from trackkit.association.stage import Stage, locate
from trackkit.columns import DETECTION_COLUMNS, TRACK_COLUMNS
from trackkit.component import Component, Frame, Interlude
from trackkit.defaults import DEFAULT_FPS
from trackkit.detections import Detections
from trackkit.engine import checkpoint
from trackkit.engine.clock import Clock
from trackkit.engine.intake import Intake, read_warp
from trackkit.engine.lifecycle import Lifecycle
from trackkit.engine.recipe import Recipe
from trackkit.engine.report import Reporter, abandon_frame, warp_seen_boxes
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.ground.mapping import GroundMapping
from trackkit.motion.kalman import GROUND_FILTER
from trackkit.motion.model import MotionModel
from trackkit.table import TrackTable, extended
from trackkit.tracks import Tracks

Step = Callable[[TrackTable, Frame], Floats | None]


@dataclass(slots=True)
class _Steps:
    """Some components' methods of each name, leaving out the empty defaults."""

    check: list[Callable[..., None]]
    predict: list[Callable[..., None]]
    observe: list[Callable[..., None]]
    warp: list[Callable[..., None]]
    update: list[Callable[..., None]]

    @classmethod
    def of(cls, parts: Sequence[Component]) -> Self:
        def overrides(part: Component, name: str) -> bool:
            return getattr(type(part), name) is not getattr(Component, name)

        names = (step.name for step in fields(cls))
        return cls(*([getattr(p, name) for p in parts if overrides(p, name)] for name in names))


class Tracker:
    """A tracker composed from parts.

    Args:
        motion: predicts where each track is.
        stages: match tracks with detections, in order.
        lifecycle: starts, confirms and ends tracks.
        components: anything else that owns columns or estimates the camera's motion.
        class_groups: lists of classes that may continue one another, such as car and truck.
        solver: "optimal", "greedy", or `function(costs, max_cost)` returning rows and columns.
        fps: frames a second; the time step when `update` gets no timestamp.

    >>> from trackkit.parts import IoU, Kalman, Stage
    >>> tracker = Tracker(motion=Kalman("xywh"), stages=[Stage(IoU(), max_cost=0.7)])
    >>> tracker.update([[10, 20, 50, 120, 0.9]])
    Tracks(ids=[1])
    """

    def __init__(
        self,
        motion: MotionModel,
        stages: Sequence[Stage | Interlude],
        lifecycle: Lifecycle | None = None,
        components: Sequence[Component] = (),
        class_groups: Sequence[Sequence[int]] = (),
        solver: Solver = "optimal",
        fps: float = DEFAULT_FPS,
    ) -> None:
        self._recipe = Recipe(
            motion=motion,
            stages=stages,
            lifecycle=lifecycle or Lifecycle(),
            components=components,
            class_groups=class_groups,
            solver=solver,
        )
        self._lifecycle = self._recipe.lifecycle
        self._components = self._recipe.all_components()
        self._track_layout, self._detection_layout = TRACK_COLUMNS, DETECTION_COLUMNS
        for component in self._components:
            self._track_layout = extended(self._track_layout, component.columns())
            self._detection_layout = extended(self._detection_layout, component.detection_columns())
        locate(self._lifecycle.birth_score, self._detection_layout)  # fail now, not in a frame
        for component in self._components:
            for name in set(component.requires) - self._track_layout.keys():
                raise InputError(f"{type(component).__name__} needs a part with the column {name}.")

        self._sighted = _Steps.of(self._components)
        self._blind = _Steps.of([part for part in self._components if not part.needs_sight])
        self._intake = Intake(self._detection_layout, self._recipe.class_groups, motion.on_ground)
        self._reporter = Reporter(self._track_layout, self._lifecycle.report_box)
        self._adopt(self._blank_table(), Clock(checked_fps(fps)))

    @classmethod
    def from_recipe(cls, recipe: Recipe, fps: float = DEFAULT_FPS) -> Self:
        return cls(**dict(recipe), fps=fps)

    @property
    def recipe(self) -> Recipe:
        return self._recipe

    @property
    def fps(self) -> float:
        return self._clock.fps

    @property
    def is_on_ground(self) -> bool:
        """Whether its tracks get positions and velocities in metres."""
        return GROUND_FILTER in self._track_layout

    @property
    def camera(self) -> Camera | None:
        """The calibration in use: the given one, or what self-calibration has found so far."""
        mappings = (part for part in self._components if isinstance(part, GroundMapping))
        return next((mapping.camera_in_use(self._tracks) for mapping in mappings), None)

    @property
    def uses_images(self) -> bool:
        return any(component.uses_images for component in self._components)

    def update(
        self,
        detections: Detections | ArrayLike,
        image: Image | None = None,
        timestamp: float | None = None,
        warp: ArrayLike | None = None,
    ) -> Tracks:
        """Track one frame. Call it for every frame, also for those with no detections.

        Args:
            detections: `Detections`, or an (N, 5) or (N, 6) array of x1, y1, x2, y2, score, class.
            image: the BGR frame, for the parts that use one.
            timestamp: seconds, from any origin. By default, 1 / fps after the last frame.
            warp: the camera's motion, a (2, 3) affine from the last frame's pixels to this one's.
        """
        tracks, clock = self._tracks, self._clock
        found = self._intake.read(detections)
        dt = clock.step_to(timestamp)
        frame = Frame(found, clock.frames, dt, clock.fps, image, None)
        if warp is not None:
            frame.warp = self._checked_warp(warp)
        steps = self._blind if image is None and found._embeddings is None else self._sighted
        for check in steps.check:
            check(tracks, frame)

        if pause := clock.tick(dt, timestamp):
            self._lifecycle.expire(tracks, pause, clock.fps)
        count = len(tracks.data)
        try:
            for predict in steps.predict:
                predict(tracks, frame)
            for observe in steps.observe:
                observe(tracks, frame)
            if frame.warp is not None:
                self._follow_camera(self._checked_warp(frame.warp))
            if tracks.layout is not self._matched_layout:
                self._prepare_stages()
            for match, interludes in self._rounds:
                for stage in match:
                    stage(tracks, frame)
                for intervene in interludes:
                    if (correction := intervene(tracks, frame)) is not None:
                        self._follow_camera(correction)
                        for stage in match:
                            stage(tracks, frame)
            self._lifecycle.advance(tracks, frame)
            if found._embeddings is not None:  # a component may have supplied them
                steps = self._sighted
            for update in steps.update:
                update(tracks, frame)
        except BaseException:
            abandon_frame(tracks, count)
            raise
        return self._reporter.finish(tracks, found)

    def predict(self, timestamp: float | None = None, warp: ArrayLike | None = None) -> Tracks:
        """Where the last frame's tracks should be at a later time. It changes nothing."""
        tracks, found, clock = deepcopy(self._tracks), self._intake.read([]), self._clock
        frame = Frame(found, clock.frames, clock.step_to(timestamp), clock.fps, None, None)
        for predict in self._blind.predict:
            predict(tracks, frame)
        if warp is not None:
            for follow in self._blind.warp:
                follow(tracks, self._checked_warp(warp))
        return self._reporter.finish(tracks, found)

    def reset(self) -> None:
        """Forget everything, as before a new video. IDs start from 1 again."""
        self._adopt(self._blank_table(), Clock(self.fps))

    def save(self, path: PathLike, notes: dict[str, Any] | None = None) -> None:
        """Write a checkpoint of the recipe and the state, with any `notes` that JSON can hold."""
        checkpoint.write(path, self._recipe.to_dict(), self._clock, self._tracks, notes)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Carry on from a checkpoint. With parts of your own, use `load_state` instead."""
        stored = checkpoint.read(path)
        if "cameras" in stored.header.recipe:
            raise InputError(f"{path} is a checkpoint for MultiCameraTracker.load.")
        tracker = cls.from_recipe(Recipe.from_dict(stored.header.recipe))
        tracker._restore(stored)
        return tracker

    def load_state(self, path: PathLike) -> None:
        """Take the tracks, the clock and the frame rate from a checkpoint of such a tracker."""
        stored = checkpoint.read(path)
        if stored.header.recipe.get("motion") != self._recipe.to_dict()["motion"]:
            raise InputError(f"{path} was saved by a tracker with another motion model.")
        self._restore(stored)

    def _restore(self, stored: checkpoint.Checkpoint) -> None:
        checked_fps(stored.header.clock.fps)
        self._adopt(stored.fill(self._blank_table()), stored.header.clock)

    def _blank_table(self) -> TrackTable:
        tracks = TrackTable(self._track_layout)
        for component in self._components:
            tracks.memory |= component.memory()
        return tracks

    def _adopt(self, tracks: TrackTable, clock: Clock) -> None:
        self._tracks, self._clock = tracks, clock
        self._prepare_stages()

    def _prepare_stages(self) -> None:
        layout = self._matched_layout = self._tracks.layout
        setting = layout, self._detection_layout, self._components, self._recipe.solver
        # Each round is a run of stages and the interludes after it.
        self._rounds: list[tuple[list[Step], list[Step]]] = []
        for is_stage, run in groupby(self._recipe.stages, lambda step: isinstance(step, Stage)):
            steps: list[Any] = list(run)
            if is_stage or not self._rounds:
                self._rounds.append(([], []))
            if is_stage:
                self._rounds[-1][0].extend(matcher.match for matcher in matchers(steps, *setting))
            else:
                self._rounds[-1][1].extend(interlude.intervene for interlude in steps)

    def _checked_warp(self, warp: ArrayLike) -> Floats:
        motion = type(self._recipe.motion)
        if motion.warp is Component.warp:
            raise InputError(f"{motion.__name__} needs a `warp` method to follow the camera.")
        return read_warp(warp)

    def _follow_camera(self, warp: Floats) -> None:
        if warp.shape != (2, 3) or warp.dtype != float or not warp.flags.c_contiguous:
            warp = read_warp(warp)
        warp_seen_boxes.call(self._tracks.data, warp)
        for follow in self._sighted.warp:
            follow(self._tracks, warp)


def checked_fps(fps: float) -> float:
    if not (isinstance(fps, Real) and 1e-6 <= fps <= 1e6):
        raise InputError(f"fps must be a positive number of frames a second, not {fps!r}.")
    return float(fps)
