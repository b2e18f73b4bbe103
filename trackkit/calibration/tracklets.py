"""One view's tracklets, which can be read at any time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.geometry.overlap import feet_of
from trackkit.geometry.self_calibration import are_whole_people

TICK = 0.5  # seconds between the times at which views are compared
MAX_GAP, MAX_MISSED = 1.0, 1.5  # a longer gap, in seconds and in frames, ends a tracklet
VELOCITY_REACH = 0.75  # seconds before and after a sample
MIN_SECONDS = 0.9  # of a tracklet


class Samples(NamedTuple):
    """Where a view's people are at each tick of the site's clock."""

    ticks: Ints
    tracklets: Ints
    feet: Floats  # (3, N, 2) pixels: a little before the tick, at it, and a little after
    spans: Floats  # seconds from the first of those to the last


@dataclass(frozen=True)
class Tracklets:
    """Boxes of whole people, in order of tracklet and time."""

    numbers: Ints  # of each box's tracklet, from 0
    times: Floats  # seconds, by the view's own clock
    xyxy: Floats
    image_size: tuple[int, int]
    step: float  # the usual seconds between two boxes

    @classmethod
    def of(cls, ids: Ints, times: Floats, xyxy: Floats, image_size: tuple[int, int]) -> Self:
        """From a tracker's rows. Tracks are cut at gaps, and short pieces are dropped."""
        steps = np.diff(np.unique(times))
        step = float(np.median(steps)) if len(steps) else 0.0
        longest = max(MAX_GAP, MAX_MISSED * step)
        order = np.lexsort((times, ids))
        order = order[are_whole_people(xyxy, image_size)[order]]
        ids, times, xyxy = ids[order], times[order], xyxy[order]
        is_first = (np.diff(ids, prepend=-1) != 0) | (np.diff(times, prepend=0) > longest)
        pieces = cls(is_first.cumsum() - 1, times, xyxy, image_size, step)
        kept = (np.diff(pieces.spans, axis=0)[0] >= MIN_SECONDS)[pieces.numbers]
        return cls(is_first[kept].cumsum() - 1, times[kept], xyxy[kept], image_size, step)

    @cached_property
    def spans(self) -> Floats:
        """(2, tracklets) first and last times."""
        is_first = np.diff(self.numbers, prepend=-1) != 0
        return np.array([self.times[is_first], self.times[np.roll(is_first, -1)]])

    def boxes_at(self, tracklets: Ints, times: Floats) -> Floats:
        """Interpolated. Beyond its ends, a tracklet stands still."""
        keys = self._keys(tracklets, times.clip(*self.spans[:, tracklets]))
        return np.stack([np.interp(keys, self._box_keys, side) for side in self._sides], axis=-1)

    def sampled(self, offset: float = 0.0) -> Samples:
        """`offset` is added to its times."""
        first, last = (self.spans + offset) / TICK
        counts = (np.floor(last) - np.ceil(first) + 1).astype(np.int64)
        tracklets = np.arange(len(counts)).repeat(counts)
        ticks = np.arange(len(tracklets)) + (np.ceil(first) - counts.cumsum() + counts)[tracklets]
        around = ticks * TICK - offset + VELOCITY_REACH * np.array([[-1], [0], [1]])
        around = around.clip(*self.spans[:, tracklets])
        feet = np.array([feet_of(self.boxes_at(tracklets, times)) for times in around])
        return Samples(ticks.astype(np.int64), tracklets, feet, around[2] - around[0])

    def _keys(self, tracklets: Ints, times: Floats) -> Floats:
        """The tracklets laid end to end, so that one interpolation serves them all."""
        first, last = self.spans
        return np.asarray(times + ((last - first + 1).cumsum() - last)[tracklets])

    @cached_property
    def _box_keys(self) -> Floats:
        return self._keys(self.numbers, self.times)

    @cached_property
    def _sides(self) -> Floats:
        return np.ascontiguousarray(self.xyxy.T)
