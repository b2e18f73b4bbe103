"""Each track's mean embedding from each camera, and the log odds of a new one against those."""

from math import isnan, nan, sqrt

import numpy as np

from trackkit.appearance.odds import log_odds
from trackkit.core.arrays import Floats
from trackkit.core.jit import helper, inline, view
from trackkit.core.table import TrackTable

VIEW_GALLERY, MAX_SLOTS = "_view_gallery", 8
OWNER, WEIGHT, STALENESS, VECTOR = range(4)  # in a slot; one with no weight is empty
# The memory of that name has a line of log odds for each kind of comparison: with an embedding
# from the same camera, or from another. After its slope and midpoint come its two bounds.
ODDS_LINES = "appearance_odds"
WITHIN, ACROSS = 0, 1
LOWEST, HIGHEST = 2, 3
NO_LINES = np.zeros((2, 4))  # for a tracker without appearance

Gallery = tuple[int, int, int]  # the column, the number of slots, and an embedding's length


def gallery_of(tracks: TrackTable, embeddings: Floats | None = None) -> Gallery:
    """It has no slots before the first embeddings, or for a step whose `embeddings` are empty."""
    if VIEW_GALLERY not in tracks.layout or (embeddings is not None and not embeddings.shape[1]):
        return 0, 0, 0
    column, (slots, width) = tracks.layout[VIEW_GALLERY]
    return column, slots, width - VECTOR


@inline
def slot_count(gallery: Gallery) -> int:
    return gallery[1]


@view
def slot_of(track: Floats, gallery: Gallery, k: int) -> Floats:
    column, _, length = gallery
    start = column + k * (VECTOR + length)
    return track[start : start + VECTOR + length]


@helper
def cosine_distance(a: Floats, b: Floats) -> float:
    """Of unit vectors; NaN if either is zeros."""
    even = odd = 0.0  # two sums, so that neither addition waits for the last
    for k in range(len(a) // 2):
        even, odd = even + a[2 * k] * b[2 * k], odd + a[2 * k + 1] * b[2 * k + 1]
    similarity = even + odd + (a[-1] * b[-1] if len(a) % 2 else 0.0)
    if similarity == 0.0 and not (_is_embedding(a) and _is_embedding(b)):
        return nan
    return max(1.0 - similarity, 0.0)


@inline
def _is_embedding(vector: Floats) -> bool:
    found = False
    for value in vector:
        found |= value != 0.0
    return found


@inline
def bounded_odds(distance: float, line: Floats) -> float:
    """The log odds against two embeddings being of one object; 0 without a distance."""
    if isnan(distance):
        return 0.0
    return float(min(max(log_odds(distance, line), line[LOWEST]), line[HIGHEST]))


@helper
def nearest(track: Floats, gallery: Gallery, embedding: Floats, camera: float, kind: int) -> float:
    """The least cosine distance to the track's slots of this kind, or NaN."""
    least = nan
    for k in range(slot_count(gallery)):
        slot = slot_of(track, gallery, k)
        if slot[WEIGHT] > 0.0 and (slot[OWNER] == camera) == (kind == WITHIN):
            distance = cosine_distance(slot[VECTOR:], embedding)
            least = least if distance > least else distance
    return least


@helper
def odds_against(
    track: Floats, gallery: Gallery, embedding: Floats, camera: float, lines: Floats
) -> float:
    """The log odds against an embedding from this camera being this track's."""
    within = nearest(track, gallery, embedding, camera, WITHIN)
    if not isnan(within):
        return bounded_odds(within, lines[WITHIN])
    return bounded_odds(nearest(track, gallery, embedding, camera, ACROSS), lines[ACROSS])


@helper
def remember(
    track: Floats, gallery: Gallery, embedding: Floats, camera: float, weight: float, most: float
) -> None:
    """Blend an embedding into its camera's slot, whose weight counts up to `most`; or else put it
    in an empty slot, or the stalest."""
    chosen, best = 0, -1.0
    for k in range(slot_count(gallery)):
        slot = slot_of(track, gallery, k)
        is_empty = slot[WEIGHT] == 0.0
        claim = 1e12 if is_empty else 2e12 if slot[OWNER] == camera else slot[STALENESS]
        chosen, best = (k, claim) if claim > best else (chosen, best)
    slot, energy = slot_of(track, gallery, chosen), 0.0
    if best < 1.0 or not _is_embedding(embedding):  # all slots belong to cameras that see it now
        return
    kept = min(slot[WEIGHT], most) if slot[OWNER] == camera else 0.0
    for k in range(len(embedding)):
        slot[VECTOR + k] = kept * slot[VECTOR + k] + weight * embedding[k]
        energy += slot[VECTOR + k] ** 2
    scale = 1.0 / sqrt(max(energy, 1e-24))
    for k in range(len(embedding)):
        slot[VECTOR + k] *= scale
    slot[OWNER], slot[WEIGHT], slot[STALENESS] = camera, kept + weight, 0.0
