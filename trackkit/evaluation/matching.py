"""Who is matched with whom, by CLEAR, HOTA and the identity metrics. Boxes and positions alike.

CLEAR is by Bernardin and Stiefelhagen 2008, the identity metrics by Ristani et al. 2016, and HOTA
by Luiten et al. 2021. A *link* is a true ID and a found ID that have at least one pair.
"""

from functools import cached_property
from typing import Any

import numpy as np

from trackkit.association.solver import NOBODY, optimal_sparse
from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.data.trajectories import Rows
from trackkit.evaluation.assignment import MAX_TIE_CELLS, assign, close_enough
from trackkit.evaluation.pairs import EPS, MIN_IOU, Pairs, shared_frames

MOSTLY_TRACKED, MOSTLY_LOST = 0.8, 0.2  # shares of a track's rows that are matched


class Side:
    """The rows of the truth, or of the results, that count. Its length is the number of IDs.

    It keeps their places in `source`, since a copy of a million boxes takes 60 MB.
    """

    def __init__(self, source: Rows, mask: Any = None) -> None:
        self.source, self.index = source, np.arange(len(source), dtype=np.int32)
        self.index = self.index if mask is None else self.index[mask]
        ids = source.ids[self.index]
        self.ids, self.lengths = np.unique(ids, return_counts=True)
        self.of_row = self.ids.searchsorted(ids).astype(np.int32)  # IDs numbered from 0

    def frames(self) -> Ints:
        return self.source.frames[self.index]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def order(self) -> Any:
        """The rows, by ID and then frame."""
        return np.argsort(self.of_row, kind="stable").astype(np.int32)

    def first_rows(self) -> Ints:
        first = np.full(len(self), len(self.index))
        np.minimum.at(first, self.of_row, np.arange(len(self.index)))
        return first

    def share(self, rows: Any) -> Floats:
        """What part of each ID's rows these are."""
        return np.asarray(np.bincount(self.of_row[rows], minlength=len(self)) / self.lengths)


class Matching:
    """The scored rows of one class in one sequence. `gate` is None for boxes, or else metres."""

    def __init__(self, real: Side, found: Side, pairs: Pairs, gate: float | None = None) -> None:
        self.real, self.found, self.pairs, self.gate = real, found, pairs, gate
        self._spans = shared_frames(real.frames(), found.frames())
        self._starts = pairs.starts(len(real.index))
        self.link_of = np.empty(len(pairs.rows), np.int32)  # for each pair
        ids = self.real.of_row, self.found.of_row, len(self.found)
        examples = _number_links(self.real.order, self._starts, pairs.columns, *ids, self.link_of)
        self.link_real = self.real.of_row[pairs.rows[examples]]
        self.link_found = self.found.of_row[pairs.columns[examples]]
        self.link_lengths = self.real.lengths[self.link_real] + self.found.lengths[self.link_found]

    @cached_property
    def truth(self) -> Rows:
        return self.real.source[self.real.index]

    @cached_property
    def results(self) -> Rows:
        return self.found.source[self.found.index]

    @cached_property
    def clear(self) -> Pairs:
        """CLEAR's matches, by true ID and then frame."""
        links = self.link_of, len(self.link_real)
        chosen, _ = assign(self._spans, self.pairs, self._starts, close_enough(self.pairs), links)
        chosen = chosen[self.real.order]
        return self.pairs[chosen[chosen != NOBODY]]

    def switches(self) -> Ints:
        """The places in `clear` where an object has another ID than at its previous match."""
        return self._after_a_match(np.diff(self.found.of_row[self.clear.columns]) != 0)

    def breaks(self) -> Ints:
        """The places in `clear` where an object is matched again after a gap.

        As in TrackEval, a frame that is empty on either side makes no gap.
        """
        counted = np.zeros(len(self.real.index), np.int32)
        counted[self._spans[:, 0]] = 1
        return self._after_a_match(np.diff(counted.cumsum(dtype=np.int32)[self.clear.rows]) > 1)

    def _after_a_match(self, differs: Any) -> Ints:
        return np.flatnonzero(differs & (np.diff(self.real.of_row[self.clear.rows]) == 0)) + 1

    def hota(self) -> Ints:
        """HOTA's matches, as places in `pairs`. It favours IDs that overlap over their lives."""
        totals = sums(self.pairs.rows, self.pairs.similarity, len(self.real.index))
        chosen, has_tie = self._assign_by_alignment(totals)
        if has_tie:  # rounding decides it, so add in the order that published scores were added in
            chosen, _ = self._assign_by_alignment(self._summed_densely(totals))
        return np.asarray(chosen[chosen != NOBODY])

    def _assign_by_alignment(self, row_totals: Floats) -> tuple[Ints, bool]:
        pairs = self.pairs
        gains = sums(pairs.columns, pairs.similarity, len(self.found.index))[pairs.columns]
        gains += row_totals[pairs.rows]
        gains -= pairs.similarity
        gains[gains <= EPS] = np.inf
        together = self.by_link(np.divide(pairs.similarity, gains, out=gains))
        del gains
        gains = (together / (self.link_lengths - together))[self.link_of]
        gains *= pairs.similarity
        return assign(self._spans, pairs, self._starts, gains)

    def _summed_densely(self, totals: Floats) -> Floats:
        for first, last, offset, end in self._spans.tolist():
            if (last - first) * (end - offset) <= MAX_TIE_CELLS:
                own = self.pairs[self._starts[first] : self._starts[last]]
                matrix = np.zeros((last - first, end - offset))
                matrix[own.rows - first, own.columns - offset] = own.similarity
                totals[first:last] = matrix.sum(axis=1)
        return totals

    def identity(self) -> Floats:
        """For each true ID, the rows that it shares with the one found ID that it is given."""
        shared = self.by_link(self.pairs.similarity >= MIN_IOU)
        real, found = (
            ids[shared > 0].astype(np.int64) for ids in (self.link_real, self.link_found)
        )
        shared = shared[shared > 0]
        partner = optimal_sparse(real, found, -shared, (len(self.real), len(self.found)))
        return sums(real, shared * (partner[real] == found), len(self.real))

    def by_link(self, values: Any) -> Floats:
        """The sum of a value over each link's pairs."""
        return sums(self.link_of, values, len(self.link_real))


def sums(groups: Any, values: Any, count: int) -> Floats:
    """The total of `values` in each of `count` groups."""
    totals = np.zeros(count)
    np.add.at(totals, groups, np.asarray(values, np.float64))  # bincount would copy to int64
    return totals


@allocating_kernel
def _number_links(
    order: Any, starts: Ints, columns: Any, real: Any, found: Any, found_count: int, link_of: Any
) -> Any:
    """Fill (P,) `link_of` with numbers that rise with the true ID. Returns a pair of each link.

    `order` is the (N,) true rows by ID; `real` and `found` are (N,) and (M,) IDs from 0.
    """
    owner, link = np.full(found_count, NOBODY), np.empty(found_count, np.int64)
    examples, count = np.empty(len(columns), np.int32), 0
    for row in order:
        for pair in range(starts[row], starts[row + 1]):
            track = found[columns[pair]]
            if owner[track] != real[row]:
                owner[track], link[track], examples[count] = real[row], count, pair
                count += 1
            link_of[pair] = link[track]
    return examples[:count]
