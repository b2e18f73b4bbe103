"""A cost as data: a postfix program that one kernel evaluates, so new mixes compile nothing.

A term is infinite when it forbids the pair, and NaN when it has no opinion (no embedding, say).
Sums, minimums and gates pass over such a term; a pair on which no term has an opinion is left.
"""

from math import acos, inf, isnan, log, nan, pi, sqrt
from typing import Any

import numpy as np

from trackkit.appearance.memory import nearest_distance
from trackkit.appearance.odds import log_odds
from trackkit.association.listing import cost_of
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.jit import inline
from trackkit.geometry import gaussian
from trackkit.geometry.boxes import (
    area_of,
    box_at,
    buffered,
    centre_of,
    hull,
    intersection,
    iou,
    size_of,
    touches,
)
from trackkit.geometry.matrix2 import shift
from trackkit.ground.footprints import footprint_overlap
from trackkit.motion import planar
from trackkit.motion.course import DIRECTION, bearing
from trackkit.motion.kalman_kernels import USUAL_SPREAD, filter_at, measure
from trackkit.motion.planar import vector_at

IOU, CENTRE_DISTANCE, GROUND_DISTANCE, MAHALANOBIS, LIKELIHOOD, HEADING, SIZE_CHANGE = range(7)
SCORE_DIFFERENCE, DOUBT, TRACK_COLUMN, COSINE, RESEMBLANCE, FOOTPRINTS, FUNCTION = range(7, 14)
GROUND_LIKELIHOOD, COORDINATE_CONSTRAINT, LISTED, SILENT = range(14, 18)
SCALE, ADD, MINIMUM, GATE = range(100, 104)

TOLERANCE = 1e-9  # so that a value equal to its limit passes in spite of rounding
MAX_SIGMAS, SLACK = 4.0, 0.3  # LIKELIHOOD forbids moves past these sigmas plus box sizes

_INSTRUCTION = np.dtype(
    [
        ("op", np.int64),
        ("value", np.float64),  # a weight or a limit
        ("weight", np.float64),
        ("buffer", np.float64),
        ("column", np.int64),  # of the track's box or state; for FUNCTION, which matrix
        ("count", np.int64),  # of filters, frames or gallery slots
        ("trust", np.int64),
        ("sight", np.int64),  # columns of the detection
        ("density", np.int64),
        ("length", np.int64),  # of an embedding
        ("form", np.int64),
        ("scale", np.float64),  # multiplies the step's result
        ("adds", np.bool),  # whether a term joins the value before it in a sum
        ("decides", np.bool),  # whether an infinite value ends the program
        ("by_score", np.bool),
        ("by_height", np.bool),
        ("generalized", np.bool),
        ("required", np.bool),
        ("relative", np.bool),
    ],
    align=True,
)


def instruction(op: int, **operands: Any) -> Records:
    step = np.zeros(1, _INSTRUCTION)
    for name, value in ({"op": op, "scale": 1.0} | operands).items():
        step[name] = value
    return step


def _is_silent(step: Records) -> bool:
    has_none = step["op"] in (COSINE, RESEMBLANCE) and step["count"] == 0 and not step["required"]
    return bool(has_none or step["op"] == SILENT)


def finished(steps: list[Records]) -> list[Records]:
    """A whole cost's steps, with weights and plain additions folded into the step before."""
    decides = all(step["op"] != MINIMUM for step in steps)  # a minimum can undo a forbidding term
    folded: list[Records] = []
    for step in steps:
        is_open = bool(folded) and not folded[-1]["adds"]
        if step["op"] == ADD and is_open and _is_silent(folded[-1]):
            folded.pop()
        elif step["op"] == SCALE and is_open:
            folded[-1]["scale"] *= step["value"]
        elif step["op"] == ADD and is_open and folded[-1]["op"] < SCALE:
            folded[-1]["adds"] = True
        else:
            step["decides"] = decides
            folded.append(step)
    return folded


@inline
def _weight(step: Record, detection: Floats) -> float:
    return min(max(detection[c.CONFIDENCE], 0.0), 1.0) if step.by_score else 1.0


@inline
def _iou(step: Record, track: Floats, detection: Floats) -> float:
    a = buffered(box_at(track, step.column), step.buffer)
    b = buffered(box_at(detection, c.X1), step.buffer)
    shared = intersection(a, b)
    union = area_of(a) + area_of(b) - area_of(shared)
    overlap = area_of(shared) / union
    if step.sight:  # rotated boxes
        overlap = -cost_of(track, detection, (step.trust, step.sight), 0.0)
    if not overlap >= step.value - TOLERANCE:
        return inf
    if step.by_height:
        overlap *= max(size_of(shared)[1], 0.0) / size_of(hull(a, b))[1]
    overlap *= _weight(step, detection)
    if step.generalized:
        overlap -= 1.0 - union / area_of(hull(a, b))
    return 1.0 - overlap


@inline
def _centre_distance(step: Record, track: Floats, detection: Floats) -> float:
    box = box_at(track, c.X1)
    x, y = shift(centre_of(box_at(detection, c.X1)), centre_of(box), -1.0)
    if step.relative:
        width, height = size_of(box)
        x, y = x / width, y / height
    return sqrt(x * x + y * y)


@inline
def _ground_distance(track: Floats, detection: Floats) -> float:
    x, y = shift(vector_at(detection, c.GROUND_X), vector_at(track, c.GROUND_X), -1.0)
    return inf if isnan(x + y) else sqrt(x * x + y * y)


@inline
def _ground_likelihood(step: Record, track: Floats, detection: Floats) -> float:
    state = track[step.column :]
    predicted = (
        vector_at(state, planar.POSITION),
        planar.innovation_covariance(state, 1.0, planar.ZERO),
    )
    measured = vector_at(detection, c.GROUND_X), planar.symmetric_at(detection, c.GROUND_XX)
    ours = gaussian.extent(predicted, step.value, step.buffer)
    if not touches(ours, gaussian.extent(measured, step.value, step.buffer)):
        return inf
    return gaussian.negative_log_likelihood(measured, predicted)


@inline
def _listed(step: Record, track: Floats, detection: Floats) -> float:
    """What a component listed for the pair, or else the step's value; plus its weight."""
    lists = step.column, step.sight
    return float(step.weight + cost_of(track, detection, lists, step.value, step.count))


@inline
def _mahalanobis(step: Record, track: Floats, detection: Floats) -> float:
    measured, own = measure(step.form, detection, box_at(detection, c.X1))
    total = 0.0
    for which in range(step.count):
        state = filter_at(track, step.column, which)
        covariance = planar.innovation_covariance(state, detection[c.NOISE], own)
        total += planar.squared_distance(state, measured[which], covariance)
    if step.value < inf:  # capped, so it may also keep silent
        return total if isnan(total) else min(total, step.value)
    return inf if isnan(total) else total


@inline
def _footprints(step: Record, track: Floats, detection: Floats) -> float:
    crowding = detection[step.density] if step.density else 0.0
    width = step.value / (1.0 + crowding)
    state = track[step.column :]
    sight = detection[step.sight :]
    overlap = footprint_overlap(track, state, detection, sight, width, step.weight)
    if isnan(overlap):
        overlap = iou(box_at(track, c.X1), box_at(detection, c.X1))
    return 1.0 - overlap * _weight(step, detection)


@inline
def _likelihood(step: Record, track: Floats, detection: Floats) -> float:
    old, new = box_at(track, c.X1), box_at(detection, c.X1)
    moved = shift(centre_of(new), centre_of(old), -1.0)
    grown = shift(size_of(new), size_of(old), -1.0)
    width, height = size_of(old)
    usual = planar.innovation_covariance(track[step.column :], 1.0, planar.ZERO)
    x, y = max(abs(moved[0]) - SLACK * width, 0.0), max(abs(moved[1]) - SLACK * height, 0.0)
    if (x * x > MAX_SIGMAS**2 * usual[0]) | (y * y > MAX_SIGMAS**2 * usual[3]):
        return inf
    # A box that is cut or stretched on one side has not moved: count only what both edges did.
    x = max(abs(moved[0]) - 0.5 * abs(grown[0]), 0.0)
    y = max(abs(moved[1]) - 0.5 * abs(grown[1]), 0.0)
    centre = planar.innovation_covariance(track[step.column :], detection[c.NOISE], planar.ZERO)
    size = planar.innovation_covariance(
        filter_at(track, step.column, 1), detection[c.NOISE], planar.ZERO
    )
    tail, volume = step.value, centre[0] * centre[3] * size[0] * size[3]
    misfit = (centre[0] + x * x / tail) * (centre[3] + y * y / tail)
    misfit *= (size[0] + grown[0] ** 2 / tail) * (size[3] + grown[1] ** 2 / tail)
    vagueness = volume / (USUAL_SPREAD**2 * width * height) ** 4
    return float(0.5 * (tail + 1.0) * log(misfit / volume) + step.weight * log(vagueness))


@inline
def _size_change(track: Floats, detection: Floats) -> float:
    old, new = size_of(box_at(track, c.X1)), size_of(box_at(detection, c.X1))
    return abs(log(new[0] / old[0])) + abs(log(new[1] / old[1]))


@inline
def _heading(step: Record, track: Floats, detection: Floats) -> float:
    course = track[step.column :]
    x, y = bearing(course, step.count, centre_of(box_at(detection, c.X1)))
    cosine = x * course[DIRECTION] + y * course[DIRECTION + 1]
    return (acos(min(max(cosine, -1.0), 1.0)) / pi - 0.5) * _weight(step, detection)


@inline
def _appearance(step: Record, track: Floats, embedding: Floats) -> float:
    distance = nearest_distance(track, (step.column, step.count, step.length), embedding)
    if step.op == COSINE or isnan(distance):
        return inf if step.required and isnan(distance) else distance
    odds = log_odds(distance, track[step.trust :])
    return inf if odds > step.value else float(max(odds, -step.weight))


@inline
def _term(step: Record, track: Floats, detection: Floats, embedding: Floats) -> float:
    if step.op == IOU:
        return _iou(step, track, detection)
    if step.op == LIKELIHOOD:
        return _likelihood(step, track, detection)
    if step.op == TRACK_COLUMN:
        return float(track[step.column])
    if step.op == DOUBT:
        return 1.0 - min(max(float(detection[c.CONFIDENCE]), 0.0), 1.0)
    if step.op == FOOTPRINTS:
        return _footprints(step, track, detection)
    if step.op == SIZE_CHANGE:
        return _size_change(track, detection)
    if step.op == CENTRE_DISTANCE:
        return _centre_distance(step, track, detection)
    if step.op == GROUND_DISTANCE:
        return _ground_distance(track, detection)
    if step.op == MAHALANOBIS:
        return _mahalanobis(step, track, detection)
    if step.op == HEADING:
        return _heading(step, track, detection)
    if step.op == SCORE_DIFFERENCE:
        return float(abs(track[c.CONFIDENCE] - detection[c.CONFIDENCE]))
    if step.op == GROUND_LIKELIHOOD:
        return _ground_likelihood(step, track, detection)
    if step.op == COORDINATE_CONSTRAINT:
        return gaussian.excess_cost(_ground_distance(track, detection), step.value, step.weight)
    if step.op == LISTED:
        return _listed(step, track, detection)
    return nan if step.op == SILENT else _appearance(step, track, embedding)


@inline
def _combine(op: int, a: float, b: float) -> float:
    if isnan(a) or isnan(b):
        return b if isnan(a) else a
    return a + b if op == ADD else min(a, b)


@inline
def evaluate(
    program: Records,
    stack: Floats,
    track: Floats,
    detection: Floats,
    embedding: Floats,
    given: Floats,
) -> float:
    """The cost of one pair. `given` holds what each user function said of it."""
    depth, top = 0, nan  # the top of the stack stays in a register
    for k in range(len(program)):
        step = program[k]
        if step.op < SCALE:
            value = (
                given[step.column]
                if step.op == FUNCTION
                else _term(step, track, detection, embedding)
            )
            if value == inf and step.decides:
                return inf
            if step.adds:
                top = _combine(ADD, top, step.scale * value)
            else:
                stack[depth], top = top, step.scale * value
                depth += 1
        elif step.op == SCALE:
            top *= step.value * step.scale
        else:
            depth -= 1
            if step.op == GATE:
                top = inf if top > step.value + TOLERANCE else step.scale * stack[depth]
            else:
                top = step.scale * _combine(step.op, stack[depth], top)
    return top
