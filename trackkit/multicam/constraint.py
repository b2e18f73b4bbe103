"""The cross-video paper's match: appearance times a normal density of the ground distance."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.arrays import Floats, as_floats
from trackkit.errors import InputError
from trackkit.jit import inline, kernel
from trackkit.part import Part


class CoordinateConstraint(Part):
    """How far apart two cameras place one person, in metres. The defaults are the paper's.

    >>> scores = CoordinateConstraint()([[0, 0]], [[0.1, 0], [2, 0]], similarity=[[0.4, 0.9]])
    >>> int(scores.argmax())
    0
    """

    mean: NonNegativeFloat = 0.20
    deviation: PositiveFloat = 0.15

    @classmethod
    def fit(cls, ours: ArrayLike, theirs: ArrayLike) -> Self:
        """From (N, 2) positions of the same people in two cameras."""
        gaps = np.linalg.norm(as_floats("ours", ours) - as_floats("theirs", theirs), axis=-1)
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) < 2:
            raise InputError("Fitting the error model takes two or more pairs of positions.")
        return cls(mean=gaps.mean(), deviation=max(gaps.std(ddof=1), 1e-3))

    def __call__(self, ours: ArrayLike, theirs: ArrayLike, similarity: ArrayLike = 1.0) -> Floats:
        """The score of every pair of (N, 2) and (M, 2) positions, as (N, M). Higher is better."""
        offsets = as_floats("ours", ours)[:, None] - as_floats("theirs", theirs)
        gaps = np.linalg.norm(offsets, axis=-1)
        _to_shortfalls(gaps.reshape(-1), self.mean, self.deviation)
        density = np.exp(-gaps) / (self.deviation * np.sqrt(2 * np.pi))
        return np.asarray(density * as_floats("similarity", similarity))


@inline
def shortfall(gap: float, mean: float, deviation: float) -> float:
    """Minus the log of the density over its peak. A gap below the mean is as good as the mean."""
    return 0.0 if gap < mean else 0.5 * ((gap - mean) / deviation) ** 2


@kernel
def _to_shortfalls(gaps: Floats, mean: float, deviation: float) -> None:
    for k in range(len(gaps)):
        gaps[k] = shortfall(gaps[k], mean, deviation)
