"""Everything a tracker is composed from, in one place."""

from trackkit.appearance.memory import Appearance
from trackkit.association.cost import Cost, Function, Gate, Minimum, Sum, Weighted
from trackkit.association.stage import Stage
from trackkit.association.terms import (
    CentreDistance,
    Cosine,
    GroundDistance,
    Heading,
    IoU,
    Mahalanobis,
    ScoreDifference,
)
from trackkit.component import Component, Frame
from trackkit.engine.lifecycle import Lifecycle
from trackkit.motion.course import Course
from trackkit.motion.kalman import Kalman, Noise
from trackkit.motion.model import MotionModel
from trackkit.motion.optical_flow import OpticalFlow
from trackkit.table import Table, TrackStatus, TrackTable

__all__ = [
    "Appearance",
    "CentreDistance",
    "Component",
    "Cosine",
    "Cost",
    "Course",
    "Frame",
    "Function",
    "Gate",
    "GroundDistance",
    "Heading",
    "IoU",
    "Kalman",
    "Lifecycle",
    "Mahalanobis",
    "Minimum",
    "MotionModel",
    "Noise",
    "OpticalFlow",
    "ScoreDifference",
    "Stage",
    "Sum",
    "Table",
    "TrackStatus",
    "TrackTable",
    "Weighted",
]
