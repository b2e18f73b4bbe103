"""The pairs of a true row and a found row that share a frame and are at all alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.jit import allocating_kernel
from trackkit.data.trajectories import Rows
from trackkit.geometry.boxes import box_at
from trackkit.geometry.grid import build, touching

MIN_IOU = 0.5  # the similarity from which CLEAR and the identity metrics see a match
EPS = float(np.finfo(float).eps)  # the slack that TrackEval gives its thresholds
MAX_PAIRS = 100_000_000  # at 16 bytes each, and more while they are matched
CHUNK = 1 << 14  # pairs measured at a time, so that the temporaries stay in cache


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


def similar(truth: Rows, results: Rows, gate: float | None = None) -> Pairs:
    """Boxes by IoU or, with a `gate` in metres, positions by nearness, which is MIN_IOU there."""
    if gate is None:
        return _measured(truth.frames, truth.xyxy, results.frames, results.xyxy, _iou)

    def nearness(real: Floats, found: Floats) -> Any:
        return 1 - MIN_IOU * np.linalg.norm(real[:, :2] - found[:, :2], axis=1) / gate

    reach = np.array([-1, -1, 1, 1]) * gate / MIN_IOU
    real, found = np.tile(truth.xy, 2), np.tile(results.xy, 2)
    return _measured(truth.frames, real, results.frames, found, nearness, real + reach)


def covering(covers: Rows, boxes: Rows) -> Pairs:
    """By the share of each box's area that lies in each cover. The boxes are the columns."""
    return _measured(covers.frames, covers.xyxy, boxes.frames, boxes.xyxy, _share_of_second)


def shared_frames(real: Ints, found: Ints) -> Ints:
    """For each frame in both sorted arrays, the start and stop of its rows in each: (F, 4)."""
    frames = np.intersect1d(distinct(real), distinct(found), assume_unique=True)
    sides = ("left", "right")
    ends = [np.searchsorted(rows, frames, side) for rows in (real, found) for side in sides]  # type: ignore[call-overload]
    return np.column_stack(ends).astype(np.int64)


def distinct(ordered: Ints) -> Ints:
    """The values in a sorted array."""
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _measured(
    real_frames: Ints,
    real: Floats,
    found_frames: Ints,
    found: Floats,
    measure: Callable[[Floats, Floats], Floats],
    reach: Floats | None = None,
) -> Pairs:
    real, found = (np.require(boxes, np.float64, ["C", "W"]) for boxes in (real, found))
    search = shared_frames(real_frames, found_frames), real if reach is None else reach, found
    count = _touching(*search, np.empty((2, 0), np.int32))
    if count > MAX_PAIRS:
        raise InputError(
            f"True and found rows overlap in more than {MAX_PAIRS:,} pairs. Score a part at a time."
        )
    ends, similarity = np.empty((2, count), np.int32), np.empty(count)
    _touching(*search, ends)
    # In NumPy, since a kernel's fused multiply-add would move ties and thresholds by a bit.
    with np.errstate(all="ignore"):
        for start in range(0, count, CHUNK):
            rows, columns = ends[:, start : start + CHUNK]
            similarity[start : start + CHUNK] = measure(real.take(rows, 0), found.take(columns, 0))
    pairs, is_alike = Pairs(ends[0], ends[1], similarity), similarity > 0
    return pairs if is_alike.all() else pairs[is_alike]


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
