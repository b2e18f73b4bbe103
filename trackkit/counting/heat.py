"""Where objects pass, and where they stay."""

from typing import Any

import numpy as np

PRESENCE, DWELL = range(2)
CELLS = 240  # along the longer side


class HeatGrid:
    """Square cells over x_min, y_min, x_max, y_max. Without those bounds it has none.

    Attributes:
        cells: (2, rows, columns): the passes through each, and the seconds spent in each.
        placement: x_min, y_min and a cell's side.
    """

    def __init__(self, bounds: Any = None) -> None:
        has_bounds = bounds is not None and np.isfinite(bounds).all()
        low, high = np.reshape(bounds if has_bounds else [0, 0, 1, 1], (2, 2)).astype(float)
        side = max((high - low).max(), 1e-6) / CELLS
        columns, rows = np.ceil((high - low) / side).clip(1, CELLS).astype(int) * has_bounds
        self.cells, self.placement = np.zeros((2, rows, columns)), np.append(low, side)

    def area(self) -> Any:
        """(2, 2): its lowest and its highest corner."""
        low, side = self.placement[:2], self.placement[2]
        return np.array([low, low + side * np.array(self.cells.shape[:0:-1])])
