"""Frames as even ticks, for methods that count time in frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.data.trajectories import Rows

AnyRows = TypeVar("AnyRows", bound=Rows)
HOLE = 3.0  # usual steps; a longer one is a hole in the recording
LONGEST_HOLE = 10.0  # seconds; nothing is linked across more, so no more ticks are needed


@dataclass(frozen=True)
class Timeline:
    """Each step is one tick, but a hole keeps its length."""

    frames: Ints  # sorted
    ticks: Ints  # from 1
    times: Floats | None

    @classmethod
    def of(cls, frames: Ints, fps: float, times: Floats | None = None) -> Self:
        """Holes show in the `times`, or else in the frames' numbers."""
        steps = np.diff(frames if times is None else times)
        steps = steps / max(np.median(steps), 1e-9) if len(steps) else steps
        lengths = np.where(steps > HOLE, np.minimum(steps, LONGEST_HOLE * fps).round().clip(1), 1)
        return cls(frames, np.append(1, lengths).cumsum().astype(np.int64), times)

    def to_ticks(self, rows: AnyRows) -> AnyRows:
        return rows.replace(frames=self.ticks[self.frames.searchsorted(rows.frames)], times=None)

    def warps_by_tick(self, warps: Mapping[int, Floats]) -> dict[int, Floats]:
        pairs = zip(self.frames.tolist(), self.ticks.tolist(), strict=True) if warps else ()
        return {tick: warps[frame] for frame, tick in pairs if frame in warps}

    def to_frames(self, rows: AnyRows) -> AnyRows:
        """Rows that were filled into a hole are dropped."""
        rows = rows[np.isin(rows.frames, self.ticks)]
        steps = self.ticks.searchsorted(rows.frames)
        times = None if self.times is None else self.times[steps]
        return rows.replace(frames=self.frames[steps], times=times)


def frame_rate(rows: Rows) -> float | None:
    """The usual frames a second in the rows' own times, if they have any."""
    frames, first = np.unique(rows.frames, return_index=True)
    if rows.times is None or len(frames) < 2:
        return None
    counts, seconds = np.diff(frames), np.diff(rows.times[first])
    is_usual = seconds / counts <= HOLE * np.median(seconds / counts)
    total = seconds[is_usual].sum()
    return float(f"{counts[is_usual].sum() / total:.4g}") if total > 0 else None


def frame_times(rows: Rows, frames: Ints, fps: float) -> Floats:
    """The times of any frames: between the rows' own, and beyond them at `fps`."""
    known, first = np.unique(rows.frames, return_index=True)
    beyond = frames - frames.clip(known[0], known[-1])
    return np.asarray(np.interp(frames, known, rows.times[first]) + beyond / fps)
