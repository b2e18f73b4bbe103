"""A decoded frame whose pixels are converted only if they are used."""

from collections.abc import Callable
from functools import partial
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from trackkit.core.arrays import Image

CELL = 8  # pixels along each side of one in a thumbnail
# A cell has changed if it differs by so many times the usual difference, within these levels.
NOISE_FACTOR, CHANGE_LEVELS = 5.0, (8, 24)
Size = tuple[int, int]


class Picture:
    """`convert` gives the BGR image of this `size`, and `shrink` its thumbnail."""

    __slots__ = ("_image", "_thumbnail", "size")

    def __init__(
        self, size: Size, convert: Callable[[], Image], shrink: Callable[[], Image]
    ) -> None:
        self.size = size
        self._image: Image | Callable[[], Image] = convert
        self._thumbnail: Image | Callable[[], Image] = shrink

    @classmethod
    def of(cls, image: Image) -> Self:
        return cls((image.shape[1], image.shape[0]), lambda: image, partial(thumbnail_of, image))

    def image(self) -> Image:
        if callable(self._image):
            self._image = self._image()
        return self._image

    def thumbnail(self) -> Image:
        if callable(self._thumbnail):
            self._thumbnail = self._thumbnail()
        return self._thumbnail


def thumbnail_size(width: int, height: int) -> Size:
    return max(width // CELL, 1), max(height // CELL, 1)


def thumbnail_of(image: Image) -> Image:
    size = thumbnail_size(image.shape[1], image.shape[0])
    return cast(Image, cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def changed_cells(before: Image, after: Image) -> NDArray[np.bool]:
    """Where two thumbnails differ by more than their noise, in any colour."""
    if before.shape != after.shape:
        return np.ones(after.shape[:2], bool)
    blue, green, red = cv2.split(cv2.absdiff(before, after))
    change = np.maximum(np.maximum(blue, green), red)
    return np.asarray(change > np.clip(NOISE_FACTOR * np.median(change[::4, ::4]), *CHANGE_LEVELS))
