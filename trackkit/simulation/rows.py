"""The rows of a simulated detector's output, and the noise that their errors are made of."""

from dataclasses import dataclass

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.simulation.randomness import Random

# The box comes first. OBJECT is the true ID, or NOBODY for a false or second box.
SCORE, CLASS, FRAME, OBJECT = 4, 5, 6, 7
NOBODY = -1
NOISE_STREAMS = 96  # objects that far apart in number share one


@dataclass(frozen=True)
class Footage:
    random: Random
    image: Floats  # width and height
    frames: int
    dt: float

    def drift(self, rows: Floats, count: int, seconds: float) -> Floats:
        """(N, count) unit noise that persists for each row's object."""
        keys = np.unique(rows[:, OBJECT], return_inverse=True)[1] % NOISE_STREAMS
        shape = self.frames, int(keys.max(initial=0)) + 1, count
        values = self.random.drift(shape, seconds / self.dt)
        return np.asarray(values[rows[:, FRAME].astype(int), keys])

    def trait(self, keys: Floats | Ints, count: int = 1) -> Floats:
        """(N, count) unit noise that is the same for equal keys."""
        distinct, index = np.unique(keys, return_inverse=True)
        return self.random.normal(size=(len(distinct), count))[index]


def sizes_of(rows: Floats) -> Floats:
    """(N, 4): width, height, width, height."""
    return np.tile(rows[:, 2:4] - rows[:, :2], 2)
