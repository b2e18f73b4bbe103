"""Several results on one ground truth, and whether their differences are more than noise."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.data.trajectories import Rows
from trackkit.evaluation.counts import Counts
from trackkit.evaluation.ground import GroundScores, Positions, evaluate_each_on_ground
from trackkit.evaluation.metrics import percentages
from trackkit.evaluation.sequences import Boxes, Evaluation, evaluate_each

CONFIDENCE = 0.95
RESAMPLES = 2000
MIN_UNITS = 5  # fewer sequences are resampled by true track; fewer tracks get no interval
# Tracks are not independent: a swap or an occlusion spoils two at once, which doubles the variance.
TRACK_SPREAD = sqrt(2)
COUNTS = {"IDSW": "switches", "FP": "false_positives", "FN": "misses", "Frag": "fragmentations"}


@dataclass(frozen=True)
class Difference:
    """A metric minus the baseline's, and its interval, unless there is too little to resample."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


@dataclass(frozen=True)
class Comparison:
    """`scores[label]`, and `differences[label][metric]` from the first result, the baseline."""

    scores: Mapping[str, Evaluation | GroundScores]
    differences: dict[str, dict[str, Difference]]
    resampled: str  # "sequences" or "true tracks"
    units: int  # how many of those

    @property
    def baseline(self) -> str:
        return next(iter(self.scores))

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": {label: scores.to_dict() for label, scores in self.scores.items()},
            "baseline": self.baseline,
            "differences": {
                label: {metric: asdict(difference) for metric, difference in metrics.items()}
                for label, metrics in self.differences.items()
            },
            "bootstrap": {"resampled": self.resampled, "units": self.units, "level": CONFIDENCE},
        }


def compare(
    ground_truth: Boxes, results: Sequence[Boxes] | Mapping[str, Boxes], **options: Any
) -> Comparison:
    """Score several results, with a paired bootstrap interval on each difference from the first.

    Args:
        results: a list, or a dict by label.
        options: as for `evaluate`.

    Example:
        `compare("MOT17/train", ["old", "new"]).differences["new"]["HOTA"].is_clear`
    """
    return _compared(evaluate_each(ground_truth, _labelled(results), **options))


def compare_ground(
    ground_truth: Positions, results: Sequence[Positions] | Mapping[str, Positions], **options: Any
) -> Comparison:
    """`compare` for ground positions, with the options of `evaluate_ground`."""
    return _compared(evaluate_each_on_ground(ground_truth, _labelled(results), **options))


def _labelled(results: Any) -> dict[str, Any]:
    """A path's label is what the others' paths do not share with it."""
    if isinstance(results, str | os.PathLike | Rows) or len(results) < 2:
        raise InputError("Comparing needs a list of two or more results.")
    if isinstance(results, Mapping):
        return dict(results)
    if any(isinstance(each, Rows) for each in results):
        return {f"result {k}": each for k, each in enumerate(results, 1)}
    parts = [Path(os.path.abspath(each)).parts for each in results]  # noqa: PTH100
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, parts)) > 1 and len({each[end] for each in parts}) == 1:
            parts = [each[rest] for each in parts]
    labels = ["/".join(each) for each in parts]
    if len(set(labels)) < len(labels):
        raise InputError(f"{max(labels, key=labels.count)} is given twice.")
    return dict(zip(labels, results, strict=True))


def _compared(scores: Mapping[str, Evaluation | GroundScores]) -> Comparison:
    baseline, *others = scores
    by_sequence = len(scores[baseline].unit_counts) >= MIN_UNITS
    units = {label: _units(each.unit_counts, by_sequence) for label, each in scores.items()}
    count = len(units[baseline]["matches"])
    # Every result gets the same draws, which is what pairs them. The seed keeps a table repeatable.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws])
    metrics = {label: _metrics(each, weights) for label, each in units.items()}
    base, spread = metrics[baseline], 1 if by_sequence else TRACK_SPREAD
    differences = {
        label: {k: _difference(v - base[k], count, spread) for k, v in metrics[label].items()}
        for label in others
    }
    return Comparison(scores, differences, "sequences" if by_sequence else "true tracks", count)


def _units(unit_counts: list[Counts], by_sequence: bool) -> Counts:
    if by_sequence:
        return {
            name: np.array([each[name].sum(axis=0) for each in unit_counts])
            for name in unit_counts[0]
        }
    return {name: np.concatenate([each[name] for each in unit_counts]) for name in unit_counts[0]}


def _metrics(units: Counts, weights: Any) -> dict[str, Any]:
    counts = {name: weights @ values for name, values in units.items()}
    ids = {"IDs/GT": counts["found_ids"] / np.maximum(counts["true_ids"], 1)}
    return percentages(counts) | {metric: counts[name] for metric, name in COUNTS.items()} | ids


def _difference(values: Any, units: int, spread: float) -> Difference:
    """From the difference as measured, followed by that in each resample."""
    from scipy.special import ndtr, stdtrit  # slow to import

    if units < MIN_UNITS:
        return Difference(float(values[0]))
    # Plain percentiles are too narrow for few units; these are widened as Student's t would be.
    tail = ndtr(sqrt(units / (units - 1)) * stdtrit(units - 1, (1 - CONFIDENCE) / 2))
    ends = values[0] + spread * (np.quantile(values[1:], [tail, 1 - tail]) - values[0])
    low, high = (ends.round(9) + 0.0).tolist()  # so that rounding alone never leaves out 0
    return Difference(float(values[0]), low, high)
