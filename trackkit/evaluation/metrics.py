"""Scores: the counts of a sequence, how they pool over several, and the metrics that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats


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
    true_ids: int = 0
    found_ids: int = 0
    true_crossings: int = 0
    miscounted_crossings: int = 0  # too many or too few, summed over lines and directions

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def __getitem__(self, metric: str) -> float:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, float]:
        return {name: float(value) for name, value in percentages(vars(self)).items()} | {
            "IDSW": self.switches,
            "FP": self.false_positives,
            "FN": self.misses,
            "Frag": self.fragmentations,
            "MT": self.mostly_tracked,
            "ML": self.mostly_lost,
            "GT": self.matches + self.misses,
            "IDs": self.found_ids,
            "GT_IDs": self.true_ids,
            "IDs/GT": float(_ratio(self.found_ids, self.true_ids)),
            "Crossings": self.true_crossings,
            "CrossErr": float(100 * _ratio(self.miscounted_crossings, self.true_crossings)),
        }

    def __repr__(self) -> str:
        return f"Scores(HOTA={self['HOTA']:.2f}, MOTA={self['MOTA']:.2f}, IDF1={self['IDF1']:.2f})"


def percentages(counts: Mapping[str, Any]) -> dict[str, Any]:
    """From the fields of `Scores`, which may have a leading axis."""
    matches, hits, same = counts["matches"], counts["hota_matches"], counts["identity_matches"]
    truth, results = matches + counts["misses"], matches + counts["false_positives"]
    detection = _ratio(hits, np.expand_dims(truth + results, -1) - hits)
    association = _ratio(counts["association"], hits)
    ratios = {
        "HOTA": np.sqrt(detection * association).mean(axis=-1),
        "DetA": detection.mean(axis=-1),
        "AssA": association.mean(axis=-1),
        "LocA": np.where(hits, _ratio(counts["localisation"], hits), 1).mean(axis=-1),
        "MOTA": _ratio(matches - counts["false_positives"] - counts["switches"], truth)
        * (truth > 0),
        "MOTP": _ratio(counts["overlap"], matches),
        "IDF1": _ratio(2 * same, truth + results),
        "IDP": _ratio(same, results),
        "IDR": _ratio(same, truth),
        "Recall": _ratio(matches, truth),
        "Precision": _ratio(matches, results),
    }
    return {name: 100 * value + 0.0 for name, value in ratios.items()}  # + 0.0 clears a minus zero


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)
