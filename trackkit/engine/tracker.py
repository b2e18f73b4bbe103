"""The tracker of one camera: the loop, fed with one frame's boxes at a time."""

from collections.abc import Sequence
from typing import Self

from numpy.typing import ArrayLike

from trackkit.association.matcher import Solver
from trackkit.association.stage import Stage
from trackkit.core.arrays import Image
from trackkit.core.component import Component, Frame, Interlude
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.data.tracks import Tracks
from trackkit.engine import checkpoint
from trackkit.engine.intake import Intake
from trackkit.engine.lifecycle import Lifecycle
from trackkit.engine.loop import Loop
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.ground.mapping import GroundMapping
from trackkit.motion.model import MotionModel


class Tracker(Loop):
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
        recipe = Recipe(
            motion=motion,
            stages=stages,
            lifecycle=lifecycle or Lifecycle(),
            components=components,
            class_groups=class_groups,
            solver=solver,
        )
        if recipe.is_across_cameras:
            raise InputError("This recipe is for MultiCameraTracker, or `trackkit multicam`.")
        super().__init__(recipe, fps)
        self._intake = Intake(
            self._detection_layout, recipe.class_groups, motion.on_ground, self._column_names
        )

    @classmethod
    def from_recipe(cls, recipe: Recipe, fps: float = DEFAULT_FPS) -> Self:
        return cls(**dict(recipe), fps=fps)

    @property
    def camera(self) -> Camera | None:
        """The calibration in use: the given one, or what self-calibration has found so far."""
        mappings = (part for part in self._components if isinstance(part, GroundMapping))
        return next((mapping.camera_in_use(self._tracks) for mapping in mappings), None)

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
        found, clock = self._intake.read(detections), self._clock
        frame = Frame(found, clock.frames, clock.step_to(timestamp), clock.fps, image, None)
        if warp is not None:
            frame.warp = self._checked_warp(warp)
        return self._step(frame, timestamp, image is not None or found._embeddings is not None)

    def predict(self, timestamp: float | None = None, warp: ArrayLike | None = None) -> Tracks:
        """Where the last frame's tracks should be at a later time. It changes nothing."""
        found, clock = self._intake.read([]), self._clock
        frame = Frame(found, clock.frames, clock.step_to(timestamp), clock.fps, None, None)
        return self._forecast(frame, None if warp is None else self._checked_warp(warp))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Carry on from a checkpoint. With parts of your own, use `load_state` instead."""
        stored = checkpoint.read(path)
        if stored.header.rig is not None:
            raise InputError(f"{path} is a checkpoint for MultiCameraTracker.load.")
        tracker = cls.from_recipe(Recipe.from_dict(stored.header.recipe))
        tracker.load_state(stored)
        return tracker
