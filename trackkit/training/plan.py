"""How one round of fitting goes. It needs no torch."""

from dataclasses import dataclass

BATCH = 2048  # examples in a step


@dataclass(frozen=True)
class Plan:
    steps: int
    rates: tuple[float, float]  # the learning rate at its start and at its end
    seed: int
    noise: float = 0.2  # added to the standardized features, since real footage differs
    decay: float = 0.15  # of the weights
