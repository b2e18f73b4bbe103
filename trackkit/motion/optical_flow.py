"""Camera motion from images."""

from typing import Any

import lazy_loader
import numpy as np
from pydantic import Field

from trackkit.core.arrays import Floats, Image, check_image
from trackkit.core.component import Component, Frame
from trackkit.core.table import TrackTable

cv2: Any = lazy_loader.load("cv2")  # trackers that see no images should not wait for it

MIN_POINTS = 12
MIN_AGREEMENT = 0.3  # of the followed corners; below it the images show different scenes


class OpticalFlow(Component):
    """Estimates each frame's warp (shift, rotation, zoom) from corners in the background.

    It acts when `update` gets an image and no warp. Where two images cannot be related (a black
    frame, a cut, another resolution) the camera is taken as still.
    """

    max_corners: int = Field(default=200, ge=MIN_POINTS)
    working_size: int = Field(default=640, ge=64)  # larger images are shrunk to this many pixels

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        if frame.image is not None:
            check_image(frame.image)

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        previous = tracks.memory.pop("flow_image", None)
        previous_size = tracks.memory.pop("flow_size", ())
        if frame.image is None:
            return
        size = np.array(frame.image.shape[:2])
        scale = min(1.0, self.working_size / size.max())
        current = _small_grey(frame.image, scale)
        tracks.memory.update(flow_image=current, flow_size=size)
        if frame.warp is None and previous is not None and np.array_equal(previous_size, size):
            warp = self._estimate(previous, current, tracks["seen_xyxy"] * scale)
            if warp is not None:
                warp[:, 2] /= scale
                frame.warp = warp

    def _estimate(self, previous: Image, current: Image, objects: Floats) -> Floats | None:
        background = np.full_like(previous, 255)
        for x1, y1, x2, y2 in np.nan_to_num(objects).clip(0).astype(int).tolist():
            background[y1:y2, x1:x2] = 0
        corners = cv2.goodFeaturesToTrack(previous, self.max_corners, 0.01, 10, mask=background)
        if corners is None or len(corners) < MIN_POINTS or current.std() < 1:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            previous, current, corners, None, winSize=(15, 15)
        )
        found = found.ravel() == 1
        if found.sum() < MIN_POINTS:
            return None
        warp, agree = cv2.estimateAffinePartial2D(
            corners[found], moved[found], ransacReprojThreshold=2.0
        )
        if warp is None or agree.sum() < max(MIN_POINTS, MIN_AGREEMENT * found.sum()):
            return None
        return np.array(warp, np.float64) if 0.5 < np.linalg.det(warp[:, :2]) < 2 else None


def _small_grey(image: Image, scale: float) -> Image:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    size = [max(1, round(side * scale)) for side in reversed(grey.shape)]
    return np.array(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
