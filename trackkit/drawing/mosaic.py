"""A site's views side by side, with one colour for each person, beside a floor plan."""

from collections.abc import Mapping
from math import ceil, sqrt
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.drawing.annotator import draw_box, draw_label
from trackkit.drawing.ground import GRID, TopDownView
from trackkit.drawing.plan import PlanPicture
from trackkit.geometry.camera import Camera

MAX_WIDTH, MAX_TILE_WIDTH, MIN_PLAN = 1440, 640, 480


class Mosaic:
    """Call it on every step. A view with no new frame keeps its last one."""

    def __init__(
        self,
        cameras: Mapping[str, Camera],
        area: Any = None,
        trail_length: int = 30,
        picture: PlanPicture | None = None,
        units: str = "m/s",
    ) -> None:
        self._cameras = dict(cameras)
        columns = 1 if len(cameras) <= 2 else ceil(sqrt(len(cameras)))
        rows = ceil(len(cameras) / columns)
        width, height = next(iter(cameras.values())).image_size
        tile_width = min(width, MAX_TILE_WIDTH, MAX_WIDTH // columns)
        self._tile = tile_width, max(1, round(tile_width * height / width))
        side = max(rows * self._tile[1], MIN_PLAN)
        self._views = np.zeros((side, columns * tile_width, 3), np.uint8)
        self._corners = {
            name: (k % columns * self._tile[0], k // columns * self._tile[1])
            for k, name in enumerate(cameras)
        }
        self.plan = TopDownView(side, trail_length, picture, units)
        self.plan.lay_floor(self._cameras, area)

    def __call__(
        self,
        people: Any,
        views: Mapping[str, tuple[Image | None, Floats, Any]],
        heatmap: Floats | None = None,
    ) -> Image:
        """`views` has each new frame, or None, with its boxes and their IDs."""
        width, height = self._tile
        for name, (image, xyxy, ids) in views.items():
            blank = np.full((height, width, 3), 40, np.uint8)
            tile: Any = (
                blank
                if image is None
                else cv2.resize(image, self._tile, interpolation=cv2.INTER_AREA)
            )
            scale = np.tile(np.divide(self._tile, self._cameras[name].image_size), 2)
            for box, person in zip(xyxy[ids >= 0] * scale, ids[ids >= 0].tolist(), strict=True):
                draw_box(tile, box, person, str(person), 1 + (width > 400))
            if name:
                draw_label(tile, name, (0, 0), GRID, 2)
            x, y = self._corners[name]
            self._views[y : y + height, x : x + width] = tile
        return np.hstack([self._views, self.plan(people, heatmap=heatmap)])
