"""HOTA, CLEAR and identity metrics, as TrackEval computes them."""

from trackkit.evaluation.files import Evaluation, evaluate
from trackkit.evaluation.metrics import Scores, score_points, score_sequence
from trackkit.evaluation.rules import RULES, Rules

__all__ = ["RULES", "Evaluation", "Rules", "Scores", "evaluate", "score_points", "score_sequence"]
