"""A tracker whose results come a little later, and better."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from trackkit.core import columns as c
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.tracks import People, Result
from trackkit.engine.checkpoint import restoring
from trackkit.engine.loop import Loop
from trackkit.engine.tracker import Tracker
from trackkit.linking.hindsight import ONLINE_ID, Hindsight, Late, checked_lag


class LaggedTracker:
    """Gives each frame's tracks up to `lag` seconds late, refined with what came after them.

    Args:
        tracker: a `Tracker` or a `MultiCameraTracker`.
        lag: seconds.

    >>> from trackkit import create_tracker
    >>> tracker = LaggedTracker(create_tracker(fps=10), lag=0.5)
    >>> results = [r for x in range(20) for r in tracker.update([[x, 20, x + 40, 120, 0.9]])]
    >>> [frame for frame, tracks in results + tracker.finish()] == list(range(1, 21))
    True
    """

    def __init__(self, tracker: Loop, lag: float) -> None:
        self.tracker, self._online = tracker, deque[Result | None]()
        self._hindsight = Hindsight(
            checked_lag(lag), isinstance(tracker, Tracker), lambda: getattr(tracker, "camera", None)
        )

    def update(self, *arguments: Any, **options: Any) -> list[tuple[int, Any]]:
        """Takes what the tracker's `update` does. Gives the frames now due, from 1, with tracks."""
        tracks = self.tracker.update(*arguments, **options)  # type: ignore[attr-defined]
        return self._add(self.tracker.time, tracks)

    def skip(self, timestamp: float) -> list[tuple[int, Any]]:
        """As `update`, for a frame that was not detected. Its tracks are interpolated."""
        return self._add(timestamp, None)

    def finish(self) -> list[tuple[int, Any]]:
        """The frames that are still held back."""
        return self._paired(self._hindsight.finish())

    def save(self, path: PathLike) -> None:
        """Write a checkpoint of the tracker, and of the frames that are held back."""
        self.tracker.save(path, arrays={"hindsight": self._hindsight.state()})

    def load_state(self, path: PathLike) -> None:
        stored = self.tracker.read_checkpoint(path)
        with restoring(stored):
            self._hindsight.restore(stored.arrays["hindsight"])
        self.tracker.load_state(stored)
        self._online = deque([None] * self._hindsight.waiting)

    @property
    def _count(self) -> int:
        return self._hindsight.given + self._hindsight.waiting

    def _add(self, time: float, tracks: Result | None) -> list[tuple[int, Any]]:
        if self._count and not time >= self._hindsight.time:
            raise InputError(
                f"Time went backwards, from {self._hindsight.time} s to {time} s. "
                "With `skip`, give `update` timestamps too."
            )
        self._online.append(tracks)
        return self._paired(self._hindsight.add(self._count + 1, time, tracks))

    def _paired(self, results: Iterable[Late]) -> list[tuple[int, Any]]:
        return [
            (late.number, with_detections(late.tracks, self._online.popleft())) for late in results
        ]


def with_detections(late: Any, online: Any) -> Any:
    """A late result, given the detections of its step's online one under their new IDs."""
    if isinstance(online, People):
        new = (
            dict(zip(late[ONLINE_ID].tolist(), late.ids.tolist(), strict=True)) if len(late) else {}
        )
        late.detection_ids = {
            name: np.array([new.get(k, -1) for k in ids.tolist()], np.int64)
            for name, ids in online.detection_ids.items()
        }
    elif online is not None:
        late.detections = found = online.detections.take(np.arange(len(online.detections)))
        index, is_seen = late["match"].astype(np.int64), ~late.is_predicted
        found["id"], found["status"][found["status"] == c.TRACKED] = -1, c.SUPPRESSED
        found["id"][index[is_seen]], found["status"][index[is_seen]] = late.ids[is_seen], c.TRACKED
    return late
