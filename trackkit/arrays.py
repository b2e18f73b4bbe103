"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Image = NDArray[np.uint8]  # (height, width, 3), BGR
Records = NDArray[Any]  # a structured array: how settings reach a kernel
Record = Any  # one element of Records
