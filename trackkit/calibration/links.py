"""Whether two views show the same people, and at what clock offset, from motion alone.

Any two moving samples of like speed imply an offset, a rotation and a shift, and vote for them
(a Hough transform). Each peak is refined by iterative closest points, with an affine map that
absorbs the unknown fields of view. It is then compared with chance: the same map at other offsets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import convolve1d
from scipy.spatial import KDTree
from scipy.special import rel_entr

from trackkit.calibration.matching import Walks, matched, nearest, thinned
from trackkit.calibration.tracklets import TICK
from trackkit.core.arrays import Floats

MIN_SPEED, MAX_SPEED_RATIO = 0.35, 1.7  # metres a second; and between the two of a vote
MAX_VOTES, MAX_TESTED = 400_000, 1500
TURNS, CELL, MAX_CELLS = 12, 1.5, 24  # of the votes: rotations; metres; cells along a side
PEAKS = 6
ICP_GATES = 1.5, 1.2, 1.0, 1.0, 0.8, 0.8, 0.8  # metres, in each round
STIFFNESS = 4.0  # square metres of samples that the pull towards a rigid map is worth
RIVAL_METRES, RIVAL_SECONDS = 3.0, 2.0  # from the best link, for another to count against it
CHANCE_SECONDS = -13, -8, -5, 5, 8, 13
SHARED_METRES = 0.5  # floor this near to someone whom the other view saw counts as shared
TRIAL_SECONDS = 2.0  # of a path, that count as one independent test of a link


@dataclass(frozen=True)
class Link:
    """Two views' samples of the same people, each on its own floor and by its own clock."""

    ours: Walks
    theirs: Walks
    offset: float  # seconds to add to our times, to get theirs
    evidence: float  # the log-likelihood ratio against chance, or against the best rival link
    share: float  # of the people on shared floor who are matched, beyond chance

    def reversed(self) -> "Link":
        return Link(self.theirs, self.ours, -self.offset, self.evidence, self.share)


class _Map(NamedTuple):
    """z goes to turn z + shear conj(z) + shift, and time to time + offset."""

    turn: complex
    shear: complex
    shift: complex
    offset: float

    def applied(self, walks: Walks) -> Walks:
        later = round(self.offset / TICK)
        xy = walks.xy + walks.velocity * (later * TICK - self.offset)
        xy, velocity = (self.turn * z + self.shear * z.conj() for z in (xy, walks.velocity))
        return Walks(walks.ticks + later, walks.tracklets, xy + self.shift, velocity)


def best_link(ours: Walks, theirs: Walks, max_offset: float) -> Link | None:
    """The likeliest one, however unlikely."""
    moving = walkers(ours), walkers(theirs)
    if not all(map(len, moving)):
        return None
    few = moving[0][thinned(len(moving[0]), MAX_TESTED)]
    guesses = _peaks(moving[0], moving[1], round(max_offset / TICK))
    maps = [_refined(guess, few, theirs) for guess in guesses]
    maps = [each for each in maps if abs(each.shear) < abs(each.turn)]  # the others mirror
    tested = [(*against_chance(each.applied(few), theirs), k) for k, each in enumerate(maps)]
    if not tested:
        return None
    evidence, share, best = max(tested)
    # People who walk in circles, or all one way, fit several links.
    evidence -= max((e for e, _, k in tested if _differ(maps[k], maps[best], few)), default=0)
    a, b = matched(maps[best].applied(ours), theirs, ICP_GATES[-1])
    own_ticks = a.ticks - round(maps[best].offset / TICK)
    keys = ours.tracklets * 2**32 + ours.ticks  # ascending, as samples come
    rows = keys.searchsorted(a.tracklets * 2**32 + own_ticks)
    return Link(ours[rows], b, maps[best].offset, evidence * len(moving[0]) / len(few), share)


def walkers(walks: Walks) -> Walks:
    return walks[np.abs(walks.velocity) > MIN_SPEED]


def _differ(a: _Map, b: _Map, walks: Walks) -> bool:
    apart = np.median(np.abs(a.applied(walks).xy - b.applied(walks).xy))
    return bool(apart > RIVAL_METRES or abs(a.offset - b.offset) > RIVAL_SECONDS)


def _votes(ours: Walks, theirs: Walks, reach: int) -> tuple[Walks, Walks]:
    """The pairs of like speed that are at most `reach` ticks apart."""
    theirs = theirs[theirs.ticks.argsort()]
    first, last = theirs.ticks.searchsorted([ours.ticks - reach, ours.ticks + reach + 1])
    voters = thinned(len(ours), len(ours) * MAX_VOTES // max((last - first).sum(), 1) + 1)
    counts = (last - first)[voters]
    rows = voters.repeat(counts)
    others = np.arange(len(rows)) + (first[voters] - counts.cumsum() + counts).repeat(counts)
    ratio = np.abs(ours.velocity)[rows] / np.abs(theirs.velocity)[others]
    is_alike = np.maximum(ratio, 1 / ratio) < MAX_SPEED_RATIO
    return ours[rows[is_alike]], theirs[others[is_alike]]


def _peaks(ours: Walks, theirs: Walks, reach: int) -> Iterator[_Map]:
    a, b = _votes(ours, theirs, reach)
    if not len(a):
        return
    angles = np.angle(b.velocity / a.velocity)
    centres = b.xy - np.exp(1j * angles) * (a.xy - ours.xy.mean()) - theirs.xy.mean()
    cell = max(CELL, 2 * np.percentile(np.abs(centres), 95) / MAX_CELLS)
    bins = [
        b.ticks - a.ticks + reach,
        (angles / (2 * np.pi) * TURNS) % TURNS,
        *((side / cell + MAX_CELLS / 2) for side in (centres.real, centres.imag)),
    ]
    shape = 2 * reach + 1, TURNS, MAX_CELLS, MAX_CELLS
    cells = np.array([k.astype(int).clip(0, n - 1) for k, n in zip(bins, shape, strict=True)])
    counts = np.bincount(np.ravel_multi_index(tuple(cells), shape), minlength=np.prod(shape))
    votes = counts.reshape(shape).astype(np.float32)
    for axis in 1, 2, 3:
        votes = convolve1d(votes, [0.5, 1, 0.5], axis, mode="wrap" if axis == 1 else "constant")
    # Where everyone takes one route, its map gets votes at every offset.
    usual = votes.mean(axis=0)
    excess = (votes - usual) / np.sqrt(usual + 1)
    for _ in range(PEAKS):
        peak = np.array(np.unravel_index(excess.argmax(), shape))
        apart = np.abs(cells - peak[:, None])
        is_near = (apart[0] == 0) & ((apart[1] + 1) % TURNS <= 2) & (apart[2:] <= 1).all(axis=0)
        if is_near.any():
            yield _fitted(a[is_near], b[is_near])
        turns = (peak[1] + np.arange(-1, 2)) % TURNS
        time, _, x, y = (slice(max(k - 2, 0), k + 3) for k in peak)
        excess[time, turns, x, y] = 0


def _fitted(ours: Walks, theirs: Walks, guess: _Map | None = None) -> _Map:
    """By least squares. Without a `guess`, it keeps the ticks' own offset."""
    offset = TICK * float(theirs.ticks[0] - ours.ticks[0])
    turn = np.exp(1j * np.angle(np.vdot(ours.velocity, theirs.velocity)))
    centre, ones = ours.xy.mean(), np.ones(len(ours))
    lag = 0 * ones if guess is None else -theirs.velocity
    xy, velocity = ours.xy - centre, ours.velocity
    design = np.vstack([
        np.column_stack([xy, xy.conj(), ones, lag]),
        np.column_stack([velocity, velocity.conj(), 0 * ones, 0 * ones]),
        np.diag(np.sqrt([STIFFNESS, STIFFNESS, 0, 1])),
    ])  # fmt: skip
    target = np.concatenate([theirs.xy, theirs.velocity, [np.sqrt(STIFFNESS) * turn, 0, 0, 0]])
    turn, shear, shift, lag = np.linalg.lstsq(design, target)[0]
    return _Map(turn, shear, shift - turn * centre - shear * centre.conj(), offset + lag.real)


def _refined(guess: _Map, ours: Walks, theirs: Walks) -> _Map:
    for gate in ICP_GATES:
        rows, others = nearest(guess.applied(ours), theirs, gate)
        guess = _fitted(ours[rows], theirs[others], guess) if len(rows) else guess
    return guess


def against_chance(ours: Walks, theirs: Walks) -> tuple[float, float]:
    """The evidence and the share of a `Link`."""
    gaps = KDTree(_points(theirs.xy)).query(_points(ours.xy), distance_upper_bound=SHARED_METRES)[0]
    is_in_time = (theirs.ticks.min() <= ours.ticks) & (ours.ticks <= theirs.ticks.max())
    ours = ours[np.isfinite(gaps) & is_in_time]
    found, *by_chance = (
        (len(nearest(ours, theirs, ICP_GATES[-1], round(seconds / TICK))[0]) + 1) / (len(ours) + 10)
        for seconds in (0, *CHANCE_SECONDS)
    )
    chance = float(np.mean(by_chance))
    divergence = rel_entr([found, 1 - found], [chance, 1 - chance]).sum() * (found > chance)
    return divergence * len(ours) * TICK / TRIAL_SECONDS, (found - chance) / (1 - chance)


def _points(xy: Any) -> Floats:
    return np.column_stack([xy.real, xy.imag])
