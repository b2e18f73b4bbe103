"""Pixels to the ground and back, compiled. `optics` is the record that a `Camera` prepares."""

from math import nan

from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.jit import helper, inline, kernel
from trackkit.geometry.matrix2 import Matrix, Vector, apply, inverse, shift

NO_DISTORTION, OPENCV, TSAI = 0, 1, 2
NOWHERE = nan, nan


@inline
def _bend(k: Floats, point: Vector) -> Vector:
    x, y = point
    r2 = x * x + y * y
    radial = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (
        1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7]))
    )
    return (
        x * radial + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x),
        y * radial + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y),
    )


@inline
def _slopes(here: Vector, right: Vector, down: Vector, step: float) -> Matrix:
    """A Jacobian from a function's values at a point and one step along each axis."""
    (a, c), (b, d) = shift(right, here, -1.0), shift(down, here, -1.0)
    return a / step, b / step, c / step, d / step


@helper
def _unbend(k: Floats, target: Vector) -> Vector:
    """Newton's method."""
    point, step = target, 1e-7
    for _ in range(20):
        here = _bend(k, point)
        error = shift(here, target, -1.0)
        if abs(error[0]) + abs(error[1]) < 1e-12:
            return point
        right, down = _bend(k, (point[0] + step, point[1])), _bend(k, (point[0], point[1] + step))
        point = shift(point, apply(inverse(_slopes(here, right, down, step)), error), -1.0)
    return NOWHERE


@helper
def _through_lens(optics: Record, pixel: Vector, to_ideal: bool) -> Vector:
    fx, skew, cx, fy, cy = optics.intrinsics
    y = (pixel[1] - cy) / fy
    straight = (pixel[0] - cx - skew * y) / fx, y
    if to_ideal == (optics.model == OPENCV):
        x, y = straight = _unbend(optics.distortion, straight)
    else:
        x, y = _bend(optics.distortion, straight)
    if not straight[0] ** 2 + straight[1] ** 2 < optics.valid_radius**2:
        return NOWHERE
    return fx * x + skew * y + cx, fy * y + cy


@inline
def _ideal(optics: Record, pixel: Vector) -> Vector:
    return pixel if optics.model == NO_DISTORTION else _through_lens(optics, pixel, True)


@inline
def ground_of(optics: Record, pixel: Vector) -> Vector:
    """NaN at and above the horizon."""
    (u, v), m = _ideal(optics, pixel), optics.to_ground
    w = m[2, 0] * u + m[2, 1] * v + m[2, 2]
    if not w > optics.horizon_margin:
        return NOWHERE
    return (m[0, 0] * u + m[0, 1] * v + m[0, 2]) / w, (m[1, 0] * u + m[1, 1] * v + m[1, 2]) / w


@inline
def pixel_of(optics: Record, x: float, y: float, z: float) -> Vector:
    """NaN behind the camera."""
    m = optics.to_image
    w = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
    if not w > 0.0:
        return NOWHERE
    u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / w
    v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / w
    return (u, v) if optics.model == NO_DISTORTION else _through_lens(optics, (u, v), False)


@inline
def jacobian(optics: Record, pixel: Vector, ground: Vector) -> Matrix:
    """Metres on the ground for a pixel rightwards (first column) and downwards (second)."""
    (u, v), step = pixel, 1e-3
    return _slopes(ground, ground_of(optics, (u + step, v)), ground_of(optics, (u, v + step)), step)


@inline
def carried(slopes: Matrix, sigma: Vector) -> tuple[float, float, float]:
    """Independent pixel errors as a ground covariance: xx, xy, yy."""
    a = slopes[0] * sigma[0]
    b = slopes[1] * sigma[1]
    c = slopes[2] * sigma[0]
    d = slopes[3] * sigma[1]
    return a * a + b * b, a * c + b * d, c * c + d * d


@kernel
def to_ground(settings: Records, pixels: Floats, points: Floats) -> None:
    """Fill (N, 2) ground `points`, in metres, from (N, 2) pixels."""
    for k in range(len(pixels)):
        points[k, 0], points[k, 1] = ground_of(settings[0], (pixels[k, 0], pixels[k, 1]))


@kernel
def to_ideal(settings: Records, pixels: Floats, ideal: Floats) -> None:
    """Fill (N, 2) undistorted pixels from (N, 2) distorted ones."""
    for k in range(len(pixels)):
        ideal[k, 0], ideal[k, 1] = _ideal(settings[0], (pixels[k, 0], pixels[k, 1]))


@kernel
def to_image(settings: Records, points: Floats, pixels: Floats) -> None:
    """Fill (N, 2) `pixels` from (N, 2) or (N, 3) points in metres."""
    for k in range(len(points)):
        z = points[k, 2] if points.shape[1] > 2 else 0.0
        pixels[k, 0], pixels[k, 1] = pixel_of(settings[0], points[k, 0], points[k, 1], z)


@kernel
def to_covariance(settings: Records, pixels: Floats, sigmas: Floats, out: Floats) -> None:
    """Fill `out` with the ground covariances of (N, 2) pixels with (N, 2) deviations in pixels."""
    for k in range(len(pixels)):
        pixel = pixels[k, 0], pixels[k, 1]
        slopes = jacobian(settings[0], pixel, ground_of(settings[0], pixel))
        out[k, 0], out[k, 1], out[k, 3] = carried(slopes, (sigmas[k, 0], sigmas[k, 1]))
        out[k, 2] = out[k, 1]
