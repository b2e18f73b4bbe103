"""Assignment on a sparse cost matrix, where staying unmatched costs the limit.

Row r's edges are columns[starts[r]:starts[r + 1]]. Costs come with the limit already
subtracted, so leaving a row unmatched costs 0. This equals `lap.lapjv(cost_limit=...)`; solving
first and rejecting dear pairs afterwards does not.
"""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from trackkit.association.program import TOLERANCE
from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.jit import allocating_kernel, inline, kernel

NOBODY = -1


def optimal(costs: ArrayLike, max_cost: float) -> tuple[Ints, Ints]:
    """Rows and columns of the matching that saves most against `max_cost` a pair.

    >>> optimal([[0.1, 0.2], [0.15, 0.9]], max_cost=0.5)
    (array([0, 1]), array([1, 0]))
    """
    matrix = _less_limit(costs, max_cost)
    rows, columns = np.nonzero((matrix < 0) & (matrix > -inf))
    chosen = optimal_sparse(rows, columns, matrix[rows, columns], matrix.shape)
    matched = np.flatnonzero(chosen != NOBODY)
    return matched, chosen[matched]


def optimal_sparse(rows: Ints, columns: Ints, costs: Floats, shape: tuple[int, ...]) -> Ints:
    """Each row's column, or NOBODY, from edges that are sorted by row and cost less than 0."""
    starts, chosen = np.searchsorted(rows, np.arange(shape[0] + 1)), np.empty(shape[0], np.int64)
    links, values = np.empty((LINK_ROWS, shape[1]), np.int64), np.empty((VALUE_ROWS, shape[1]))
    solve_sparse(starts, columns.copy(), costs, chosen, links, values)
    return chosen


def _less_limit(costs: ArrayLike, max_cost: float) -> Floats:
    matrix = np.asarray(costs, np.float64)
    if matrix.ndim != 2 or not np.isfinite(max_cost):
        raise InputError("The solver takes a 2-D cost matrix and a finite max_cost.")
    return matrix - (max_cost + TOLERANCE)


def greedy_sparse(rows: Ints, columns: Ints, costs: Floats) -> tuple[Ints, Ints]:
    """Take the cheapest edge, then the cheapest that is still possible, and so on."""
    order = np.argsort(costs, kind="stable")
    taken = order[_first_come(rows[order], columns[order])]
    return rows[taken], columns[taken]


@allocating_kernel
def _first_come(rows: Ints, columns: Ints) -> Ints:
    """The edges, of (E,) `rows` and `columns`, whose row and column no earlier one took."""
    size = 0
    for edge in range(len(rows)):
        size = max(size, rows[edge] + 1, columns[edge] + 1)
    used = np.zeros((2, size), np.int64)
    taken, count = np.empty(len(rows), np.int64), 0
    for edge in range(len(rows)):
        if not (used[0, rows[edge]] or used[1, columns[edge]]):
            used[0, rows[edge]] = used[1, columns[edge]] = 1
            taken[count] = edge
            count += 1
    return taken[:count]


# Rows of the solver's two work arrays, which have an entry for each column of the problem.
LINK_ROWS, VALUE_ROWS = 5, 2
OWNER, VIA_ROW, VIA_EDGE, OWN_EDGE, REACHED = range(LINK_ROWS)
PRICE, DISTANCE = range(VALUE_ROWS)


@kernel
def solve_sparse(
    starts: Ints, columns: Ints, costs: Floats, chosen: Ints, links: Ints, values: Floats
) -> None:
    """Fill `chosen` with each row's column in the cheapest matching, or NOBODY."""
    for column in range(links.shape[1]):
        links[OWNER, column], values[PRICE, column], values[DISTANCE, column] = NOBODY, 0.0, inf
    for row in range(len(chosen)):
        chosen[row] = NOBODY
        column = _shortest_path(row, starts, columns, costs, chosen, links, values)
        while column != NOBODY:  # each row on the path moves to the column it reached
            mover = links[VIA_ROW, column]
            links[OWNER, column], links[OWN_EDGE, column] = mover, links[VIA_EDGE, column]
            chosen[mover], column = column, chosen[mover]


@inline
def _shortest_path(
    row: int, starts: Ints, columns: Ints, costs: Floats, chosen: Ints, links: Ints, values: Floats
) -> int:
    """Dijkstra from a new row until a column is free, or its owner had better go unmatched.

    Updates the prices, and returns that column (NOBODY if the new row stays unmatched).
    """
    owner, reached, price, distance = links[OWNER], links[REACHED], values[PRICE], values[DISTANCE]
    settled = count = 0  # reached[:settled] are final; reached[settled:count] is the frontier
    base, floor = 0.0, -inf  # the distances of the row in hand and of the last settled column
    length, end = 0.0, NOBODY
    while True:
        for edge in range(starts[row], starts[row + 1]):
            column = columns[edge]
            # Rounding must not reopen a settled column, or the path could loop.
            through = max(base + costs[edge] - price[column], floor)
            if through < distance[column]:
                if distance[column] == inf:
                    reached[count] = column
                    count += 1
                distance[column] = through
                links[VIA_ROW, column], links[VIA_EDGE, column] = row, edge
        nearest, floor = NOBODY, length
        for k in range(settled, count):
            here = distance[reached[k]]
            if here < floor or (here == floor and owner[reached[k]] == NOBODY):
                nearest, floor = k, here
        if nearest == NOBODY:
            break
        column = reached[nearest]
        if owner[column] == NOBODY:
            length, end = floor, column
            break
        reached[nearest], reached[settled] = reached[settled], column
        settled += 1
        row = owner[column]
        base = floor - (costs[links[OWN_EDGE, column]] - price[column])
        if base < length:
            length, end = base, column

    for k in range(count):
        if k < settled:
            price[reached[k]] += distance[reached[k]] - length
        distance[reached[k]] = inf
    if end != NOBODY and owner[end] != NOBODY:
        chosen[owner[end]] = NOBODY
    return end
