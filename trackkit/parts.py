"""Everything a tracker is composed from, in one place."""

from trackkit.adaptation.camera import BoxFlow
from trackkit.adaptation.noise import AdaptiveKalman
from trackkit.adaptation.occlusion import Coasting, NoDuplicates
from trackkit.adaptation.scores import ScoreScale
from trackkit.adaptation.trust import AppearanceTrust
from trackkit.adaptation.turnover import Turnover
from trackkit.appearance.memory import Appearance
from trackkit.appearance.signatures import Signatures
from trackkit.association.cost import Cost, Function, Gate, Minimum, Sum, Weighted
from trackkit.association.stage import Stage
from trackkit.association.terms import (
    CentreDistance,
    Cosine,
    Doubt,
    Footprints,
    GroundDistance,
    GroundLikelihood,
    Heading,
    IoU,
    Likelihood,
    Mahalanobis,
    Resemblance,
    ScoreDifference,
    SizeChange,
    TrackColumn,
)
from trackkit.core.component import Component, Frame, Interlude
from trackkit.core.table import Table, TrackStatus, TrackTable
from trackkit.engine.lifecycle import Evidence, Lifecycle
from trackkit.ground.density import RegionDensity
from trackkit.ground.mapping import GroundMapping
from trackkit.learnt.cost import LearntCost, PairNetwork
from trackkit.learnt.departures import Departures
from trackkit.learnt.statistics import Statistics
from trackkit.learnt.status import LearntStatus
from trackkit.learnt.votes import ClassVotes
from trackkit.motion.course import Course
from trackkit.motion.kalman import Kalman, Noise
from trackkit.motion.model import MotionModel
from trackkit.motion.optical_flow import OpticalFlow
from trackkit.motion.velocity import GroundVelocity
from trackkit.multicam.alignment import Alignment
from trackkit.multicam.appearance import ViewAppearance, ViewResemblance
from trackkit.multicam.clustering import Clustering
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.existence import Existence
from trackkit.multicam.fusion import Fusion
from trackkit.multicam.handover import Handover
from trackkit.multicam.projection import Projection
from trackkit.multicam.scores import ViewScores
from trackkit.multicam.visibility import Visibility
from trackkit.shapes.costs import OKS, KeypointComparison, MaskComparison, MaskIoU
from trackkit.shapes.following import Keypoints, Masks
from trackkit.shapes.points import PointLikelihood, PointMotion
from trackkit.shapes.rotated import RotatedBoxes

__all__ = [
    "OKS",
    "AdaptiveKalman",
    "Alignment",
    "Appearance",
    "AppearanceTrust",
    "BoxFlow",
    "CentreDistance",
    "ClassVotes",
    "Clustering",
    "Coasting",
    "Component",
    "CoordinateConstraint",
    "Cosine",
    "Cost",
    "Course",
    "Departures",
    "Doubt",
    "Evidence",
    "Existence",
    "Footprints",
    "Frame",
    "Function",
    "Fusion",
    "Gate",
    "GroundDistance",
    "GroundLikelihood",
    "GroundMapping",
    "GroundVelocity",
    "Handover",
    "Heading",
    "Interlude",
    "IoU",
    "Kalman",
    "KeypointComparison",
    "Keypoints",
    "LearntCost",
    "LearntStatus",
    "Lifecycle",
    "Likelihood",
    "Mahalanobis",
    "MaskComparison",
    "MaskIoU",
    "Masks",
    "Minimum",
    "MotionModel",
    "NoDuplicates",
    "Noise",
    "OpticalFlow",
    "PairNetwork",
    "PointLikelihood",
    "PointMotion",
    "Projection",
    "RegionDensity",
    "Resemblance",
    "RotatedBoxes",
    "ScoreDifference",
    "ScoreScale",
    "Signatures",
    "SizeChange",
    "Stage",
    "Statistics",
    "Sum",
    "Table",
    "TrackColumn",
    "TrackStatus",
    "TrackTable",
    "Turnover",
    "ViewAppearance",
    "ViewResemblance",
    "ViewScores",
    "Visibility",
    "Weighted",
]
