"""The best one-to-one matching in every frame of a sequence."""

from math import inf
from typing import Any

import numpy as np

from trackkit.association.solver import LINK_ROWS, NOBODY, VALUE_ROWS, solve_sparse
from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.evaluation.pairs import EPS, MIN_IOU, Pairs

CONTINUITY = 1000.0  # CLEAR's bonus for the previous frame's pair, which outweighs any overlap
TIE = 1e-13  # matchings this close, as a share of a frame's largest gain, differ only by rounding
MAX_TIE_CELLS = 4_000_000  # true rows times found rows; in a larger frame, any best matching stands


def close_enough(pairs: Pairs) -> Floats:
    """Gains that allow only the pairs from MIN_IOU up."""
    return np.where(pairs.similarity >= MIN_IOU - EPS, pairs.similarity, 0)


def assign(
    spans: Ints, pairs: Pairs, starts: Ints, gains: Floats, links: tuple[Any, int] | None = None
) -> tuple[Ints, bool]:
    """Each true row's pair or NOBODY, by the greatest gain in its frame; and whether any tied.

    `links` numbers each pair's two IDs, and says how many numbers there are. With it, a pair that
    continues a match of the previous frame comes first.
    """
    link_of, count = links or (np.empty(0, np.int32), 0)
    chosen, matched_in = np.full(len(starts) - 1, NOBODY), np.full(count, -2)
    sizes = starts[spans[:, 1]] - starts[spans[:, 0]], spans[:, 1] - spans[:, 0]
    edges, rows = (int(size.max(initial=0)) for size in sizes)
    costs = np.empty((2, edges))
    work = np.empty(edges, np.int64), np.empty((3, rows + 1), np.int64)
    given = spans, starts, pairs.columns, gains, link_of, matched_in, chosen, costs, *work
    frame = _assign_until_tie(0, *given)
    has_tie = frame < len(spans)
    while frame < len(spans):
        _settle_tie(spans[frame], pairs, starts, costs[0], chosen)
        frame = _assign_until_tie(frame + 1, *given)
    return chosen, has_tie


def _settle_tie(span: Ints, pairs: Pairs, starts: Ints, costs: Floats, chosen: Ints) -> None:
    """Published scores break ties as SciPy does on the frame's whole matrix, so ask it."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    first, last, offset, end = span
    own = np.arange(starts[first], starts[last])
    own = own[costs[: len(own)] < inf]
    rows, columns = pairs.rows[own] - first, pairs.columns[own] - offset
    matrix = np.zeros((last - first, end - offset))
    matrix[rows, columns] = costs[own - starts[first]]
    partner = np.full(len(matrix), NOBODY)
    matched, partners = linear_sum_assignment(matrix)
    partner[matched] = partners
    taken = own[partner[rows] == columns]
    chosen[first:last] = NOBODY
    chosen[pairs.rows[taken]] = taken


@allocating_kernel
def _assign_until_tie(
    start: int,
    spans: Ints,
    starts: Ints,
    columns: Any,
    gains: Floats,
    link_of: Any,
    matched_in: Ints,
    chosen: Ints,
    costs: Floats,
    edges: Ints,
    by_row: Ints,
) -> int:
    """Fill (N,) `chosen` from frame `start` on. Returns the first frame with a tie, or F.

    `spans` is (F, 4) and `starts` (N + 1,); `columns`, `gains` and `link_of`, unless it is empty,
    are (P,). `matched_in` keeps the last frame in which each link was a match. The rest is room for
    the largest frame: (2, pairs), (pairs,) and (3, rows + 1). costs[0] is left as the tied frame's.
    """
    for frame in range(start, len(spans)):
        if len(link_of) and frame:
            for row in range(spans[frame - 1, 0], spans[frame - 1, 1]):
                if chosen[row] != NOBODY:
                    matched_in[link_of[chosen[row]]] = frame - 1
        first, offset = spans[frame, 0], spans[frame, 2]
        height, width = spans[frame, 1] - first, spans[frame, 3] - offset
        base, largest = starts[first], 0.0
        own_starts, best, second = by_row[0], by_row[1][:height], by_row[2][:height]
        for row in range(height + 1):
            own_starts[row] = starts[first + row] - base
        for edge in range(own_starts[height]):
            gain = gains[base + edge]
            if gain > 0 and len(link_of) and matched_in[link_of[base + edge]] == frame - 1:
                gain += CONTINUITY
            edges[edge], largest = columns[base + edge] - offset, max(largest, gain)
            costs[0, edge] = costs[1, edge] = -gain if gain > 0 else inf
        links, values = np.empty((LINK_ROWS, width), np.int64), np.empty((VALUE_ROWS, width))
        solve_sparse(own_starts, edges, costs[0], best, links, values)
        # A matching that still wins with a small handicap is the only best one.
        for row in range(height):
            for edge in range(own_starts[row], own_starts[row + 1]):
                if edges[edge] == best[row]:
                    chosen[first + row] = base + edge
                    costs[1, edge] += min(TIE * largest, gains[base + edge] / 2)
        if height * width <= MAX_TIE_CELLS:
            solve_sparse(own_starts, edges, costs[1], second, links, values)
            for row in range(height):
                if best[row] != second[row]:
                    return frame
    return len(spans)
