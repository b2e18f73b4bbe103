"""How much each box is hidden by the boxes that outrank it."""

from math import isnan

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_helper, helper, inline
from trackkit.geometry import grid
from trackkit.geometry.boxes import area_of, box_at, intersection, iou
from trackkit.geometry.rotated import rotated_at, shared_area

# Columns of the array that `covering` fills.
RANK, ASKED, COVERED, OVERLAP, COVERED_IN_CLASS, OVERLAP_ACROSS_CLASSES, WIDTH = range(7)


@allocating_helper
def covering(table: Floats, answers: Floats, rotation: int | None) -> None:
    """For each row that is ASKED, set the largest share of its box that one box of a higher RANK
    has COVERED, and their largest OVERLAP (IoU); and the same among the boxes of its own class,
    and of the others. Rows of rank NaN take no part. `rotation` is as `Table` gives it."""
    asked = 0
    for answer in answers:
        answer[COVERED] = answer[OVERLAP] = 0.0
        answer[COVERED_IN_CLASS] = answer[OVERLAP_ACROSS_CLASSES] = 0.0
        asked += answer[ASKED] != 0
    if asked:
        count = len(table)
        indices = np.empty((3, count + 2), np.int64)
        _fill(table, answers, asked, np.empty((count, 4)), indices, rotation)


@inline
def _shares(row: Floats, other: Floats, rotation: int | None) -> tuple[float, float]:
    """The area that they share, over the first's and over their union."""
    if rotation is None:
        a, b = box_at(row, 0), box_at(other, 0)
        return area_of(intersection(a, b)) / area_of(a), iou(a, b)
    ours, theirs = rotated_at(row, rotation), rotated_at(other, rotation)
    shared, area = shared_area(ours, theirs), ours[2] * ours[3]
    return shared / area, shared / (area + theirs[2] * theirs[3] - shared)


@helper
def _fill(
    table: Floats,
    answers: Floats,
    asked: int,
    in_cells: Floats,
    indices: Ints,
    rotation: int | None,
) -> None:
    order, starts, nearby = indices[0], indices[1], indices[2]
    cells = grid.build(table, asked, in_cells, order, starts)
    for k in range(len(table)):
        answer, box = answers[k], box_at(table[k], 0)
        if not answer[ASKED] or isnan(answer[RANK]):
            continue
        for found in range(grid.touching(cells, in_cells, order, starts, box, nearby)):
            if answers[nearby[found], RANK] > answer[RANK]:
                covered, overlap = _shares(table[k], table[nearby[found]], rotation)
                answer[COVERED] = max(answer[COVERED], covered)
                answer[OVERLAP] = max(answer[OVERLAP], overlap)
                if table[nearby[found], c.CLASS] == table[k, c.CLASS]:
                    answer[COVERED_IN_CLASS] = max(answer[COVERED_IN_CLASS], covered)
                else:
                    answer[OVERLAP_ACROSS_CLASSES] = max(answer[OVERLAP_ACROSS_CLASSES], overlap)
