"""The end of a frame: copy out the result, and drop the tracks that ended."""

from math import prod

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.columns import Layout
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Table, TrackTable, extended, width_of
from trackkit.core.user_data import rows_of
from trackkit.data.tracks import DataById, Tracks
from trackkit.geometry.boxes import box_at, put_box, warped_box

_CORE_WIDTH = width_of(c.RESULT_COLUMNS)


class Reporter:
    """Makes one tracker's results."""

    def __init__(self, layout: Layout, report_box: str) -> None:
        public = {
            name: column
            for name, column in layout.items()
            if name not in c.TRACK_COLUMNS and not name.startswith("_")
        }
        self._layout = extended(c.RESULT_COLUMNS, {k: v.shape for k, v in public.items()})
        extra = [start + k for start, shape in public.values() for k in range(prod(shape))]
        self._extra = np.array(extra, np.int64)
        self._width = _CORE_WIDTH + len(extra)
        self._report_box = report_box

    def finish(self, tracks: TrackTable, detections: Table) -> Tracks:
        count, by_id = len(tracks.data), _take_user_data(tracks) if tracks.user_data else None
        rows = np.empty((count, self._width))
        reported, first_other, alive = _finish.call(tracks.data, detections.data, self._extra, rows)
        if alive != count:
            tracks.data = tracks.buffer[:alive]
        others = rows[first_other:]
        return Tracks(rows[:reported], self._layout, self._report_box, others, detections, by_id)


def _take_user_data(tracks: TrackTable) -> DataById:
    """Copy it out for the result, and drop that of the tracks that have ended."""
    data, order = tracks.user_data or {}, tracks.ids.argsort()
    tracks.user_data = rows_of(data, tracks["status"] != c.ENDED)
    return DataById(tracks.ids[order], rows_of(data, order))


def abandon_frame(tracks: TrackTable, count: int) -> None:
    """Leave a table that the next frame can use, after a part raised. It had `count` tracks."""
    tracks.data = tracks.buffer[:count]
    tracks["match"] = c.FREE
    tracks.user_data = tracks.user_data and rows_of(tracks.user_data, slice(count))


@Direct
@kernel
def warp_seen_boxes(tracks: Floats, warp: Floats) -> None:
    """Move each track's last detected box by a (2, 3) affine, in pixels."""
    for track in tracks:
        put_box(track, c.SEEN_X1, warped_box(box_at(track, c.SEEN_X1), warp))


@inline
def _copy(source: Floats, target: Floats, width: int) -> None:
    for column in range(width):
        target[column] = source[column]


@Direct
@kernel
def _finish(tracks: Floats, detections: Floats, extra: Ints, rows: Floats) -> tuple[int, int, int]:
    """Reported tracks fill `rows` from the front, and the other confirmed ones from the back."""
    reported, first_other, alive = 0, len(rows), 0
    for k in range(len(tracks)):
        track = tracks[k]
        is_reported = track[c.REPORTED] != 0 and track[c.ID] > 0 and track[c.STATUS] != c.ENDED
        if track[c.MATCH] >= 0:
            detection = detections[int(track[c.MATCH])]
            put_box(track, c.SEEN_X1, box_at(detection, c.X1))
            track[c.MISSES] = track[c.UNSEEN_SECONDS] = 0.0
            detection[c.STATUS] = c.TRACKED if is_reported else c.UNCONFIRMED
            detection[c.ID] = track[c.ID] if is_reported else -1.0
        else:
            track[c.MISSES] += 1

        if track[c.ID] > 0:
            first_other -= not is_reported
            row = rows[reported if is_reported else first_other]
            reported += is_reported
            _copy(track, row, _CORE_WIDTH)
            for column in range(len(extra)):
                row[_CORE_WIDTH + column] = track[extra[column]]
            if track[c.MATCH] < 0:  # whichever box the recipe reports, this row has only one
                put_box(row, c.SEEN_X1, box_at(track, c.X1))

        track[c.MATCH] = c.FREE
        if track[c.STATUS] != c.ENDED:
            if alive < k:
                _copy(track, tracks[alive], len(track))
            alive += 1
    return reported, first_other, alive
