"""Rotated boxes, as rows of the centre's x and y, the width, the height and an angle.

The angle is in radians, and turns the x axis towards the y axis: clockwise in an image.
"""

from math import cos, log, pi, sin
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.jit import helper, inline, kernel
from trackkit.geometry.boxes import box_at, centre_of

Rotated = tuple[float, float, float, float, float]
_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def hulls_of(xywhr: Floats) -> Floats:
    """(N, 4): the upright boxes around them."""
    hulls = np.empty((len(xywhr), 4))
    _fill_hulls(np.ascontiguousarray(xywhr, np.float64), hulls)
    return hulls


def corners_of(xywhr: Floats) -> Floats:
    """(N, 4, 2), in order around each."""
    local = (_SIGNS * xywhr[:, None, 2:4]) @ (1, 1j)
    points = local * np.exp(1j * xywhr[:, 4:]) + xywhr[:, :1] + 1j * xywhr[:, 1:2]
    return np.stack([points.real, points.imag], axis=2)


def from_corners(corners: Floats) -> Floats:
    """(N, 5) from rectangles' (N, 4, 2) corners, in order around each."""
    along, across = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]
    angles = np.arctan2(along[:, 1], along[:, 0])
    return np.column_stack([corners.mean(axis=1), np.hypot(*along.T), np.hypot(*across.T), angles])


def rotated_ious(a: Floats, b: Floats) -> Floats:
    """The IoU of each of (N, 5) boxes with the one in the same row of `b`."""
    ious = np.empty(len(a))
    _fill_ious(np.ascontiguousarray(a, np.float64), np.ascontiguousarray(b, np.float64), ious)
    return ious


def made_continuous(xywhr: Floats, follows: Any) -> Floats:
    """The same boxes. A row that `follows` the one before is written as much like it as can be."""
    rows = np.array(xywhr, np.float64, order="C")
    _align_in_turn(rows, follows)
    return rows


@inline
def rotated_at(row: Floats, column: int) -> Rotated:
    """Of a table's row, whose box gives the centre, and whose `column` has the rest."""
    x, y = centre_of(box_at(row, 0))
    return x, y, row[column], row[column + 1], row[column + 2]


@inline
def _clamped_sweep(x0: float, y0: float, x1: float, y1: float, wide: float, high: float) -> float:
    """The integral of clamp(y, -high, high) dx along an edge, over x from -wide to wide."""
    start, end = min(max(x0, -wide), wide), min(max(x1, -wide), wide)
    if start == end:
        return 0.0
    slope = (y1 - y0) / (x1 - x0)
    first, last = y0 + slope * (start - x0), y0 + slope * (end - x0)
    low, top = min(first, last), max(first, last)
    below, above = min(max(low, -high), high), min(max(top, -high), high)
    if top - low < 1e-12 * high:
        return (end - start) * below
    inside = (above - below) * (above + below) / 2
    outside = high * (max(top, high) - max(low, high) - min(top, -high) + min(low, -high))
    return (end - start) * (inside + outside) / (top - low)


@helper
def shared_area(a: Rotated, b: Rotated) -> float:
    """By Green's theorem around `b`, in the frame in which `a` is upright."""
    c, s, dx, dy = cos(a[4]), sin(a[4]), b[0] - a[0], b[1] - a[1]
    x, y = c * dx + s * dy, c * dy - s * dx
    c, s = cos(b[4] - a[4]) / 2, sin(b[4] - a[4]) / 2
    ux, uy, vx, vy = c * b[2], s * b[2], -s * b[3], c * b[3]
    xs = x - ux - vx, x + ux - vx, x + ux + vx, x - ux + vx
    ys = y - uy - vy, y + uy - vy, y + uy + vy, y - uy + vy
    total = 0.0
    for k in range(4):
        n = (k + 1) % 4
        total += _clamped_sweep(xs[k], ys[k], xs[n], ys[n], a[2] / 2, a[3] / 2)
    return abs(total)


@inline
def rotated_iou(a: Rotated, b: Rotated) -> float:
    shared = shared_area(a, b)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


@inline
def aligned(
    box: tuple[float, float, float], like: tuple[float, float, float]
) -> tuple[float, float, float]:
    """A width, height and angle, turned by quarters and so swapped, to be nearest to `like`."""
    width, height, angle = box
    turn = (angle - like[2] + pi / 2) % pi - pi / 2
    swapped = turn - pi / 2 if turn > 0 else turn + pi / 2
    ratio, usual = log(width / height), log(like[0] / like[1])
    if abs(turn) + abs(ratio - usual) <= abs(swapped) + abs(ratio + usual):
        return width, height, like[2] + turn
    return height, width, like[2] + swapped


@kernel
def _fill_hulls(rows: Floats, hulls: Floats) -> None:
    for k in range(len(rows)):
        c, s = abs(cos(rows[k, 4])) / 2, abs(sin(rows[k, 4])) / 2
        x, y = c * rows[k, 2] + s * rows[k, 3], s * rows[k, 2] + c * rows[k, 3]
        is_box = min(rows[k, 2], rows[k, 3]) > 0
        hulls[k, 0], hulls[k, 1] = rows[k, 0] - x * is_box, rows[k, 1] - y * is_box
        hulls[k, 2], hulls[k, 3] = rows[k, 0] + x * is_box, rows[k, 1] + y * is_box


@inline
def _row(rows: Floats, k: int) -> Rotated:
    return rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3], rows[k, 4]


@kernel
def _fill_ious(a: Floats, b: Floats, ious: Floats) -> None:
    for k in range(len(a)):
        ious[k] = rotated_iou(_row(a, k), _row(b, k))


@kernel
def _align_in_turn(rows: Floats, follows: Any) -> None:
    for k in range(1, len(rows)):
        if follows[k] and np.isfinite(rows[k - 1, 4] + rows[k, 4]):
            rows[k, 2], rows[k, 3], rows[k, 4] = aligned(_row(rows, k)[2:], _row(rows, k - 1)[2:])
