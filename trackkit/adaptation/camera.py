"""Camera motion from the boxes alone."""

from math import sqrt

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Frame, Interlude
from trackkit.core.jit import Direct, allocating_kernel, inline
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_at, centre_of, size_of
from trackkit.geometry.matrix2 import Vector
from trackkit.motion import planar
from trackkit.motion.kalman import BOX_FILTER

# The camera's motions: shifts in the objects' typical size, a relative zoom, a roll in radians.
# The memory holds each one's variance a second.
X, Y, ZOOM, ROLL = range(4)
FIRST_GUESS = 0.1**2, 0.1**2, 0.03**2, 0.03**2
LEAST = 0.01**2, 0.01**2, 0.003**2, 0.01**2
MAX_ZOOM, TAIL, ROUNDS, MEMORY_SECONDS = 0.2, 5.0, 2, 1.0
ROLL_LEVER = 4.0  # box sizes from the middle at which a roll is measured as a shift
# Columns of the clues, four for each match: its centre's x and y, its width and its height.
RESIDUAL, VARIANCE, LEVER = range(3)


class BoxFlow(Interlude):
    """After some stages, it takes what their matches have in common for the camera's shift and
    zoom. Every track is moved by that, and the stages match again.

    It learns how much the camera usually moves, so a fixed one stays nearly still.
    """

    uses_images = False
    requires = (BOX_FILTER,)

    boldness: PositiveFloat = 1.5  # how readily a common shift is put down to the camera
    roll: bool = False  # also estimate its turn about the line of sight
    min_shift: NonNegativeFloat = 0.008  # in typical box sizes; less is ignored
    rematch_shift: NonNegativeFloat = 0.03  # more undoes the matches so far

    def memory(self) -> dict[str, Floats]:
        return {"box_flow": np.array(FIRST_GUESS[: ROLL + self.roll])}

    def intervene(self, tracks: TrackTable, frame: Frame) -> Floats | None:
        column, state = tracks.layout[BOX_FILTER].start, tracks.memory["box_flow"]
        warp = np.empty((2, 3))
        found = _estimate.call(
            tracks.data, frame.detections.data, column, state, self._settings, frame.dt, warp
        )
        return warp if found else None


@inline
def _gather(tracks: Floats, detections: Floats, column: int, clues: Floats) -> tuple[int, float]:
    """Turn the matches into clues. Returns how many, and their summed size."""
    count, sizes = 0, 0.0
    for track in tracks:
        if track[c.MATCH] < 0:
            continue
        detection = detections[int(track[c.MATCH])]
        old, new = box_at(track, c.X1), box_at(detection, c.X1)
        spread = planar.innovation_covariance(track[column:], detection[c.NOISE], planar.ZERO)
        for axis in range(2):
            centre, size = clues[count, axis], clues[count, 2 + axis]
            centre[LEVER], size[LEVER] = centre_of(old)[axis], size_of(old)[axis]
            centre[RESIDUAL] = centre_of(new)[axis] - centre[LEVER]
            size[RESIDUAL] = size_of(new)[axis] - size[LEVER]
            centre[VARIANCE], size[VARIANCE] = spread[3 * axis], 4 * spread[3 * axis]
        sizes += sqrt(size_of(old)[0] * size_of(old)[1])
        count += 1
    return count, sizes


@inline
def _recentre(clues: Floats) -> Vector:
    """Zoom about the middle of the matches, where it is independent of the shift."""
    x = y = 0.0
    for clue in clues:
        x, y = x + clue[X, LEVER] / len(clues), y + clue[Y, LEVER] / len(clues)
    for clue in clues:
        clue[X, LEVER] -= x
        clue[Y, LEVER] -= y
    return x, y


@inline
def _fit(clues: Floats, priors: Floats, motion: Floats, precision: Floats) -> None:
    """The most likely motion under Student-t errors, by reweighted least squares."""
    x = y = zoom = roll = 0.0
    for _ in range(ROUNDS):
        for k in range(len(motion)):
            motion[k], precision[k] = 0.0, 1.0 / priors[k]
        for clue in clues:
            for k in range(4):
                lever, shift = clue[k, LEVER], x if k == X else y if k == Y else 0.0
                arm = -clue[Y, LEVER] if k == X else clue[X, LEVER] if k == Y else 0.0
                error = clue[k, RESIDUAL] - shift - zoom * lever - roll * arm
                weight = 1.0 / (clue[k, VARIANCE] + error * error / TAIL)
                motion[ZOOM] += weight * lever * (error + zoom * lever)
                precision[ZOOM] += weight * lever * lever
                if k < ZOOM:
                    motion[k] += weight * (error + shift)
                    precision[k] += weight
                if len(motion) > ROLL:
                    motion[ROLL] += weight * arm * (error + roll * arm)
                    precision[ROLL] += weight * arm * arm
        for k in range(len(motion)):
            motion[k] /= precision[k]
        x, y, zoom = motion[X], motion[Y], motion[ZOOM]
        roll = motion[ROLL] if len(motion) > ROLL else 0.0


@Direct
@allocating_kernel
def _estimate(
    tracks: Floats,
    detections: Floats,
    column: int,
    state: Floats,
    settings: Records,
    dt: float,
    warp: Floats,
) -> bool:
    """Fill the (2, 3) `warp`, in pixels, from the matches. Returns whether it is worth applying."""
    clues, numbers = np.empty((len(tracks), 4, 3)), np.empty((3, len(state)))
    count, sizes = _gather(tracks, detections, column, clues)
    if count == 0 or dt == 0.0:
        return False
    priors, motion, precision = numbers[0], numbers[1], numbers[2]
    size = sizes / count
    units = size * size * dt, size * size * dt, dt, dt
    for k in range(len(state)):
        priors[k] = state[k] * units[k] * (1.0 if k >= ZOOM else settings[0].boldness)
    x, y = _recentre(clues[:count])
    _fit(clues[:count], priors, motion, precision)
    for k in range(len(state) if count > 1 else 0):  # one object may be what moved
        seen = (motion[k] ** 2 + 1.0 / precision[k]) / units[k]
        state[k] += min(dt / MEMORY_SECONDS, 0.5) * (seen - state[k])
        state[k] = min(max(state[k], LEAST[k]), 1.0 / dt)
    zoom = min(max(motion[ZOOM], -MAX_ZOOM), MAX_ZOOM)
    roll = min(max(motion[ROLL], -MAX_ZOOM), MAX_ZOOM) if len(state) > ROLL else 0.0
    shift = max(abs(motion[X]), abs(motion[Y])) / size + abs(zoom) + ROLL_LEVER * abs(roll)
    if shift < settings[0].min_shift:
        return False
    if shift > settings[0].rematch_shift:
        for track in tracks:
            if track[c.MATCH] >= 0:
                detections[int(track[c.MATCH]), c.MATCH] = c.FREE
                track[c.MATCH] = c.FREE
    zoom += sqrt(1.0 - roll * roll) - 1.0  # so that rolling alone changes no size
    warp[0, 0], warp[0, 1], warp[0, 2] = 1.0 + zoom, -roll, motion[X] - zoom * x + roll * y
    warp[1, 0], warp[1, 1], warp[1, 2] = roll, 1.0 + zoom, motion[Y] - zoom * y - roll * x
    return True
