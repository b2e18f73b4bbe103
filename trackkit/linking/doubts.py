"""Where finished tracks are most likely wrong, judged without ground truth.

Distances are in object sizes: the side of a square as large as the box, or a metre on the ground.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trackkit.core.arrays import Floats, Ints
from trackkit.data.trajectories import Rows

SAMPLE_SECONDS, REACH = 0.25, 3  # tracks are thinned to this; velocities span so many samples
MAX_BREAK, BREAK_CANDIDATES = 5.0, 12  # seconds; starts that each end is compared with
MAX_OVERLAP = 1.0  # seconds that the two pieces of a break may share
NOISE, DRIFT = 0.5, 0.4  # sizes, and sizes a second, by which a prediction usually misses
SIZE_NOISE, SPEED_NOISE = 0.3, 0.3  # of their logarithms
NEAR, BRIEF_SECONDS = 0.8, 1.0
MIN_SCORE = 0.05
SAME_MOMENT = 2.0  # seconds within which one ID's doubts are one


class Doubt(NamedTuple):
    score: float  # from 0 to 1; the higher, the likelier an error
    kind: str  # "break", "swap", "jump" or "brief"
    frame: int
    ids: tuple[int, ...]


@dataclass(frozen=True)
class _Samples:
    """In order of ID and time. Positions and velocities are complex numbers."""

    ids: Ints
    frames: Ints
    times: Floats
    xy: Any
    sizes: Floats
    is_first: Any
    is_last: Any
    before: Any  # the velocity up to each sample
    after: Any  # and from it on

    def miss(self, a: Ints, b: Ints) -> Floats:
        """The squared deviations between carrying on from samples `a`, and reaching `b`."""
        seconds, size = self.times[b] - self.times[a], np.sqrt(self.sizes[a] * self.sizes[b])
        gap = self.xy[b] - self.xy[a] - seconds * (self.before[a] + self.after[b]) / 2
        turn = np.abs(self.before[a] - self.after[b]) / (
            2 * DRIFT + 0.5 * np.abs(self.before[a]) / size
        )
        growth = np.log(self.sizes[a] / self.sizes[b]) / SIZE_NOISE
        speed = np.minimum(np.abs(self.before[a]), np.abs(self.after[b])) / size
        spread = NOISE + (DRIFT + SPEED_NOISE * speed) * np.abs(seconds)
        return np.asarray((np.abs(gap) / size / spread) ** 2 + (turn / size) ** 2 / 4 + growth**2)


def find_doubts(rows: Rows, fps: float, most: int = 500) -> list[Doubt]:
    """The likeliest errors, worst first. `fps` times rows that have no times."""
    if not len(rows):
        return []
    samples, doubts, taken = _sampled(rows, fps), list[Doubt](), dict[int, list[float]]()
    found: list[tuple[float, str, int, int]] = []
    for kind, scores, ours, others in (*_breaks(samples), *_swaps(samples), *_within(samples)):
        best = scores.argsort()[::-1][: min(20 * most, np.count_nonzero(scores > MIN_SCORE))]
        found += zip(
            scores[best].tolist(), [kind] * len(best), ours[best], others[best], strict=True
        )
    for score, kind, at, other in sorted(found, reverse=True):
        ids, time = tuple(dict.fromkeys(samples.ids[[other, at]].tolist())), samples.times[at]
        if not all(any(abs(time - t) < SAME_MOMENT for t in taken.get(k, ())) for k in ids):
            frame = int(samples.frames[at])
            if kind == "jump":
                frame = _longest_step(rows, ids[0], int(samples.frames[at - 1]), frame)
            doubts.append(Doubt(score, kind, frame, ids))
            for track in ids:
                taken.setdefault(track, []).append(time)
        if len(doubts) == most:
            break
    return doubts


def _longest_step(rows: Rows, track: int, first: int, last: int) -> int:
    """The frame, after the first, into which a track takes its longest step."""
    own = rows[slice(*rows.frames.searchsorted((first, last + 1)))].of(track)
    return int(own.frames[1 + np.abs(np.diff(own.places, axis=0)).sum(axis=1).argmax()])


def _sampled(rows: Rows, fps: float) -> _Samples:
    order, times = np.argsort(rows.ids, kind="stable"), rows.seconds(fps)
    is_first = np.diff(rows.ids[order], prepend=rows.ids[order[0]] - 1) != 0
    is_last = np.roll(is_first, -1)
    kept = is_first | is_last | (np.diff(times[order] // SAMPLE_SECONDS, prepend=0) != 0)
    order, is_first, is_last = order[kept], is_first[kept], is_last[kept]
    if rows.xyxy is None:
        xy, sizes = rows.xy[order] @ (1, 1j), np.ones(len(order))
    else:
        low, high = rows.xyxy[order, :2], rows.xyxy[order, 2:]
        xy, sizes = (low + high) @ (0.5, 0.5j), np.sqrt(np.abs(high - low).prod(axis=1)) + 1e-9
    times, here, track = times[order], np.arange(len(order)), is_first.cumsum() - 1
    earlier = np.maximum(here - REACH, np.flatnonzero(is_first)[track])
    later = np.minimum(here + REACH, np.flatnonzero(is_last)[track])
    before, after = (
        (xy[b] - xy[a]) / np.maximum(times[b] - times[a], SAMPLE_SECONDS)
        for a, b in ((earlier, here), (here, later))
    )
    before, after = np.where(is_first, after, before), np.where(is_last, before, after)
    ids, frames = rows.ids[order], rows.frames[order]
    return _Samples(ids, frames, times, xy, sizes, is_first, is_last, before, after)


Found = Iterator[tuple[str, Floats, Ints, Ints]]  # a kind, its scores, their samples and partners


def _breaks(s: _Samples) -> Found:
    """One ID ends, and another starts where it was heading."""
    ends, starts = np.flatnonzero(s.is_last), np.flatnonzero(s.is_first)
    states = np.column_stack([s.xy.real, s.xy.imag, s.times * np.median(s.sizes) * DRIFT])
    count = min(BREAK_CANDIDATES, len(starts))
    nearest = KDTree(states[starts]).query(states[ends], list(range(1, count + 1)))[1]
    a, b = ends.repeat(count), starts[np.ravel(nearest)]
    seconds = s.times[b] - s.times[a]
    is_possible = (s.ids[a] != s.ids[b]) & (seconds > -MAX_OVERLAP) & (seconds < MAX_BREAK)
    is_possible &= s.times[b] > s.times.min()
    a, b, seconds = a[is_possible], b[is_possible], seconds[is_possible]
    yield "break", np.exp(-s.miss(a, b) / 2 - np.abs(seconds) / (2 * MAX_BREAK)), b, a


def _swaps(s: _Samples) -> Found:
    """Two IDs come close, and each goes on about as the other was going."""
    here = np.flatnonzero(~s.is_last)
    size = np.median(s.sizes)
    states = np.column_stack([s.xy.real, s.xy.imag, s.times // SAMPLE_SECONDS * size * 1e3])[here]
    gaps, nearest = KDTree(states, balanced_tree=False).query(
        states, [2], distance_upper_bound=3 * size
    )
    is_near = np.ravel(gaps) < NEAR * s.sizes[here]
    a, b = here[is_near], here[np.ravel(nearest)[is_near]]
    a, b = a[s.ids[a] != s.ids[b]], b[s.ids[a] != s.ids[b]]
    kept, swapped = s.miss(a, a + 1) + s.miss(b, b + 1), s.miss(a, b + 1) + s.miss(b, a + 1)
    odds = np.exp(((kept - swapped) / 2).clip(-30, 30))
    yield "swap", odds / (1 + odds), a + 1, b + 1


def _within(s: _Samples) -> Found:
    """An ID leaps, as to another object; or it is gone again at once."""
    here = np.flatnonzero(~s.is_last)
    surprise = s.miss(here, here + 1) + 2 * (s.times[here + 1] - s.times[here] - SAMPLE_SECONDS)
    yield "jump", surprise.clip(0) / (surprise.clip(0) + 8), here + 1, here + 1
    first, last = np.flatnonzero(s.is_first), np.flatnonzero(s.is_last)
    seconds = s.times[last] - s.times[first]
    is_brief = seconds < BRIEF_SECONDS
    yield (
        "brief",
        0.3 * (1 - seconds[is_brief] / (2 * BRIEF_SECONDS)),
        first[is_brief],
        first[is_brief],
    )
