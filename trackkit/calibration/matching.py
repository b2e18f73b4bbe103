"""Who in one view is who in another, given both on one floor and one clock."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from trackkit.calibration.tracklets import Samples
from trackkit.core.arrays import Ints
from trackkit.geometry.camera import Camera

MAX_STRETCH = 15.0  # metres of floor for a metre of apparent height; beyond, depth is a guess
VELOCITY_SECONDS = 0.8  # a difference in velocity counts as the distance it makes in this time
TICKS_APART = 1e4  # metres, so that the search never pairs different ticks
MIN_MATCHES, PARTNER_SHARE = 3, 0.3  # of a tracklet's matches, for one partner to be believed


@dataclass(frozen=True)
class Walks:
    """Samples on a floor. Positions and velocities are complex numbers, x + iy."""

    ticks: Ints
    tracklets: Ints
    xy: Any
    velocity: Any

    @classmethod
    def through(cls, camera: Camera, samples: Samples) -> Self:
        """Those that this camera places well."""
        before, now, after = (camera.to_ground(feet) @ (1, 1j) for feet in samples.feet)
        across, along = (
            np.abs(camera.to_ground(samples.feet[1] + step) @ (1, 1j) - now) for step in np.eye(2)
        )
        walks = cls(samples.ticks, samples.tracklets, now, (after - before) / samples.spans)
        return walks[np.isfinite(walks.velocity) & (along < MAX_STRETCH * across)]

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(
            self.ticks[rows], self.tracklets[rows], self.xy[rows], self.velocity[rows]
        )

    def states(self, later: int = 0) -> Any:
        """(N, 5) coordinates in which the same person's samples are near."""
        xy, drift = self.xy, VELOCITY_SECONDS * self.velocity
        time = TICKS_APART * (self.ticks + later)
        return np.column_stack([time, xy.real, xy.imag, drift.real, drift.imag])

    @cached_property
    def tree(self) -> Any:
        return KDTree(self.states(), balanced_tree=False, compact_nodes=False)


def nearest(ours: Walks, theirs: Walks, gate: float, later: int = 0) -> tuple[Ints, Ints]:
    """The rows of pairs within `gate` metres, with each sample in at most one."""
    gaps, others = theirs.tree.query(ours.states(later), distance_upper_bound=gate)
    rows = np.flatnonzero(np.isfinite(gaps))
    rows = rows[gaps[rows].argsort()]
    rows = rows[np.unique(others[rows], return_index=True)[1]]
    return rows, others[rows]


def matched(ours: Walks, theirs: Walks, gate: float) -> tuple[Walks, Walks]:
    """Pairs of samples whose tracklets keep company, and do not just pass."""
    rows, others = nearest(ours, theirs, gate)
    a, b = ours.tracklets[rows], theirs.tracklets[others]
    together = _occurrences(a * (b.max(initial=0) + 1) + b)
    fewest = np.minimum(_occurrences(a), _occurrences(b))
    kept = together >= np.maximum(MIN_MATCHES, PARTNER_SHARE * fewest)
    return ours[rows[kept]], theirs[others[kept]]


def overlap(ours: Walks, theirs: Walks) -> bool:
    """Whether the boxes around the two meet."""
    if not (len(ours) and len(theirs)):
        return False
    a, b = ours.tree, theirs.tree
    return bool(np.all(a.mins[:3] <= b.maxes[:3]) and np.all(b.mins[:3] <= a.maxes[:3]))


def _occurrences(values: Ints) -> Ints:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[which])


def thinned(count: int, most: int) -> Ints:
    """At most `most` rows, spread evenly."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(np.int64)
