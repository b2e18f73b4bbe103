"""The coordinates a box filter can work in: the centre, plus one of these pairs for the size."""

from math import sqrt

from trackkit.core.jit import inline
from trackkit.geometry.matrix2 import Vector

XYAH = 0  # aspect ratio and height
XYWH = 1  # width and height
XYSR = 2  # area and aspect ratio
GROUND = 3  # a point, with no size

FORMS = {"xyah": XYAH, "xywh": XYWH, "xysr": XYSR, "ground": GROUND}


@inline
def encode_size(form: int, size: Vector) -> Vector:
    width, height = size
    if form == XYAH:
        return width / height, height
    if form == XYSR:
        return width * height, width / height
    return size


@inline
def decode_size(form: int, pair: Vector) -> Vector:
    if form == XYAH:
        return pair[0] * pair[1], pair[1]
    if form == XYSR:
        width = sqrt(pair[0] * pair[1])
        return width, pair[0] / width
    return pair


@inline
def noise_units(form: int, pair: Vector) -> tuple[Vector, Vector]:
    """What the centre's and the size's noise levels are multiples of."""
    if form == XYAH:
        return (pair[1], pair[1]), (1.0, pair[1])
    if form == XYWH:
        return pair, pair
    return (1.0, 1.0), (1.0, 1.0)
