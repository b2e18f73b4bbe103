"""IDs that hold from one refining of a moving window to the next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.linking.tracklets import Tracklets


class Names:
    """For each of the tracker's IDs, the ID under which its rows were last given out."""

    def __init__(self) -> None:
        self._given: dict[int, int] = {}
        self._ended: set[int] = set()  # the tracker's IDs that it has given up
        self._open: set[int] = set()  # our IDs that have not been retired
        self._last_id = 0

    @property
    def named(self) -> Ints:
        """The tracker's IDs that have been given out."""
        return np.fromiter(self._given, np.int64)

    def end(self, online_ids: Ints) -> None:
        self._ended.update(online_ids.tolist())

    def for_tracklets(self, tracklets: Tracklets, steps: range) -> Ints:
        """An ID for each one with rows in the `steps`, which are given out; negative for the rest.

        Of two that would carry on one ID, that which had it last keeps it.
        """
        rows, labels, count = tracklets.rows, tracklets.labels, len(tracklets)
        is_due = (rows.frames >= steps.start) & (rows.frames < steps.stop)
        past = np.bincount(labels[rows.frames < steps.start], minlength=count)
        latest = tracklets.first + np.maximum(past - 1, 0)
        recency = np.where(past > 0, rows.frames[latest], -rows.frames[latest])
        ids, taken = -1 - np.arange(count), set[int]()
        is_shown = np.bincount(labels[is_due], minlength=count) > 0
        goes_on = np.flatnonzero(rows.frames[tracklets.last] >= steps.start)
        for k in goes_on[np.argsort(-recency[goes_on], kind="stable")].tolist():
            known = self._given.get(int(rows.ids[latest[k]]))
            if known is not None and known not in taken:
                ids[k] = known
                taken.add(known)
            elif is_shown[k]:
                ids[k] = self._last_id = self._last_id + 1
        due = np.flatnonzero(is_due)
        due = due[np.argsort(rows.frames[due], kind="stable")]
        self._given.update(zip(rows.ids[due].tolist(), ids[labels[due]].tolist(), strict=True))
        self._open.update(ids[is_shown].tolist())
        return ids

    def retire(self, in_window: Ints) -> Ints:
        """Forget the tracks that have ended and left the window. Returns the IDs that end so."""
        gone = self._ended - set(np.unique(in_window).tolist())
        self._ended -= gone
        self._given = {online: ours for online, ours in self._given.items() if online not in gone}
        ended = self._open - set(self._given.values())
        self._open -= ended
        return np.array(sorted(ended), np.int64)

    def state(self) -> dict[str, Any]:
        return {
            "names": np.array(list(self._given.items()), np.int64).reshape(-1, 2),
            "ended_ids": sorted(self._ended),
            "open_ids": sorted(self._open),
            "last_id": self._last_id,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._given, self._last_id = dict(state["names"].tolist()), int(state["last_id"])
        self._ended, self._open = (set(state[k].tolist()) for k in ("ended_ids", "open_ids"))
