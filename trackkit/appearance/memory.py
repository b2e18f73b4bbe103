"""What each track remembers of its embeddings."""

from math import sqrt

from pydantic import Field

from trackkit import columns as c
from trackkit.arrays import Floats
from trackkit.component import Component, Frame
from trackkit.errors import InputError
from trackkit.jit import kernel
from trackkit.table import TrackTable

GALLERY, GALLERY_WRITES = "_gallery", "_gallery_writes"


class Appearance(Component):
    """What the `Cosine` cost reads. It is added by itself; list it only to change its settings.

    A track keeps its last `gallery` unit embeddings, each blended with the one before.
    """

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


@kernel
def _remember(
    tracks: Floats, embeddings: Floats, counter: int, column: int, slots: int, momentum: float
) -> None:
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
