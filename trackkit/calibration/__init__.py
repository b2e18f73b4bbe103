"""Fitting cameras to points, boards and people."""

from trackkit.calibration.known import KnownHeight, KnownLength
from trackkit.calibration.results import RigCalibration

__all__ = ["KnownHeight", "KnownLength", "RigCalibration"]
