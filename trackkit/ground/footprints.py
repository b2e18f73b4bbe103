"""RLM's standardized boxes: one width for everyone, laid on the ground around each foot point."""

from math import isnan, nan, sqrt

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.geometry.boxes import Box, box_around, box_at, iou, size_of
from trackkit.motion import planar


@inline
def _variance_along(covariance: tuple[float, float, float, float], x: float, y: float) -> float:
    return covariance[0] * x * x + 2 * covariance[1] * x * y + covariance[3] * y * y


@inline
def _footprint(
    row: Floats, centre: tuple[float, float], width: float, pad: tuple[float, float]
) -> Box:
    box_width, box_height = size_of(box_at(row, c.X1))
    return box_around(centre, (width + pad[0], width * box_height / box_width + pad[1]))


@inline
def footprint_overlap(
    track: Floats, state: Floats, detection: Floats, sight: Floats, width: float, sigmas: float
) -> float:
    """IoU of the two standardized boxes; NaN if either has no place on the ground.

    They lie along the line of sight, keep their image boxes' proportions, and are widened by
    the uncertainty of the positions, which near the horizon is metres deep.
    """
    x, y = detection[c.GROUND_X] - track[c.GROUND_X], detection[c.GROUND_Y] - track[c.GROUND_Y]
    if isnan(x + y):
        return nan
    own = planar.symmetric_at(detection, c.GROUND_XX)
    spread = planar.innovation_covariance(state, detection[c.NOISE], own)
    pad = (
        2 * sigmas * sqrt(_variance_along(spread, sight[1], -sight[0])),
        2 * sigmas * sqrt(_variance_along(spread, sight[0], sight[1])),
    )
    offset = x * sight[1] - y * sight[0], x * sight[0] + y * sight[1]
    a, b = _footprint(track, (0.0, 0.0), width, pad), _footprint(detection, offset, width, pad)
    return iou(a, b)
