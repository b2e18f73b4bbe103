"""The tracker of one camera: the loop, fed with one frame's boxes at a time."""

from collections.abc import Iterable, Sequence
from typing import Self

from numpy import ndarray
from numpy.typing import ArrayLike

from trackkit.association.matcher import Solver
from trackkit.association.stage import Stage
from trackkit.core.arrays import Image
from trackkit.core.component import Component, Frame, Interlude
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections, as_detections
from trackkit.data.tracks import Tracks
from trackkit.engine import checkpoint
from trackkit.engine.intake import Intake
from trackkit.engine.lifecycle import Lifecycle
from trackkit.engine.loop import Loop
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.ground.mapping import GroundMapping
from trackkit.motion.model import MotionModel
from trackkit.shapes.following import Keypoints, Masks
from trackkit.shapes.rotated import RotatedBoxes

FOLLOWERS = {str(part.shape): part for part in (RotatedBoxes(), Masks(), Keypoints())}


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
        for_points: a recipe that takes its place if the first detections are bare points.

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
        for_points: Recipe | None = None,
    ) -> None:
        recipe = Recipe(
            motion=motion,
            stages=stages,
            lifecycle=lifecycle or Lifecycle(),
            components=components,
            class_groups=class_groups,
            solver=solver,
            for_points=for_points,
        )
        if recipe.is_across_cameras:
            raise InputError("This recipe is for MultiCameraTracker, or `trackkit multicam`.")
        self._given_recipe = recipe
        self._start(recipe, fps)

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
        if type(detections) is not ndarray:
            detections = self._prepared_for(as_detections(detections))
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

    def reset(self) -> None:
        self._start(self._given_recipe, self.fps)

    def load_state(self, path: PathLike | checkpoint.Checkpoint) -> None:
        stored = path if isinstance(path, checkpoint.Checkpoint) else self.read_checkpoint(path)
        other = self._recipe.for_points
        if other and stored.header.recipe.get("motion") == other.to_dict()["motion"]:
            self._start(other, self.fps)
        self._add_shapes(
            s for s, part in FOLLOWERS.items() if part.columns().keys() <= stored.columns.keys()
        )
        super().load_state(stored)

    def _start(self, recipe: Recipe, fps: float) -> None:
        super().__init__(recipe, fps)
        self._make_intake()

    def _make_intake(self) -> None:
        groups, takes_points = self._recipe.class_groups, self._recipe.motion.on_ground
        self._intake = Intake(self._detection_layout, groups, takes_points, self._column_names)

    def _prepared_for(self, found: Detections) -> Detections:
        other, clock = self._recipe.for_points, self._clock
        if (
            other
            and found.are_points
            and len(found)
            and not (len(self._tracks) or self._tracks.last_id)
        ):
            self._start(other.replace(class_groups=self._recipe.class_groups), clock.fps)
            self._clock = clock
        if found.data and not self._recipe.motion.on_ground:
            self._add_shapes(name for name in FOLLOWERS if name in found.data)
        return found

    def _add_shapes(self, shapes: Iterable[str]) -> None:
        for shape in [shape for shape in shapes if shape not in self._shapes]:
            self._add_shape(shape, FOLLOWERS[shape])
            self._make_intake()

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Carry on from a checkpoint. With parts of your own, use `load_state` instead."""
        stored = checkpoint.read(path)
        if stored.header.rig is not None:
            raise InputError(f"{path} is a checkpoint for MultiCameraTracker.load.")
        tracker = cls.from_recipe(Recipe.from_dict(stored.header.recipe))
        tracker.load_state(stored)
        return tracker
