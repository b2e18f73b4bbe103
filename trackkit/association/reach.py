"""How far from a track a cost can stay under its limit. Pairs beyond that are never scored."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, sqrt

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record
from trackkit.core.jit import inline
from trackkit.geometry.boxes import Box, box_around, box_at, buffered, centre_of, padded
from trackkit.motion import planar

ROUNDING = 1e-6


@dataclass(frozen=True, order=True)
class Reach:
    """Two extents that must touch: a track's and a detection's box (or point), both grown."""

    everywhere: bool = False
    whole_boxes: bool = True  # otherwise only the detection's centre counts, and the track's
    sigmas: float = 0.0  # standard deviations of the Kalman innovation
    max_spread: float = inf  # the furthest that those sigmas go
    distance: float = 0.0  # pixels, or metres on the ground
    margin: float = 0.0  # a fraction of each box's own size
    noisy: bool = True  # whether the sigmas grow with the noisiest detection
    column: int = c.X1  # the track's predicted box, its last seen box, or its ground point
    region: str = ""  # in place of that, a track column with the box that centres must lie in


EVERYWHERE = Reach(everywhere=True)


def widest(reaches: Iterable[Reach]) -> Reach:
    """A reach that covers all of these."""
    reaches = list(reaches)
    if len({(reach.column, reach.region) for reach in reaches}) > 1 or EVERYWHERE in reaches:
        return EVERYWHERE
    return Reach(
        whole_boxes=any(reach.whole_boxes for reach in reaches),
        noisy=any(reach.noisy for reach in reaches),
        sigmas=max(reach.sigmas for reach in reaches),
        max_spread=max(reach.max_spread for reach in reaches),
        distance=max(reach.distance for reach in reaches),
        margin=max(reach.margin for reach in reaches),
        column=reaches[0].column,
        region=reaches[0].region,
    )


@inline
def _own_extent(row: Floats, column: int, reach: Record) -> Box:
    if reach.everywhere:
        return 0.0, 0.0, 0.0, 0.0
    if column == c.GROUND_X:
        return row[c.GROUND_X], row[c.GROUND_Y], row[c.GROUND_X], row[c.GROUND_Y]
    return buffered(box_at(row, column), reach.margin - (0.0 if reach.whole_boxes else 0.5))


@inline
def _spread(deviation: float, reach: Record) -> float:
    spread = float(reach.sigmas * deviation)
    return reach.max_spread if spread > reach.max_spread else spread


@inline
def detection_extent(detection: Floats, reach: Record) -> Box:
    if reach.column != c.GROUND_X:
        if not (reach.whole_boxes or reach.everywhere):
            return box_around(centre_of(box_at(detection, c.X1)), (0.0, 0.0))
        return _own_extent(detection, c.X1, reach)
    x, y = sqrt(detection[c.GROUND_XX]), sqrt(detection[c.GROUND_YY])
    return padded(_own_extent(detection, c.GROUND_X, reach), _spread(x, reach), _spread(y, reach))


@inline
def track_extent(track: Floats, reach: Record, noise: float) -> Box:
    """`noise` is that of the noisiest detection."""
    x = y = reach.distance + ROUNDING
    if reach.sigmas > 0.0:
        noise = noise if reach.noisy else 1.0
        spread = planar.innovation_covariance(track[reach.filter_column :], noise, planar.ZERO)
        x, y = x + _spread(sqrt(spread[0]), reach), y + _spread(sqrt(spread[3]), reach)
    return padded(_own_extent(track, reach.column, reach), x, y)
