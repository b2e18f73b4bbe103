"""Where a tracker went wrong: each switch, break, false track and missed object."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.data.trajectories import Rows
from trackkit.evaluation.matching import MOSTLY_LOST, Matching, Side
from trackkit.evaluation.pairs import covering, similar

SWITCH, BREAK, FALSE_TRACK, MISSED = "switch", "break", "false track", "missed object"


@dataclass(frozen=True, eq=False)
class Error:
    """One event. `before` and `after` are the frame and place on either side of it.

    For a false track or a missed object they are its first row and its last.
    """

    kind: str
    class_name: str
    before: tuple[int, Floats]
    after: tuple[int, Floats]
    length: int  # the frames that it spoils
    overlap: float  # the most that another true object covers it, from `before` to `after`
    true_id: int | None = None
    previous_id: int | None = None
    found_id: int | None = None
    seconds: float = nan  # from `before` to `after`, less one frame

    @property
    def is_whole_track(self) -> bool:
        return self.kind in (FALSE_TRACK, MISSED)

    @property
    def moment(self) -> tuple[int, Floats]:
        return self.before if self.is_whole_track else self.after


@dataclass(frozen=True, eq=False)
class Runs:
    """Stretches of consecutive rows of a true track that have one found ID, or none."""

    true_ids: Ints
    first_frames: Ints
    last_frames: Ints
    found_ids: Ints
    is_matched: Any


def errors_of(matching: Matching, class_name: str, fps: float | None) -> list[Error]:
    truth = matching.truth
    # Not IoU, which is small for a box that is wholly hidden behind a larger one.
    others, under = (
        covering(truth, rows) if matching.gate is None else similar(truth, rows, matching.gate)
        for rows in (truth, matching.results)
    )
    crowding = others[others.rows != others.columns].best(len(truth), of_columns=True)
    on_truth = under.best(len(matching.results), of_columns=True)
    real = truth, matching.real, matching.clear.rows, crowding
    found = matching.results, matching.found, matching.clear.columns, on_truth
    return [
        *_interruptions(matching, class_name, crowding, fps),
        *_unmatched_tracks(MISSED, class_name, *real),
        *_unmatched_tracks(FALSE_TRACK, class_name, *found),
    ]


def runs_of(matching: Matching) -> Runs:
    order, given = matching.real.order, np.full(len(matching.truth), -1)
    given[matching.clear.rows] = matching.found.of_row[matching.clear.columns]
    given, ids, frames = given[order], matching.truth.ids[order], matching.truth.frames[order]
    steps = np.diff(np.unique(frames).searchsorted(frames))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(ids) != 0) | (np.diff(given) != 0) | (steps > 1)
    found = np.append(matching.found.ids, -1)[given[is_first]]
    last_frames = frames[np.roll(is_first, -1)]
    return Runs(ids[is_first], frames[is_first], last_frames, found, given[is_first] >= 0)


def _interruptions(
    matching: Matching, class_name: str, crowding: Floats, fps: float | None
) -> Iterator[Error]:
    truth, clear, order = matching.truth, matching.clear, matching.real.order
    rank, crowding = np.argsort(order), crowding[order]
    given, switches = matching.results.ids[clear.columns], matching.switches()
    new_tracks = np.flatnonzero(np.diff(truth.ids[clear.rows])) + 1
    bounds = np.unique(np.r_[0, switches, new_tracks, len(given)])
    true_seconds, found_seconds = truth.seconds(fps), matching.results.seconds(fps)
    for kind, places in ((SWITCH, switches), (BREAK, matching.breaks())):
        for k in places.tolist():
            before, after = clear.rows[k - 1], clear.rows[k]
            first, last = int(truth.frames[before]), int(truth.frames[after])
            seconds = true_seconds[after] - true_seconds[before]
            if np.isnan(seconds):
                seconds = found_seconds[clear.columns[k]] - found_seconds[clear.columns[k - 1]]
            length = rank[after] - rank[before] - 1
            if kind == SWITCH:  # the shorter of the two IDs' stretches is the wrong one
                at = int(bounds.searchsorted(k))
                length = min(k - bounds[at - 1], bounds[at + 1] - k)
            yield Error(
                kind,
                class_name,
                (first, truth.places[before]),
                (last, truth.places[after]),
                int(length),
                float(crowding[rank[before] : rank[after] + 1].max()),
                int(truth.ids[after]),
                int(given[k - 1]),
                int(given[k]),
                float(seconds * (1 - 1 / max(last - first, 1))),
            )


def _unmatched_tracks(
    kind: str, class_name: str, rows: Rows, ids: Side, matched: Any, overlaps: Floats
) -> Iterator[Error]:
    ends, shares = ids.lengths.cumsum(), ids.share(matched)
    for k in np.flatnonzero(shares < MOSTLY_LOST).tolist():
        own, track = ids.order[ends[k] - ids.lengths[k] : ends[k]], int(ids.ids[k])
        first, last = ((int(rows.frames[row]), rows.places[row]) for row in own[[0, -1]])
        length, overlap = round(len(own) * (1 - shares[k])), float(overlaps[own].max())
        true_id, found_id = (track, None) if kind == MISSED else (None, track)
        yield Error(kind, class_name, first, last, length, overlap, true_id, None, found_id)
