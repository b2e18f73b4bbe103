"""A study's pictures: its shapes, paths and heatmaps, on the frame or on the floor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.counting.heat import DWELL, HeatGrid
from trackkit.counting.setting import Setting
from trackkit.counting.study import Study
from trackkit.drawing.annotator import colour_of, draw_label
from trackkit.drawing.ground import draw_path
from trackkit.drawing.plan import FLOOR, FloorPlan, PlanPicture
from trackkit.drawing.shapes import Mapper, draw_shapes

MAX_WIDTH, PLAN_SIZE = 1280, 900
BLUR_CELLS, HOTTEST_PERCENTILE, OPACITY = 2.0, 99.5, 0.8
PLAN_BORDER = 0.15  # of the tracks' extent


@dataclass(frozen=True)
class Surface:
    """What is drawn on."""

    study: Study
    background: Image
    grid: HeatGrid
    columns: slice  # of a path's points
    to_canvas: Mapper
    warp: Callable[[Any], Any]  # from the grid's cells
    shape_mappers: tuple[Mapper | None, Mapper | None]  # from the ground, and from pixels

    def shapes(self) -> Image:
        return self._with_shapes(self.background.copy())

    def paths(self) -> Image:
        canvas, ledger = self.background // 2, self.study.ledger
        for track, path in [*ledger.paths, *((k, r.path) for k, r in ledger.records.items())]:
            pixels = self.to_canvas(np.array(path)[:, self.columns])
            draw_path(canvas, pixels, colour_of(track), 1 + (len(ledger.paths) < 100))
        return self._with_shapes(canvas, labels=False)

    def heatmap(self, layer: int) -> Image:
        heat = cv2.GaussianBlur(self.grid.cells[layer], (0, 0), BLUR_CELLS)
        top = np.percentile(heat[heat > 0], HOTTEST_PERCENTILE) if heat.any() else 1.0
        shares = self.warp(np.sqrt((heat / top).clip(0, 1)).astype(np.float32))
        colours = cv2.applyColorMap((255 * shares).astype(np.uint8), cv2.COLORMAP_TURBO)
        opacity = OPACITY * np.minimum(3 * shares, 1)[..., None]
        canvas = (opacity * colours + (1 - opacity) * self.background).astype(np.uint8)
        legend = "time spent" if layer == DWELL else "objects passing"
        draw_label(
            canvas, f"{legend}: blue least, red most", (len(canvas[0]) // 3, 0), (255,) * 3, 2
        )
        return self._with_shapes(canvas, labels=False)

    def _with_shapes(self, canvas: Image, labels: bool = True) -> Image:
        draw_shapes(canvas, self.study.counter, *self.shape_mappers, labels)
        return canvas


def on_frame(study: Study, setting: Setting) -> Surface | None:
    """None if the tracks have no boxes."""
    grid, size = study.grids[0], setting.image_size
    if not (grid.cells.size and size):
        return None
    scale, frame = min(MAX_WIDTH / max(size), 2.0), setting.frame()
    width, height = (max(round(side * scale), 1) for side in size)
    background: Any = np.full((height, width, 3), FLOOR, np.uint8)
    if frame is not None:
        background = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
    camera = next(iter(setting.cameras.values()), None)

    def scaled(pixels: Floats) -> Floats:
        return pixels * scale

    def warp(cells: Any) -> Any:
        return cv2.resize(cells, (width, height))

    from_ground = (lambda points: scaled(camera.to_image(points))) if camera else None
    return Surface(study, background, grid, slice(2), scaled, warp, (from_ground, scaled))


def on_floor(study: Study, setting: Setting, picture: PlanPicture | None) -> Surface | None:
    """None if the tracks are not on a known ground. It shows the part that they used."""
    grid = study.grids[1]
    if not grid.cells.size:
        return None
    area, used = grid.area(), np.argwhere(grid.cells.any(axis=0))[:, ::-1]
    if len(used):
        low, high = (area[0] + grid.placement[2] * k for k in (used.min(0), used.max(0) + 1))
        border = PLAN_BORDER * max((high - low).max(), 5.0)
        area = np.array([low - border, high + border]).clip(*area)
    plan = FloorPlan(PLAN_SIZE, setting.cameras, area, picture)
    camera = next(iter(setting.cameras.values()), None) if setting.has_boxes else None
    from_pixels = (lambda pixels: plan.to_plan(camera.to_ground(pixels))) if camera else None

    def warp(cells: Any) -> Any:
        return plan.warped(cells, grid.area())

    mappers = plan.to_plan, from_pixels
    return Surface(study, plan.image, grid, slice(2, 4), plan.to_plan, warp, mappers)
