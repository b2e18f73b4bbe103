"""The constant-velocity Kalman filter, for boxes and for ground points."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import record
from trackkit.core.part import Part
from trackkit.core.table import Shapes, TrackTable
from trackkit.motion import kalman_kernels, planar
from trackkit.motion.forms import FORMS
from trackkit.motion.model import MotionModel
from trackkit.motion.velocity import GroundVelocity

Levels = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]

BOX_FILTER, GROUND_FILTER = "_box_filter", "_ground_filter"


class Noise(Part):
    """Standard deviations for the four coordinates of a Kalman form.

    They are fractions of the height for "xyah" (but absolute for its aspect ratio), fractions of
    width, height, width, height for "xywh", and absolute for "xysr" and "ground", which uses
    the first two. Time is counted in frames, as the papers do, unless `per_second` is set.
    """

    measurement: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    position: Levels
    velocity: Levels
    initial_position: Levels
    initial_velocity: Levels
    per_second: bool = False

    def levels(self) -> Floats:
        """As the kernels take them."""
        initial = self.initial_position, self.initial_velocity
        return np.array([self.measurement, self.position, self.velocity, *initial], np.float64)


USUAL_NOISE = {
    "xyah": Noise(  # DeepSORT's, which ByteTrack kept
        measurement=(1 / 20, 1 / 20, 1e-1, 1 / 20),
        position=(1 / 20, 1 / 20, 1e-2, 1 / 20),
        velocity=(1 / 160, 1 / 160, 1e-5, 1 / 160),
        initial_position=(1 / 10, 1 / 10, 1e-2, 1 / 10),
        initial_velocity=(1 / 16, 1 / 16, 1e-5, 1 / 16),
    ),
    "xywh": Noise(  # BoT-SORT's
        measurement=(1 / 20,) * 4,
        position=(1 / 20,) * 4,
        velocity=(1 / 160,) * 4,
        initial_position=(1 / 10,) * 4,
        initial_velocity=(1 / 16,) * 4,
    ),
    "xysr": Noise(  # SORT's, where the aspect ratio has no velocity
        measurement=(1, 1, 10**0.5, 10**0.5),
        position=(1, 1, 1, 1),
        velocity=(0.1, 0.1, 0.01, 0),
        initial_position=(10**0.5,) * 4,
        initial_velocity=(100, 100, 100, 0),
    ),
    "ground": Noise(  # people walking, in metres
        measurement=(0.15,) * 4,
        position=(0,) * 4,
        velocity=(0.5,) * 4,
        initial_position=(0.15,) * 4,
        initial_velocity=(1,) * 4,
        per_second=True,
    ),
}


class Kalman(MotionModel):
    """A constant-velocity filter of the box's centre and size, or of a ground point."""

    uses_images = False

    form: Literal["xyah", "xywh", "xysr", "ground"] = Field(default="xywh", kw_only=False)
    noise: Noise | None = None  # by default, what the form was published with
    hold_lost_size: bool = True  # a lost box keeps its size instead of growing or shrinking on
    replay: bool = False  # after a gap, filter again along a line between the two detections

    @model_validator(mode="after")
    def _replay_needs_boxes(self) -> Self:
        if self.replay and self.on_ground:
            raise ValueError("replay works on boxes, not on the ground")
        return self

    @property
    def on_ground(self) -> bool:
        return self.form == "ground"

    def columns(self) -> Shapes:
        if self.on_ground:
            return {GROUND_FILTER: (1, planar.SIZE)}
        return {BOX_FILTER: (4 if self.replay else 2, planar.SIZE)}

    def needs(self) -> Iterator[Component]:
        if self.on_ground:
            yield GroundVelocity()

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        name, settings, levels = self._prepared
        column, levels = tracks.layout[name].start, tracks.memory.get(name, levels)
        kalman_kernels.predict.call(tracks.data, column, settings, levels, frame.dt, frame.fps)

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        name, settings, _ = self._prepared
        if name == BOX_FILTER:
            kalman_kernels.follow_camera.call(
                tracks.data, tracks.layout[name].start, settings, warp
            )

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        name, settings, levels = self._prepared
        column, levels = tracks.layout[name].start, tracks.memory.get(name, levels)
        found = frame.detections.data
        kalman_kernels.update.call(tracks.data, found, column, settings, levels, frame.fps)

    @cached_property
    def _prepared(self) -> tuple[str, Records, Floats]:
        """Its column's name, its settings and its noise. Noise that a subclass has learnt is in
        the memory, under the same name."""
        noise = self.noise or USUAL_NOISE[self.form]
        settings = record(
            form=FORMS[self.form],
            hold_lost_size=self.hold_lost_size,
            replay=self.replay,
            per_second=noise.per_second,
        )
        return GROUND_FILTER if self.on_ground else BOX_FILTER, settings, noise.levels()
