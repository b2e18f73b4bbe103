"""The ground: a metre grid on a frame, and tracks seen from above."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import scipy  # loads `spatial` on first use, which a run without a plan never pays for

from trackkit.core.arrays import Floats, Image
from trackkit.drawing.annotator import FAR, FONT, colour_of, draw_label
from trackkit.geometry.camera import Camera

GRID, X_AXIS, Y_AXIS = (0, 230, 230), (60, 60, 255), (60, 220, 60)
FLOOR, IN_VIEW, RULING, EDGE = (30, 30, 30), (55, 55, 55), (80, 80, 80), (170, 170, 170)
LABEL, LABEL_SIZE = (235, 235, 235), np.array([80, 12])
MAX_LINES = 150


def draw_grid(image: Image, camera: Camera, unit: str = "m") -> Image:
    """A copy of a frame with a line every metre (every ten, in a wide view), and the axes."""
    camera.check_size(image.shape[1::-1])
    canvas, points = np.array(image, order="C"), camera.ground_in_view()
    if not len(points):
        return canvas
    low, high = points.min(axis=0), points.max(axis=0)
    step = _grid_step(high - low)
    thickness = max(1, round(max(camera.image_size) / 1000))
    for axis in (0, 1):
        for value in np.arange(np.floor(low[axis] / step), high[axis] / step + 1) * step:
            line = np.linspace(low, high, 200)
            line[:, axis] = value
            colour = (Y_AXIS, X_AXIS)[axis] if value == 0 else GRID
            draw_path(canvas, camera.to_image(line), colour, thickness * (1 + (value == 0)))
    legend = f"{step:g} {unit} grid; x axis red, y axis green"
    draw_label(canvas, legend, (0, 0), GRID, thickness + 1)
    return canvas


def _grid_step(extent: Floats) -> float:
    return float(10 ** max(0, np.ceil(np.log10(extent.max() / MAX_LINES))))


def draw_path(canvas: Image, pixels: Floats, colour: tuple[int, ...], thickness: int) -> None:
    shown = np.abs(pixels).max(axis=1) < FAR
    for piece in np.split(np.arange(len(pixels)), np.flatnonzero(np.diff(shown)) + 1):
        if shown[piece[0]]:
            path = pixels[piece].round().astype(np.int32)
            cv2.polylines(canvas, [path], False, colour, int(thickness), cv2.LINE_AA)


class TopDownView:
    """A square plan of the ground in view, with each track's place, trail and speed."""

    def __init__(self, size: int, trail_length: int = 30) -> None:
        self._size, self._trail_length = size, trail_length
        self._camera: Camera | None = None
        self._trails: dict[int, deque[Floats]] = {}
        self._floor = np.full((size, size, 3), FLOOR, np.uint8)

    def __call__(
        self, tracks: Any, camera: Camera | None = None, heatmap: Floats | None = None
    ) -> Image:
        """Call it on every frame, with `Tracks` or `People`. It is blank until it has a floor."""
        if camera is not self._camera and camera is not None:
            self.lay_floor({"": camera})
        canvas = self._floor.copy()
        for ended in tracks.ended_ids.tolist():
            self._trails.pop(ended, None)
        if self._camera is None:
            return canvas
        if heatmap is not None:
            canvas = cv2.add(canvas, self._glow(heatmap)).astype(np.uint8)
        weight = max(1, round(self._size / 500))
        placed = tracks[np.isfinite(tracks.xy).all(axis=1)]
        pixels = self.to_plan(placed.xy).clip(-FAR / 2, FAR / 2)
        in_labels = pixels / (LABEL_SIZE * weight)
        has_room = np.ravel(scipy.spatial.KDTree(in_labels).query(in_labels, [2], p=np.inf)[0]) > 1
        rows = zip(placed.ids.tolist(), pixels, placed.speed, has_room, strict=True)
        for track_id, pixel, speed, is_alone in rows:
            trail = self._trails.setdefault(track_id, deque(maxlen=max(1, self._trail_length)))
            trail.append(pixel)
            colour, (x, y) = colour_of(track_id), pixel.round().astype(int).tolist()
            draw_path(canvas, np.array(trail), colour, weight)
            cv2.circle(canvas, (x, y), 4 * weight, colour, cv2.FILLED, cv2.LINE_AA)
            label = f"{track_id}: {speed:.1f} m/s" if is_alone and speed >= 0 else str(track_id)
            at = x + 6 * weight, y - 4 * weight
            cv2.putText(canvas, label, at, FONT, 0.4 * weight, LABEL, 1, cv2.LINE_AA)
        return canvas

    def lay_floor(self, cameras: Mapping[str, Camera], area: Any = None) -> None:
        """Show this area, or else all the ground that these cameras see."""
        camera, views = next(iter(cameras.values())), [c.ground_in_view() for c in cameras.values()]
        self._camera, self._trails = camera, {}
        points = np.concatenate(views) if area is None else np.reshape(area, (2, 2))
        points = points if len(points) else np.array([[-5.0, -5.0], [5.0, 5.0]])
        low, high = points.min(axis=0), points.max(axis=0)
        self._area = np.array([low, high])
        span = 1.05 * (high - low).max()
        self._centre, self._scale = (low + high) / 2, self._size / span
        # Some ground frames are mirror images of the view from above; the plan never is.
        self._up = -camera.handedness
        self._floor[:] = FLOOR
        for seen in filter(len, views):
            outline = cv2.convexHull(self.to_plan(seen).clip(-FAR, FAR).astype(np.int32))
            cv2.fillConvexPoly(self._floor, outline, IN_VIEW)
        step = _grid_step(np.array([span]))
        for k in np.arange(-span // step, span // step + 1):
            corner = (np.round(self._centre / step) + k) * step
            x, y = self.to_plan(corner[None])[0].round().astype(int).tolist()
            cv2.line(self._floor, (x, 0), (x, self._size), RULING)
            cv2.line(self._floor, (0, y), (self._size, y), RULING)
        if area is not None:
            near, far = self.to_plan(points).round().astype(int).tolist()
            cv2.rectangle(self._floor, near, far, EDGE)
        origin = np.array([40.0, self._size - 40])  # in a corner: the true one may be out of view
        for axis, colour in (((30, 0), X_AXIS), ((0, 30 * self._up), Y_AXIS)):
            draw_path(self._floor, np.array([origin, origin + axis]), colour, 2)
        draw_label(self._floor, f"{step:g} m grid; x red, y green", (0, 0), GRID, 1)

    def _glow(self, heatmap: Floats) -> Any:
        """A heatmap of the area, with rows along y, in the plan's pixels."""
        low, high = self.to_plan(self._area)
        (dx, dy), size = (high - low) / heatmap.shape[::-1], (self._size, self._size)
        colours = cv2.applyColorMap((255 * heatmap).astype(np.uint8), cv2.COLORMAP_INFERNO)
        return cv2.warpAffine(
            colours, np.array([[dx, 0, low[0] + dx / 2], [0, dy, low[1] + dy / 2]]), size
        )

    def to_plan(self, points: Floats) -> Floats:
        return np.asarray((points - self._centre) * (1, self._up) * self._scale + self._size / 2)
