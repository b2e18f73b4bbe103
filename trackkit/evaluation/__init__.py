"""HOTA, CLEAR and identity metrics, as TrackEval computes them."""

from trackkit.evaluation.files import Evaluation, evaluate
from trackkit.evaluation.ground import GroundScores, evaluate_ground, score_paths
from trackkit.evaluation.metrics import Scores, score_sequence
from trackkit.evaluation.rules import RULES, Rules

__all__ = [
    "RULES",
    "Evaluation",
    "GroundScores",
    "Rules",
    "Scores",
    "evaluate",
    "evaluate_ground",
    "score_paths",
    "score_sequence",
]
