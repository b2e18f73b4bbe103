"""The one loop that every tracker runs."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, Self

from numpy.typing import ArrayLike

from trackkit.association.matcher import matchers
from trackkit.association.stage import Stage, locate
from trackkit.core.arrays import Floats
from trackkit.core.columns import DETECTION_COLUMNS, TRACK_COLUMNS, Layout
from trackkit.core.component import Component, Frame
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.table import TrackTable, extended
from trackkit.data.tracks import Tracks
from trackkit.engine import checkpoint
from trackkit.engine.clock import Clock, checked_fps
from trackkit.engine.intake import align_user_data, carry_user_data, read_warp
from trackkit.engine.recipe import Recipe
from trackkit.engine.report import Reporter, abandon_frame, warp_seen_boxes
from trackkit.motion.kalman import GROUND_FILTER

Step = Callable[[TrackTable, Frame], Floats | None]


@dataclass(slots=True)
class _Steps:
    """Some components' methods of each name, leaving out the empty defaults."""

    check: list[Callable[..., None]]
    predict: list[Callable[..., None]]
    observe: list[Callable[..., None]]
    warp: list[Callable[..., None]]
    compare: list[Callable[..., None]]
    review: list[Callable[..., None]]
    update: list[Callable[..., None]]

    @classmethod
    def of(cls, parts: Sequence[Component]) -> Self:
        def overrides(part: Component, name: str) -> bool:
            return getattr(type(part), name) is not getattr(Component, name)

        names = (step.name for step in fields(cls))
        return cls(*([getattr(p, name) for p in parts if overrides(p, name)] for name in names))


class Loop:
    """A recipe's parts and their state. `Tracker` and `MultiCameraTracker` feed it frames."""

    _track_layout: Layout = TRACK_COLUMNS  # the parts' own columns follow these
    _detection_layout: Layout = DETECTION_COLUMNS

    def __init__(self, recipe: Recipe, fps: float) -> None:
        self._recipe, self._lifecycle, self._shapes = recipe, recipe.lifecycle, set[str]()
        self._components = [part for part in recipe.all_components() if not part.shape]
        self._track_layout = type(self)._track_layout
        self._detection_layout = type(self)._detection_layout
        self._add_columns(self._components)
        for threshold in self._lifecycle.thresholds:
            locate(threshold, self._detection_layout)  # fail now, not in a frame
        for component in self._components:
            for name in set(component.requires) - self._track_layout.keys():
                raise InputError(f"{type(component).__name__} needs a part with the column {name}.")

        self._reporter = Reporter(self._track_layout, self._lifecycle.report_box)
        self._adopt(self._blank_table(), Clock(checked_fps(fps)))

    @property
    def recipe(self) -> Recipe:
        return self._recipe

    @property
    def fps(self) -> float:
        return self._clock.fps

    @property
    def time(self) -> float:
        """Of the last frame, in seconds."""
        return self._clock.time

    @property
    def is_on_ground(self) -> bool:
        """Whether its tracks get positions and velocities in metres."""
        return GROUND_FILTER in self._track_layout

    @property
    def uses_images(self) -> bool:
        return any(component.uses_images for component in self._components)

    @property
    def _column_names(self) -> set[str]:
        return {*self._track_layout, *self._detection_layout}

    def reset(self) -> None:
        """Forget everything, as before a new video. IDs start from 1 again."""
        self._adopt(self._blank_table(), Clock(self.fps))

    def save(
        self,
        path: PathLike,
        notes: dict[str, Any] | None = None,
        arrays: checkpoint.Groups | None = None,
    ) -> None:
        """Write a checkpoint of the recipe and the state, with any `notes` that JSON can hold."""
        checkpoint.write(
            path,
            self._recipe.to_dict(),
            self._stored_rig(),
            self._clock,
            self._tracks,
            notes,
            arrays,
        )

    def load_state(self, path: PathLike | checkpoint.Checkpoint) -> None:
        """Take the tracks, the clock and the frame rate from a checkpoint of such a tracker."""
        stored = path if isinstance(path, checkpoint.Checkpoint) else self.read_checkpoint(path)
        if stored.header.recipe.get("motion") != self._recipe.to_dict()["motion"]:
            raise InputError(f"{stored.path} was saved by a tracker with another motion model.")
        checked_fps(stored.header.clock.fps)
        self._adopt(stored.fill(self._blank_table()), stored.header.clock)

    @staticmethod
    def read_checkpoint(path: PathLike) -> checkpoint.Checkpoint:
        return checkpoint.read(path)

    def _add_columns(self, parts: Sequence[Component]) -> None:
        """For parts that have joined the components."""
        for part in parts:
            self._track_layout = extended(self._track_layout, part.columns())
            self._detection_layout = extended(self._detection_layout, part.detection_columns())
        self._all_steps = _Steps.of(self._components)
        self._box_steps = _Steps.of([part for part in self._components if not part.needs_sight])

    def _add_shape(self, shape: str, usual: Component) -> None:
        """Bring in the recipe's parts for this shape, and the `usual` one unless it lists its own.

        They follow the motion model, so that every other part finds their columns filled.
        """
        parts = [part for part in self._recipe.all_components() if part.shape == shape]
        parts = parts if any(isinstance(p, type(usual)) for p in parts) else [usual, *parts]
        self._components[1:1] = parts
        self._shapes.add(shape)
        self._add_columns(parts)
        for part in parts:
            self._tracks.add_columns(part.columns())
            self._tracks.memory |= part.memory()
        self._prepare_stages()

    def _stored_rig(self) -> dict[str, Any] | None:
        return None

    def _step(self, frame: Frame, timestamp: float | None, has_appearance: bool) -> Tracks:
        """Run one frame. Without images or embeddings, the parts that need them are left out."""
        tracks, steps = self._tracks, self._all_steps if has_appearance else self._box_steps
        for check in steps.check:
            check(tracks, frame)

        if pause := self._clock.tick(frame.dt, timestamp):
            frame.pause = pause
            self._lifecycle.expire(tracks, pause, frame.fps)
        count = len(tracks.data)
        try:
            if frame.detections.user_data or tracks.user_data:
                align_user_data(tracks, frame.detections)
            for predict in steps.predict:
                predict(tracks, frame)
            for observe in steps.observe:
                observe(tracks, frame)
            if frame.warp is not None:
                self._follow_camera(self._checked_warp(frame.warp))
            if tracks.layout is not self._matched_layout:
                self._prepare_stages()
            for compare in steps.compare:
                compare(tracks, frame)
            for match, interludes in self._rounds:
                for stage in match:
                    stage(tracks, frame)
                for intervene in interludes:
                    if (correction := intervene(tracks, frame)) is not None:
                        self._follow_camera(correction)
                        for step in (*steps.compare, *match):
                            step(tracks, frame)
            for review in steps.review:
                review(tracks, frame)
            self._lifecycle.advance(tracks, frame)
            if tracks.user_data:
                carry_user_data(tracks, frame.detections, count)
            if frame.detections._embeddings is not None:  # a component may have supplied them
                steps = self._all_steps
            for update in steps.update:
                update(tracks, frame)
        except BaseException:
            abandon_frame(tracks, count)
            raise
        return self._reporter.finish(tracks, frame.detections)

    def _forecast(self, frame: Frame, warp: Floats | None) -> Tracks:
        """The last result, moved on to this frame. It works on a copy."""
        tracks = deepcopy(self._tracks)
        for predict in self._box_steps.predict:
            predict(tracks, frame)
        for follow in self._box_steps.warp if warp is not None else ():
            follow(tracks, warp)
        return self._reporter.finish(tracks, frame.detections)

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
        for follow in self._all_steps.warp:
            follow(self._tracks, warp)
