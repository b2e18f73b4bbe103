"""A detector without weights, for fixed cameras."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from typing import Self

import cv2
import numpy as np

from trackkit.core.arrays import Image
from trackkit.data.detections import Detections
from trackkit.detectors.adapter import Adapter

WORKING_SIZE = 800  # larger images are shrunk to this many pixels
SOLID_FILL = 0.5  # a blob that fills this much of its box is solid
WHOLE_AREA = 0.7  # and one with this much of the median area is whole
MAX_AREA = 0.5  # of the image; a larger blob is a change of light, or the first frame
FOREGROUND = 255  # shadows are marked lower


class MotionDetector(Adapter):
    """Finds what moves, by background subtraction (MOG2).

    Objects that touch come out as one box, and one that stands still fades into the background.

    Args:
        min_area: the smallest blob, as a fraction of the image.
        history: the frames over which the background is learnt.
    """

    class_names = ("object",)
    has_memory = True

    def __init__(self, min_area: float = 0.0005, history: int = 500) -> None:
        self._min_area, self._history = min_area, history
        self._forget()

    def fresh(self) -> Self:
        other = copy(self)
        other._forget()
        return other

    def _forget(self) -> None:
        self._count = 0
        self._areas: deque[float] = deque(maxlen=500)
        self._background = cv2.createBackgroundSubtractorMOG2(self._history, varThreshold=25)

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        return [self._next(image) for image in images]

    def _next(self, image: Image) -> Detections:
        scale = min(1.0, WORKING_SIZE / max(image.shape[:2]))
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        # OpenCV's own schedule starts so fast that slow objects melt away in the first seconds.
        self._count += 1
        rate = 1 / min(self._history, 100 + 2 * self._count)
        mask = (self._background.apply(small, learningRate=rate) == FOREGROUND).astype(np.uint8)
        cleaned = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        joined = cv2.morphologyEx(cleaned, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        blobs = np.asarray(cv2.connectedComponentsWithStats(joined)[2][1:], np.float64)
        share = blobs[:, cv2.CC_STAT_AREA] / mask.size
        blobs = blobs[(share >= self._min_area) & (share <= MAX_AREA)]
        corners, sizes = blobs[:, :2], blobs[:, 2:4]
        fill = blobs[:, cv2.CC_STAT_AREA] / sizes.prod(axis=1)
        xyxy = np.hstack([corners, corners + sizes]) / scale
        # A blob much smaller than usual is most likely a piece of something half hidden.
        self._areas.extend(blobs[:, cv2.CC_STAT_AREA])
        whole = WHOLE_AREA * np.median(self._areas) if self._areas else 1.0
        size = np.minimum(blobs[:, cv2.CC_STAT_AREA] / whole, 1.0)
        return Detections(xyxy, np.minimum(fill / SOLID_FILL, 1.0) * size)
