"""What each track remembers of its embeddings."""

from math import nan, sqrt

from pydantic import Field

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.component import Component, Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import inline, kernel
from trackkit.core.table import TrackTable

GALLERY, GALLERY_WRITES = "_gallery", "_gallery_writes"


class Appearance(Component):
    """What the `Cosine` cost reads. It is added by itself; list it only to change its settings.

    A track keeps its last `gallery` unit embeddings, each blended with the one before.
    """

    needs_sight = True
    uses_images = False

    gallery: int = Field(default=1, ge=1, le=1000)
    momentum: float = Field(default=0.9, ge=0, lt=1)  # the old embedding's share in a blend

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        embeddings = frame.detections.embeddings
        if embeddings is not None and GALLERY in tracks.layout:
            before, now = tracks.layout[GALLERY].shape[1], embeddings.shape[1]
            if now != before:
                raise InputError(f"Embeddings had {before} numbers each and now have {now}.")

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        embeddings = frame.detections.embeddings
        if embeddings is None:
            return
        self.check(tracks, frame)  # a component may have set them since
        if GALLERY not in tracks.layout:
            tracks.add_columns({GALLERY_WRITES: (), GALLERY: (self.gallery, embeddings.shape[1])})
        column, (slots, _) = tracks.layout[GALLERY]
        counter = tracks.layout[GALLERY_WRITES].start
        _remember(tracks.data, embeddings, counter, column, slots, self.momentum)


@inline
def nearest_distance(track: Floats, gallery: tuple[int, int, int], embedding: Floats) -> float:
    """Cosine distance to the nearest that the track remembers; NaN if either has none.

    `gallery` is the column, the number of slots and their length. Its counter sits just before it.
    """
    column, slots, length = gallery
    filled = min(int(track[column - 1]), slots)
    if filled <= 0 or len(embedding) != length:
        return nan
    best, energy = -1.0, 0.0
    for slot in range(filled):
        remembered = track[column + slot * length :]
        similarity = 0.0
        for k in range(length):
            similarity += remembered[k] * embedding[k]
            energy += embedding[k] * embedding[k]
        best = max(best, similarity)
    return max(1.0 - best, 0.0) if energy > 0.0 else nan


@kernel
def _remember(
    tracks: Floats, embeddings: Floats, counter: int, column: int, slots: int, momentum: float
) -> None:
    """Blend each matched track's row of (N, D) `embeddings` into its next gallery slot."""
    length = embeddings.shape[1]
    for track in tracks:
        if track[c.MATCH] < 0:
            continue
        new = embeddings[int(track[c.MATCH])]
        energy = 0.0
        for value in new:
            energy += value * value
        if energy == 0.0:
            continue
        writes = int(track[counter])
        old = track[column + (writes - 1) % slots * length :]
        slot = track[column + writes % slots * length :]
        energy = 0.0
        for k in range(length):
            slot[k] = momentum * old[k] + (1.0 - momentum) * new[k]
            energy += slot[k] * slot[k]
        for k in range(length):
            slot[k] /= max(sqrt(energy), 1e-12)
        track[counter] += 1
