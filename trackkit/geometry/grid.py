"""A uniform grid over boxes, to find those near a given one without looking at all."""

from math import inf, isnan, sqrt

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import inline
from trackkit.geometry.boxes import Box, box_at, hull, put_box, size_of, touches

BOXES_PER_CELL, QUERIES_PER_CELL = 3, 2

# Origin x and y, cells per unit in x and y, the largest width and height, cells on a side.
Grid = tuple[float, float, float, float, float, float, int]


@inline
def _cell(value: float, origin: float, scale: float, side: int) -> int:
    position = (value - origin) * scale
    return int(min(position, side - 1.0)) if position > 0.0 else 0  # NaN goes to 0 as well


@inline
def _home(grid: Grid, box: Box) -> int:
    x, y, x_scale, y_scale, _, _, side = grid
    return _cell(box[1], y, y_scale, side) * side + _cell(box[0], x, x_scale, side)


@inline
def build(boxes: Floats, queries: int, in_cells: Floats, order: Ints, starts: Ints) -> Grid:
    """Sort boxes into cells by their top left corners, no finer than so many queries repay.

    Cell k then holds in_cells[starts[k]:starts[k + 1]], and `order` says which boxes those are.
    `starts` needs len(boxes) + 2 entries.
    """
    side = max(1, int(sqrt(min(len(boxes) / BOXES_PER_CELL, queries / QUERIES_PER_CELL))))
    if side == 1:  # a plain list, which needs no measuring
        starts[0], starts[1] = 0, len(boxes)
        for k in range(len(boxes)):
            order[k] = k
            put_box(in_cells[k], 0, box_at(boxes[k], 0))
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, side
    span, widest, tallest = (inf, inf, -inf, -inf), 0.0, 0.0
    for row in boxes:
        box = box_at(row, 0)
        width, height = size_of(box)
        if not isnan(width + height):
            span = hull(span, (box[0], box[1], box[0], box[1]))
            widest, tallest = max(widest, width), max(tallest, height)
    width, height = size_of(span)
    grid = span[0], span[1], side / (width + 1e-9), side / (height + 1e-9), widest, tallest, side

    for cell in range(side * side + 1):
        starts[cell] = 0
    for row in boxes:
        starts[_home(grid, box_at(row, 0))] += 1
    for cell in range(side * side):
        starts[cell + 1] += starts[cell]
    for k in range(len(boxes) - 1, -1, -1):
        cell = _home(grid, box_at(boxes[k], 0))
        starts[cell] -= 1
        order[starts[cell]] = k
        put_box(in_cells[starts[cell]], 0, box_at(boxes[k], 0))
    return grid


@inline
def touching(grid: Grid, in_cells: Floats, order: Ints, starts: Ints, box: Box, found: Ints) -> int:
    """Write the indices of the boxes that touch `box` into `found`, and return how many."""
    x, y, x_scale, y_scale, widest, tallest, side = grid
    left, right = _cell(box[0] - widest, x, x_scale, side), _cell(box[2], x, x_scale, side)
    top, bottom = _cell(box[1] - tallest, y, y_scale, side), _cell(box[3], y, y_scale, side)
    count = np.uint64(0)  # unsigned indices spare Numba its check for negative ones
    for line in range(top, bottom + 1):
        first, last = starts[line * side + left], starts[line * side + right + 1]
        for slot in range(np.uint64(first), np.uint64(last)):
            found[count] = order[slot]
            count += np.uint64(touches(box, box_at(in_cells[slot], 0)))
    return int(np.int64(count))
