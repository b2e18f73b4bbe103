"""One step's result across cameras."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from trackkit.arrays import Floats, Ints
from trackkit.association.solver import optimal
from trackkit.errors import unknown_name
from trackkit.io.paths import Paths

SAME_PERSON = 1.0  # metres; refining moves nobody further
_COLUMNS = ("ids", "xy", "velocity", "scores", "class_ids")


@dataclass(frozen=True, eq=False, repr=False)
class People:
    """Who is on the floor, as parallel columns in order of ID. `people[mask]` selects rows."""

    ids: Ints  # global, from 1
    xy: Floats  # (N, 2) metres
    velocity: Floats  # (N, 2) metres a second
    scores: Floats  # of the surest box when last seen
    class_ids: Ints
    ended_ids: Ints  # given up in this step, and never used again
    # For each camera in this step, the ID of each of its detections, or -1.
    detection_ids: Mapping[str, Ints] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def __repr__(self) -> str:
        return f"People(ids={self.ids.tolist()})"

    @property
    def speed(self) -> Floats:
        return np.asarray(np.hypot(*self.velocity.T))

    def detection_index(self, camera: str) -> Ints:
        """Each person's row in that camera's detections, or -1."""
        if camera not in self.detection_ids:
            raise unknown_name("camera in this step", camera, self.detection_ids)
        rows = {track: row for row, track in enumerate(self.detection_ids[camera].tolist())}
        return np.array([rows.get(track, -1) for track in self.ids.tolist()], np.int64)

    @classmethod
    def along(cls, paths: Paths, frames: Ints, times: Floats) -> Iterator[Self]:
        """A whole result, a step at a time. `times` are those of all the `frames`."""
        order = np.lexsort((paths.frames, paths.ids))
        seconds, velocity = times[frames.searchsorted(paths.frames)], np.zeros_like(paths.xy)
        is_last = np.zeros(len(paths), bool)
        for rows in np.split(order, np.flatnonzero(np.diff(paths.ids[order])) + 1):
            is_last[rows[-1:]] = True
            if len(rows) > 1:
                velocity[rows] = np.gradient(paths.xy[rows], seconds[rows], axis=0)
        ended = np.empty(0, np.int64)
        for frame in frames:
            step = slice(*paths.frames.searchsorted((frame, frame + 1)))
            ids = paths.ids[step]
            yield cls(
                ids,
                paths.xy[step],
                np.nan_to_num(velocity[step]),
                np.ones(len(ids)),
                0 * ids,
                ended,
            )
            ended = ids[is_last[step]]

    def in_place_of(self, online: "People", known: dict[int, int]) -> Self:
        """These people, with the detections of those they stand for. `known` has classes by ID."""
        gaps = np.linalg.norm(online.xy[:, None] - self.xy, axis=-1)
        theirs, ours = optimal(gaps, max_cost=SAME_PERSON)
        renamed = dict(zip(online.ids[theirs].tolist(), self.ids[ours].tolist(), strict=True))
        detection_ids = {
            name: np.array([renamed.get(k, -1) for k in ids.tolist()], np.int64)
            for name, ids in online.detection_ids.items()
        }
        known.update(zip(self.ids[ours].tolist(), online.class_ids[theirs].tolist(), strict=True))
        scores = self.scores.copy()
        classes = np.array([known.get(k, 0) for k in self.ids.tolist()], np.int64)
        scores[ours] = online.scores[theirs]
        return replace(self, scores=scores, class_ids=classes, detection_ids=detection_ids)
