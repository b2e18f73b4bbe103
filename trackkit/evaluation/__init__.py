"""HOTA, CLEAR and identity metrics, for boxes and ground positions, with TrackEval's results."""

from trackkit.evaluation.boxes import score_sequence
from trackkit.evaluation.comparison import Comparison, Difference, compare, compare_ground
from trackkit.evaluation.ground import GroundScores, evaluate_ground, score_paths
from trackkit.evaluation.metrics import Scores
from trackkit.evaluation.rules import RULES, Rules
from trackkit.evaluation.sequences import Evaluation, evaluate

__all__ = [
    "RULES",
    "Comparison",
    "Difference",
    "Evaluation",
    "GroundScores",
    "Rules",
    "Scores",
    "compare",
    "compare_ground",
    "evaluate",
    "evaluate_ground",
    "score_paths",
    "score_sequence",
]
