"""A rectangle of floor, as a validated setting."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator


def _ordered(area: tuple[float, ...]) -> tuple[float, ...]:
    if not (area[0] < area[2] and area[1] < area[3]):
        raise ValueError("expected x_min, y_min, x_max, y_max, in metres")
    return area


Area = Annotated[
    tuple[float, float, float, float],
    BeforeValidator(lambda corners: np.ravel(corners).tolist()),
    AfterValidator(_ordered),
]
