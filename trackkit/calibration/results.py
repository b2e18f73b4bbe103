"""What calibrating a rig found."""

from dataclasses import dataclass

from trackkit.data.trajectories import Paths
from trackkit.geometry.camera import Camera

SIGMAS = 2.0  # of the stated intervals, which hold 95%


@dataclass(frozen=True)
class Estimate:
    """A value, and half the width of its 95% interval."""

    value: float
    error: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} +- {self.error:{spec}}"


@dataclass(frozen=True)
class Mounting:
    """Degrees, and metres for the height."""

    fov: Estimate  # vertical
    tilt: Estimate
    roll: Estimate
    height: Estimate


@dataclass(frozen=True)
class PlacedCamera:
    camera: Camera
    mounting: Mounting | None  # None for a calibration that was given and kept
    offset: Estimate  # seconds to add to its times
    shared_seconds: float  # of people's paths that another view saw too
    gap: float  # the median metres between its place for them and the other view's
    paths: Paths  # that it saw, twice a second


@dataclass(frozen=True)
class RigCalibration:
    """The cameras that could be placed, and for each of the others, why not."""

    cameras: dict[str, PlacedCamera]
    left_out: dict[str, str]
    stature: Estimate  # of the people's boxes, in metres
