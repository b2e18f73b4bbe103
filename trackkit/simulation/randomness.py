"""Random values and processes that the simulator is built from."""

from math import exp, log, sqrt

import numpy as np
from scipy.signal import lfilter

from trackkit.core.arrays import Floats


class Random(np.random.Generator):
    def __init__(self, seed: int | tuple[int, ...]) -> None:
        super().__init__(np.random.PCG64(seed))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return exp(self.uniform(log(low), log(high)))

    def sometimes(self, probability: float, low: float, high: float) -> float:
        """A `scale` with this probability, and otherwise 0."""
        return self.scale(low, high) if self.chance(probability) else 0.0

    def drift(self, shape: tuple[int, ...], steps: float) -> Floats:
        """Unit normal noise that stays correlated for so many steps along the first axis."""
        kept, noise = exp(-1 / steps), self.normal(size=shape)
        noise[1:] *= sqrt(1 - kept * kept)
        return np.asarray(lfilter([1.0], [1.0, -kept], noise, axis=0))

    def sway(self, shape: tuple[int, ...], steps: float) -> Floats:
        """The same, but smooth: its slope is correlated too."""
        kept, lead = exp(-2 / steps), min(int(3 * steps) + 1, 300)
        rough = self.drift((shape[0] + lead, *shape[1:]), steps / 2)
        smooth = lfilter([1 - kept], [1.0, -kept], rough, axis=0, zi=kept * rough[:1])[0]
        return np.asarray(smooth[lead:] * sqrt(1 + kept * kept))
