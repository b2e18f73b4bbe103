"""Scores of one sequence, from motrics, and how they pool over several."""

from dataclasses import dataclass, fields
from typing import Any, Self

import motrics
import numpy as np

from trackkit.arrays import Floats
from trackkit.evaluation.rules import Rules
from trackkit.io.motchallenge import BoxRows

MIN_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Scores:
    """Counts that pool with `+`. Read metrics by name, `scores["HOTA"]`; ratios are in percent."""

    matches: int
    false_positives: int
    misses: int
    switches: int
    fragmentations: int
    mostly_tracked: int
    mostly_lost: int
    overlap: float  # summed over the matches
    identity_matches: int
    hota_matches: Floats  # these three have an entry for each of HOTA's overlap thresholds
    association: Floats  # summed over hota_matches
    localisation: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def __getitem__(self, metric: str) -> float:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, float]:
        truth, results = self.matches + self.misses, self.matches + self.false_positives
        detection = _ratio(self.hota_matches, truth + results - self.hota_matches)
        association = _ratio(self.association, self.hota_matches)
        ratios = {
            "HOTA": np.sqrt(detection * association),
            "DetA": detection,
            "AssA": association,
            "LocA": np.where(self.hota_matches, _ratio(self.localisation, self.hota_matches), 1),
            "MOTA": _ratio(self.matches - self.false_positives - self.switches, truth),
            "MOTP": _ratio(self.overlap, self.matches),
            "IDF1": _ratio(2 * self.identity_matches, truth + results),
            "IDP": _ratio(self.identity_matches, results),
            "IDR": _ratio(self.identity_matches, truth),
            "Recall": _ratio(self.matches, truth),
            "Precision": _ratio(self.matches, results),
        }
        return {name: 100 * float(np.mean(value)) for name, value in ratios.items()} | {
            "IDSW": self.switches,
            "FP": self.false_positives,
            "FN": self.misses,
            "Frag": self.fragmentations,
            "MT": self.mostly_tracked,
            "ML": self.mostly_lost,
            "GT": truth,
        }

    def __repr__(self) -> str:
        return f"Scores(HOTA={self['HOTA']:.2f}, MOTA={self['MOTA']:.2f}, IDF1={self['IDF1']:.2f})"


def score_sequence(truth: BoxRows, results: BoxRows, rules: Rules) -> Scores:
    """Score results that are already in memory."""
    results = results[~_on_distractors(truth, results, rules)]
    truth = truth[rules.scored(truth)]
    frames = np.union1d(truth.frames, results.frames).tolist()
    scored = motrics.evaluate(
        _by_frame(truth, frames), _by_frame(results, frames), iou_threshold=MIN_IOU
    )
    clear, hota = scored.clear, scored.hota
    hota_matches = np.array(hota.hota_tp_alphas)
    return Scores(
        matches=clear.num_matches,
        false_positives=clear.num_false_positives,
        misses=clear.num_misses,
        switches=clear.num_switches,
        fragmentations=clear.frag,
        mostly_tracked=clear.mt,
        mostly_lost=clear.ml,
        overlap=clear.motp * clear.num_matches,
        identity_matches=scored.identity.idtp,
        hota_matches=hota_matches,
        association=hota_matches * hota.assa_alphas,
        localisation=hota_matches * hota.loca_alphas,
    )


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)


def _by_frame(rows: BoxRows, frames: list[int]) -> motrics.Frames:
    slices = list(rows.slices(frames))
    return motrics.Frames([rows.ids[s].tolist() for s in slices], [rows.xyxy[s] for s in slices])


def _on_distractors(truth: BoxRows, results: BoxRows, rules: Rules) -> Any:
    is_distractor = np.isin(truth.class_ids, rules.distractors)
    excused = np.zeros(len(results), bool)
    frames = np.unique(truth.frames[is_distractor]).tolist()
    for real, found in zip(truth.slices(frames), results.slices(frames), strict=True):
        matching = motrics.match_boxes(truth.xyxy[real], results.xyxy[found], MIN_IOU)
        for i, j in matching.matches:
            excused[found.start + j] = is_distractor[real.start + i]
    return excused
