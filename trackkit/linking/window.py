"""A tracker's recent results, kept as rows to be refined."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.data.shapes import POINT, ROTATED, restored, storable
from trackkit.data.tracks import DetectionStatus, People, Result, Tracks
from trackkit.data.trajectories import Paths, Rows, Trajectories

FAINTEST = 0.05  # confidence of the unmatched boxes worth keeping
BATCH = 1000  # steps; small arrays are joined as they come
# In a row's `data`: the step, the row and the confidence of the detection that it comes from.
STEP, DETECTION, CONFIDENCE = "_step", "_detection", "_confidence"
_COLUMNS = "frames", "ids", "xyxy", "xy", "scores", "class_ids", "embeddings"
_STEPS = "numbers", "times", "is_detected"


class Window:
    """Steps count from 1, and are the rows' frames. An unmatched box has the ID -1."""

    def __init__(self) -> None:
        self.first = 1
        self.numbers: list[int] = []
        self.times: list[float] = []
        self.is_detected: list[bool] = []
        self._batches: list[Rows] = []
        self._parts: list[Rows] = []

    @property
    def last(self) -> int:
        return self.first + len(self.times) - 1

    @property
    def detected(self) -> Ints:
        return self.first + np.flatnonzero(self.is_detected)

    def add(self, number: int, time: float, tracks: Result | None) -> None:
        """`tracks` is None for a step that was not detected."""
        self.numbers.append(number)
        self.times.append(time)
        self.is_detected.append(tracks is not None)
        if tracks is not None and len(rows := _rows_of(self.last, tracks)):
            self._parts.append(rows)
        if len(self._parts) == BATCH:
            self._batches, self._parts = [*self._batches, _stacked(self._parts)], []

    def rows(self) -> Rows:
        if not (self._batches or self._parts):
            return Trajectories.from_tracks([])
        self._batches, self._parts = [_stacked(self._batches + self._parts)], []
        return self._batches[0]

    def forget_before(self, step: int) -> None:
        rows, count = self.rows(), max(step - self.first, 0)
        self._batches = [rows[rows.frames >= step]] if (rows.frames >= step).any() else []
        self.first += count
        del self.numbers[:count], self.times[:count], self.is_detected[:count]

    def state(self) -> dict[str, Any]:
        rows, state = self.rows(), {name: getattr(self, name) for name in ("first", *_STEPS)}
        state |= {k: getattr(rows, k) for k in _COLUMNS if getattr(rows, k) is not None}
        return state | {f"data/{k}": v for k, v in storable(rows.data).items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.first = int(state["first"])
        self.numbers, self.times, self.is_detected = (state[name].tolist() for name in _STEPS)
        data = {k.removeprefix("data/"): v for k, v in state.items() if k.startswith("data/")}
        kind = Trajectories if "xyxy" in state else Paths
        rows = kind(
            **{name: state[name] for name in _COLUMNS if name in state}, data=restored(data)
        )
        self._batches, self._parts = [rows] if len(rows) else [], []


def _stacked(parts: list[Rows]) -> Rows:
    return parts[0].stacked(parts)


def _rows_of(step: int, tracks: Result) -> Rows:
    found = tracks.detections
    if isinstance(tracks, Tracks) and np.isfinite(found.xyxy).any():
        return _boxes_of(step, tracks)
    tracks = tracks if isinstance(tracks, People) else tracks[~tracks.is_predicted]
    steps, index = np.full(len(tracks), step), tracks["match"].astype(np.int64)
    data = (tracks.user_data or {}) | {STEP: steps, DETECTION: index}
    xy, scores = tracks.xy.copy(), tracks.scores.copy()
    return Paths(steps, tracks.ids, xy, scores=scores, class_ids=tracks.class_ids, data=data)


def _boxes_of(step: int, tracks: Tracks) -> Rows:
    found, ids, seen = tracks.detections, tracks.detection_ids, tracks[~tracks.is_predicted]
    classes, boxes = found.class_ids, found.xyxy.copy()
    classes[seen.detection_index], boxes[seen.detection_index] = seen.class_ids, seen.xyxy
    embeddings = None if found.embeddings is None else found.embeddings.astype(np.float16)
    steps, status, confidence = (
        np.full(len(ids), step),
        tracks.detection_status,
        found["confidence"],
    )
    data = {STEP: steps, DETECTION: np.arange(len(ids)), CONFIDENCE: confidence}
    for name, filtered in seen.placed_data().items() if seen.user_data else ():
        if name in (ROTATED, POINT):
            data[name] = found.xy.copy() if name == POINT else found[name].copy()
            data[name][seen.detection_index] = filtered
    rows = Trajectories(
        steps, ids, boxes, found.scores, classes, embeddings, data=(found.user_data or {}) | data
    )
    is_free = (status == DetectionStatus.LOW_SCORE) | (status == DetectionStatus.UNCONFIRMED)
    return rows[(ids > 0) | (is_free & (confidence > FAINTEST))]
