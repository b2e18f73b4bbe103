"""Single boxes, as x1, y1, x2, y2 tuples, for use inside kernels."""

from math import sqrt

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.geometry.matrix2 import Vector

Box = tuple[float, float, float, float]
# A detector ends a truncated box this near the image's edge: pixels, plus a share of its size.
TRUNCATION_PIXELS, TRUNCATION_SHARE = 2.0, 0.05


@inline
def box_at(row: Floats, column: int) -> Box:
    return row[column], row[column + 1], row[column + 2], row[column + 3]


@inline
def put_box(row: Floats, column: int, box: Box) -> None:
    row[column], row[column + 1], row[column + 2], row[column + 3] = box


@inline
def centre_of(box: Box) -> Vector:
    return 0.5 * (box[0] + box[2]), 0.5 * (box[1] + box[3])


@inline
def size_of(box: Box) -> Vector:
    return box[2] - box[0], box[3] - box[1]


@inline
def box_around(centre: Vector, size: Vector) -> Box:
    x, y = centre
    return x - 0.5 * size[0], y - 0.5 * size[1], x + 0.5 * size[0], y + 0.5 * size[1]


@inline
def padded(box: Box, x: float, y: float) -> Box:
    return box[0] - x, box[1] - y, box[2] + x, box[3] + y


@inline
def buffered(box: Box, fraction: float) -> Box:
    """Grown on every side by a fraction of its own size."""
    width, height = size_of(box)
    return padded(box, fraction * width, fraction * height)


@inline
def area_of(box: Box) -> float:
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


@inline
def intersection(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


@inline
def iou(a: Box, b: Box) -> float:
    shared = area_of(intersection(a, b))
    return shared / (area_of(a) + area_of(b) - shared)


@inline
def hull(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


@inline
def touches(a: Box, b: Box) -> bool:
    # `&` instead of `and`: one branch is far easier to predict than four.
    return (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])


@inline
def warped_point(point: Vector, warp: Floats) -> Vector:
    x, y = point
    return (
        warp[0, 0] * x + warp[0, 1] * y + warp[0, 2],
        warp[1, 0] * x + warp[1, 1] * y + warp[1, 2],
    )


@inline
def stretch_of(warp: Floats) -> Vector:
    """How much a warp lengthens widths and heights. Turning the camera changes neither."""
    return (
        sqrt(warp[0, 0] * warp[0, 0] + warp[1, 0] * warp[1, 0]),
        sqrt(warp[0, 1] * warp[0, 1] + warp[1, 1] * warp[1, 1]),
    )


@inline
def warped_box(box: Box, warp: Floats) -> Box:
    (width, height), (x, y) = size_of(box), stretch_of(warp)
    return box_around(warped_point(centre_of(box), warp), (width * x, height * y))


@inline
def is_truncated(box: Box, image_width: float, image_height: float) -> bool:
    """Whether it ends at a side or the bottom of the image, so that its foot point is wrong."""
    width, height = size_of(box)
    gap = min(abs(box[0]), abs(box[2] - image_width), abs(box[3] - image_height))
    return gap <= TRUNCATION_PIXELS + TRUNCATION_SHARE * min(width, height)
