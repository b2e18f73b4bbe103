"""How often tracks cross a fixed grid of lines: what someone who counts with them would see."""

from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.evaluation.matching import Side

LINES = 5  # on each axis
# A centre must get this far past a line, so that jitter is no crossing: a share of the box's size,
# or on the ground a share of the gate.
MARGIN = 0.25


def grid_over(truth: Side) -> Floats:
    """(2, LINES) values of x and of y, which cut the true boxes' or positions' extent evenly."""
    if not len(truth):
        return np.zeros((2, LINES))
    places, rows = truth.source.places, truth.index
    ends = [(places[rows, axis].min(), places[rows, axis - 2].max()) for axis in (0, 1)]
    return np.array([np.linspace(low, high, LINES + 2)[1:-1] for low, high in ends])


def crossings(side: Side, grid: Floats, gate: float | None) -> Ints:
    """The count for each line and direction."""
    places = np.require(side.source.places, np.float64, ["C", "W"])
    return _count(places, side.index, side.of_row, len(side), grid, float(gate or 0)).ravel()


@allocating_kernel
def _count(places: Floats, index: Any, ids: Any, id_count: int, grid: Floats, gate: float) -> Ints:
    """(2, LINES, 2) crossings, by the (K,) `index` rows of (N, 4) boxes or (N, 2) positions."""
    sides, counts = np.zeros((id_count, 2, LINES), np.int8), np.zeros((2, LINES, 2), np.int64)
    far = places.shape[1] - 2
    for row in range(len(index)):
        for axis in range(2):
            low, high = places[index[row], axis], places[index[row], far + axis]
            margin = MARGIN * (high - low + gate)
            for line in range(LINES):
                past = 0.5 * (low + high) - grid[axis, line]
                if abs(past) > margin:
                    side = 1 if past > 0 else -1
                    if sides[ids[row], axis, line] == -side:
                        counts[axis, line, (side + 1) // 2] += 1
                    sides[ids[row], axis, line] = side
    return counts
