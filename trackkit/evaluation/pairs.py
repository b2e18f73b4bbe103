"""The pairs of a true row and a found row that share a frame and are at all alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED
from trackkit.data.trajectories import Rows
from trackkit.geometry.keypoints import are_seen, similarities
from trackkit.geometry.masks import areas_of, mask_ious, shared_areas
from trackkit.geometry.overlap import touching_pairs
from trackkit.geometry.rotated import rotated_ious

MIN_IOU = 0.5  # the similarity from which CLEAR and the identity metrics see a match
EPS = float(np.finfo(float).eps)  # the slack that TrackEval gives its thresholds
CHUNK = 1 << 14  # pairs measured at a time, so that the temporaries stay in cache
Measure = Callable[[Any, Any], Floats]  # of true rows and their found ones


@dataclass(frozen=True, eq=False)
class Pairs:
    """A sparse matrix of true rows by found rows, sorted by row and then column."""

    rows: Any  # int32, as are the columns
    columns: Any
    similarity: Floats  # above 0, up to 1

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.rows[index], self.columns[index], self.similarity[index])

    def between(self, rows: Any, columns: Any) -> Self:
        """The matrix that is left by these two masks."""
        if rows.all() and columns.all():
            return self
        kept = self[rows[self.rows] & columns[self.columns]]
        new_row, new_column = (np.cumsum(mask, dtype=np.int32) - 1 for mask in (rows, columns))
        return type(self)(new_row[kept.rows], new_column[kept.columns], kept.similarity)

    def starts(self, count: int) -> Ints:
        """Row r of `count` has the pairs from starts[r] to starts[r + 1]."""
        return np.append(0, np.bincount(self.rows, minlength=count).cumsum())

    def best(self, count: int, of_columns: bool = False) -> Floats:
        """The highest similarity in each of `count` rows, or columns."""
        best = np.zeros(count)
        np.maximum.at(best, self.columns if of_columns else self.rows, self.similarity)
        return best


def shared_shape(truth: Rows, results: Rows) -> str | None:
    """The shape by which the two are compared, if not by their upright boxes."""
    shared = truth.data.keys() & results.data.keys()
    return next((name for name in (MASKS, ROTATED, KEYPOINTS) if name in shared), None)


def similar(truth: Rows, results: Rows, gate: float | None = None) -> Pairs:
    """By their shape's overlap or, with a `gate`, positions by nearness, which is MIN_IOU there."""
    if gate is None:
        return _measured(truth, results, _overlap(truth, results))

    def nearness(real: Floats, found: Floats) -> Any:
        return 1 - MIN_IOU * np.linalg.norm(real - found, axis=1) / gate

    reach = np.array([-1, -1, 1, 1]) * gate / MIN_IOU
    boxes = np.tile(truth.xy, 2) + reach, np.tile(results.xy, 2)
    return _measured(truth, results, _by_rows(nearness, truth.xy, results.xy), boxes)


def covering(covers: Rows, boxes: Rows) -> Pairs:
    """By the share of each box's area, or mask's, that lies in each cover. Those are the rows."""
    if shared_shape(covers, boxes) != MASKS:
        return _measured(covers, boxes, _by_rows(_share_of_second, covers.xyxy, boxes.xyxy))
    shared, areas = partial(shared_areas, covers.masks, boxes.masks), areas_of(boxes.masks)
    return _measured(covers, boxes, lambda rows, columns: shared(rows, columns) / areas[columns])


def _overlap(truth: Rows, results: Rows) -> Measure:
    """By the shape that both have. Where one of a pair lacks it, by their boxes."""
    shape, by_boxes = shared_shape(truth, results), _by_rows(_iou, truth.xyxy, results.xyxy)
    if shape is None:
        return by_boxes
    by_shapes = _shape_overlap(truth, results, shape)
    real, found = _have(truth, shape), _have(results, shape)
    return lambda rows, columns: np.where(
        real[rows] & found[columns], by_shapes(rows, columns), by_boxes(rows, columns)
    )


def _have(rows: Rows, shape: str) -> Any:
    if shape == MASKS:
        return rows.masks.astype(bool)
    if shape == ROTATED:
        return np.isfinite(rows.xywhr).all(axis=1)
    return are_seen(rows.keypoints).any(axis=1)


def _shape_overlap(truth: Rows, results: Rows, shape: str) -> Measure:
    if shape == MASKS:
        return partial(mask_ious, truth.masks, results.masks)
    if shape == ROTATED:
        return _by_rows(rotated_ious, truth.xywhr, results.xywhr)
    real, found = truth.keypoints, results.keypoints
    if real.shape[1] != found.shape[1]:
        raise InputError(f"The truth has {real.shape[1]} keypoints, the results {found.shape[1]}.")
    areas = (truth.xyxy[:, 2:] - truth.xyxy[:, :2]).prod(axis=1)
    return lambda rows, columns: similarities(real[rows], found[columns], areas[rows], False)


def shared_frames(real: Ints, found: Ints) -> Ints:
    """For each frame in both sorted arrays, the start and stop of its rows in each: (F, 4)."""
    frames = np.intersect1d(distinct(real), distinct(found), assume_unique=True)
    sides = ("left", "right")
    ends = [np.searchsorted(rows, frames, side) for rows in (real, found) for side in sides]  # type: ignore[call-overload]
    return np.column_stack(ends).astype(np.int64)


def distinct(ordered: Ints) -> Ints:
    """The values in a sorted array."""
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _measured(real: Rows, found: Rows, measure: Measure, boxes: Any = None) -> Pairs:
    """The pairs whose boxes, or else these two arrays of `boxes`, touch."""
    a, b = boxes or (real.xyxy, found.xyxy)
    ends = touching_pairs(a, b, shared_frames(real.frames, found.frames))
    similarity = np.empty(ends.shape[1])
    # In NumPy, since a kernel's fused multiply-add would move ties and thresholds by a bit.
    with np.errstate(all="ignore"):
        for start in range(0, len(similarity), CHUNK):
            similarity[start : start + CHUNK] = measure(*ends[:, start : start + CHUNK])
    pairs, is_alike = Pairs(ends[0], ends[1], similarity), similarity > 0
    return pairs if is_alike.all() else pairs[is_alike]


def _by_rows(measure: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Measure:
    return lambda rows, columns: measure(np.take(a, rows, axis=0), np.take(b, columns, axis=0))


def _areas(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """Of each box in `a`, of its partner in `b`, and of what they share."""
    width = np.minimum(a[:, 2], b[:, 2]) - np.maximum(a[:, 0], b[:, 0])
    height = np.minimum(a[:, 3], b[:, 3]) - np.maximum(a[:, 1], b[:, 1])
    first, second = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1]) for box in (a, b))
    return first, second, np.maximum(width, 0) * np.maximum(height, 0)


def _iou(a: Floats, b: Floats) -> Floats:
    first, second, shared = _areas(a, b)
    return np.where((first > EPS) & (second > EPS), shared / (first + second - shared), 0)


def _share_of_second(a: Floats, b: Floats) -> Floats:
    _, second, shared = _areas(a, b)
    return np.where(second > EPS, shared / second, 0)
