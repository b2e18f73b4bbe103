"""Normal distributions of a point in the plane, as tuples for kernels."""

from math import log, sqrt

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.geometry.boxes import Box
from trackkit.geometry.matrix2 import Matrix, Vector, add, apply, inverse, shift

# A mean and its covariance P; or, in information form, P^-1 mean and P^-1.
Gaussian = tuple[Vector, Matrix]
SIZE = 5  # in a row: x, y, xx, xy, yy
ZERO = (0.0, 0.0), (0.0, 0.0, 0.0, 0.0)


@inline
def gaussian_at(row: Floats, at: int) -> Gaussian:
    return (row[at], row[at + 1]), (row[at + 2], row[at + 3], row[at + 3], row[at + 4])


@inline
def put_gaussian(row: Floats, at: int, gaussian: Gaussian) -> None:
    row[at], row[at + 1] = gaussian[0]
    row[at + 2], row[at + 3], _, row[at + 4] = gaussian[1]


@inline
def to_information(gaussian: Gaussian) -> Gaussian:
    """The form in which independent measurements add up."""
    matrix = inverse(gaussian[1])
    return apply(matrix, gaussian[0]), matrix


from_information = to_information  # the conversion is its own inverse


@inline
def plus(a: Gaussian, b: Gaussian, times: float) -> Gaussian:
    return shift(a[0], b[0], times), add(a[1], b[1], times)


@inline
def distance(a: Vector, b: Vector) -> float:
    return sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2)


@inline
def squared_mahalanobis(a: Gaussian, b: Gaussian) -> float:
    gap = shift(a[0], b[0], -1.0)
    weighted = apply(inverse(add(a[1], b[1], 1.0)), gap)
    return gap[0] * weighted[0] + gap[1] * weighted[1]


@inline
def negative_log_likelihood(a: Gaussian, b: Gaussian) -> float:
    """That both are of one point, but for a constant."""
    xx, xy, _, yy = add(a[1], b[1], 1.0)
    return 0.5 * (squared_mahalanobis(a, b) + log(xx * yy - xy * xy))


@inline
def excess_cost(value: float, mean: float, deviation: float) -> float:
    """Minus the log of a normal density over its peak; 0 for a value below the mean."""
    return 0.0 if value < mean else 0.5 * ((value - mean) / deviation) ** 2


@inline
def extent(gaussian: Gaussian, sigmas: float, most: float) -> Box:
    """The box of so many standard deviations to each side, but no more than `most`."""
    (x, y), (xx, _, _, yy) = gaussian
    across, along = min(sigmas * sqrt(xx), most), min(sigmas * sqrt(yy), most)
    return x - across, y - along, x + across, y + along
