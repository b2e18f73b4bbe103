"""Noticing a line or a zone that no object can be counted at."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import cv2
import numpy as np

from trackkit.counting.shapes import Shape, Zone
from trackkit.geometry.camera import Camera

EDGE_SHARE = 0.01  # of the picture; an anchor must get past a line, and boxes stop at the edge
SAMPLES = 20_000  # along an outline


def out_of_reach(
    shapes: Mapping[str, Shape], image_size: tuple[int, int] | None, cameras: Sequence[Camera]
) -> Iterator[str]:
    """The names of those that lie outside every picture, or hard against its edge."""
    for name, shape in shapes.items():
        if shape.ground:
            reached = [_is_in_view(shape, camera.image_size, camera) for camera in cameras]
        else:
            reached = [_is_in_view(shape, image_size, None)] if image_size else []
        if reached and not any(reached):
            yield name


def _is_in_view(shape: Shape, size: tuple[int, int], camera: Camera | None) -> bool:
    corners, extent = np.array([*shape.points, shape.points[0]]), np.array(size, float)
    count = SAMPLES // len(corners) + 2
    outline = np.concatenate([np.linspace(a, b, count) for a, b in pairwise(corners)])
    pixels = camera.to_image(outline) if camera else outline
    if (np.abs(pixels / extent - 0.5) < 0.5 - EDGE_SHARE).all(axis=1).any():
        return True
    near = extent * (0.5, 0.9)
    middle = camera.to_ground([near])[0] if camera else near
    polygon = corners.astype(np.float32)
    return isinstance(shape, Zone) and cv2.pointPolygonTest(polygon, middle.tolist(), False) > 0
