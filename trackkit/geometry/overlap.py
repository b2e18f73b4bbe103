"""Whole arrays of boxes, in NumPy, for work outside the frame loop."""

from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.jit import allocating_kernel, kernel
from trackkit.geometry.boxes import box_at, is_truncated
from trackkit.geometry.grid import build, touching

MAX_PAIRS = 100_000_000  # at 16 bytes each, and more while they are matched


def iou_matrix(a: Floats, b: Floats) -> Floats:
    """Intersection over union of every pair of (N, 4) and (M, 4) boxes, as (N, M)."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
    union = _areas(a)[:, None] + _areas(b) - shared
    return np.asarray(shared / np.maximum(union, 1e-12))


def feet_of(xyxy: Floats) -> Floats:
    """The middle of each box's bottom edge."""
    return np.column_stack([(xyxy[:, 0] + xyxy[:, 2]) / 2, xyxy[:, 3]])


def are_truncated(xyxy: Floats, image_size: tuple[int, int]) -> Any:
    """A mask of the boxes that end at a side or the bottom of the image."""
    mask = np.empty(len(xyxy), bool)
    _mark_truncated(np.ascontiguousarray(xyxy, np.float64), *image_size, mask)
    return mask


@kernel
def _mark_truncated(xyxy: Floats, width: int, height: int, mask: Any) -> None:
    """Fill an (N,) mask from (N, 4) boxes, in pixels."""
    for k in range(len(xyxy)):
        mask[k] = is_truncated(box_at(xyxy[k], 0), width, height)


def _areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def touching_pairs(a: Floats, b: Floats, spans: Ints | None = None) -> Any:
    """(2, N) rows of the boxes that touch, in order. With (F, 4) `spans` of rows, as the start and
    the stop in `a` and then in `b`, only within each."""
    a, b = (np.require(boxes, np.float64, ["C", "W"]) for boxes in (a, b))
    spans = np.array([[0, len(a), 0, len(b)]]) if spans is None else spans
    count = _touching(spans, a, b, np.empty((2, 0), np.int32))
    if count > MAX_PAIRS:
        raise InputError(f"Boxes overlap in more than {MAX_PAIRS:,} pairs. Take a part at a time.")
    ends = np.empty((2, count), np.int32)
    _touching(spans, a, b, ends)
    return ends


@allocating_kernel
def _touching(spans: Ints, real: Floats, found: Floats, ends: Any) -> int:
    """Count the pairs of (N, 4) and (M, 4) boxes that touch, within each of the (F, 4) `spans`.

    Unless `ends` is empty, it is (2, that count) and gets their rows and columns.
    """
    most = 0
    for frame in range(len(spans)):
        most = max(most, spans[frame, 3] - spans[frame, 2])
    in_cells, order = np.empty((most, 4)), np.empty(most, np.int64)
    starts, near = np.empty(most + 2, np.int64), np.empty(most + 1, np.int64)
    count = 0
    for frame in range(len(spans)):
        first, last, offset = spans[frame, 0], spans[frame, 1], spans[frame, 2]
        grid = build(found[offset : spans[frame, 3]], last - first, in_cells, order, starts)
        for row in range(first, last):
            size = touching(grid, in_cells, order, starts, box_at(real[row], 0), near)
            for k in range(size if ends.shape[1] else 0):
                slot, column = count + k, offset + near[k]
                ends[0, slot] = row
                while slot > count and ends[1, slot - 1] > column:
                    ends[1, slot] = ends[1, slot - 1]
                    slot -= 1
                ends[1, slot] = column
            count += size
            if count > MAX_PAIRS:
                return count
    return count
