"""Kalman steps over a whole table. A row holds the centre's filter, then the size's."""

from math import isnan

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.jit import Direct, inline, kernel, view
from trackkit.geometry.boxes import (
    Box,
    box_around,
    box_at,
    centre_of,
    put_box,
    size_of,
    stretch_of,
)
from trackkit.geometry.matrix2 import Matrix, Vector, add, diagonal
from trackkit.motion import planar
from trackkit.motion.forms import GROUND, decode_size, encode_size, noise_units
from trackkit.motion.planar import put_vector, vector_at

# Rows of the noise levels, which have a column for each coordinate.
MEASUREMENT, POSITION, VELOCITY, INITIAL_POSITION, INITIAL_VELOCITY = range(5)
USUAL_SPREAD = 0.05  # of a prediction, in box sizes: the yardstick for sharp and vague
BOX_STATE = 2 * planar.SIZE
MAX_SHRINK = 0.9  # of a size in one step; past it, the box stops shrinking


@inline
def filter_count(form: int) -> int:
    return 1 if form == GROUND else 2


@view
def filter_at(track: Floats, column: int, which: int) -> Floats:
    return track[column + which * planar.SIZE :]


@inline
def measure(form: int, detection: Floats, box: Box) -> tuple[tuple[Vector, Vector], Matrix]:
    """A detection in the filters' coordinates, and the covariance it brings along."""
    if form == GROUND:
        point = vector_at(detection, c.GROUND_X)
        return (point, point), planar.symmetric_at(detection, c.GROUND_XX)
    return (centre_of(box), encode_size(form, size_of(box))), planar.ZERO


@inline
def _variances(levels: Floats, which: int, units: Vector, noise: float) -> Vector:
    x, y = levels[2 * which] * units[0], levels[2 * which + 1] * units[1]
    return noise * x * x, noise * y * y


@inline
def _units(track: Floats, column: int, form: int) -> tuple[Vector, Vector]:
    return noise_units(form, vector_at(filter_at(track, column, filter_count(form) - 1), 0))


@inline
def _publish(track: Floats, column: int, form: int) -> None:
    position = vector_at(track, column + planar.POSITION)
    if form == GROUND:
        put_vector(track, c.GROUND_X, position)
    else:
        size = decode_size(form, vector_at(filter_at(track, column, 1), planar.POSITION))
        put_box(track, c.X1, box_around(position, size))


@inline
def _start(track: Floats, column: int, model: Record, levels: Floats, detection: Floats) -> None:
    measured, own = measure(model.form, detection, box_at(detection, c.X1))
    units = noise_units(model.form, measured[1])
    for which in range(filter_count(model.form)):
        pp = diagonal(_variances(levels[INITIAL_POSITION], which, units[which], detection[c.NOISE]))
        vv = diagonal(_variances(levels[INITIAL_VELOCITY], which, units[which], track[c.NOISE]))
        planar.start(filter_at(track, column, which), measured[which], add(pp, own, 1.0), vv)


@inline
def _predict(
    track: Floats, column: int, model: Record, levels: Floats, dt: float, coasting: bool
) -> None:
    if model.form != GROUND:
        size = filter_at(track, column, 1)
        for axis in range(2):
            change = size[planar.VELOCITY + axis] * dt
            if coasting or change < -MAX_SHRINK * size[planar.POSITION + axis]:
                size[planar.VELOCITY + axis] = 0.0
    units = _units(track, column, model.form)
    for which in range(filter_count(model.form)):
        drift = _variances(levels[POSITION], which, units[which], track[c.NOISE])
        process_noise = _variances(levels[VELOCITY], which, units[which], track[c.NOISE])
        planar.predict(filter_at(track, column, which), dt, drift, process_noise, model.per_second)
    units = _units(track, column, model.form)
    for which in range(filter_count(model.form)):
        variance = _variances(levels[MEASUREMENT], which, units[which], track[c.NOISE])
        put_vector(filter_at(track, column, which), planar.DETECTOR_VARIANCE, variance)


@inline
def _correct(track: Floats, column: int, form: int, detection: Floats, box: Box) -> None:
    measured, own = measure(form, detection, box)
    for which in range(filter_count(form)):
        state = filter_at(track, column, which)
        covariance = planar.innovation_covariance(state, detection[c.NOISE], own)
        planar.correct(state, measured[which], covariance)


@inline
def _in_own_time(model: Record, seconds: float, fps: float) -> float:
    return seconds if model.per_second else seconds * fps


@inline
def _copy_state(track: Floats, source: int, target: int) -> None:
    for offset in range(BOX_STATE):
        track[target + offset] = track[source + offset]


@inline
def _replay(
    track: Floats, column: int, model: Record, levels: Floats, detection: Floats, fps: float
) -> None:
    """Go back to the last detection, and walk a straight line from it to just before this one."""
    _copy_state(track, column + BOX_STATE, column)
    steps = int(min(track[c.MISSES], 10_000)) + 1  # finer steps would only take longer
    dt = _in_own_time(model, track[c.UNSEEN_SECONDS], fps) / steps
    old, new = box_at(track, c.SEEN_X1), box_at(detection, c.X1)
    for step in range(1, steps + 1):
        _predict(track, column, model, levels, dt, False)
        if step < steps:
            between = add(old, add(new, old, -1.0), step / steps)
            _correct(track, column, model.form, detection, between)


@Direct
@kernel
def predict(
    tracks: Floats, column: int, settings: Records, levels: Floats, seconds: float, fps: float
) -> None:
    """Advance each track's filter, which starts at `column`, and write its box or ground point.

    `levels` is (5, 4), as `Noise.levels` gives it.
    """
    model = settings[0]
    dt = _in_own_time(model, seconds, fps)
    for track in tracks:
        _predict(track, column, model, levels, dt, model.hold_lost_size and track[c.MISSES] > 0)
        _publish(track, column, model.form)


@Direct
@kernel
def update(
    tracks: Floats, detections: Floats, column: int, settings: Records, levels: Floats, fps: float
) -> None:
    """Start or correct each matched track."""
    model = settings[0]
    for track in tracks:
        if track[c.MATCH] < 0:
            continue
        detection = detections[int(track[c.MATCH])]
        # A foot above the horizon leaves NaN in a ground filter, which then starts afresh.
        if track[c.HITS] == 1 or isnan(track[column + planar.POSITION]):
            _start(track, column, model, levels, detection)
        else:
            if model.replay and track[c.MISSES] > 0:
                _replay(track, column, model, levels, detection, fps)
            _correct(track, column, model.form, detection, box_at(detection, c.X1))
        if model.replay:
            _copy_state(track, column, column + BOX_STATE)
        _publish(track, column, model.form)


@Direct
@kernel
def follow_camera(tracks: Floats, column: int, settings: Records, warp: Floats) -> None:
    """Apply a (2, 3) affine, in pixels, to each box filter's mean and covariance."""
    model = settings[0]
    linear = warp[0, 0], warp[0, 1], warp[1, 0], warp[1, 1]
    stretch = diagonal(encode_size(model.form, stretch_of(warp)))
    for track in tracks:
        for copy in range(2 if model.replay else 1):
            at = column + copy * BOX_STATE
            planar.transform(filter_at(track, at, 0), linear, (warp[0, 2], warp[1, 2]))
            planar.transform(filter_at(track, at, 1), stretch, (0.0, 0.0))
        _publish(track, column, model.form)
