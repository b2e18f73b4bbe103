"""Whole arrays of boxes, in NumPy, for work outside the frame loop."""

from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.jit import kernel
from trackkit.geometry.boxes import box_at, is_truncated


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
