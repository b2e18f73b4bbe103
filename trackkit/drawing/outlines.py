"""A track's rotated box, mask, keypoints or point."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.geometry.keypoints import COCO_SIGMAS, are_seen
from trackkit.geometry.masks import Mask

Colour = tuple[int, int, int]
FAR = 100_000  # pixels; OpenCV takes only 32-bit coordinates
MASK_OPACITY = 0.45
# The chains of COCO's joints that are drawn as limbs.
COCO_LIMBS = (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12), (3, 1, 0, 2, 4)


def as_pixels(points: Floats) -> Any:
    return np.nan_to_num(points, nan=-FAR).clip(-FAR, FAR).round().astype(np.int32)


def draw_mask(canvas: Image, mask: Mask, colour: Colour) -> None:
    left, top = (max(side, 0) for side in mask.corner)
    part = canvas[top : top + mask.height, left : left + mask.width]
    inside = mask.within(left, top, part.shape[1], part.shape[0])
    part[inside] = (1 - MASK_OPACITY) * part[inside] + MASK_OPACITY * np.array(colour)


def draw_keypoints(canvas: Image, joints: Floats, colour: Colour, thickness: int) -> None:
    pixels, is_seen = as_pixels(joints[:, :2]).tolist(), are_seen(joints)
    for limb in COCO_LIMBS if len(joints) == len(COCO_SIGMAS) else ():
        for a, b in pairwise(limb):
            if is_seen[a] and is_seen[b]:
                cv2.line(canvas, pixels[a], pixels[b], colour, thickness, cv2.LINE_AA)
    for k in np.flatnonzero(is_seen):
        cv2.circle(canvas, pixels[k], thickness + 1, colour, cv2.FILLED, cv2.LINE_AA)
