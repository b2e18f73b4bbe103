"""Many positive values in bounded memory."""

from dataclasses import dataclass, field
from math import isfinite, log, nan

import numpy as np

from trackkit.core.arrays import Floats

PRECISION, SMALLEST = 0.002, 1e-3  # values are kept to this share of themselves, from this up


@dataclass
class Distribution:
    """Its count and mean are exact. Values that are NaN are left out."""

    count: int = 0
    total: float = 0.0
    bins: dict[int, int] = field(default_factory=dict)

    def add(self, value: float) -> None:
        if isfinite(value):
            key = round(log(max(value, SMALLEST)) / PRECISION)
            self.count, self.total = self.count + 1, self.total + value
            self.bins[key] = self.bins.get(key, 0) + 1

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else nan

    def values(self) -> tuple[Floats, Floats]:
        """The distinct values in order, and how often each came."""
        keys, counts = np.reshape(sorted(self.bins.items()), (-1, 2)).T
        return np.exp(keys * PRECISION), counts

    def percentile(self, percent: float) -> float:
        """Interpolated between neighbours, as NumPy and spreadsheets do."""
        if not self.count:
            return nan
        values, counts = self.values()
        below, share = divmod(percent / 100 * (self.count - 1), 1)
        ranks = np.minimum([below, below + 1], self.count - 1)
        return float(values[counts.cumsum().searchsorted(ranks, "right")] @ (1 - share, share))
