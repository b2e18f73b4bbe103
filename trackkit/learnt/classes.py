"""The table of what has been learnt about each class. It has a fixed size, and it forgets."""

from math import nan
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.learnt import columns as s

MAX_CLASSES = 64  # a further one takes the row of the class that was seen longest ago
# The means of a class of which nothing is known, and the seconds of tracks that they count as.
PRIOR = (0.6, 0.05, *(0.2,) * 8, 0.05, 0.02, 0.0, 0.0)
PRIOR_WEIGHT = 0.15
LOWEST_USUAL_PROBABILITY = 0.3  # so that faint tracks cannot talk up ever fainter ones
FRESH_SECONDS = 3.0  # an older track counts less and less, or a parked car would be all there is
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
def fade(table: Floats, kept: float) -> None:
    """Keep this share of the evidence. The means return to the prior as it runs out."""
    for usual in table:
        if np.isnan(usual[s.GROUP]):
            return
        share = (1.0 - kept) * PRIOR_WEIGHT / (PRIOR_WEIGHT + kept * usual[s.WEIGHT])
        for k, prior in enumerate(PRIOR):
            usual[k] += share * (prior - usual[k])
        usual[s.WEIGHT] *= kept
        for k in range(s.EXPOSURE, s.CLASS_WIDTH):
            usual[k] *= kept


@inline
def add(usual: Floats, measures: Any, age: float, dt: float) -> None:
    """Take in CLASS_MEANS measures of a track that is `age` seconds old."""
    weight = min(max(dt, 1e-3), 0.2) / (1.0 + (age / FRESH_SECONDS) ** 2)
    usual[s.WEIGHT] += weight
    for k, measure in enumerate(measures):
        prior = PRIOR_WEIGHT if k < len(PRIOR) else 0.0  # a size has none
        usual[k] += weight / (usual[s.WEIGHT] + prior) * (measure - usual[k])


@inline
def usual_probability(usual: Floats) -> float:
    return max(float(usual[s.PROBABILITY]), LOWEST_USUAL_PROBABILITY)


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
