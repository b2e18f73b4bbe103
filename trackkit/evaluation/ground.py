"""Scoring positions on the ground."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.association.solver import optimal_sparse
from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Paths
from trackkit.evaluation.counts import Counts, Layout, count_matches, total
from trackkit.evaluation.files import check_same_layout
from trackkit.evaluation.matching import Matching, Side
from trackkit.evaluation.metrics import Scores
from trackkit.evaluation.pairs import MIN_IOU, similar
from trackkit.evaluation.report import reports_in
from trackkit.evaluation.sequences import IN_MEMORY, within
from trackkit.evaluation.shift import check_shift, shifted
from trackkit.io.layouts import layout_of, read_dataset
from trackkit.io.reading import Columns, has_ground_header, read_paths
from trackkit.io.sequence import SequenceFolder

Positions = PathLike | Paths
UNPAIRED = 1e3  # gates: what a position without a partner costs, so that the most are paired
CLASS_NOTE = "Classes were not used: positions on the ground are scored without them"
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
    "HOTA",
    "DetA",
    "AssA",
    "IDs",
    "GT_IDs",
    "IDs/GT",
    "Crossings",
    "CrossErr",
)


@dataclass(frozen=True, eq=False)
class GroundScores:
    """Read metrics by name, `scores["IDF1"]`. MOTP, RMSE, mean and max are in metres."""

    counts: Scores
    errors: Floats  # between each frame's results and truth, paired at the least total distance
    gate: float
    frames: int  # that were scored
    notes: list[str] = field(default_factory=list)
    unit_counts: list[Counts] = field(default_factory=list, repr=False)  # to resample

    def __getitem__(self, metric: str) -> Any:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, Any]:
        counted, errors = self.counts.to_dict(), self.errors
        metres: dict[str, Any] = dict.fromkeys(("MOTP", "RMSE", "mean", "max"))
        if len(errors):
            metres["MOTP"] = (1 - counted["MOTP"] / 100) * self.gate / MIN_IOU
            metres["RMSE"] = float(np.sqrt(np.mean(errors**2)))
            metres |= {"mean": float(errors.mean()), "max": float(errors.max())}
        remarks = {"gate": self.gate, "classes_note": CLASS_NOTE, "notes": self.notes}
        return {name: counted[name] for name in _KEPT} | metres | remarks


def score_paths(truth: Paths, results: Paths, gate: float = 1.0) -> GroundScores:
    """Score the frames that the truth has. A match is within `gate` metres."""
    _check_gate(gate)
    return _scores(_matching(truth, results, gate), gate)


def _check_gate(gate: float) -> None:
    if not 0 < gate < np.inf:
        raise InputError(f"The gate must be a positive number of metres, not {gate}.")


def _matching(truth: Paths, results: Paths, gate: float) -> Matching:
    results = results[np.isin(results.frames, truth.frames)]
    return Matching(Side(truth), Side(results), similar(truth, results, gate), gate)


def _scores(matching: Matching, gate: float) -> GroundScores:
    truth, results, pairs = matching.real.source, matching.found.source, matching.pairs
    gaps = np.linalg.norm(truth.xy[pairs.rows] - results.xy[pairs.columns], axis=1)
    rows, columns = (ends[gaps <= gate].astype(np.int64) for ends in (pairs.rows, pairs.columns))
    gaps = gaps[gaps <= gate]
    partner = optimal_sparse(rows, columns, gaps - UNPAIRED * gate, (len(truth), len(results)))
    counts, frames = count_matches(matching, Layout.of(matching.real)), len(np.unique(truth.frames))
    return GroundScores(total(counts), gaps[partner[rows] == columns], gate, frames, [], [counts])


def is_on_ground(ground_truth: Path, results: Path, columns: Columns = None) -> bool:
    """Whether these are positions, not boxes: by the truth's layout or the results' header."""
    if ground_truth.is_dir() and layout_of(ground_truth):
        return True
    if ground_truth.is_dir() and SequenceFolder.find(ground_truth):
        return False
    return results.is_file() and has_ground_header(results, columns)


def evaluate_ground(
    ground_truth: Positions,
    results: Positions,
    *,
    gate: float | None = None,
    frames: range | None = None,
    shift: int | None = None,
    errors: PathLike | None = None,
    columns: Columns = None,
) -> GroundScores:
    """Score a CSV of ground positions.

    Args:
        ground_truth: a file of positions, or a data set's folder, whose floor area then applies.
        gate: metres within which a result matches; by default 1, or the data set's own.
        frames: score only these.
        shift: added to the results' frame numbers, as in `evaluate`.
        errors: a folder to write a list and a timeline of the errors into.
        columns: those of the results' table, in place of a header.
    """
    options = gate, frames, shift, errors, columns
    return evaluate_each_on_ground(ground_truth, {"": results}, *options)[""]


def evaluate_each_on_ground(
    ground_truth: Positions,
    results: Mapping[str, Positions],
    gate: float | None = None,
    frames: range | None = None,
    shift: int | None = None,
    errors: PathLike | None = None,
    columns: Columns = None,
) -> dict[str, GroundScores]:
    """`evaluate_ground` for several results, by label."""
    area, usual_gate = None, 1.0
    name = IN_MEMORY if isinstance(ground_truth, Paths) else Path(ground_truth).stem
    if not isinstance(ground_truth, Paths) and Path(ground_truth).is_dir():
        dataset = read_dataset(ground_truth)
        truth, usual_gate, area = dataset.truth, dataset.gate, dataset.site.area
    else:
        truth = _read(ground_truth)
    gate = usual_gate if gate is None else gate
    _check_gate(gate)
    truth = truth if frames is None else truth[within(truth.frames, frames)]
    if not len(truth):
        called = "The truth" if isinstance(ground_truth, Paths) else ground_truth
        raise InputError(f"{called} has no positions to score.")
    check_same_layout(results.values(), columns)
    reports, scores = reports_in(errors, list(results), None, [ground_truth, *results.values()]), {}
    for (label, source), report in zip(results.items(), reports, strict=True):
        found = shifted(_read(source, columns), shift)
        found = found.within(area) if area else found
        called = "The result" if isinstance(source, Paths) else source
        note = check_shift(truth, found, called, gate) if shift is None else None
        matching = _matching(truth, found, gate)
        scores[label] = replace(_scores(matching, gate), notes=[note] if note else [])
        if report:
            report.add(name, {"": matching})
            report.save()
    return scores


def _read(source: Positions, columns: Columns = None) -> Paths:
    return source if isinstance(source, Paths) else read_paths(source, columns)
