"""The tracks of some steps in a row, as counting takes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.user_data import UserData
from trackkit.data.shapes import POINT
from trackkit.data.tracks import People
from trackkit.data.trajectories import Rows

CHUNK = 100_000  # rows
BLANK_GAP = 1.5  # usual steps between a file's frames; a longer gap has an empty frame in it


@dataclass(frozen=True, eq=False)
class Steps:
    times: Floats  # for each step
    bounds: Ints  # step k has the rows from bounds[k] up to bounds[k + 1]
    ended: dict[int, list[int]]  # by step, the IDs that were given up before it
    ids: Ints
    class_ids: Ints
    xyxy: Floats | None
    xy: Floats | None
    speeds: Floats  # metres a second, or NaN

    @classmethod
    def of(cls, tracks: Any, time: float) -> Self:
        """One frame's `Tracks`, or one step's `People`."""
        ended, on_ground = tracks.ended_ids.tolist(), tracks.is_on_ground
        return cls(
            np.array([time]),
            np.array([0, len(tracks)]),
            {0: ended} if ended else {},
            tracks.ids,
            tracks.class_ids,
            None if isinstance(tracks, People) else _boxes(tracks.xyxy, tracks.user_data or {}),
            tracks.xy if on_ground else None,
            tracks.speed if on_ground else np.full(len(tracks), np.nan),
        )

    @cached_property
    def tracks(self) -> tuple[list[int], Ints]:
        """The distinct IDs, and each row's place among them."""
        if len(self.times) == 1:
            return self.ids.tolist(), np.arange(len(self.ids))
        ids, slots = np.unique(self.ids, return_inverse=True)
        return ids.tolist(), slots

    @cached_property
    def row_steps(self) -> Ints:
        return np.repeat(np.arange(len(self.times)), np.diff(self.bounds))

    def clock(self, before: float) -> Floats:
        """(N, 2): the time of each row's step, and of the step before; of the first, `before`."""
        both = np.column_stack([self.times, np.append(before, self.times[:-1])])
        return both[self.row_steps]


def _boxes(xyxy: Any, data: UserData) -> Any:
    """A point's box is flat, so that either anchor is the point."""
    if POINT not in data:
        return xyxy
    middles = (xyxy[:, 1] + xyxy[:, 3]) / 2
    return np.column_stack([xyxy[:, 0], middles, xyxy[:, 2], middles])


def step_frames(rows: Rows, length: int | None = None) -> Ints:
    """The frames that have rows, an empty one in each gap, and the ends of the footage."""
    frames = rows.frames[np.diff(rows.frames, prepend=rows.frames[:1] - 1) > 0]
    gaps = np.diff(frames, append=max(length or 0, frames.max(initial=0)) + 1)
    usual = int(np.median(gaps[:-1])) if len(frames) > 1 else 1
    ends = np.array([1, length] if length else [], np.int64)
    return np.unique(np.concatenate([frames, frames[gaps > BLANK_GAP * usual] + usual, ends]))


def in_chunks(rows: Rows, frames: Ints, times: Floats) -> Iterator[tuple[Ints, Steps]]:
    """A whole result, with the frames of each chunk. An ID ends after its last row."""
    bounds = np.append(rows.frames.searchsorted(frames), len(rows))
    ids, from_end = np.unique(rows.ids[::-1], return_index=True)
    ends = frames.searchsorted(rows.frames[len(rows) - 1 - from_end]) + 1
    ids, ends = ids[np.argsort(ends, kind="stable")], np.sort(ends)
    cuts = np.flatnonzero(np.diff(bounds[:-1] // CHUNK, prepend=-1))
    for first, stop in zip(cuts, [*cuts[1:], len(frames)], strict=False):
        part, ended = rows[bounds[first] : bounds[stop]], dict[int, list[int]]()
        for k in range(*ends.searchsorted([int(first), int(stop)])):
            ended.setdefault(int(ends[k] - first), []).append(int(ids[k]))
        speeds = np.full(len(part), np.nan) if part.velocity is None else np.hypot(*part.velocity.T)
        columns = part.ids, part.class_ids, _boxes(part.xyxy, part.data), part.xy, speeds
        own_bounds = bounds[first : stop + 1] - bounds[first]
        yield frames[first:stop], Steps(times[first:stop], own_bounds, ended, *columns)
