"""The ground: a metre grid on a frame, and tracks seen from above."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import scipy  # loads `spatial` on first use, which a run without a plan never pays for

from trackkit.core.arrays import Floats, Image
from trackkit.counting.study import UNITS
from trackkit.data.trajectories import Paths
from trackkit.drawing.annotator import FONT, colour_of, draw_label
from trackkit.drawing.outlines import FAR
from trackkit.drawing.plan import EDGE, FLOOR, LABEL, X_AXIS, Y_AXIS, FloorPlan, PlanPicture
from trackkit.geometry.camera import Camera

GRID, LABEL_SIZE = (0, 230, 230), np.array([80, 12])
MAX_LINES = 150


def draw_grid(image: Image, camera: Camera, unit: str = "m") -> Image:
    """A copy of a frame with a line every metre (every ten, in a wide view), and the axes."""
    camera.check_size(image.shape[1::-1])
    canvas, (step, lines) = np.array(image, order="C"), grid_lines(camera)
    if not lines:
        return canvas
    thickness = max(1, round(max(camera.image_size) / 1000))
    for axis, pixels in lines:
        draw_path(
            canvas, pixels, {"x": X_AXIS, "y": Y_AXIS}.get(axis, GRID), thickness * (1 + bool(axis))
        )
    legend = f"{step:g} {unit} grid; x axis red, y axis green"
    draw_label(canvas, legend, (0, 0), GRID, thickness + 1)
    return canvas


def grid_lines(camera: Camera) -> tuple[float, list[tuple[str, Floats]]]:
    """The metres between them; and for each, "x" or "y" if it is that axis, and its pixels."""
    points, lines = camera.ground_in_view(), []
    if not len(points):
        return 1.0, []
    low, high = points.min(axis=0), points.max(axis=0)
    step = float(10 ** max(0, np.ceil(np.log10((high - low).max() / MAX_LINES))))
    for axis in (0, 1):
        for value in np.arange(np.floor(low[axis] / step), high[axis] / step + 1) * step:
            line = np.linspace(low, high, 200)
            line[:, axis] = value
            lines.append(("yx"[axis] * int(value == 0), camera.to_image(line)))
    return step, lines


def draw_path(canvas: Image, pixels: Floats, colour: tuple[int, ...], thickness: int) -> None:
    shown = np.abs(pixels).max(axis=1) < FAR
    for piece in np.split(np.arange(len(pixels)), np.flatnonzero(np.diff(shown)) + 1):
        if shown[piece[0]]:
            path = pixels[piece].round().astype(np.int32)
            cv2.polylines(canvas, [path], False, colour, int(thickness), cv2.LINE_AA)


def draw_site(cameras: Mapping[str, Camera], paths: Mapping[str, Paths], size: int = 1000) -> Image:
    """A plan with each camera, and the paths that it saw in its colour."""
    spots = {name: each.position[:2] for name, each in cameras.items() if each.knows_heights}
    walked = np.vstack([np.empty((0, 2)), *(each.xy for each in paths.values())])
    ends = np.percentile(walked, [0.5, 99.5], axis=0) if len(walked) else walked
    shown = np.vstack([ends, *spots.values()])
    plan = FloorPlan(size, cameras, [shown.min(axis=0) - 1, shown.max(axis=0) + 1])
    for k, own in enumerate(paths.values(), 1):
        for track in np.unique(own.ids).tolist():
            draw_path(plan.image, plan.to_plan(own.of(track).xy), colour_of(k), 1)
    for k, (name, camera) in enumerate(cameras.items(), 1):
        if name in spots:
            spot, ahead = plan.to_plan(spots[name] + [(0, 0), camera.projection[2][:2]])
            tip = spot + size / 20 * (ahead - spot) / max(np.hypot(*ahead - spot), 1e-9)
            start, end = np.array([spot, tip]).round().astype(int).tolist()
            cv2.arrowedLine(plan.image, start, end, colour_of(k), 3, cv2.LINE_AA, tipLength=0.3)
            draw_label(plan.image, name, (start[0] - 10, start[1] - 8), colour_of(k), 2)
    return plan.image


class TopDownView:
    """A square plan of the ground in view, with each track's place, trail and speed."""

    def __init__(
        self,
        size: int,
        trail_length: int = 30,
        picture: PlanPicture | None = None,
        units: str = "m/s",
    ) -> None:
        self._size, self._trail_length, self._picture, self._units = (
            size,
            trail_length,
            picture,
            units,
        )
        self._camera: Camera | None = None
        self._trails: dict[int, deque[Floats]] = {}
        self._plan = None if picture is None else FloorPlan(size, {}, None, picture)

    def __call__(
        self, tracks: Any, camera: Camera | None = None, heatmap: Floats | None = None
    ) -> Image:
        """Call it on every frame, with `Tracks` or `People`. It is blank until it has a floor."""
        if camera is not self._camera and camera is not None:
            self.lay_floor({"": camera})
        for ended in tracks.ended_ids.tolist():
            self._trails.pop(ended, None)
        if self._plan is None:
            return np.full((self._size, self._size, 3), FLOOR, np.uint8)
        canvas = self._plan.image.copy()
        if heatmap is not None:
            colours = cv2.applyColorMap((255 * heatmap).astype(np.uint8), cv2.COLORMAP_INFERNO)
            canvas = cv2.add(canvas, self._plan.warped(colours, self._plan.area)).astype(np.uint8)
        weight = max(1, round(self._size / 500))
        placed = tracks[np.isfinite(tracks.xy).all(axis=1)]
        pixels = self.to_plan(placed.xy).clip(-FAR / 2, FAR / 2)
        in_labels = pixels / (LABEL_SIZE * weight)
        has_room = np.ravel(scipy.spatial.KDTree(in_labels).query(in_labels, [2], p=np.inf)[0]) > 1
        rows = zip(
            placed.ids.tolist(), pixels, UNITS[self._units] * placed.speed, has_room, strict=True
        )
        for track_id, pixel, speed, is_alone in rows:
            trail = self._trails.setdefault(track_id, deque(maxlen=max(1, self._trail_length)))
            trail.append(pixel)
            colour, (x, y) = colour_of(track_id), pixel.round().astype(int).tolist()
            draw_path(canvas, np.array(trail), colour, weight)
            cv2.circle(canvas, (x, y), 4 * weight, colour, cv2.FILLED, cv2.LINE_AA)
            label = (
                f"{track_id}: {speed:.1f} {self._units}"
                if is_alone and speed >= 0
                else str(track_id)
            )
            at = x + 6 * weight, y - 4 * weight
            cv2.putText(canvas, label, at, FONT, 0.4 * weight, LABEL, 1, cv2.LINE_AA)
        return canvas

    def lay_floor(self, cameras: Mapping[str, Camera], area: Any = None) -> None:
        """Show this area, or else all the ground that these cameras see."""
        self._camera, self._trails = next(iter(cameras.values()), None), {}
        self._plan = plan = FloorPlan(self._size, cameras, area, self._picture)
        if area is not None:
            near, far = plan.to_plan(plan.area).round().astype(int).tolist()
            cv2.rectangle(plan.image, near, far, EDGE)

    def to_plan(self, points: Floats) -> Floats:
        assert self._plan is not None
        return self._plan.to_plan(points)
