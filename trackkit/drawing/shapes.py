"""Lines and zones, with their counts."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.counting import Counter, Line
from trackkit.drawing.annotator import draw_label
from trackkit.drawing.ground import draw_path
from trackkit.drawing.outlines import FAR

COLOUR = 255, 255, 255
Mapper = Callable[[Floats], Floats]


def draw_shapes(
    canvas: Image,
    counter: Counter | None,
    from_ground: Mapper | None = None,
    from_pixels: Mapper | None = np.asarray,
    labels: bool = True,
) -> None:
    """Draw in place. An arrow shows a line's "in". A kind of shape with no mapper is left out."""
    weight = max(1, round(max(canvas.shape[:2]) / 500))
    for name, shape in counter.shapes.items() if counter else ():
        to_canvas = from_ground if shape.ground else from_pixels
        if counter is None or to_canvas is None:
            continue
        points = np.array(shape.points)
        count = counter.count(name)
        is_line = isinstance(shape, Line)
        corners = points if is_line else np.vstack([points, points[:1]])
        outline = to_canvas(np.concatenate([np.linspace(a, b, 20) for a, b in pairwise(corners)]))
        draw_path(canvas, outline, COLOUR, weight)
        shown = outline[((outline >= 0) & (outline < canvas.shape[1::-1])).all(axis=1)]
        if not (len(shown) and labels):
            continue
        ways = f"{count.ins} {shape.name_of('in')}, {count.outs} {shape.name_of('out')}"
        label = f"{name}: {ways if is_line else f'{count.occupancy} inside'}"
        draw_label(canvas, label, tuple(shown[0].astype(int).tolist()), COLOUR, weight + 1)
        if isinstance(shape, Line):
            tail, ahead = to_canvas(shape.inward())
            head = tail + 15 * weight * (ahead - tail) / np.linalg.norm(ahead - tail)
            if np.abs(head).max() < FAR:
                start, end = np.array([tail, head], int).tolist()
                cv2.arrowedLine(canvas, start, end, COLOUR, weight, tipLength=0.4)
