"""A floor plan: the ground from above, with numbered axes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.drawing.annotator import FONT
from trackkit.drawing.outlines import FAR
from trackkit.geometry.camera import Camera

X_AXIS, Y_AXIS = (60, 60, 255), (60, 220, 60)
FLOOR, IN_VIEW, RULING, EDGE = (30, 30, 30), (55, 55, 55), (80, 80, 80), (170, 170, 170)
LABEL = 235, 235, 235
MAX_TICKS, MARGIN = 12, 1.12  # the plan's side, over that of its area
PICTURE_BRIGHTNESS = 0.55  # so that tracks and numbers show on a white plan


@dataclass(frozen=True, eq=False)
class PlanPicture:
    image: Image
    area: tuple[float, float, float, float]  # that it shows: x_min, y_min, x_max, y_max in metres


class FloorPlan:
    """A square image of this area, or of the picture's, or else of all that the cameras see."""

    def __init__(
        self,
        size: int,
        cameras: Mapping[str, Camera],
        area: Any = None,
        picture: PlanPicture | None = None,
    ) -> None:
        views = [seen for camera in cameras.values() if len(seen := camera.ground_in_view())]
        shown = picture.area if picture else area
        points = (
            np.vstack(views or [5.0 * np.array([[-1, -1], [1, 1]])])
            if shown is None
            else np.reshape(shown, (2, 2))
        )
        low, high = points.min(axis=0), points.max(axis=0)
        self.area = np.array([low, high]) if area is None else np.reshape(area, (2, 2))
        self._size, self._span = size, MARGIN * max((high - low).max(), 1e-3)
        self._centre = (low + high) / 2
        # Some ground frames are mirror images of the view from above; the plan never is.
        self._up = next((-camera.handedness for camera in cameras.values()), -1)
        self.image: Image = np.full((size, size, 3), FLOOR, np.uint8)
        for seen in views:
            outline = cv2.convexHull(self.to_plan(seen).clip(-FAR, FAR).astype(np.int32))
            cv2.fillConvexPoly(self.image, outline, IN_VIEW)
        if picture:
            self._lay(picture)
        self._rule(lines=picture is None)

    def to_plan(self, points: Floats) -> Floats:
        scale = self._size / self._span
        return np.asarray((points - self._centre) * (1, self._up) * scale + self._size / 2)

    def from_plan(self, pixels: Floats) -> Floats:
        scale = self._size / self._span
        return np.asarray((pixels - self._size / 2) / scale * (1, self._up) + self._centre)

    def warped(self, cells: Any, area: Floats) -> Any:
        """An array over this area, with rows along y, in the plan's pixels."""
        low, high = self.to_plan(area)
        dx, dy = (high - low) / cells.shape[1::-1]
        affine = np.array([[dx, 0, low[0] + dx / 2], [0, dy, low[1] + dy / 2]])
        return cv2.warpAffine(cells, affine, (self._size, self._size))

    def _lay(self, picture: PlanPicture) -> None:
        corners = self.to_plan(np.reshape(picture.area, (2, 2)))
        (left, top), (right, bottom) = np.sort(corners, axis=0).round().astype(int).tolist()
        size = max(right - left, 1), max(bottom - top, 1)
        fitted = cv2.resize(picture.image, size, interpolation=cv2.INTER_AREA)
        self.image[top : top + size[1], left : left + size[0]] = fitted * PICTURE_BRIGHTNESS

    def _rule(self, lines: bool) -> None:
        """The axes pass through the true origin. Metres are numbered along two edges."""
        size, power = self._size, 10 ** np.floor(np.log10(self._span / MAX_TICKS))
        step = next(k * power for k in (1, 2, 5, 10) if self._span / (k * power) <= MAX_TICKS)
        scale, labels = max(size / 1500, 0.33), []
        for k in range(-MAX_TICKS, MAX_TICKS + 1):
            place = (np.round(self._centre / step) + k) * step + 0.0
            x, y = self.to_plan(place).round().astype(int).tolist()
            reach = size if lines else size // 100
            for value, ends, axis in (
                (place[0], ((x, size), (x, size - reach)), Y_AXIS),
                (place[1], ((0, y), (reach, y)), X_AXIS),
            ):
                is_axis = abs(value) < step / 2
                whole = ((x, 0), (x, size)) if axis is Y_AXIS else ((0, y), (size, y))
                start, end = whole if is_axis else ends
                cv2.line(self.image, start, end, axis if is_axis else RULING)
            labels += [(f"{place[0]:.10g}", (x + 3, size - 5))] * (x > size // 15)
            labels += [(f"{place[1]:.10g}", (3, y - 3))] * (size // 15 < y < size - size // 25)
        labels.append(
            (
                "metres: x along, y up" if self._up < 0 else "metres: x along, y down",
                (3, size // 30),
            )
        )
        for text, corner in labels:
            cv2.putText(self.image, text, corner, FONT, scale, LABEL, 1, cv2.LINE_AA)
