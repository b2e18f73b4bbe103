"""Which things on the ground are near which, and the best way to pair them."""

from math import isnan

import numpy as np

from trackkit.association.solver import LINK_ROWS, VALUE_ROWS, solve_sparse
from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.jit import allocating_helper
from trackkit.geometry import grid
from trackkit.geometry.boxes import box_at, put_box

MAX_PAIRS = 5_000_000
_TOO_MANY = f"More than {MAX_PAIRS:,} pairs of detections or people are within reach in one step."


@allocating_helper
def near(ours: Floats, theirs: Floats) -> tuple[Ints, Ints]:
    """Our box k touches their boxes others[starts[k]:starts[k + 1]]. NaN boxes touch none."""
    # NaN boxes would all share one cell, which every query near it would then go through.
    placed, rows, count = np.empty((len(theirs), 4)), np.empty(len(theirs), np.int64), 0
    for row in range(len(theirs)):
        put_box(placed[count], 0, box_at(theirs[row], 0))
        rows[count] = row
        count += not isnan(theirs[row, 0])
    theirs = placed[:count]
    in_cells, indices = np.empty((len(theirs), 4)), np.empty((2, len(theirs) + 2), np.int64)
    cells = grid.build(theirs, len(ours), in_cells, indices[0], indices[1])
    starts, others = np.empty(len(ours) + 1, np.int64), np.empty(8 * len(ours), np.int64)
    starts[0] = 0
    for k in range(len(ours)):
        if starts[k] > MAX_PAIRS:
            raise InputError(_TOO_MANY)
        if len(others) <= starts[k] + len(theirs):
            longer = np.empty(2 * (len(others) + len(theirs)), np.int64)
            for edge in range(starts[k]):
                longer[edge] = others[edge]
            others = longer
        box, found = box_at(ours[k], 0), others[starts[k] :]
        starts[k + 1] = starts[k]
        if not isnan(box[0]):
            starts[k + 1] += grid.touching(cells, in_cells, indices[0], indices[1], box, found)
    for edge in range(starts[-1]):
        others[edge] = rows[others[edge]]
    return starts, others[: starts[-1]]


@allocating_helper
def paired(starts: Ints, others: Ints, costs: Floats, count: int) -> Ints:
    """Each row's partner among `count` others, or NOBODY. Only negative costs are worth it."""
    chosen = np.empty(len(starts) - 1, np.int64)
    links, values = np.empty((LINK_ROWS, count), np.int64), np.empty((VALUE_ROWS, count))
    solve_sparse(starts, others, costs, chosen, links, values)
    return chosen
