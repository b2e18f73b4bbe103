"""Filling the holes in tracklets."""

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.linking.camera import keep_still
from trackkit.linking.links import spans
from trackkit.linking.shapes import between
from trackkit.linking.tracklets import Tracklets


def filled(
    tracklets: Tracklets,
    max_gap: int | Ints,
    drift: Floats | None = None,
    with_embeddings: bool = False,
) -> Tracklets:
    """Interpolate across gaps of up to `max_gap` frames, which may differ by the frame before.

    `drift` is the camera's, by frame. `with_embeddings` repeats the one before the gap.
    """
    rows, labels = tracklets.rows, tracklets.labels
    steps = np.diff(rows.frames)
    max_gap = max_gap[rows.frames[:-1]] if isinstance(max_gap, np.ndarray) else max_gap
    before = np.flatnonzero((np.diff(labels) == 0) & (steps > 1) & (steps <= max_gap + 1))
    frames = spans(rows.frames[before] + 1, steps[before] - 1)
    before = np.repeat(before, steps[before] - 1)
    share = ((frames - rows.frames[before]) / steps[before])[:, None]
    places = (1 - share) * rows.places[before] + share * rows.places[before + 1]
    if drift is not None:
        straight = (1 - share) * drift[rows.frames[before]] + share * drift[rows.frames[before + 1]]
        follows = ~keep_still(tracklets, drift)[labels[before], None]
        places += follows * np.tile(drift[frames] - straight, places.shape[1] // 2)
    scores = np.minimum(rows.scores[before], rows.scores[before + 1])
    source = rows if with_embeddings else rows.replace(embeddings=None)
    made = source[before].replace(frames=frames, scores=scores)
    return Tracklets.of(
        rows.stacked([rows, between(made.with_places(places), rows, before, share)]),
        np.append(labels, labels[before]),
    )
