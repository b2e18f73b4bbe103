"""From matches to counts, kept apart by true track so that the tracks can be resampled."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.evaluation.crossings import crossings, grid_over
from trackkit.evaluation.matching import MOSTLY_LOST, MOSTLY_TRACKED, Matching, Side, sums
from trackkit.evaluation.metrics import Scores
from trackkit.evaluation.pairs import EPS

HOTA_THRESHOLDS = 0.05 + 0.05 * np.arange(19)
MAX_UNITS = 500  # more true tracks than this are grouped, in order of ID

Counts = dict[str, Floats]  # the fields of `Scores`, with a leading axis for the units


@dataclass(frozen=True, eq=False)
class Layout:
    """What a sequence's truth fixes for every class and result: the units, and the grid."""

    ids: Ints  # sorted
    starts: Ints  # the frames in which tracks start, sorted
    starters: Ints  # those tracks' IDs
    grid: Floats

    @classmethod
    def of(cls, truth: Side) -> Self:
        first = np.sort(truth.index[truth.first_rows()])
        return cls(truth.ids, truth.source.frames[first], truth.source.ids[first], grid_over(truth))

    @property
    def units(self) -> int:
        return int(np.clip(len(self.ids), 1, MAX_UNITS))

    def unit_of(self, ids: Ints) -> Ints:
        return self.ids.searchsorted(ids) * self.units // max(len(self.ids), 1)

    def unit_at(self, frames: Ints) -> Ints:
        """That of the true track that started last before each frame."""
        if not len(self.ids):
            return np.zeros(len(frames), np.int64)
        return self.unit_of(self.starters[(self.starts.searchsorted(frames, "right") - 1).clip(0)])


def count_matches(matching: Matching, layout: Layout) -> Counts:
    real, found, units = matching.real, matching.found, layout.units
    unit, found_unit = layout.unit_of(real.ids), _units_of_found(matching, layout)
    counts = _hota(matching, unit[matching.link_real], units)

    clear = matching.clear
    owners, tracked = unit[real.of_row[clear.rows]], real.share(clear.rows)
    unmatched = found.lengths - np.bincount(found.of_row[clear.columns], minlength=len(found))
    true = crossings(real, layout.grid, matching.gate)
    counted = crossings(found, layout.grid, matching.gate)
    matches = sums(owners, 1, units)
    return counts | {
        "matches": matches,
        "false_positives": sums(found_unit, unmatched, units),
        "misses": sums(unit, real.lengths, units) - matches,
        "switches": sums(owners[matching.switches()], 1, units),
        "fragmentations": sums(owners[matching.breaks()], 1, units),
        "mostly_tracked": sums(unit, tracked > MOSTLY_TRACKED, units),
        "mostly_lost": sums(unit, tracked < MOSTLY_LOST, units),
        "overlap": sums(owners, clear.similarity, units),
        "identity_matches": sums(unit, matching.identity(), units),
        "true_ids": sums(unit, 1, units),
        "found_ids": sums(found_unit, 1, units),
        # Errors in crossings cancel between tracks, so they belong to no unit and get no interval.
        "true_crossings": sums([0], true.sum(), units),
        "miscounted_crossings": sums([0], np.abs(counted - true).sum(), units),
    }


def added(unit_counts: Iterable[Counts]) -> Counts:
    """Of a sequence's classes."""
    first, *others = unit_counts
    return {name: sum((other[name] for other in others), first[name]) for name in first}


def total(counts: Counts) -> Scores:
    totals: dict[str, Any] = {name: values.sum(axis=0) for name, values in counts.items()}
    whole: dict[str, Any] = {
        name: round(value) for name, value in totals.items() if not np.ndim(value)
    }
    totals |= whole | {"overlap": float(totals["overlap"])}
    return Scores(**totals)


def _units_of_found(matching: Matching, layout: Layout) -> Ints:
    """A found track's false boxes count against the true track that it overlaps most."""
    units = layout.unit_at(matching.found.frames()[matching.found.first_rows()])
    links = np.argsort(-matching.by_link(matching.pairs.similarity), kind="stable")
    tracks, best = np.unique(matching.link_found[links], return_index=True)
    units[tracks] = layout.unit_of(matching.real.ids[matching.link_real[links[best]]])
    return units


def _hota(matching: Matching, link_unit: Ints, units: int) -> Counts:
    chosen = matching.hota()
    links, similarity = matching.link_of[chosen], matching.pairs.similarity[chosen]
    levels = ((HOTA_THRESHOLDS - EPS).searchsorted(similarity, "right") - 1).astype(np.int8)
    counts = np.zeros((3, units, len(HOTA_THRESHOLDS)))
    hits, overlap = np.zeros((2, len(link_unit)))
    for level in reversed(range(len(HOTA_THRESHOLDS))):  # a match holds at all lower thresholds
        new = np.flatnonzero(levels == level)
        hits += sums(links[new], 1, len(hits))
        overlap += sums(links[new], similarity[new], len(hits))
        association = hits * hits / np.maximum(matching.link_lengths - hits, 1)
        counts[..., level] = [sums(link_unit, v, units) for v in (hits, association, overlap)]
    return dict(zip(("hota_matches", "association", "localisation"), counts, strict=True))
