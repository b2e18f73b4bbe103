"""What a score means, for the detector at hand."""

from math import log, nan, sqrt

import numpy as np
from pydantic import Field, NonNegativeFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, allocating_kernel, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.covering import ASKED, COVERED, RANK, WIDTH, covering

# The memory: the largest score and strength seen, the tracked boxes' summed strength and
# weight, then a histogram of their strengths. A box weighs as much as the seconds it stands for.
CEILING, STRONGEST, TOTAL, WEIGHT, HISTOGRAM = range(5)
BINS, BINS_PER_UNIT = 64, 32.0  # over the square root of the strength
FAINT = 0.1  # a confidence too low for a shadow to matter
SETTLED_WEIGHT = 2.0  # until then, each frame sets the ceiling afresh
MAX_WEIGHT = 2000.0  # past it, the old evidence is halved
PRIOR_WEIGHT = 0.35  # until boxes are tracked, real ones are taken to be nearly the strongest
PRIOR_MEAN, PRIOR_FLOOR = 0.85, 0.7  # as fractions of the strongest


class ScoreScale(Component):
    """Replaces each detection's "confidence" by a value from 0 to 1 that suits any detector.

    It is 1 for a score as good as that of the typical tracked box, or one that many tracked
    boxes fall under. Thresholds and costs then work on it; results keep the detector's score.
    """

    uses_images = False

    saturation: float = Field(default=0.9, gt=0, lt=1)  # how much more 0.99 says than 0.9
    common_share: float = Field(default=0.17, gt=0, le=1)  # of tracked boxes that score lower
    shadow: NonNegativeFloat = 1.5  # distrust of a doubtful box that lies under a better one
    doubt_noise: NonNegativeFloat = 16.0  # extra variance of a box with no confidence at all

    def detection_columns(self) -> Shapes:
        return {"_strength": ()}

    def memory(self) -> dict[str, Floats]:
        state = np.zeros(HISTOGRAM + BINS)
        state[CEILING] = 1.0
        state[STRONGEST] = 0.7  # so that a stream of only faint boxes starts nothing
        return {"score_scale": state}

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        found, state = frame.detections, tracks.memory["score_scale"]
        _judge.call(found.data, found.layout["_strength"].start, state, self._settings, frame.dt)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        found, state = frame.detections, tracks.memory["score_scale"]
        _learn.call(tracks.data, found.data, found.layout["_strength"].start, state, frame.dt)


@inline
def _bin(strength: float) -> int:
    return int(min(sqrt(strength) * BINS_PER_UNIT, BINS - 1.0))


@inline
def _measure(detections: Floats, column: int, state: Floats, scale: Record, dt: float) -> None:
    """A score's strength stretches the top of the range, where many detectors crowd theirs."""
    best = 0.0
    for detection in detections:
        if detection[c.MATCH] == c.FREE:
            best = max(best, detection[c.SCORE])
    if best > 0.0 and state[WEIGHT] < SETTLED_WEIGHT:
        state[CEILING] = max(1.0, best)
    elif best > 0.0:  # one wild score must not reset the scale
        fading = 1.0 - min(dt, 1.0) / 600.0
        state[CEILING] = max(1.0, min(best, 1.2 * state[CEILING]), state[CEILING] * fading)
    for detection in detections:
        if detection[c.MATCH] == c.FREE:
            share = min(max(detection[c.SCORE] / state[CEILING], 0.0), 1.0)
            detection[column] = -log(1.0 - scale.saturation * share)
            state[STRONGEST] = max(state[STRONGEST], detection[column])


@inline
def _confidence(strength: float, state: Floats, below: Floats, scale: Record) -> float:
    weight = state[WEIGHT] + PRIOR_WEIGHT
    typical = (state[TOTAL] + PRIOR_WEIGHT * PRIOR_MEAN * state[STRONGEST]) / weight
    if strength >= typical:
        return 1.0
    prior = max((strength / state[STRONGEST] - PRIOR_FLOOR) / (1.0 - PRIOR_FLOOR), 0.0)
    share = (below[_bin(strength)] + PRIOR_WEIGHT * prior) / weight
    # Squared, so that a few faint boxes on real tracks cannot talk up all the others.
    return float(max(strength / typical, min(share / scale.common_share, 1.0) ** 2))


@Direct
@allocating_kernel
def _judge(detections: Floats, column: int, state: Floats, settings: Records, dt: float) -> None:
    """Fill each detection's strength (at `column`), its confidence from 0 to 1, and its noise."""
    scale = settings[0]
    _measure(detections, column, state, scale, dt)
    below, shadows = np.empty(BINS), np.empty((len(detections), WIDTH))
    total = 0.0
    for k in range(BINS):
        below[k] = total + 0.5 * state[HISTOGRAM + k]
        total += state[HISTOGRAM + k]
    for k in range(len(detections)):
        usable = detections[k, c.MATCH] == c.FREE
        confidence = _confidence(detections[k, column], state, below, scale) if usable else 0.0
        detections[k, c.CONFIDENCE] = confidence
        shadows[k, RANK] = detections[k, c.SCORE] if usable else nan
        shadows[k, ASKED] = FAINT < confidence < 1.0 and scale.shadow > 0.0
    covering(detections, shadows, None)
    for k in range(len(detections)):
        if shadows[k, COVERED] > 0.0:
            detections[k, c.CONFIDENCE] **= 1.0 + scale.shadow * shadows[k, COVERED]
        detections[k, c.NOISE] *= 1.0 + scale.doubt_noise * (1.0 - detections[k, c.CONFIDENCE])


@Direct
@kernel
def _learn(tracks: Floats, detections: Floats, column: int, state: Floats, dt: float) -> None:
    """Add the reported tracks' detections to the histogram, each weighing `dt` seconds."""
    weight = min(dt, 1.0)
    for track in tracks:
        if track[c.MATCH] >= 0 and track[c.REPORTED]:
            strength = detections[int(track[c.MATCH]), column]
            state[HISTOGRAM + _bin(strength)] += weight
            state[TOTAL] += weight * strength
            state[WEIGHT] += weight
    if state[WEIGHT] > MAX_WEIGHT:
        for k in range(TOTAL, len(state)):
            state[k] *= 0.5
