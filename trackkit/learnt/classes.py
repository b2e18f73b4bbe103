"""The table of what has been learnt about each class. It has a fixed size, and it forgets."""

from math import exp, nan, sqrt
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.learnt import columns as s

MAX_CLASSES = 64  # a further one takes the row of the class that was seen longest ago
# The means of a class of which nothing is known, and the seconds of tracks that they count as.
PRIOR = (0.6, 0.05, *(0.2,) * 8, 0.05, 0.02, 0.0, 0.0, 0.42)
PRIOR_WEIGHT, MAX_WEIGHT = 0.15, 20.0
MAX_COUNT = 100.0  # of births or losses
IDLE_SECONDS = 1.5
LOWEST_USUAL_PROBABILITY = 0.3  # so that faint tracks cannot talk up ever fainter ones
FRESH_SECONDS = 4.0  # an older track counts less and less, or a parked car would be all there is
LEAST_SPREAD = 0.04
CONFIDENT = 0.7  # of the usual probability


def blank_table() -> Floats:
    table = np.zeros((MAX_CLASSES, s.CLASS_WIDTH))
    table[:, s.GROUP] = nan
    return table


@inline
def row_of(table: Floats, group: float, guess: int, now: float) -> int:
    """The class's row, which is started if there is none. Used rows come first."""
    row = guess
    if table[guess, s.GROUP] != group:
        row = 0
        for k in range(len(table)):
            if table[k, s.GROUP] == group or np.isnan(table[k, s.GROUP]):
                row = k
                break
            row = k if table[k, s.LAST_SEEN] < table[row, s.LAST_SEEN] else row
    if table[row, s.GROUP] != group:
        for k in range(s.CLASS_WIDTH):
            table[row, k] = PRIOR[k] if k < len(PRIOR) else 0.0
        table[row, s.GROUP] = group
    table[row, s.LAST_SEEN] = now
    return row


@inline
def row_of_track(own: Floats) -> int:
    """The row of a track's class. A damaged checkpoint may name one that does not exist."""
    row = own[s.CLASS_ROW]
    return int(row) if 0 <= row < MAX_CLASSES else 0


@inline
def fade(table: Floats, now: float, dt: float, memory_seconds: float) -> None:
    """Let `dt` seconds pass. The means return to the prior as the evidence runs out.

    That is quick for a class with no tracks, since what was learnt may be why it has none.
    """
    for usual in table:
        if np.isnan(usual[s.GROUP]):
            return
        is_idle = now - dt - usual[s.LAST_TRACKED] > IDLE_SECONDS
        kept = exp(-dt / (IDLE_SECONDS if is_idle else memory_seconds))
        share = (1.0 - kept) * PRIOR_WEIGHT / (PRIOR_WEIGHT + kept * usual[s.WEIGHT])
        for k, prior in enumerate(PRIOR):
            usual[k] += share * (prior - usual[k])
        usual[s.WEIGHT] = min(kept * usual[s.WEIGHT], MAX_WEIGHT)
        kept = min(kept, MAX_COUNT / max(usual[s.BIRTHS], usual[s.LOSSES], 1.0))
        for k in range(s.EXPOSURE, s.CLASS_WIDTH):
            usual[k] *= kept


@inline
def add(usual: Floats, measures: Any, age: float, dt: float) -> None:
    """Take in CLASS_MEANS measures of a track that is `age` seconds old."""
    weight = min(max(dt, 1e-3), 0.2) / (1.0 + (age / FRESH_SECONDS) ** 2)
    usual[s.WEIGHT] += weight
    usual[s.LAST_TRACKED] = usual[s.LAST_SEEN]
    for k, measure in enumerate(measures):
        prior = PRIOR_WEIGHT if k < len(PRIOR) else 0.0  # a size has none
        usual[k] += weight / (usual[s.WEIGHT] + prior) * (measure - usual[k])


@inline
def count_birth(usual: Floats, probability: float, is_arrival: bool) -> None:
    """For a track that has just got its ID. Those of the first frames did not arrive."""
    usual[s.BIRTHS] += 1.0
    usual[s.ARRIVALS] += is_arrival
    gain = 0.5 * PRIOR_WEIGHT / (usual[s.WEIGHT] + PRIOR_WEIGHT)  # a new stream must learn quickly
    usual[s.PROBABILITY] += gain * (probability - usual[s.PROBABILITY])
    usual[s.SQUARED_PROBABILITY] += gain * (probability**2 - usual[s.SQUARED_PROBABILITY])


@inline
def usual_probability(usual: Floats) -> float:
    return max(float(usual[s.PROBABILITY]), LOWEST_USUAL_PROBABILITY)


@inline
def probability_spread(usual: Floats) -> float:
    """The standard deviation of its tracks' probabilities, and a little."""
    return sqrt(
        max(usual[s.SQUARED_PROBABILITY] - usual[s.PROBABILITY] ** 2, 0.0) + LEAST_SPREAD**2
    )


@inline
def rates(usual: Floats) -> tuple[float, float, float, float]:
    """Arrivals for each second of a track, the shares of births that are false and of losses that
    are made good, and how far the means have left the prior."""
    return (
        (usual[s.ARRIVALS] + 0.3) / (usual[s.EXPOSURE] + 3.0),
        (usual[s.FALSE_BIRTHS] + 0.2) / (usual[s.BIRTHS] + 1.0),
        min((usual[s.RECOVERIES] + 1.0) / (usual[s.LOSSES] + 2.0), 1.0),
        usual[s.WEIGHT] / (usual[s.WEIGHT] + 1.0),
    )
