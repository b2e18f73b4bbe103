"""Filling the holes in tracklets."""

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.linking.camera import keep_still
from trackkit.linking.links import spans
from trackkit.linking.tracklets import Tracklets


def filled(tracklets: Tracklets, max_gap: int, drift: Floats | None = None) -> Tracklets:
    """Interpolate across gaps of up to `max_gap` frames. `drift` is the camera's, by frame."""
    rows, labels = tracklets.rows, tracklets.labels
    steps = np.diff(rows.frames)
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
    made = rows.replace(embeddings=None)[before].replace(frames=frames, scores=scores)
    return Tracklets.of(
        rows.stacked([rows, made.with_places(places)]), np.append(labels, labels[before])
    )
