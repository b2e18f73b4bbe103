"""How far appearance can be trusted in this stream."""

from math import isnan, log

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit import columns as c
from trackkit.appearance.memory import GALLERY, nearest_distance
from trackkit.arrays import Floats, Records
from trackkit.component import Component, Frame
from trackkit.jit import Direct, inline, kernel
from trackkit.table import Shapes, TrackTable

TRUST = "_trust"
SLOPE, MIDPOINT = 0, 1  # in that column
CLOSEST = 0.01  # added to a distance before its logarithm is taken
# The memory: weighted moments of the log distance, between a track and its own detections and
# between a track and those of others.
SAME, OTHER = 0, 1
WEIGHT, SUM, SQUARES = range(3)
PRIOR_MEANS, PRIOR_VARIANCE, PRIOR_WEIGHT, MAX_WEIGHT = (log(0.04), log(0.4)), 0.25, 0.5, 500.0


class AppearanceTrust(Component):
    """What the `Resemblance` cost reads. It is added by itself; list it only to change it.

    It compares how far tracks are from their own detections and from one another's. Where the
    two are alike, as with uniforms or in the dark, appearance counts for nothing.
    """

    needs_sight = True
    uses_images = False

    drift: PositiveFloat = 0.1  # variance added to both: looks change more than frames show
    extra_seconds: NonNegativeFloat = 3.5  # that a lost track is kept for, if its looks can tell

    def columns(self) -> Shapes:
        return {TRUST: (2,)}

    def memory(self) -> dict[str, Floats]:
        return {"appearance_trust": prior_moments()}

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        embeddings, layout = frame.detections.embeddings, tracks.layout
        if embeddings is None:
            return
        gallery, (slots, length) = layout.get(GALLERY, (1, (0, 0)))
        _learn.call(
            tracks.data,
            embeddings,
            (gallery, slots, length),
            layout[TRUST].start,
            tracks.memory["appearance_trust"],
            self._settings,
            frame.dt,
        )


def prior_moments() -> Floats:
    moments = [[1.0, mean, mean**2 + PRIOR_VARIANCE] for mean in PRIOR_MEANS]
    return np.array(moments, np.float64) * PRIOR_WEIGHT


@inline
def note(moments: Floats, distance: float, weight: float) -> None:
    if not isnan(distance):
        value, keep = log(distance + CLOSEST), 0.5 if moments[WEIGHT] > MAX_WEIGHT else 1.0
        moments[WEIGHT] = keep * moments[WEIGHT] + weight
        moments[SUM] = keep * moments[SUM] + weight * value
        moments[SQUARES] = keep * moments[SQUARES] + weight * value * value


@inline
def _mean_and_variance(moments: Floats) -> tuple[float, float]:
    mean = moments[SUM] / moments[WEIGHT]
    return mean, max(moments[SQUARES] / moments[WEIGHT] - mean * mean, 0.0)


@inline
def odds_line(moments: Floats, drift: float) -> tuple[float, float, float]:
    """The slope and midpoint of the log odds against a match, and the gap between the means."""
    same, same_variance = _mean_and_variance(moments[SAME])
    other, other_variance = _mean_and_variance(moments[OTHER])
    # The log-likelihood ratio of two normal distributions with one variance is a line.
    gap = max(other - same, 0.0)
    return gap / (0.5 * (same_variance + other_variance) + drift), 0.5 * (same + other), gap


@Direct
@kernel
def _learn(
    tracks: Floats,
    embeddings: Floats,
    gallery: tuple[int, int, int],
    column: int,
    moments: Floats,
    settings: Records,
    dt: float,
) -> None:
    before = -1
    for k in range(len(tracks)):
        if tracks[k, c.MATCH] >= 0 and tracks[k, c.REPORTED]:
            seen = embeddings[int(tracks[k, c.MATCH])]
            note(moments[SAME], nearest_distance(tracks[k], gallery, seen), min(dt, 1.0))
            if before >= 0 and tracks[before, c.GROUP] == tracks[k, c.GROUP]:
                note(moments[OTHER], nearest_distance(tracks[before], gallery, seen), min(dt, 1.0))
            before = k
    slope, midpoint, gap = odds_line(moments, settings[0].drift)
    for track in tracks:
        track[column + SLOPE], track[column + MIDPOINT] = slope, midpoint
        track[c.EXTRA_SECONDS] = settings[0].extra_seconds * min(slope * gap / 4.0, 1.0)
