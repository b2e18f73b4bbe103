"""The cross-video paper's match: appearance times a normal density of the ground distance."""

from collections.abc import Iterator
from math import inf, sqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.association import program
from trackkit.association.cost import Context, Cost
from trackkit.association.reach import EVERYWHERE, Reach
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records, as_floats
from trackkit.core.errors import InputError
from trackkit.core.jit import kernel
from trackkit.geometry.gaussian import excess_cost


class CoordinateConstraint(Cost):
    """A normal model of the distance d between two ground positions of one person, in metres.

    As a cost it is ((d - mean) / deviation)^2 / 2, and 0 below the mean. Called, it gives the
    paper's scores. The defaults are the paper's.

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

    def instructions(self, context: Context) -> Iterator[Records]:
        op = program.COORDINATE_CONSTRAINT
        yield program.instruction(op, value=self.mean, weight=self.deviation)

    def reach(self, limit: float) -> Reach:
        metres = self.mean + self.deviation * sqrt(2 * max(limit, 0.0))
        return EVERYWHERE if limit == inf else Reach(distance=metres, column=c.GROUND_X)

    def __call__(self, ours: ArrayLike, theirs: ArrayLike, similarity: ArrayLike = 1.0) -> Floats:
        """The score of every pair of (N, 2) and (M, 2) positions, as (N, M). Higher is better."""
        offsets = as_floats("ours", ours)[:, None] - as_floats("theirs", theirs)
        gaps = np.linalg.norm(offsets, axis=-1)
        _to_costs(gaps.reshape(-1), self.mean, self.deviation)
        density = np.exp(-gaps) / (self.deviation * np.sqrt(2 * np.pi))
        return np.asarray(density * as_floats("similarity", similarity))


@kernel
def _to_costs(gaps: Floats, mean: float, deviation: float) -> None:
    """Replace each of (N,) distances by its cost."""
    for k in range(len(gaps)):
        gaps[k] = excess_cost(gaps[k], mean, deviation)
