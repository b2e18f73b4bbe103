"""The networks' inputs. None depends on the size of a pixel, or on the order of rows.

Their factors bring typical values near 1. Any change here needs a new WEIGHTS_VERSION.
"""

from math import log, sqrt

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.geometry import covering as cover
from trackkit.geometry.boxes import Box, area_of, box_at, centre_of, iou, size_of
from trackkit.learnt import candidates as near
from trackkit.learnt import classes
from trackkit.learnt import columns as s
from trackkit.learnt.network import Singles, put_features
from trackkit.learnt.statistics import residuals
from trackkit.learnt.votes import share_of_votes
from trackkit.motion import planar

PAIR_FEATURES, STATUS_FEATURES = 80, 72
PAIR_CLASS_FEATURES, STATUS_CLASS_FEATURES = 13, 16  # the last ones, which describe the class
# Counts and times are capped, so that a stream of weeks looks like the clips that were trained on.
MAX_HITS, MAX_SECONDS, MAX_SIZES = 60.0, 4.0, 5.0


@inline
def _margin(box: Box, view: Floats, axis: int) -> float:
    """From the box to the nearer end of the view, in its own sizes; negative past it."""
    gap = min(box[axis] - view[s.VIEW + axis], view[s.VIEW + 2 + axis] - box[2 + axis])
    return min(max(float(gap) / size_of(box)[axis], -MAX_SIZES), MAX_SIZES)


@inline
def _pair_axis(
    row: Singles,
    at: int,
    track: Floats,
    filters: Floats,
    own: Floats,
    usual: Floats,
    box: Box,
    view: Floats,
    axis: int,
    seconds: float,
) -> int:
    error, fast, slow, flow, step, growth, slow_growth, size_step = residuals(
        track, own, usual, box, axis, seconds
    )
    predicted = box_at(track, c.X1)
    unit = 2.0 / (size_of(box)[axis] + size_of(predicted)[axis])
    sigma = unit * sqrt(planar.innovation_covariance(filters, 1.0, planar.ZERO)[3 * axis])
    size_variance = planar.innovation_covariance(filters[planar.SIZE :], 1.0, planar.ZERO)
    way = 10.0 if error >= 0.0 else -10.0  # a scene and its mirror image look the same
    return put_features(
        row,
        at,
        (
            way * error,
            abs(error) / sigma,
            way * fast,
            way * slow,
            way * flow,
            way * step,
            10.0 * growth,
            growth / (unit * sqrt(size_variance[3 * axis])),
            10.0 * slow_growth,
            10.0 * size_step,
            10.0 * abs(abs(error) - 0.5 * abs(growth)),  # how far the stiller edge moved
            10.0 * abs(abs(step) - 0.5 * abs(size_step)),
            20.0 * sigma,
            way * unit * own[s.FAST_VELOCITY + axis] * seconds,
            10.0 * _margin(box, view, axis),
            10.0 * _margin(box_at(track, c.SEEN_X1), view, axis),
            3.0 * _margin(predicted, view, axis),
        ),
    )


@inline
def pair_features(
    row: Singles,
    track: Floats,
    detection: Floats,
    columns: near.Columns,
    table: Floats,
    view: Floats,
    candidate: Floats,
    rivalries: tuple[Floats, Floats],
    dt: float,
) -> None:
    """Fill `row` with PAIR_FEATURES numbers."""
    filters, own, seen = track[columns[0] :], track[columns[1] :], detection[columns[3] :]
    usual, seconds = table[classes.row_of_track(own)], track[c.UNSEEN_SECONDS] + dt
    box, predicted = box_at(detection, c.X1), box_at(track, c.X1)
    at = _pair_axis(row, 0, track, filters, own, usual, box, view, 0, seconds)
    at = _pair_axis(row, at, track, filters, own, usual, box, view, 1, seconds)
    ours, theirs = near.rival(rivalries[0], candidate), near.rival(rivalries[1], candidate)
    (width, height), probability = size_of(box), seen[s.ITS_PROBABILITY]
    arrivals, false_births, recoveries, knowledge = classes.rates(usual)
    geometry = (
        3.0 * candidate[near.OVERLAP],
        3.0 * iou(box, box_at(track, c.SEEN_X1)),
        3.0 * candidate[near.DISTANCE],
        10.0 * (box[3] - predicted[3]) / height,
        10.0 * (box[1] - predicted[1]) / height,
        (width - height) / (width + height) * 3.0,
    )
    rivals = (
        3.0 * ours[0],
        3.0 * ours[1],
        3.0 * theirs[0],
        3.0 * theirs[1],
        0.5 * rivalries[0][near.COUNT],
    )
    scores = (
        3.0 * probability,
        (probability - usual[s.PROBABILITY]) / classes.probability_spread(usual),
        3.0 * track[c.CONFIDENCE],
        5.0 * (probability - own[s.LAST_PROBABILITY]),
        5.0 * (probability - own[s.PROBABILITY]),
        2.0 * seen[s.ITS_COVER],
        3.0 * seen[s.ITS_OVERLAP],
        2.0 * own[s.COVER],
    )
    history = (
        20.0 * min(dt, MAX_SECONDS),
        5.0 * min(track[c.UNSEEN_SECONDS], MAX_SECONDS),
        min(track[c.MISSES], MAX_HITS),
        min(track[c.HITS], MAX_HITS) - 1.0,
        2.0 * (track[c.ID] > 0),
        min(view[s.SECONDS], MAX_SECONDS),
        2.0 - 2.0 * share_of_votes(track[columns[2] :], detection[c.GROUP]),
        10.0 * own[s.RELABELLED],
        20.0 * usual[s.RELABELLED],
        10.0 * own[s.FILTER_ERROR],
        10.0 * own[s.FAST_ERROR],
        10.0 * own[s.SIZE_STEP],
        10.0 * own[s.LAST_ERROR],
        5.0 * own[s.AFTER_MISS],
    )
    of_class = (
        10.0 * usual[s.FILTER_ERROR],
        10.0 * usual[s.FAST_ERROR],
        10.0 * usual[s.SLOW_ERROR],
        10.0 * usual[s.FLOW_ERROR],
        10.0 * usual[s.STEP],
        10.0 * usual[s.SIZE_SLOW_ERROR],
        10.0 * usual[s.SIZE_STEP],
        20.0 * usual[s.PROBABILITY_CHANGE],
        20.0 * usual[s.AFTER_MISS],
        10.0 * arrivals,
        3.0 * false_births,
        3.0 * recoveries,
        2.0 * knowledge,
    )
    put_features(row, at, geometry + rivals + scores + history + of_class)


@inline
def slow_box(own: Floats, seconds: float) -> Box:
    """The slow filter's box, so many seconds after the track's last detection."""
    x = own[s.SLOW_CENTRE] + own[s.SLOW_VELOCITY] * seconds
    y = own[s.SLOW_CENTRE + 1] + own[s.SLOW_VELOCITY + 1] * seconds
    width, height = 0.5 * own[s.SLOW_SIZE], 0.5 * own[s.SLOW_SIZE + 1]
    return x - width, y - height, x + width, y + height


@inline
def _status_axis(
    row: Singles,
    at: int,
    track: Floats,
    filters: Floats,
    own: Floats,
    boxes: tuple[Box, Box],
    view: Floats,
    axis: int,
    dt: float,
) -> int:
    box, (seen, slow) = box_at(track, c.X1), boxes
    centre, size = centre_of(box)[axis], size_of(box)[axis]
    shift, unit = centre_of(seen)[axis] - centre, 10.0 / size
    way = unit if shift >= 0.0 else -unit
    return put_features(
        row,
        at,
        (
            3.0 * way * shift,
            3.0 * way * (centre_of(slow)[axis] - centre),
            3.0 * unit * (size_of(seen)[axis] - size),
            3.0 * unit * (size_of(slow)[axis] - size),
            3.0 * unit * sqrt(filters[planar.PP + 2 * axis]),
            3.0 * unit * sqrt(filters[planar.SIZE + planar.PP + 2 * axis]),
            3.0 * way * own[s.SLOW_VELOCITY + axis] * dt,
            min(abs(centre - own[s.ORIGIN + axis]) / size, MAX_SIZES) * 3.0,
            10.0 * _margin(box, view, axis),
        ),
    )


@inline
def status_features(
    row: Singles,
    track: Floats,
    seen: Floats,
    boxes: tuple[Box, Box],
    columns: near.Columns,
    table: Floats,
    view: Floats,
    covered: Floats,
    dt: float,
) -> None:
    """Fill `row` with STATUS_FEATURES numbers.

    `seen` has its detection's statistics, or zeros; `boxes` are its last detection's and its slow
    filter's; `covered` says how it lies under the tracks that outrank it.
    """
    filters, own = track[columns[0] :], track[columns[1] :]
    usual, box, is_missed = (
        table[classes.row_of_track(own)],
        box_at(track, c.X1),
        track[c.MATCH] < 0,
    )
    at = _status_axis(row, 0, track, filters, own, boxes, view, 0, dt)
    at = _status_axis(row, at, track, filters, own, boxes, view, 1, dt)
    width, height = size_of(box)
    arrivals, false_births, recoveries, knowledge = classes.rates(usual)
    spread = classes.probability_spread(usual)
    gap = track[c.UNSEEN_SECONDS] if is_missed else own[s.GAP]
    size = 0.5 * log(area_of(box)) - usual[s.LOG_SIZE] if usual[s.WEIGHT] > 0.0 else 0.0
    history = (
        2.0 * is_missed,
        10.0 * (own[s.LAST_PROBABILITY] / max(own[s.BEST_PROBABILITY], 1e-3) - 1.0),
        min(track[c.HITS], MAX_HITS) - 1.0,
        min(track[c.STREAK], MAX_HITS),
        min(track[c.MISSES], MAX_HITS),
        5.0 * min(gap, MAX_SECONDS),
        3.0 * min(own[s.AGE], MAX_SECONDS),
        20.0 * min(dt, MAX_SECONDS),
        min((view[s.SECONDS] - dt) / max(dt, 1e-3), 10.0),  # frames since the start
    )
    scores = (
        3.0 * track[c.CONFIDENCE],
        3.0 * own[s.LAST_PROBABILITY],
        3.0 * own[s.PROBABILITY],
        (own[s.BEST_PROBABILITY] - usual[s.PROBABILITY]) / spread,
        10.0 * spread,
        (own[s.LAST_PROBABILITY] - usual[s.PROBABILITY]) / spread,
        (own[s.PROBABILITY] - usual[s.PROBABILITY]) / spread,
    )
    surroundings = (
        2.0 * seen[s.ITS_COVER],
        3.0 * seen[s.ITS_OVERLAP],
        0.5 * min(seen[s.BEST_FIT], 2.0),
        0.5 * seen[s.BEST_CLAIM],
        2.0 * covered[cover.COVERED],
        3.0 * covered[cover.OVERLAP],
        2.0 * covered[cover.COVERED_IN_CLASS],
        3.0 * own[s.MEAN_OVERLAP],
        (width - height) / (width + height) * 3.0,
        2.0 * size,
    )
    errors = (
        10.0 * own[s.LAST_ERROR],
        10.0 * own[s.LAST_SIZE_ERROR],
        20.0 * own[s.PROBABILITY_CHANGE],
        10.0 * own[s.FILTER_ERROR],
        10.0 * own[s.FAST_ERROR],
        10.0 * own[s.SLOW_ERROR],
        10.0 * own[s.STEP],
        10.0 * own[s.SIZE_FILTER_ERROR],
        10.0 * own[s.SIZE_SLOW_ERROR],
        10.0 * own[s.SIZE_STEP],
        5.0 * own[s.AFTER_MISS],
        10.0 * own[s.RELABELLED],
    )
    of_class = (
        20.0 * usual[s.PROBABILITY_CHANGE],
        10.0 * usual[s.FILTER_ERROR],
        # Against the step, these tell jitter that is new in each frame from real change.
        30.0 * (usual[s.FAST_ERROR] - usual[s.FILTER_ERROR]),
        30.0 * (usual[s.SLOW_ERROR] - usual[s.FILTER_ERROR]),
        30.0 * (usual[s.SIZE_FILTER_ERROR] - usual[s.SIZE_STEP]),
        30.0 * (usual[s.SIZE_SLOW_ERROR] - usual[s.SIZE_STEP]),
        10.0 * usual[s.STEP],
        10.0 * usual[s.SIZE_STEP],
        20.0 * usual[s.AFTER_MISS],
        10.0 * arrivals,
        3.0 * false_births,
        3.0 * recoveries,
        2.0 * knowledge,
        3.0 * iou(box, boxes[0]),
        min(view[s.SECONDS], MAX_SECONDS),
        min(0.2 * (view[s.VIEW + 2] - view[s.VIEW]) / width, MAX_SIZES),
    )
    put_features(row, at, history + scores + surroundings + errors + of_class)
