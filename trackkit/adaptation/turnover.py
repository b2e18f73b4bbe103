"""How quickly objects come and go, and where the view ends."""

from math import inf

import numpy as np
from pydantic import NonNegativeFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import box_at, centre_of, hull, put_box, touches

# The memory: the box around every detection so far, then the arrivals, the seconds that objects
# have been in view, and the last ID counted.
VIEW, ARRIVALS, EXPOSURE, LAST_ID = 0, 4, 5, 6
PRIOR_ARRIVALS, PRIOR_EXPOSURE, MAX_EXPOSURE = 0.3, 3.0, 2000.0
TRACKS_TO_KNOW_THE_VIEW = 10


class Turnover(Component):
    """Keeps the track column "handicap": how unlikely a track is to be there at all.

    Where objects are replaced quickly, a box near a lost track is more likely someone new.
    A lost track that drifts out of the view ends.
    """

    uses_images = False

    tentative: NonNegativeFloat = 3.0  # the handicap of an unconfirmed track
    departure: NonNegativeFloat = 22.0  # for each time that it could have been replaced while lost
    patience: NonNegativeFloat = 1.7  # cost slope: taken off for each second that it is lost

    def columns(self) -> Shapes:
        return {"handicap": ()}

    def memory(self) -> dict[str, Floats]:
        return {"turnover": np.array([inf, inf, -inf, -inf, PRIOR_ARRIVALS, PRIOR_EXPOSURE, 0])}

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        state, column = tracks.memory["turnover"], tracks.layout["handicap"].start
        _update.call(
            tracks.data,
            frame.detections.data,
            column,
            state,
            self._settings,
            tracks.last_id,
            frame.index,
            frame.dt,
        )


@Direct
@kernel
def _update(
    tracks: Floats,
    detections: Floats,
    column: int,
    state: Floats,
    settings: Records,
    last_id: int,
    frame_index: int,
    dt: float,
) -> None:
    """Update the rate of arrivals over `dt` seconds, and write each handicap at `column`."""
    weights, view = settings[0], box_at(state, VIEW)
    for detection in detections:
        if detection[c.STATUS] != c.INVALID:
            view = hull(view, box_at(detection, c.X1))
    put_box(state, VIEW, view)
    if frame_index > 1:  # those before were there already
        state[ARRIVALS] += last_id - state[LAST_ID]
    state[LAST_ID] = last_id
    for track in tracks:
        state[EXPOSURE] += min(dt, 1.0) * (track[c.MATCH] >= 0) * track[c.REPORTED]
    if state[EXPOSURE] > MAX_EXPOSURE:
        state[ARRIVALS], state[EXPOSURE] = state[ARRIVALS] / 2, state[EXPOSURE] / 2

    per_second = weights.departure * state[ARRIVALS] / state[EXPOSURE] - weights.patience
    for track in tracks:
        track[column] = weights.tentative if track[c.STATUS] == c.TENTATIVE else 0.0
        if track[c.STATUS] == c.LOST:
            track[column] = per_second * track[c.UNSEEN_SECONDS]
            x, y = centre_of(box_at(track, c.X1))
            if last_id >= TRACKS_TO_KNOW_THE_VIEW and not touches(view, (x, y, x, y)):
                track[c.STATUS] = c.ENDED
