"""Scores of one sequence, from TrackEval, and how they pool over several."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from trackeval.metrics import CLEAR, HOTA

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.data.trajectories import Trajectories
from trackkit.evaluation.rules import Rules
from trackkit.geometry.overlap import iou_matrix

MIN_IOU = 0.5
MAX_ID_PAIRS = 40_000_000  # TrackEval's HOTA holds 200 bytes for each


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


def score_sequence(truth: Trajectories, results: Trajectories, rules: Rules) -> Scores:
    """Score results that are already in memory."""
    results = results[~_on_distractors(truth, results, rules)]
    truth = truth[rules.scored(truth)]
    frames = np.union1d(truth.frames, results.frames).tolist()
    pairs = list(zip(truth.slices(frames), results.slices(frames), strict=True))
    overlaps = [iou_matrix(truth.xyxy[real], results.xyxy[found]) for real, found in pairs]
    return score_similarities(truth.ids, results.ids, pairs, overlaps)


def score_similarities(
    truth_ids: Ints, result_ids: Ints, frames: list[tuple[slice, slice]], similarity: list[Floats]
) -> Scores:
    people, real = np.unique(truth_ids, return_inverse=True)
    tracks, found = np.unique(result_ids, return_inverse=True)
    if len(people) * len(tracks) > MAX_ID_PAIRS:
        raise InputError(
            f"{len(people):,} true IDs against {len(tracks):,} found ones is past the limit of "
            f"{MAX_ID_PAIRS:,} pairs. Score a part at a time."
        )
    data = {
        "num_timesteps": len(frames),
        "num_gt_ids": len(people),
        "num_tracker_ids": len(tracks),
        "num_gt_dets": len(real),
        "num_tracker_dets": len(found),
        "gt_ids": [real[rows] for rows, _ in frames],
        "tracker_ids": [found[rows] for _, rows in frames],
        "similarity_scores": similarity,
    }
    settings = {"THRESHOLD": MIN_IOU, "PRINT_CONFIG": False}
    clear, hota = CLEAR(settings).eval_sequence(data), HOTA().eval_sequence(data)
    return Scores(
        matches=int(clear["CLR_TP"]),
        false_positives=int(clear["CLR_FP"]),
        misses=int(clear["CLR_FN"]),
        switches=int(clear["IDSW"]),
        fragmentations=int(clear["Frag"]),
        mostly_tracked=int(clear["MT"]),
        mostly_lost=int(clear["ML"]),
        overlap=float(clear["MOTP_sum"]),
        identity_matches=_identity_matches(data),
        hota_matches=hota["HOTA_TP"],
        association=hota["HOTA_TP"] * hota["AssA"],
        localisation=hota["HOTA_TP"] * hota["LocA"],
    )


def _identity_matches(data: dict[str, Any]) -> int:
    """IDTP. TrackEval's pads its matrix, which takes minutes with thousands of IDs."""
    shared = np.zeros((data["num_gt_ids"], data["num_tracker_ids"]))
    frames = zip(data["gt_ids"], data["tracker_ids"], data["similarity_scores"], strict=True)
    for real, found, similarity in frames:
        i, j = np.nonzero(similarity >= MIN_IOU)
        shared[real[i], found[j]] += 1
    return int(shared[linear_sum_assignment(shared, maximize=True)].sum())


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)


def _on_distractors(truth: Trajectories, results: Trajectories, rules: Rules) -> Any:
    is_distractor = np.isin(truth.class_ids, rules.distractors)
    excused = np.zeros(len(results), bool)
    frames = np.unique(truth.frames[is_distractor]).tolist()
    for real, found in zip(truth.slices(frames), results.slices(frames), strict=True):
        overlap = iou_matrix(truth.xyxy[real], results.xyxy[found])
        overlap[overlap < MIN_IOU - np.finfo(float).eps] = 0
        i, j = linear_sum_assignment(-overlap)
        excused[found.start + j] = is_distractor[real.start + i] & (overlap[i, j] > 0)
    return excused
