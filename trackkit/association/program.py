"""A cost as data: a postfix program that one kernel evaluates, so new mixes compile nothing.

A term is infinite when it forbids the pair, and NaN when it has no opinion (no embedding, say).
Sums, minimums and gates pass over such a term; a pair on which no term has an opinion is left.
"""

from math import acos, inf, isnan, nan, pi, sqrt
from typing import Any

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Record, Records
from trackkit.geometry.boxes import (
    area_of,
    box_at,
    buffered,
    centre_of,
    hull,
    intersection,
    size_of,
)
from trackkit.geometry.matrix2 import shift
from trackkit.jit import inline
from trackkit.motion import planar
from trackkit.motion.course import DIRECTION, bearing
from trackkit.motion.kalman_kernels import filter_at, measure
from trackkit.motion.planar import vector_at

IOU, CENTRE_DISTANCE, GROUND_DISTANCE, MAHALANOBIS, HEADING, SCORE_DIFFERENCE = range(6)
COSINE, FUNCTION = 6, 7
SCALE, ADD, MINIMUM, GATE = range(100, 104)

TOLERANCE = 1e-9  # so that a value equal to its limit passes in spite of rounding

_INSTRUCTION = np.dtype(
    [
        ("op", np.int64),
        ("value", np.float64),  # a weight or a limit
        ("buffer", np.float64),
        ("column", np.int64),  # of the track's box or state; for FUNCTION, which matrix
        ("count", np.int64),  # of filters, frames or gallery slots
        ("length", np.int64),  # of an embedding
        ("form", np.int64),
        ("by_score", np.bool),
        ("by_height", np.bool),
        ("generalized", np.bool),
        ("relative", np.bool),
    ],
    align=True,
)


def instruction(op: int, **operands: Any) -> Records:
    step = np.zeros(1, _INSTRUCTION)
    for name, value in ({"op": op} | operands).items():
        step[name] = value
    return step


@inline
def _weight(step: Record, detection: Floats) -> float:
    return min(max(detection[c.SCORE], 0.0), 1.0) if step.by_score else 1.0


@inline
def _iou(step: Record, track: Floats, detection: Floats) -> float:
    a = buffered(box_at(track, step.column), step.buffer)
    b = buffered(box_at(detection, c.X1), step.buffer)
    shared = intersection(a, b)
    union = area_of(a) + area_of(b) - area_of(shared)
    overlap = area_of(shared) / union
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
def _mahalanobis(step: Record, track: Floats, detection: Floats) -> float:
    measured, own = measure(step.form, detection, box_at(detection, c.X1))
    total = 0.0
    for which in range(step.count):
        state = filter_at(track, step.column, which)
        covariance = planar.innovation_covariance(state, detection[c.NOISE], own)
        total += planar.squared_distance(state, measured[which], covariance)
    return inf if isnan(total) else total


@inline
def _heading(step: Record, track: Floats, detection: Floats) -> float:
    course = track[step.column :]
    x, y = bearing(course, step.count, centre_of(box_at(detection, c.X1)))
    cosine = x * course[DIRECTION] + y * course[DIRECTION + 1]
    return (acos(min(max(cosine, -1.0), 1.0)) / pi - 0.5) * _weight(step, detection)


@inline
def _cosine(step: Record, track: Floats, embedding: Floats) -> float:
    # The gallery's write counter sits just before it. Unwritten slots are not compared.
    filled = min(int(track[step.column - 1]), step.count)
    length = len(embedding)
    if filled <= 0 or length != step.length:
        return nan
    best, energy = -1.0, 0.0
    for slot in range(filled):
        remembered = track[step.column + slot * length :]
        similarity = 0.0
        for k in range(length):
            similarity += remembered[k] * embedding[k]
            energy += embedding[k] * embedding[k]
        best = max(best, similarity)
    return max(1.0 - best, 0.0) if energy > 0.0 else nan


@inline
def _term(step: Record, track: Floats, detection: Floats, embedding: Floats) -> float:
    if step.op == IOU:
        return _iou(step, track, detection)
    if step.op == CENTRE_DISTANCE:
        return _centre_distance(step, track, detection)
    if step.op == GROUND_DISTANCE:
        return _ground_distance(track, detection)
    if step.op == MAHALANOBIS:
        return _mahalanobis(step, track, detection)
    if step.op == HEADING:
        return _heading(step, track, detection)
    if step.op == SCORE_DIFFERENCE:
        return float(abs(track[c.SCORE] - detection[c.SCORE]))
    return _cosine(step, track, embedding)


@inline
def _combine(step: Record, a: float, b: float) -> float:
    if step.op == GATE:
        return inf if b > step.value + TOLERANCE else a
    if isnan(a) or isnan(b):
        return b if isnan(a) else a
    return a + b if step.op == ADD else min(a, b)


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
    top = -1
    for k in range(len(program)):
        step = program[k]
        if step.op == SCALE:
            stack[top] *= step.value
        elif step.op > SCALE:
            top -= 1
            stack[top] = _combine(step, stack[top], stack[top + 1])
        else:
            top += 1
            if step.op == FUNCTION:
                stack[top] = given[step.column]
            else:
                stack[top] = _term(step, track, detection, embedding)
    return float(stack[0])
