"""Tracklets: runs of one object's rows, held as spans of rows that are sorted by ID and frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import kernel
from trackkit.data.trajectories import Rows

SAMPLES, SAMPLE_STEP = (200, 4000), 8  # so many rows, within these; neighbours say little more


@dataclass(frozen=True, eq=False)
class Tracklets:
    rows: Rows  # by tracklet, then by frame
    bounds: Ints  # tracklet k is rows[bounds[k]:bounds[k + 1]]

    @classmethod
    def of(cls, rows: Rows, labels: Ints | None = None) -> Self:
        """One for each ID, or for each of the rows' `labels`."""
        labels = rows.ids if labels is None else labels
        order = np.lexsort((rows.frames, labels))
        firsts = np.flatnonzero(np.diff(labels[order], prepend=labels.min(initial=0) - 1))
        return cls(rows[order], np.append(firsts, len(rows)))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def first(self) -> Ints:
        return self.bounds[:-1]

    @property
    def last(self) -> Ints:
        return self.bounds[1:] - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def labels(self) -> Ints:
        """Each row's tracklet."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def split(self, before: Any) -> Self:
        """Cut before each row that the mask marks."""
        return type(self)(self.rows, np.union1d(self.bounds, np.flatnonzero(before)))

    def joined(self, successors: Ints) -> Self:
        """Chain each tracklet to its successor, -1 for none. A successor starts after it ends."""
        roots = np.arange(len(self))
        roots[successors[successors >= 0]] = np.flatnonzero(successors >= 0)
        while np.any(roots[roots] != roots):
            roots = roots[roots]
        return self.of(self.rows, roots[self.labels])

    def keeping(self, chosen: Any) -> Self:
        return self.of(self.rows[chosen[self.labels]], self.labels[chosen[self.labels]])

    def without_embeddings(self) -> Self:
        return type(self)(self.rows.replace(embeddings=None), self.bounds)

    def sample(self) -> Ints:
        """Rows spread evenly over all, enough to take statistics from."""
        count = min(np.clip(len(self.rows) // SAMPLE_STEP, *SAMPLES), len(self.rows))
        return np.unique(np.linspace(0, len(self.rows) - 1, count).astype(np.int64))

    def numbered(self) -> Rows:
        """The rows by frame, with IDs from 1 in order of first appearance."""
        ids = np.empty(len(self), np.int64)
        ids[np.argsort(self.rows.frames[self.first], kind="stable")] = np.arange(1, len(self) + 1)
        rows = self.rows.replace(ids=ids[self.labels])
        return rows[np.lexsort((rows.ids, rows.frames))]


def states_of(rows: Rows) -> Floats:
    """(N, 4) centres and sizes of boxes, or else (N, 2) ground positions."""
    if rows.xyxy is None:
        return np.array(rows.xy, np.float64)
    low, high = rows.xyxy[:, :2], rows.xyxy[:, 2:]
    return np.hstack([(low + high) / 2, high - low])


def with_states(rows: Rows, states: Floats) -> Rows:
    if rows.xyxy is None:
        return rows.with_places(states)
    centres, halves = states[:, :2], states[:, 2:] / 2
    return rows.with_places(np.hstack([centres - halves, centres + halves]))


def units_of(states: Floats) -> Floats:
    """What errors in x and y are measured in: the box's size, or on the ground a metre."""
    return np.maximum(states[:, 2:], 1e-9) if states.shape[1] == 4 else np.ones_like(states)


def local_lines(
    tracklets: Tracklets, boxes: Floats, at: Ints, spans: Floats, side: int = 0
) -> tuple[Floats, Floats]:
    """Values and slopes (a frame) of lines fitted around the rows `at`, within their tracklets.

    `spans` is the Gaussian window's width in frames for each coordinate. A `side`
    of -1 or 1 looks only backwards or forwards.
    """
    labels = tracklets.labels[at]
    limits = np.column_stack(
        [at if side > 0 else tracklets.first[labels], at if side < 0 else tracklets.last[labels]]
    )
    values, slopes = np.empty((2, len(at), boxes.shape[1]))
    for k, span in enumerate(np.broadcast_to(spans, boxes.shape[1])):
        window = np.exp(-0.5 * (np.arange(int(2.5 * span) + 2) / span) ** 2)
        _fit_lines(tracklets.rows.frames, boxes, k, window, at, limits, values, slopes)
    return values, slopes


@kernel
def _fit_lines(
    frames: Ints,
    boxes: Floats,
    k: int,
    window: Floats,
    at: Ints,
    limits: Ints,
    values: Floats,
    slopes: Floats,
) -> None:
    """Fill column `k` of `values` and `slopes` by weighted least squares around each row `at`.

    `window` has the weights by distance in frames, and `limits` the first and last row to use.
    """
    for n in range(len(at)):
        row = at[n]
        w = wt = wtt = wy = wty = 0.0
        for other in range(
            max(limits[n, 0], row - len(window)), min(limits[n, 1], row + len(window)) + 1
        ):
            t = frames[other] - frames[row]
            if abs(t) < len(window):
                weight, y = window[abs(t)], boxes[other, k] - boxes[row, k]
                w, wt, wtt = w + weight, wt + weight * t, wtt + weight * t * t
                wy, wty = wy + weight * y, wty + weight * t * y
        slopes[n, k] = (w * wty - wt * wy) / (w * wtt - wt * wt + 0.01 * w * w)  # flat if in doubt
        values[n, k] = boxes[row, k] + (wy - slopes[n, k] * wt) / w
