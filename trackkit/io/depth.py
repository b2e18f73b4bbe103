"""Images of more than 8 bits, such as 12-bit, thermal and float data, made 8-bit BGR."""

from collections.abc import Iterable
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from trackkit.core.arrays import Image

SAMPLE_FRAMES = 8  # spread over a recording, to find its range
CLIPPED_PERCENT = 0.1  # of the pixels at each end, so that dead pixels do not set the range


class ContrastStretch:
    """Maps one range of values to 0..255 for a whole source, so that it does not flicker.

    The range is that of `samples` and of the first image with any contrast. `samples` is read
    only if an image needs it: 8-bit images keep their values.
    """

    def __init__(self, samples: Iterable[NDArray[Any]] = ()) -> None:
        self._samples = iter(samples)
        self._range: tuple[float, float] | None = None

    def __call__(self, pixels: NDArray[Any]) -> Image:
        if pixels.dtype != np.uint8:
            pixels = self._stretched(pixels)
        if pixels.ndim == 2 or pixels.shape[2] < 3:
            return cast(Image, cv2.cvtColor(np.atleast_3d(pixels)[..., 0], cv2.COLOR_GRAY2BGR))
        return np.ascontiguousarray(pixels[..., :3])

    def _stretched(self, pixels: NDArray[Any]) -> Image:
        if self._range is None:
            ranges = [*map(_range_of, self._samples), _range_of(pixels)]
            if not (ends := [end for found in ranges for end in found]):
                return np.zeros(pixels.shape, np.uint8)
            self._range = min(ends), max(ends)
        low, high = self._range
        scaled = (np.clip(pixels.astype(float), low, high) - low) * (255 / (high - low))
        return cast(Image, np.nan_to_num(scaled).round().astype(np.uint8))


def _range_of(pixels: NDArray[Any]) -> tuple[float, ...]:
    """Its low and high values, or nothing if it has no contrast or has 8 bits."""
    colours = np.atleast_3d(pixels)[..., :3]
    values = colours[np.isfinite(colours)].astype(float)
    if values.size and pixels.dtype != np.uint8:
        for clipped in (CLIPPED_PERCENT, 0):  # a small object may be all the contrast there is
            low, high = np.percentile(values, [clipped, 100 - clipped])
            if low < high:
                return float(low), float(high)
    return ()
