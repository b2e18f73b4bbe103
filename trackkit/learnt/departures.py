"""How long a lost track is worth keeping: not at all if it left the view, long if it was parked."""

from collections.abc import Iterator

from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_at, size_of
from trackkit.learnt import columns as s
from trackkit.learnt.statistics import Statistics


class Departures(Component):
    """Ends a track that ran out of the view, and keeps a lost one that never moved for longer."""

    uses_images = False

    exit_speed: PositiveFloat = 1.5  # its own sizes a second
    cut_share: float = Field(default=0.75, gt=0, le=1)  # of its size that was left at the edge
    edge: PositiveFloat = 0.15  # its own sizes from the end of the view
    still_distance: PositiveFloat = 0.25  # its own sizes from where it was first seen
    settling_seconds: NonNegativeFloat = 1.0  # that it must have been seen for
    still_seconds: NonNegativeFloat = 20.0  # how much longer it may then stay lost

    def needs(self) -> Iterator[Component]:
        yield Statistics()

    def review(self, tracks: TrackTable, frame: Frame) -> None:
        column, view = tracks.layout[s.STATISTICS].start, tracks.memory[s.VIEW_MEMORY]
        _review.call(tracks.data, column, view, self._settings, frame.dt)


@inline
def _has_left(
    track: Floats, own: Floats, view: Floats, axis: int, rules: Record, dt: float
) -> bool:
    """The view is only the hull of the boxes, so it takes a box that was cut to show an edge."""
    box, size, velocity = (
        box_at(track, c.SEEN_X1),
        own[s.SLOW_SIZE + axis],
        own[s.SLOW_VELOCITY + axis],
    )
    side, rest = axis + 2 * (velocity > 0.0), size_of(box)[axis]
    is_cut = (
        rest < rules.cut_share * size and abs(box[side] - view[s.VIEW + side]) < rules.edge * size
    )
    is_out = abs(velocity) * (track[c.UNSEEN_SECONDS] + dt) > rest
    return bool(is_cut and is_out and abs(velocity) > rules.exit_speed * size)


@inline
def _stood_still(track: Floats, own: Floats, rules: Record) -> bool:
    x = (own[s.SLOW_CENTRE] - own[s.ORIGIN]) / own[s.SLOW_SIZE]
    y = (own[s.SLOW_CENTRE + 1] - own[s.ORIGIN + 1]) / own[s.SLOW_SIZE + 1]
    seen_for = own[s.AGE] - track[c.UNSEEN_SECONDS]
    return bool(seen_for >= rules.settling_seconds and abs(x) + abs(y) < rules.still_distance)


@Direct
@kernel
def _review(tracks: Floats, column: int, view: Floats, settings: Records, dt: float) -> None:
    """Set the tracks' "extra_seconds", from their statistics at `column`."""
    rules = settings[0]
    for track in tracks:
        own = track[column:]
        if track[c.MATCH] >= 0 or track[c.ID] == 0:
            track[c.EXTRA_SECONDS] = 0.0
        elif _has_left(track, own, view, 0, rules, dt) or _has_left(track, own, view, 1, rules, dt):
            track[c.STATUS] = c.ENDED
        elif _stood_still(track, own, rules):
            track[c.EXTRA_SECONDS] = max(track[c.EXTRA_SECONDS], rules.still_seconds)
