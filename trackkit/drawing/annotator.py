"""Boxes, IDs and trails."""

import colorsys
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.data.shapes import KEYPOINTS, MASKS, POINT, ROTATED
from trackkit.data.tracks import Tracks
from trackkit.drawing.outlines import FAR, as_pixels, draw_keypoints, draw_mask
from trackkit.geometry.rotated import corners_of

GOLDEN_RATIO = (5**0.5 - 1) / 2  # steps of it keep neighbouring IDs far apart in hue
FONT = cv2.FONT_HERSHEY_SIMPLEX


def colour_of(track_id: int) -> tuple[int, int, int]:
    """An ID's colour, as BGR. It is the same in every run and view."""
    red, green, blue = colorsys.hsv_to_rgb(track_id * GOLDEN_RATIO % 1, 0.7, 255)
    return round(blue), round(green), round(red)


class Annotator:
    """Draws one video's tracks. Call it on every frame, so that it can keep their trails.

    Args:
        trail_length: how many past positions to join; 0 for no trails.
        class_names: if given, labels name the class as well as the ID.
    """

    def __init__(self, trail_length: int = 30, class_names: Sequence[str] = ()) -> None:
        self._trail_length, self._class_names = trail_length, class_names
        self._trails: dict[int, deque[tuple[int, int]]] = {}

    def __call__(self, image: Image, tracks: Tracks) -> Image:
        """An annotated copy of a BGR image."""
        canvas = np.array(image, order="C")
        thickness = max(1, round(max(canvas.shape[:2]) / 500))
        for ended in tracks.ended_ids.tolist():
            self._trails.pop(ended, None)
        boxes = np.nan_to_num(tracks.xyxy, nan=-FAR).clip(-FAR, FAR)
        rows = zip(tracks.ids.tolist(), boxes, tracks.class_ids.tolist(), strict=True)
        data = tracks.placed_data()
        is_centred = ROTATED in data or POINT in data
        for k, (track_id, box, class_id) in enumerate(rows):
            colour, x, y = (
                colour_of(track_id),
                round((box[0] + box[2]) / 2),
                round((box[1] + box[3]) / 2),
            )
            trail = self._trails.setdefault(track_id, deque(maxlen=self._trail_length))
            trail.append((x, y if is_centred else round(box[3])))
            if len(trail) > 1:
                cv2.polylines(canvas, [np.array(trail, np.int32)], False, colour, thickness)
            name = self._class_names[class_id] if 0 <= class_id < len(self._class_names) else ""
            label = f"{name} {track_id}".strip()
            if MASKS in data and data[MASKS][k]:
                draw_mask(canvas, data[MASKS][k], colour)
            if KEYPOINTS in data:
                draw_keypoints(canvas, data[KEYPOINTS][k], colour, thickness)
            if POINT in data:
                cv2.circle(canvas, (x, y), 4 * thickness, colour, thickness, cv2.LINE_AA)
            elif ROTATED in data:
                corners = as_pixels(corners_of(data[ROTATED][k : k + 1]))
                cv2.polylines(canvas, corners, True, colour, thickness, cv2.LINE_AA)
                draw_label(canvas, label, (x, y), colour, thickness)
            else:
                draw_box(canvas, box, track_id, label, thickness)
        return canvas


def draw_box(canvas: Image, box: Floats, track_id: int, label: str, thickness: int) -> None:
    x1, y1, x2, y2 = (round(min(max(side, -FAR), FAR)) for side in box.tolist())
    cv2.rectangle(canvas, (x1, y1), (x2, y2), colour_of(track_id), thickness)
    if x2 > 0 and y2 > 0:
        draw_label(canvas, label, (x1, y1), colour_of(track_id), thickness)


def draw_label(
    canvas: Image, text: str, corner: tuple[int, int], colour: tuple[int, int, int], size: int
) -> None:
    """Black text on a coloured tab above `corner`, kept inside the top and the sides."""
    scale, weight = 0.2 * size + 0.15, max(1, size // 2)
    (width, height), _ = cv2.getTextSize(text, FONT, scale, weight)
    x = max(min(corner[0], canvas.shape[1] - width - 4), 0)
    y = max(corner[1], height + 4)
    cv2.rectangle(canvas, (x, y - height - 4), (x + width + 4, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + 2, y - 3), FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)
