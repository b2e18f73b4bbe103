"""From any kind of score to a probability. The kind is read from the last second of scores."""

from math import exp, inf
from typing import Literal

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.jit import helper, inline

# FLAGS are scores that say nothing: -1, 0 or 1.
UNKNOWN, FLAGS, PROBABILITY, LOG_PROBABILITY, LOGIT, PERCENTAGE = range(6)
ScoreKind = Literal["auto", "probability", "log", "logit", "percentage"]
KINDS = {"auto": UNKNOWN, "probability": PROBABILITY, "log": LOG_PROBABILITY}
KINDS |= {"logit": LOGIT, "percentage": PERCENTAGE}
# The state: the kind, the seconds of frames for and against it, and the percentages' top.
KIND, SUPPORT, DOUBT, CEILING, STATE_SIZE = range(5)
LARGEST_PROBABILITY, LARGEST_LOGIT = 1.25, 21.0
MEMORY_SECONDS = 1.0
LONGEST_STEP = 0.4  # seconds that one frame can stand for, so that it changes nothing alone
SUPPORT_WEIGHT = 0.25  # of a frame that fits the kind, against one that does not
UNLIKELY_WEIGHT = 0.15  # of a frame that the kind can make, but seldom does
FAINTEST_PERCENTAGE = 5.0  # that a frame's best box usually has
CEILING_SECONDS = 2.0


@inline
def _kind_of(lowest: float, highest: float, are_flags: bool) -> int:
    if are_flags:
        return FLAGS
    if highest <= 0.0:
        return LOG_PROBABILITY
    if highest > LARGEST_LOGIT:
        return PERCENTAGE
    return PROBABILITY if lowest >= 0.0 and highest <= LARGEST_PROBABILITY else LOGIT


@inline
def _misfit(kind: int, seen: int, lowest: float, highest: float) -> float:
    """From 0 to 1: how much a frame that looks like `seen` speaks against the kind."""
    if kind == PERCENTAGE and seen == LOGIT and lowest >= 0.0:
        return UNLIKELY_WEIGHT if highest < FAINTEST_PERCENTAGE else 0.0
    if kind == LOGIT and seen == PROBABILITY:
        return UNLIKELY_WEIGHT
    fits = (
        kind == seen
        or (kind == PROBABILITY and seen == FLAGS and lowest >= 0.0)
        or (kind == LOGIT and seen == LOG_PROBABILITY)
    )
    return 0.0 if fits else 1.0


@inline
def _follow(state: Floats, seen: int, lowest: float, highest: float, dt: float) -> None:
    step, kind = min(dt, LONGEST_STEP), int(state[KIND])
    misfit = _misfit(kind, seen, lowest, highest)
    if misfit == 0.0:
        state[SUPPORT] = min(state[SUPPORT] + step, MEMORY_SECONDS)
        state[DOUBT] = max(state[DOUBT] - SUPPORT_WEIGHT * step, 0.0)
        return
    state[DOUBT] += misfit * step
    widens = kind in (UNKNOWN, FLAGS) or (kind == LOG_PROBABILITY and seen == LOGIT)
    if widens or state[DOUBT] >= state[SUPPORT]:
        state[KIND], state[SUPPORT], state[DOUBT], state[CEILING] = seen, step, 0.0, 0.0


@inline
def _probability(score: float, state: Floats, highest: float) -> float:
    if state[KIND] == FLAGS:
        return 1.0 if score >= highest else 0.5
    if state[KIND] == LOGIT:
        return 1.0 / (1.0 + exp(-score))
    if state[KIND] == LOG_PROBABILITY:
        return exp(min(score, 0.0))
    scale = max(state[CEILING], 100.0) if state[KIND] == PERCENTAGE else 1.0
    return min(max(score / scale, 0.0), 1.0)


@helper
def to_probabilities(detections: Floats, state: Floats, stated: int, dt: float) -> None:
    """Set the confidence of one camera's free detections. `state` starts as STATE_SIZE zeros.

    `stated` is the kind that the user gave, or UNKNOWN.
    """
    lowest, highest, are_flags = inf, -inf, True
    for detection in detections:
        if detection[c.MATCH] == c.FREE:
            score = detection[c.SCORE]
            lowest, highest = min(lowest, score), max(highest, score)
            are_flags &= score * abs(score) == score
    if lowest > highest:
        return
    if stated == UNKNOWN:
        _follow(state, _kind_of(lowest, highest, are_flags), lowest, highest, dt)
    else:
        state[KIND] = stated
    kept = exp(-dt / CEILING_SECONDS)
    top = min(highest, 2.0 * state[CEILING]) if state[CEILING] > 0.0 else highest
    state[CEILING] = max(top, kept * state[CEILING] + (1.0 - kept) * top)
    for detection in detections:
        if detection[c.MATCH] == c.FREE:
            detection[c.CONFIDENCE] = _probability(detection[c.SCORE], state, highest)
