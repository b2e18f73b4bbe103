"""How well each two cameras have agreed on where people stand, over a whole run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trackkit.core.arrays import Floats, Ints

MIN_GAP, MAX_GAP, BINS = 0.02, 20.0, 120  # of the histograms, evenly in the logarithm of metres
MIN_SAMPLES = 20  # for each pair of cameras
BAD_METRES, BAD_RATIO = 0.5, 1.4  # a camera is named if it is this far off, and worse than others


@dataclass(frozen=True)
class Agreement:
    """How far sure boxes' feet were from the nearest in another view of that ground."""

    names: Sequence[str]
    pairs: Ints  # (P, 2) numbers of cameras
    histograms: Floats  # (P, BINS)

    def medians(self) -> dict[tuple[str, str], float]:
        """Metres, for the pairs that have seen enough people in common."""
        edges, medians = np.geomspace(MIN_GAP, MAX_GAP, BINS + 1)[1:], {}
        for pair, below in zip(self.pairs, self.histograms.cumsum(axis=1), strict=True):
            if below[-1] >= MIN_SAMPLES:
                a, b = sorted(self.names[k] for k in pair)
                medians[a, b] = float(np.interp(below[-1] / 2, below, edges))
        return medians

    def suspects(self) -> list[str]:
        """The cameras that agree well with no other, although others agree better."""
        medians, named = self.medians(), []
        for name in sorted(self.names):
            ours = [gap for pair, gap in medians.items() if name in pair]
            others = [gap for pair, gap in medians.items() if name not in pair]
            usual = min(float(np.median(others)), BAD_METRES) if others else BAD_METRES
            if ours and min(ours) > max(BAD_METRES, BAD_RATIO * usual):
                named.append(name)
        return named

    def loners(self) -> list[str]:
        """The cameras that could be compared with no other."""
        return sorted(set(self.names) - {name for pair in self.medians() for name in pair})
