"""Running statistics of each track and each class, from which the networks' features are made."""

from math import log, sqrt

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.adaptation import probabilities
from trackkit.association.listing import NO_BOX
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, allocating_kernel, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry import covering as cover
from trackkit.geometry.boxes import (
    Box,
    area_of,
    box_at,
    centre_of,
    hull,
    put_box,
    size_of,
    stretch_of,
    warped_point,
)
from trackkit.geometry.matrix2 import apply
from trackkit.learnt import classes
from trackkit.learnt import columns as s
from trackkit.motion.kalman import BOX_FILTER
from trackkit.motion.planar import put_vector, vector_at

# These define the features, so the weights depend on them.
FAST_SECONDS, SLOW_SECONDS, SIZE_SECONDS, TRACK_SECONDS = 0.12, 0.8, 1.2, 0.7
FAINTEST = 0.04  # a probability too low to matter
FEWEST_STEPS = 3.0  # that a slow mean spans, however low the frame rate


class Statistics(Component):
    """What `LearntCost` and `LearntStatus` read. They add it; list it only to change it.

    It turns any kind of score into a probability, and sets "confidence" to that probability over
    the usual one of the class's tracks, up to 1. What it learns of a class fades.
    """

    uses_images = False
    requires = (BOX_FILTER,)

    scores: probabilities.ScoreKind = "auto"
    memory_seconds: PositiveFloat = 12.0  # the time constant of a class's statistics
    view_seconds: PositiveFloat = 120.0  # a box marks out the view for once to twice this long
    doubt_noise: NonNegativeFloat = 30.0  # extra variance of a box with no confidence at all
    same_object_iou: float = Field(default=0.8, gt=0, le=1)  # of two classes' boxes; one is kept

    def columns(self) -> Shapes:
        return {s.STATISTICS: (s.TRACK_WIDTH,)}

    def detection_columns(self) -> Shapes:
        return {s.STATISTICS: (s.DETECTION_WIDTH,)}

    def memory(self) -> dict[str, Floats]:
        return {
            s.CLASS_STATISTICS: classes.blank_table(),
            s.VIEW_MEMORY: np.array([*NO_BOX, *NO_BOX, 0.0, 0.0]),
            "score_kind": np.zeros(probabilities.STATE_SIZE),
        }

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        found, memory = frame.detections, tracks.memory
        rotation = found.rotation
        (_observe.rotated if rotation else _observe.call)(
            tracks.data,
            found.data,
            (tracks.layout[s.STATISTICS].start, found.layout[s.STATISTICS].start),
            memory[s.CLASS_STATISTICS],
            memory[s.VIEW_MEMORY],
            memory["score_kind"],
            probabilities.KINDS[self.scores],
            self._settings,
            frame.dt,
            rotation,
        )

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        _warp.call(tracks.data, tracks.layout[s.STATISTICS].start, warp)

    def review(self, tracks: TrackTable, frame: Frame) -> None:
        found, table = frame.detections, tracks.memory[s.CLASS_STATISTICS]
        columns = tracks.layout[s.STATISTICS].start, found.layout[s.STATISTICS].start
        _review.call(tracks.data, found.data, columns, table, frame.dt)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        found, table = frame.detections, tracks.memory[s.CLASS_STATISTICS]
        columns = tracks.layout[s.STATISTICS].start, found.layout[s.STATISTICS].start
        _update.call(tracks.data, found.data, columns, table, frame.dt)


@inline
def _widen_view(view: Floats, detections: Floats, rules: Record, dt: float) -> None:
    view[s.SECONDS] += dt
    newer, whole = box_at(view, s.NEWER_VIEW), box_at(view, s.VIEW)
    if view[s.SECONDS] - view[s.NEWER_SINCE] > rules.view_seconds:
        whole, newer, view[s.NEWER_SINCE] = newer, NO_BOX, view[s.SECONDS]
    for detection in detections:
        if detection[c.MATCH] == c.FREE:
            newer = hull(newer, box_at(detection, c.X1))
    put_box(view, s.NEWER_VIEW, newer)
    put_box(view, s.VIEW, hull(whole, newer))


@Direct
@allocating_kernel
def _observe(
    tracks: Floats,
    detections: Floats,
    columns: tuple[int, int],
    table: Floats,
    view: Floats,
    score_kind: Floats,
    stated_kind: int,
    settings: Records,
    dt: float,
    rotation: int | None,
) -> None:
    """Fill the detections' statistics, their confidence and their noise."""
    rules = settings[0]
    _widen_view(view, detections, rules, dt)
    classes.fade(table, view[s.SECONDS], dt, rules.memory_seconds)
    for track in tracks:
        own = track[columns[0] :]
        if track[c.ID] > 0 and not own[s.HAD_ID]:
            own[s.HAD_ID] = 1.0
            classes.count_birth(
                table[classes.row_of_track(own)], own[s.PROBABILITY], view[s.SECONDS] > 3 * dt
            )
    probabilities.to_probabilities(detections, score_kind, stated_kind, dt)
    answers = np.empty((len(detections), cover.WIDTH))
    for k in range(len(detections)):
        is_free = detections[k, c.MATCH] == c.FREE and detections[k, c.CONFIDENCE] > FAINTEST
        # The class settles equal scores.
        rank = detections[k, c.CONFIDENCE] - 1e-12 * detections[k, c.CLASS]
        answers[k, cover.RANK], answers[k, cover.ASKED] = rank if is_free else np.nan, is_free
    cover.covering(detections, answers, rotation)
    row = 0
    for k in range(len(detections)):
        detection, own = detections[k], detections[k, columns[1] :]
        if answers[k, cover.OVERLAP_ACROSS_CLASSES] > rules.same_object_iou:
            detection[c.MATCH] = c.UNUSABLE
        if detection[c.MATCH] != c.FREE:
            continue
        row = classes.row_of(table, detection[c.GROUP], row, view[s.SECONDS])
        own[s.ITS_PROBABILITY], own[s.ITS_CLASS_ROW] = detection[c.CONFIDENCE], row
        own[s.ITS_COVER] = answers[k, cover.COVERED_IN_CLASS]
        own[s.ITS_OVERLAP] = answers[k, cover.OVERLAP]
        usual = classes.usual_probability(table[row])
        detection[c.CONFIDENCE] = min(detection[c.CONFIDENCE] / usual, 1.0)
        detection[c.NOISE] *= 1.0 + rules.doubt_noise * (1.0 - detection[c.CONFIDENCE])


@Direct
@kernel
def _warp(tracks: Floats, column: int, warp: Floats) -> None:
    """Apply a (2, 3) affine to the positions, sizes and velocities at `column`."""
    linear, stretch = (warp[0, 0], warp[0, 1], warp[1, 0], warp[1, 1]), stretch_of(warp)
    for track in tracks:
        own = track[column:]
        for point in (s.SLOW_CENTRE, s.ORIGIN):
            put_vector(own, point, warped_point(vector_at(own, point), warp))
        for velocity in (s.SLOW_VELOCITY, s.FAST_VELOCITY):
            put_vector(own, velocity, apply(linear, vector_at(own, velocity)))
        for axis in range(2):
            own[s.SLOW_SIZE + axis] *= stretch[axis]


@inline
def residuals(
    track: Floats, own: Floats, usual: Floats, box: Box, axis: int, seconds: float
) -> tuple[float, float, float, float, float, float, float, float]:
    """Along one axis, in box sizes: the box less each prediction, as the errors are ordered.

    `own` and `usual` are the track's and its class's statistics; `seconds`, since it was seen.
    """
    predicted, last = box_at(track, c.X1), box_at(track, c.SEEN_X1)
    centre, size = centre_of(box)[axis], size_of(box)[axis]
    unit = 2.0 / (size + size_of(predicted)[axis])
    step = centre - centre_of(last)[axis]
    return (
        unit * (centre - centre_of(predicted)[axis]),
        unit * (step - own[s.FAST_VELOCITY + axis] * seconds),
        unit * (centre - own[s.SLOW_CENTRE + axis] - own[s.SLOW_VELOCITY + axis] * seconds),
        unit * step - usual[s.FLOW_X + axis] * seconds,
        unit * step,
        unit * (size - size_of(predicted)[axis]),
        unit * (size - own[s.SLOW_SIZE + axis]),
        unit * (size - size_of(last)[axis]),
    )


@inline
def _gain(seconds: float, time_constant: float, count: float) -> float:
    """Of a fading mean, which is a plain mean of its first samples."""
    return max(min(seconds / (seconds + time_constant), 1.0 / FEWEST_STEPS), 1.0 / count)


@inline
def _follow(track: Floats, own: Floats, box: Box, seconds: float, quality: float) -> None:
    """Correct the fast velocity, and the slow alpha-beta filter."""
    hits, last = track[c.HITS] + 1.0, centre_of(box_at(track, c.SEEN_X1))
    fast = max(seconds / (seconds + FAST_SECONDS), 1.0 / (hits - 1.0))
    # At first these are the gains of a least-squares line.
    rate = seconds / (seconds + SLOW_SECONDS / quality)
    alpha = max(rate * (2.0 - rate), 2.0 * (2.0 * hits - 1.0) / (hits * (hits + 1.0)))
    beta = max(rate * rate, 6.0 / (hits * (hits + 1.0)))
    for axis in range(2):
        centre = centre_of(box)[axis]
        own[s.SLOW_CENTRE + axis] += own[s.SLOW_VELOCITY + axis] * seconds
        residual = centre - own[s.SLOW_CENTRE + axis]
        own[s.SLOW_CENTRE + axis] += alpha * residual
        size_residual = size_of(box)[axis] - own[s.SLOW_SIZE + axis]
        own[s.SLOW_SIZE + axis] += _gain(seconds, SIZE_SECONDS / quality**2, hits) * size_residual
        if seconds > 0.0:
            own[s.SLOW_VELOCITY + axis] += beta * residual / seconds
            velocity = (centre - last[axis]) / seconds
            own[s.FAST_VELOCITY + axis] += fast * (velocity - own[s.FAST_VELOCITY + axis])


@inline
def _error(x: float, y: float) -> float:
    return sqrt(min(0.5 * (abs(x) + abs(y)), 4.0))


@Direct
@kernel
def _review(
    tracks: Floats,
    detections: Floats,
    columns: tuple[int, int],
    table: Floats,
    dt: float,
) -> None:
    """Measure each match while the track's box is still the prediction.

    `columns` are those of the tracks' and the detections' statistics.
    """
    for track in tracks:
        own = track[columns[0] :]
        own[s.AGE] += dt
        if track[c.MATCH] < 0:
            continue
        detection, seconds = detections[int(track[c.MATCH])], track[c.UNSEEN_SECONDS] + dt
        box, seen = box_at(detection, c.X1), detection[columns[1] :]
        if detection[c.GROUP] == track[c.GROUP]:
            own[s.CLASS_ROW] = seen[s.ITS_CLASS_ROW]
        usual, probability = table[classes.row_of_track(own)], seen[s.ITS_PROBABILITY]
        x = residuals(track, own, usual, box, 0, seconds)
        y = residuals(track, own, usual, box, 1, seconds)
        measures = (
            probability,
            abs(probability - own[s.LAST_PROBABILITY]),
            _error(x[0], y[0]),
            _error(x[1], y[1]),
            _error(x[2], y[2]),
            _error(x[3], y[3]),
            _error(x[4], y[4]),
            _error(x[5], y[5]),
            _error(x[6], y[6]),
            _error(x[7], y[7]),
            1.0 * (track[c.MISSES] > 0),
            1.0 * (detection[c.GROUP] != track[c.GROUP]),
        )
        gain = _gain(dt, TRACK_SECONDS, min(track[c.HITS] + 1.0, 1e6))
        for k, measure in enumerate(measures):
            own[k] += gain * (measure - own[k])
        quality = min(probability / max(own[s.BEST_PROBABILITY], 1e-3), 1.0) ** 2
        _follow(track, own, box, seconds, max(quality * (1.0 - 0.5 * seen[s.ITS_COVER]), 0.1))
        own[s.LAST_ERROR], own[s.LAST_SIZE_ERROR] = (
            measures[s.FILTER_ERROR],
            measures[s.SIZE_FILTER_ERROR],
        )
        own[s.LAST_PROBABILITY], own[s.GAP] = probability, track[c.UNSEEN_SECONDS]
        own[s.BEST_PROBABILITY] = max(own[s.BEST_PROBABILITY], probability)
        if track[c.ID] > 0:
            width, height = size_of(box)
            flow = own[s.SLOW_VELOCITY] / width, own[s.SLOW_VELOCITY + 1] / height
            classes.add(
                usual, (*measures, *flow, probability**2, 0.5 * log(area_of(box))), own[s.AGE], dt
            )
            usual[s.RECOVERIES] += track[c.MISSES] > 0


@inline
def _start(own: Floats, detection: Floats, seen: Floats, usual: Floats) -> None:
    box = box_at(detection, c.X1)
    for k in range(s.MEASURES):
        own[k] = usual[k]
    put_vector(own, s.SLOW_CENTRE, centre_of(box))
    put_vector(own, s.ORIGIN, centre_of(box))
    put_vector(own, s.SLOW_SIZE, size_of(box))
    own[s.CLASS_ROW], probability = seen[s.ITS_CLASS_ROW], seen[s.ITS_PROBABILITY]
    own[s.PROBABILITY] = own[s.LAST_PROBABILITY] = own[s.BEST_PROBABILITY] = probability


@Direct
@kernel
def _update(
    tracks: Floats,
    detections: Floats,
    columns: tuple[int, int],
    table: Floats,
    dt: float,
) -> None:
    """Fill the new tracks' statistics, and count each class's births and losses."""
    for track in tracks:
        own = track[columns[0] :]
        if track[c.HITS] == 1 and track[c.MATCH] >= 0:
            detection = detections[int(track[c.MATCH])]
            seen = detection[columns[1] :]
            _start(own, detection, seen, table[int(seen[s.ITS_CLASS_ROW])])
        usual = table[classes.row_of_track(own)]
        is_confident = own[s.BEST_PROBABILITY] > classes.CONFIDENT * usual[s.PROBABILITY]
        if track[c.ID] == 0:
            is_false = track[c.MISSES] == 0 and track[c.MATCH] < 0 and is_confident
            usual[s.BIRTHS] += is_false
            usual[s.FALSE_BIRTHS] += is_false
            continue
        usual[s.EXPOSURE] += min(dt, 1.0) * (track[c.MATCH] >= 0)
        usual[s.LOSSES] += track[c.MISSES] == 0 and track[c.MATCH] < 0
