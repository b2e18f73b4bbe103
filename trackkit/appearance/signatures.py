"""HSV signatures: what colours an object has, from top to bottom."""

from math import isfinite, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Image, Ints, as_boxes, check_image
from trackkit.core.component import Component, Frame
from trackkit.core.jit import allocating_kernel, helper, inline
from trackkit.core.table import Table, TrackTable
from trackkit.data.shapes import MASKS
from trackkit.geometry import grid
from trackkit.geometry.boxes import Box, box_at, size_of, touches

STRIPES, HUES, GREYS = 4, 12, 8
BINS = 2 * HUES + GREYS  # dark hues, bright hues, greys
LENGTH = STRIPES * BINS
ROWS, ACROSS = 24, 10  # samples in a box
MIN_VISIBLE = 0.35  # of a box; with less in view it has no signature
FULL_CHROMA = 40.0  # from this spread between its channels, a pixel counts wholly as a hue
BACKGROUND_DISCOUNT = 1.0


def hsv_signatures(
    image: Image, xyxy: ArrayLike, solid: ArrayLike | None = None, masks: Any = None
) -> Floats:
    """A unit vector for each box, or zeros if too little of it can be seen.

    Args:
        image: BGR.
        xyxy: (N, 4) boxes, which may leave the image.
        solid: which boxes hide those behind them (whose feet are higher up); by default all.
        masks: a `Mask` or None for each box; only the colours within it count.
    """
    check_image(image)
    boxes = as_boxes(xyxy)
    occluders = boxes if solid is None else boxes[np.asarray(solid, bool)]
    pixels = image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
    signatures = np.zeros((len(boxes), LENGTH))
    shown = np.ones((1, ROWS, ACROSS), bool) if masks is None else _samples_within(masks, boxes)
    occluders = occluders if masks is None else occluders[:0]  # a mask leaves out what is hidden
    _describe(np.ascontiguousarray(pixels), boxes, occluders, shown, signatures)
    return signatures


def _samples_within(masks: Any, boxes: Floats) -> Any:
    """(N, ROWS, ACROSS): which of each box's samples lie on its mask."""
    shown = np.ones((max(len(boxes), 1), ROWS, ACROSS), bool)
    down, across = ((np.arange(count) + 0.5) / count for count in (ROWS, ACROSS))
    for k, (mask, (x1, y1, x2, y2)) in enumerate(zip(masks, boxes.tolist(), strict=True)):
        if mask and mask.area and isfinite(x1 + y1 + x2 + y2):
            columns = np.floor(x1 + (x2 - x1) * across - mask.corner[0]).clip(-1, mask.width)
            rows = np.floor(y1 + (y2 - y1) * down - mask.corner[1]).clip(-1, mask.height)
            padded = mask.within(*mask.corner, mask.width + 1, mask.height + 1)
            shown[k] = padded[rows.astype(int)[:, None], columns.astype(int)]
    return shown


class Signatures(Component):
    """Gives detections HSV signatures as embeddings, when `update` gets an image and none."""

    needs_sight = True

    min_score: float = 0.1  # fainter boxes get none
    solid_score: float = 0.6  # from here up, a box hides what is behind it

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        if frame.image is not None:
            check_image(frame.image)

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        found = frame.detections
        if frame.image is None or found.embeddings is not None:
            return
        found.embeddings = signatures_of(found, frame.image, self.min_score, self.solid_score)


def signatures_of(found: Table, image: Image, min_score: float, solid_score: float) -> Floats:
    confidence = np.where(found["match"] == c.FREE, found["confidence"], nan)
    boxes = np.where((confidence >= min_score)[:, None], found.xyxy, nan)
    return hsv_signatures(
        image, boxes, confidence >= solid_score, (found.user_data or {}).get(MASKS)
    )


@inline
def _spread(
    histogram: Floats, first: int, count: int, position: float, weight: float, wraps: bool
) -> None:
    """Share a weight between the two nearest bins, so that a small change of colour stays small."""
    low = int(position)
    high = (low + 1) % count if wraps else min(low + 1, count - 1)
    histogram[first + low % count] += weight * (1.0 - (position - low))
    histogram[first + high] += weight * (position - low)


@helper
def _count(histogram: Floats, image: Image, x: float, y: float, weight: float) -> bool:
    if not (0.0 <= x < image.shape[1] and 0.0 <= y < image.shape[0]):
        return False
    pixel = image[int(y), int(x)]
    blue, green, red = np.float64(pixel[0]), np.float64(pixel[1]), np.float64(pixel[2])
    value = float(max(blue, green, red))
    chroma = value - float(min(blue, green, red))
    # Dark and pale pixels have no hue worth the name, and count by their brightness.
    colourful = min(chroma / FULL_CHROMA, 1.0)
    brightness = sqrt(value / 255.0)
    _spread(histogram, 2 * HUES, GREYS, brightness * (GREYS - 1), weight * (1 - colourful), False)
    if chroma > 0.0:
        if value == red:
            sixths = 6.0 + (green - blue) / chroma
        elif value == green:
            sixths = 2.0 + (blue - red) / chroma
        else:
            sixths = 4.0 + (red - green) / chroma
        hue, bright = float(sixths) * HUES / 6.0, value / 255.0
        _spread(histogram, 0, HUES, hue, weight * colourful * (1.0 - bright), True)
        _spread(histogram, HUES, HUES, hue, weight * colourful * bright, True)
    return True


@inline
def _is_hidden(x: float, y: float, in_front: Floats) -> bool:
    hidden = False
    for row in in_front:
        hidden |= touches(box_at(row, 0), (x, y, x, y))
    return hidden


@helper
def _sign(
    image: Image, box: Box, in_front: Floats, shown: Any, signature: Floats, around: Floats
) -> None:
    (width, height), seen, total, beside = size_of(box), 0.0, 0.0, 1e-9
    for k in range(BINS):
        around[k] = 0.0
    for row in range(ROWS):
        y, stripe = box[1] + height * (row + 0.5) / ROWS, signature[row * STRIPES // ROWS * BINS :]
        for across in range(ACROSS):
            place = (across + 0.5) / ACROSS
            x, weight = box[0] + width * place, (4.0 * place * (1.0 - place)) ** 2
            weight *= shown[row, across]
            total += weight
            if not _is_hidden(x, y, in_front):
                seen += weight * _count(stripe, image, x, y, weight)
        beside += _count(around, image, box[0] - 0.1 * width, y, 1.0)
        beside += _count(around, image, box[2] + 0.1 * width, y, 1.0)
    energy = 0.0
    for k in range(LENGTH):
        # Colours that are common just beside the box are probably its background.
        signature[k] /= 1.0 + BACKGROUND_DISCOUNT * BINS * around[k % BINS] / beside
        energy += signature[k]
    for k in range(LENGTH):  # roots, so that a dot product is the Bhattacharyya coefficient
        signature[k] = sqrt(signature[k] / energy) if seen >= MIN_VISIBLE * total > 0.0 else 0.0


@inline
def _in_front(box: Box, occluders: Floats, nearby: Ints, chosen: Floats) -> int:
    count = 0
    for k in nearby:
        if occluders[k, 3] > box[3] and count < len(chosen):
            for side in range(4):
                chosen[count, side] = occluders[k, side]
            count += 1
    return count


@allocating_kernel
def _describe(
    image: Image, boxes: Floats, occluders: Floats, shown: Any, signatures: Floats
) -> None:
    """Fill (N, LENGTH) `signatures` for (N, 4) boxes, leaving out what (M, 4) occluders hide.

    `shown` marks the samples that count: for each box, or once for all.
    """
    in_cells, indices = np.empty((len(occluders), 4)), np.empty((3, len(occluders) + 2), np.int64)
    order, starts, nearby = indices[0], indices[1], indices[2]
    cells = grid.build(occluders, len(boxes), in_cells, order, starts)
    chosen, around = np.empty((16, 4)), np.empty(BINS)
    for k in range(len(boxes)):
        box = box_at(boxes[k], 0)
        width, height = size_of(box)
        if width > 0.0 and height > 0.0 and isfinite(width + height):
            found = grid.touching(cells, in_cells, order, starts, box, nearby)
            count = _in_front(box, occluders, nearby[:found], chosen)
            _sign(image, box, chosen[:count], shown[min(k, len(shown) - 1)], signatures[k], around)
