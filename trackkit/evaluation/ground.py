"""Scoring positions on the ground."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.association.solver import optimal
from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Paths
from trackkit.evaluation.metrics import MIN_IOU, Scores, score_similarities
from trackkit.io.layouts import layout_of, read_dataset
from trackkit.io.reading import has_ground_header, read_paths

_KEPT = (
    "MOTA",
    "IDF1",
    "IDP",
    "IDR",
    "Recall",
    "Precision",
    "IDSW",
    "FP",
    "FN",
    "Frag",
    "MT",
    "ML",
    "GT",
)


@dataclass(frozen=True, eq=False)
class GroundScores:
    """Read metrics by name, `scores["IDF1"]`. MOTP, RMSE, mean and max are in metres."""

    counts: Scores
    errors: Floats  # between each frame's results and truth, paired at the least total distance
    gate: float
    frames: int  # that were scored

    def __getitem__(self, metric: str) -> Any:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, Any]:
        counted, errors = self.counts.to_dict(), self.errors
        metres: dict[str, Any] = dict.fromkeys(("MOTP", "RMSE", "mean", "max"))
        if len(errors):
            metres["MOTP"] = (1 - counted["MOTP"] / 100) * self.gate / MIN_IOU
            metres["RMSE"] = float(np.sqrt(np.mean(errors**2)))
            metres |= {"mean": float(errors.mean()), "max": float(errors.max())}
        return {name: counted[name] for name in _KEPT} | metres | {"gate": self.gate}


def score_paths(truth: Paths, results: Paths, gate: float = 1.0) -> GroundScores:
    """Score the frames that the truth has. A match is within `gate` metres."""
    if not 0 < gate < np.inf:
        raise InputError(f"The gate must be a positive number of metres, not {gate}.")
    frames = np.unique(truth.frames)
    results = results[np.isin(results.frames, frames)]
    pairs = [
        (slice(*truth.frames.searchsorted(span)), slice(*results.frames.searchsorted(span)))
        for span in zip(frames, frames + 1, strict=True)
    ]
    gaps = [np.linalg.norm(truth.xy[a, None] - results.xy[b], axis=-1) for a, b in pairs]
    errors = [gap[optimal(np.where(gap <= gate, gap, np.inf), 1e3 * gate)] for gap in gaps]
    nearness = [(1 - MIN_IOU * gap / gate).clip(0) for gap in gaps]
    counts = score_similarities(truth.ids, results.ids, pairs, nearness)
    return GroundScores(counts, np.concatenate([np.empty(0), *errors]), gate, len(frames))


def is_on_ground(ground_truth: Path, results: Path) -> bool:
    """Whether these are positions, not boxes: by the truth's layout or the results' header."""
    if ground_truth.is_dir() and layout_of(ground_truth):
        return True
    return results.is_file() and has_ground_header(results)


def evaluate_ground(
    ground_truth: PathLike,
    results: PathLike,
    *,
    gate: float | None = None,
    frames: range | None = None,
) -> GroundScores:
    """Score a CSV of ground positions.

    Args:
        ground_truth: a file of positions, or a data set's folder, whose floor area then applies.
        gate: metres within which a result matches; by default 1, or the data set's own.
        frames: score only these.
    """
    found, usual_gate = read_paths(results), 1.0
    if Path(ground_truth).is_dir():
        dataset = read_dataset(ground_truth)
        truth, usual_gate = dataset.truth, dataset.gate
        found = found.within(dataset.site.area) if dataset.site.area else found
    else:
        truth = read_paths(ground_truth)
    if frames is not None:
        truth = truth[
            np.isin(truth.frames, [k for k in np.unique(truth.frames).tolist() if k in frames])
        ]
    if not len(truth):
        raise InputError(f"{ground_truth} has no positions to score.")
    return score_paths(truth, found, usual_gate if gate is None else gate)
