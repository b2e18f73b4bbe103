"""Each track's velocity on the ground, given only once it has been measured."""

from math import exp, inf, isnan, nan, sqrt

from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Shapes, TrackTable

VELOCITY_FIT, IS_TRUNCATED = "_velocity_fit", "_is_truncated"
# That column: the last position, the seconds since, and the weighted sums of 1, t, t^2, xy and
# t xy, with times and positions counted from that last one.
LAST_XY, SECONDS, SUM, SUM_T, SUM_TT, SUM_XY, SUM_TXY, WIDTH = 0, 2, 3, 4, 5, 6, 8, 10
SPARE_PRECISION = 0.7  # the short memory applies while the error is under this share of the limit


class GroundVelocity(Component):
    """Keeps the track column "velocity": the slope of a line fitted to its recent positions.

    A filter's velocity starts from a guess and ramps up. This has no prior, and is NaN while its
    standard error exceeds `max_error + max_relative_error * speed`. Every tracker on the ground
    gets one by itself; list it only to change its settings.
    """

    uses_images = False

    max_error: PositiveFloat = 0.25  # metres a second
    max_relative_error: NonNegativeFloat = 0.05
    position_noise: PositiveFloat = 0.1  # metres, added to each detection's own
    correlation_seconds: NonNegativeFloat = 0.07  # detections closer in time share their errors
    memory_seconds: PositiveFloat = 0.5  # the time constant with which positions fade
    long_memory_seconds: PositiveFloat = 3.0  # and while they are too few or too noisy

    def columns(self) -> Shapes:
        return {"velocity": (2,), VELOCITY_FIT: (WIDTH,)}

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        found, truncated = frame.detections, frame.detections.layout.get(IS_TRUNCATED)
        columns = tracks.layout["velocity"].start, truncated.start if truncated else 0
        _update.call(tracks.data, found.data, columns, self._settings, frame.dt)


@inline
def _estimate(fit: Floats, rules: Record) -> tuple[float, float, float]:
    """The velocity, and its standard error as a share of the largest that is allowed."""
    spread = fit[SUM_TT] - fit[SUM_T] ** 2 / fit[SUM]
    if not spread > 1e-9:
        return nan, nan, inf
    vx = (fit[SUM_TXY] - fit[SUM_T] * fit[SUM_XY] / fit[SUM]) / spread
    vy = (fit[SUM_TXY + 1] - fit[SUM_T] * fit[SUM_XY + 1] / fit[SUM]) / spread
    allowed = rules.max_error + rules.max_relative_error * sqrt(vx * vx + vy * vy)
    return vx, vy, 1.0 / (sqrt(spread) * allowed)


@inline
def _add(fit: Floats, detection: Floats, rules: Record, dt: float) -> None:
    """Fade the sums, move their origin to this detection, and add it."""
    is_precise = _estimate(fit, rules)[2] < SPARE_PRECISION
    seconds = fit[SECONDS]
    kept = exp(-seconds / (rules.memory_seconds if is_precise else rules.long_memory_seconds))
    for k in range(SUM, WIDTH):
        fit[k] = 0.0 if isnan(fit[LAST_XY]) else kept * fit[k]
    for axis in range(2 if fit[SUM] > 0.0 else 0):
        moved = detection[c.GROUND_X + axis] - fit[LAST_XY + axis]
        fit[SUM_XY + axis] -= moved * fit[SUM]
        fit[SUM_TXY + axis] -= moved * fit[SUM_T] + seconds * fit[SUM_XY + axis]
    fit[SUM_TT] += seconds * (seconds * fit[SUM] - 2.0 * fit[SUM_T])
    fit[SUM_T] -= seconds * fit[SUM]
    variance = max(detection[c.GROUND_XX], detection[c.GROUND_YY]) + rules.position_noise**2
    fit[SUM] += (dt / rules.correlation_seconds if dt < rules.correlation_seconds else 1) / variance
    fit[LAST_XY], fit[LAST_XY + 1] = detection[c.GROUND_X], detection[c.GROUND_Y]
    fit[SECONDS] = 0.0


@Direct
@kernel
def _update(
    tracks: Floats, detections: Floats, columns: tuple[int, int], settings: Records, dt: float
) -> None:
    """`columns` are the tracks' "velocity" and the detections' IS_TRUNCATED, or 0 if absent."""
    velocity, truncated = columns
    for track in tracks:
        fit = track[velocity + 2 :]
        fit[SECONDS] += dt
        if track[c.MATCH] >= 0:
            detection = detections[int(track[c.MATCH])]
            if not (isnan(detection[c.GROUND_X]) or (truncated and detection[truncated])):
                _add(fit, detection, settings[0], dt)
        vx, vy, error = _estimate(fit, settings[0])
        is_known = error <= 1.0 and not isnan(fit[LAST_XY])
        track[velocity], track[velocity + 1] = (vx, vy) if is_known else (nan, nan)
