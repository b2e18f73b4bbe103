"""How far appearance can be trusted in this stream."""

from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.appearance import odds
from trackkit.appearance.memory import GALLERY, nearest_distance
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, kernel
from trackkit.core.table import Shapes, TrackTable

TRUST = "_trust"  # the line of the log odds, in every track's row


class AppearanceTrust(Component):
    """What the `Resemblance` cost reads. It is added by itself; list it only to change it.

    It compares how far tracks are from their own detections and from one another's. Where the
    two are alike, as with uniforms or in the dark, appearance counts for nothing.
    """

    needs_sight = True
    uses_images = False

    drift: PositiveFloat = odds.DRIFT  # variance added to both log distances
    extra_seconds: NonNegativeFloat = 3.5  # that a lost track is kept for, if appearance can tell

    def columns(self) -> Shapes:
        return {TRUST: (2,)}

    def memory(self) -> dict[str, Floats]:
        return {"appearance_trust": odds.prior_moments()}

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
    """Add this frame's distances to the (2, 3) `moments`, and write the new line at `column`."""
    same, other, before = moments[odds.SAME], moments[odds.OTHER], -1
    for k in range(len(tracks)):
        if tracks[k, c.MATCH] >= 0 and tracks[k, c.REPORTED]:
            seen = embeddings[int(tracks[k, c.MATCH])]
            odds.add_distance(same, nearest_distance(tracks[k], gallery, seen), min(dt, 1.0))
            if before >= 0 and tracks[before, c.GROUP] == tracks[k, c.GROUP]:
                odds.add_distance(
                    other, nearest_distance(tracks[before], gallery, seen), min(dt, 1.0)
                )
            before = k
    slope, midpoint, gap = odds.odds_line(
        odds.mean_and_variance(same), odds.mean_and_variance(other), settings[0].drift
    )
    for track in tracks:
        track[column + odds.SLOPE], track[column + odds.MIDPOINT] = slope, midpoint
        track[c.EXTRA_SECONDS] = settings[0].extra_seconds * min(slope * gap / 4.0, 1.0)
