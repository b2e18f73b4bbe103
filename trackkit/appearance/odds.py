"""The log odds that two embeddings are of different objects, learnt from the stream.

The log cosine distances of same and of different objects are taken as two normal distributions
with one variance. Their log-likelihood ratio is then a line: slope * (log distance - midpoint).
"""

from math import isnan, log

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline, kernel

CLOSEST = 0.01  # added to a distance before its logarithm is taken
DRIFT = 0.1  # added to the variance: appearance changes more than neighbouring frames show
SLOPE, MIDPOINT = 0, 1  # of a line
# Weighted moments of the log distance have a row for each kind of pair, and these columns.
SAME, OTHER = 0, 1
WEIGHT, SUM, SQUARES = range(3)
PRIOR_MEANS, PRIOR_VARIANCE, PRIOR_WEIGHT, MAX_WEIGHT = (log(0.04), log(0.4)), 0.25, 0.5, 500.0


def prior_moments() -> Floats:
    moments = [[1.0, mean, mean**2 + PRIOR_VARIANCE] for mean in PRIOR_MEANS]
    return np.array(moments, np.float64) * PRIOR_WEIGHT


@inline
def add_distance(moments: Floats, distance: float, weight: float) -> None:
    if not isnan(distance):
        value, keep = log(distance + CLOSEST), 0.5 if moments[WEIGHT] > MAX_WEIGHT else 1.0
        moments[WEIGHT] = keep * moments[WEIGHT] + weight
        moments[SUM] = keep * moments[SUM] + weight * value
        moments[SQUARES] = keep * moments[SQUARES] + weight * value * value


@inline
def mean_and_variance(moments: Floats) -> tuple[float, float]:
    mean = moments[SUM] / moments[WEIGHT]
    return mean, max(moments[SQUARES] / moments[WEIGHT] - mean * mean, 0.0)


@kernel
def odds_line(
    same: tuple[float, float], other: tuple[float, float], drift: float
) -> tuple[float, float, float]:
    """The slope, the midpoint and the gap between the means, from each mean and variance."""
    gap = max(other[0] - same[0], 0.0)
    return gap / (0.5 * (same[1] + other[1]) + drift), 0.5 * (same[0] + other[0]), gap


@inline
def log_odds(distance: float, line: Floats) -> float:
    return float(line[SLOPE] * (log(distance + CLOSEST) - line[MIDPOINT]))
