"""A Kalman filter that learns how noisy the boxes are, and how erratic the motion is.

It learns from its normalized innovations z = residual / sigma. The mean of z^2 says whether all
the noise is too low. The lag-1 autocorrelation of z says whether the cause is the detector's jitter
or a real drift, and its correlation over half a second whether the velocity changes faster than
the filter allows.
"""

from math import copysign, exp, log, sqrt
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import box_at
from trackkit.motion import planar
from trackkit.motion.forms import XYWH
from trackkit.motion.kalman import BOX_FILTER, Kalman, Noise
from trackkit.motion.kalman_kernels import (
    INITIAL_POSITION,
    INITIAL_VELOCITY,
    MEASUREMENT,
    POSITION,
    USUAL_SPREAD,
    VELOCITY,
    filter_at,
    measure,
)

FIRST_GUESS = Noise(
    measurement=(0.03,) * 4,
    position=(0.14,) * 4,
    velocity=(0.1,) * 4,
    initial_position=(0.03,) * 4,
    initial_velocity=(0.65, 0.65, 0.16, 0.16),
    per_second=True,
)

# A track's column: for each coordinate its last z and their running mean, then the track's
# own noise factor, and the stream's sharpness.
LAST, RUNNING, TRACK_NOISE, SHARPNESS = 0, 4, 8, 9
# Rows of the memory: four statistics of this frame for each coordinate, and the samples so far.
SIZE, LAG_1, TREND, SPEED, SAMPLES = range(5)
RUNNING_SECONDS = 0.5
MANOEUVRE, MANOEUVRE_SECONDS = 2.5, 0.25  # a running z, and how fast it is made good
LAG_1_WEIGHT, TREND_WEIGHT = 0.35, 0.9  # in the learning rule, beside the size's 1


class AdaptiveKalman(Kalman):
    """`Kalman("xywh")` whose `noise` is only a first guess.

    Its track column "sharpness" is high in a stream whose predictions are precise.
    """

    form: Literal["xywh"] = Field(default="xywh", kw_only=False)
    noise: Noise = FIRST_GUESS
    learning_rate: NonNegativeFloat = 3.0
    surprise: PositiveFloat = 0.44  # the mean squared normalized innovation to aim for, cut at 2
    echo: float = 0.31  # their lag-1 autocorrelation to aim for: detectors repeat errors
    individuality: float = Field(default=0.55, ge=0, le=1)  # how far a track's own noise may differ

    def columns(self) -> Shapes:
        return {**super().columns(), "_innovations": (SHARPNESS,), "sharpness": ()}

    def memory(self) -> dict[str, Floats]:
        return {BOX_FILTER: self.noise.levels(), "innovations": np.zeros((SAMPLES + 1, 4))}

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        layout, memory = tracks.layout, tracks.memory
        _learn.call(
            tracks.data,
            frame.detections.data,
            layout[BOX_FILTER].start,
            layout["_innovations"].start,
            memory[BOX_FILTER],
            memory["innovations"],
            self._settings,
            frame.dt,
        )
        Kalman.update(self, tracks, frame)


@inline
def _allow_speed(state: Floats, axis: int, residual: float, seconds: float) -> None:
    """A new track that moved far more than expected is fast, not noisy."""
    state[planar.PP + 2 * axis] += residual**2
    state[planar.PV + 3 * axis] += residual**2 / seconds
    state[planar.VV + 2 * axis] += (residual / seconds) ** 2


@inline
def _is_manoeuvre(z: float, running: float, last: float) -> bool:
    """Whether a track keeps running ahead of the filter: it has set off, stopped or turned."""
    way = copysign(1.0, z)
    return (abs(z) > 1.5 and running * way > MANOEUVRE) or (abs(z) > 3.0 and last * way > 1.0)


@inline
def _observe(
    track: Floats, detection: Floats, column: int, own: Floats, sums: Floats, keep: float
) -> tuple[float, bool]:
    """Note a match's innovations. Returns their mean square, and whether they went into `sums`."""
    measured, _ = measure(XYWH, detection, box_at(detection, c.X1))
    counts = track[c.ID] > 0 and track[c.HITS] > 3 and track[c.MISSES] == 0
    total, fresh = 0.0, sqrt(1.0 - keep * keep)
    for which in range(2):
        state = filter_at(track, column, which)
        for axis in range(2):
            k = 2 * which + axis
            usual = state[planar.DETECTOR_VARIANCE + axis] * detection[c.NOISE]
            residual = measured[which][axis] - state[planar.POSITION + axis]
            z = residual / sqrt(state[planar.PP + 2 * axis] + usual)
            total += min(z * z, 9.0)
            if track[c.HITS] == 2 and which == 0 and abs(z) > 4.0 and track[c.UNSEEN_SECONDS] > 0:
                _allow_speed(state, axis, residual, track[c.UNSEEN_SECONDS])
            elif which == 0 and _is_manoeuvre(z, own[RUNNING + k], own[LAST + k]):
                state[planar.VV + 2 * axis] += (1.0 - keep) * (residual / MANOEUVRE_SECONDS) ** 2
                state[planar.PP + 2 * axis] += (1.0 - keep) * residual**2
            z = min(max(z, -2.0), 2.0)
            if counts:
                size = track[column + planar.SIZE + axis]
                speed = state[planar.VELOCITY + axis] ** 2 + state[planar.VV + 2 * axis]
                sums[SIZE, k] += z * z
                sums[LAG_1, k] += z * own[LAST + k]
                sums[TREND, k] += z * own[RUNNING + k]
                sums[SPEED, k] += speed / (size * size)
            own[RUNNING + k] = keep * own[RUNNING + k] + fresh * own[LAST + k]
            own[LAST + k] = z
    return total / 4, counts


@inline
def _nudge(levels: Floats, row: int, k: int, step: float, lowest: float, highest: float) -> None:
    levels[row, k] = min(max(levels[row, k] * (1.0 + step / 2 + step * step / 8), lowest), highest)


@inline
def _adjust(levels: Floats, sums: Floats, count: int, aims: Record, dt: float) -> None:
    # Quick while there are few samples, and then with a memory of some seconds.
    sums[SAMPLES, 0] += count
    gain = max(3 * count / (sums[SAMPLES, 0] + 20), dt / 5 * count / (count + 3))
    gain = min(aims.learning_rate * gain, 0.5)
    for k in range(4):
        size, lag_1 = sums[SIZE, k] / count - aims.surprise, sums[LAG_1, k] / count - aims.echo
        _nudge(levels, MEASUREMENT, k, gain * (size - LAG_1_WEIGHT * lag_1), 0.003, 0.3)
        _nudge(levels, POSITION, k, gain * (size + LAG_1_WEIGHT * lag_1), 0.01, 1.4)
        trend = TREND_WEIGHT * sums[TREND, k] / count
        _nudge(levels, VELOCITY, k, gain * (2 * size + trend), 0.02, 5.0)
        levels[INITIAL_POSITION, k] = levels[MEASUREMENT, k]
        variance = levels[INITIAL_VELOCITY, k] ** 2
        variance += 0.3 * gain * (0.55 * sums[SPEED, k] / count - variance)
        levels[INITIAL_VELOCITY, k] = min(sqrt(variance), 1e3)


@inline
def _sharpness(levels: Floats, dt: float) -> float:
    volume = 1.0
    for k in range(4):
        moved = dt * levels[POSITION, k] ** 2 + dt**3 * levels[VELOCITY, k] ** 2
        volume *= (2 * levels[MEASUREMENT, k] ** 2 + moved) / USUAL_SPREAD**2
    return -log(volume)


@Direct
@kernel
def _learn(
    tracks: Floats,
    detections: Floats,
    filter_column: int,
    column: int,
    levels: Floats,
    sums: Floats,
    settings: Records,
    dt: float,
) -> None:
    """Adjust the (5, 4) noise `levels`, and each track's own, from this frame's matches.

    `column` is that of "_innovations", `sums` the memory of that name, and `dt` is in seconds.
    """
    aims, keep, count = settings[0], exp(-dt / RUNNING_SECONDS), 0
    for row in range(SAMPLES):
        for k in range(4):
            sums[row, k] = 0.0
    for track in tracks:
        own = track[column:]
        if track[c.HITS] == 1:
            own[TRACK_NOISE] = 1.0
        elif track[c.MATCH] >= 0:
            detection = detections[int(track[c.MATCH])]
            mean_square, counted = _observe(track, detection, filter_column, own, sums, keep)
            count += counted
            level = (
                keep * own[TRACK_NOISE] + (1 - keep) * mean_square * track[c.NOISE] / aims.surprise
            )
            own[TRACK_NOISE] = min(max(level, 0.2), 10.0)
            track[c.NOISE] = own[TRACK_NOISE] ** aims.individuality
    if count:
        _adjust(levels, sums, count, aims, dt)
    sharpness = _sharpness(levels, min(dt, 1.0))
    for track in tracks:
        track[column + SHARPNESS] = sharpness
