"""A multi-camera tracker's settings, without its state."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.engine.recipe import ClassGroups
from trackkit.geometry.area import Area
from trackkit.geometry.camera import Camera
from trackkit.part import Part

MAX_CAMERAS = 10_000


class Rig(Part):
    """See `MultiCameraTracker` for what each setting means."""

    names: Annotated[Sequence[str], Field(min_length=1, max_length=MAX_CAMERAS)]
    cameras: Sequence[Camera]
    area: Area | None = None
    appearance: bool = True
    matching: Literal["covariance", "constraint"] = "covariance"
    fusion: Literal["covariance", "auxiliary_line", "mean"] = "covariance"
    class_groups: ClassGroups = ()
    min_score: float = 0.1
    max_lost_seconds: NonNegativeFloat = 2.0
    handover_seconds: NonNegativeFloat = 30.0
    max_speed: PositiveFloat = 2.5
