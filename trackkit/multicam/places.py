"""Uncertain places on the ground, as tuples for kernels."""

from math import log, nan, sqrt

from trackkit.arrays import Floats
from trackkit.geometry.boxes import Box
from trackkit.geometry.matrix2 import Matrix, Vector, add, apply, inverse, shift
from trackkit.jit import inline
from trackkit.motion import planar
from trackkit.multicam import columns as m

# A mean and its covariance. In information form, independent measurements simply add up.
Place = tuple[Vector, Matrix]
NOTHING = (0.0, 0.0), planar.ZERO
NOWHERE = nan, nan, nan, nan  # a box that touches no other
SIGMAS, MAX_REACH = 3.5, 4.0  # how far around a place to look for others; the second in metres


@inline
def place_at(row: Floats, at: int) -> Place:
    return planar.vector_at(row, at), planar.symmetric_at(row, at + 2)


@inline
def put_place(row: Floats, at: int, place: Place) -> None:
    row[at], row[at + 1] = place[0]
    row[at + 2], row[at + 3], _, row[at + 4] = place[1]


@inline
def predicted(person: Floats) -> Place:
    position = planar.vector_at(person, m.FILTER + planar.POSITION)
    return position, planar.symmetric_at(person, m.FILTER + planar.PP)


@inline
def flipped(place: Place) -> Place:
    """To information form, or back."""
    matrix = inverse(place[1])
    return apply(matrix, place[0]), matrix


@inline
def plus(a: Place, b: Place, times: float) -> Place:
    return shift(a[0], b[0], times), add(a[1], b[1], times)


@inline
def distance(a: Vector, b: Vector) -> float:
    return sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2)


@inline
def squared_sigmas(a: Place, b: Place) -> float:
    """The squared Mahalanobis distance."""
    gap = shift(a[0], b[0], -1.0)
    weighted = apply(inverse(add(a[1], b[1], 1.0)), gap)
    return gap[0] * weighted[0] + gap[1] * weighted[1]


@inline
def surprise(a: Place, b: Place) -> float:
    """Minus the log likelihood, but for a constant, that two places are one."""
    xx, xy, _, yy = add(a[1], b[1], 1.0)
    return 0.5 * (squared_sigmas(a, b) + log(xx * yy - xy * xy))


@inline
def surroundings(place: Place) -> Box:
    (x, y), (xx, _, _, yy) = place
    across, along = min(SIGMAS * sqrt(xx), MAX_REACH), min(SIGMAS * sqrt(yy), MAX_REACH)
    return x - across, y - along, x + across, y + along
