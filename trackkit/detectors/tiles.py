"""Small objects in large frames: a detector run on overlapping crops."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from math import ceil, inf
from typing import Any, Self

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image, Ints
from trackkit.core.errors import InputError
from trackkit.data.detections import Detections
from trackkit.data.shapes import SHAPES
from trackkit.detectors.adapter import Adapter, Detector, FunctionDetector
from trackkit.geometry.overlap import iou_matrix
from trackkit.io.pictures import CELL, changed_cells, thumbnail_of

TILE_SIZE, MIN_TILE_SIZE, MAX_TILES = 640, 64, 400
OVERLAP = 0.2  # of a tile's side, at least; a smaller object is whole in some tile
EDGE = 3.0  # pixels; a box this near a tile's inner edge is taken to be cut by it
SAME_OBJECT_IOU, COARSE_IOU = 0.5, 0.2


class Tiled(Adapter):
    """Runs a detector on the whole image and on square tiles of it, and merges the boxes.

    A tile in which nothing has changed keeps its boxes until its turn comes, so one instance
    serves one video.

    Args:
        detector: as `create_detector` gives it, or any function of an image.
        size: a tile's side in pixels.
    """

    _thumbnails: Any
    _boxes: Floats

    def __init__(self, detector: Detector, size: int = TILE_SIZE) -> None:
        detector = detector if isinstance(detector, Adapter) else FunctionDetector(detector)
        if detector.has_memory:
            raise InputError("--tiles needs a detector that looks at each image alone.")
        if not (isinstance(size, int) and size >= MIN_TILE_SIZE):
            raise InputError(f"A tile's side must be {MIN_TILE_SIZE} pixels or more, not {size!r}.")
        self.class_names, self._size, self._kept = detector.class_names, size, detector._kept
        self._detector, self._threads = detector.side_by_side()
        self._forget()

    def fresh(self) -> Self:
        other = copy(self)
        other._forget()
        return other

    def state(self) -> dict[str, Any]:
        """What it remembers, as arrays."""
        return {"thumbnails": self._thumbnails, "boxes": self._boxes, "turn": self._turn}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._thumbnails, self._boxes = state["thumbnails"], state["boxes"]
        self._turn = int(state["turn"])

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        return [self._next(image) for image in images]

    def _forget(self) -> None:
        self._thumbnails = np.empty((0, 0, 0, 3), np.uint8)  # when each tile was detected
        self._boxes = np.empty((0, 7))  # x1, y1, x2, y2, score, class, tile
        self._turn = 0  # each call also detects one tile in turn, for changes too faint to see

    def _next(self, image: Image) -> Detections:
        tiles = tiles_of(image.shape[1], image.shape[0], self._size)
        if len(tiles) == 1:
            return self._detector(image)
        due = [0, *self._changed_tiles(thumbnail_of(image), tiles[1:]) + 1]
        crops = [np.ascontiguousarray(image[y1:y2, x1:x2]) for x1, y1, x2, y2 in tiles[due]]
        if self._threads == 1:
            found = self._detector.batch(crops)
        else:
            with ThreadPoolExecutor(self._threads, "trackkit") as pool:
                found = list(pool.map(self._detector, crops))
        unchanged = self._boxes[~np.isin(self._boxes[:, 6], due)]
        new = (_whole_boxes(boxes, tiles, k) for k, boxes in zip(due, found, strict=True))
        self._boxes = np.vstack([unchanged, *new])
        return _merged(self._boxes, tiles)

    def _changed_tiles(self, thumbnail: Image, tiles: Ints) -> Ints:
        height, width = (tiles[0, 3:1:-1] // CELL).clip(1, thumbnail.shape[:2])
        corners = (tiles[:, :2] // CELL).clip(0, np.array(thumbnail.shape[1::-1]) - (width, height))
        parts = np.array([thumbnail[y : y + height, x : x + width] for x, y in corners])
        if parts.shape != self._thumbnails.shape:
            self._thumbnails, self._boxes = parts, self._boxes[:0]
            return np.arange(len(parts))
        pairs = zip(self._thumbnails, parts, strict=True)
        changed = np.flatnonzero([changed_cells(*pair).any() for pair in pairs])
        self._turn = (self._turn + 1) % len(parts)
        changed = np.union1d(changed, self._turn)
        self._thumbnails[changed] = parts[changed]
        return changed


def tiles_of(width: int, height: int, size: int) -> Ints:
    """(N, 4) corners: the whole image and then, if it is larger than one, its tiles."""
    counts = [max(ceil((side - size) / (size * (1 - OVERLAP))), 0) + 1 for side in (width, height)]
    if (count := counts[0] * counts[1]) > MAX_TILES:
        raise InputError(f"That makes {count:,} tiles; the limit is {MAX_TILES}. Use larger ones.")
    lefts, tops = (
        np.linspace(0, max(side - size, 0), n).astype(int)
        for side, n in zip((width, height), counts, strict=True)
    )
    tiles = [(x, y, min(x + size, width), min(y + size, height)) for y in tops for x in lefts]
    return np.array([(0, 0, width, height), *(tiles if count > 1 else ())])


def _are_uncut(xyxy: Floats, tiles: Ints) -> Any:
    """(boxes, tiles): whether the box keeps clear of the tile's inner edges."""
    margins = np.where(tiles == tiles[0], inf, (xyxy[:, None] - tiles) * (1, 1, -1, -1))
    return margins.min(axis=2) > EDGE


def _whole_boxes(found: Detections, tiles: Ints, k: int) -> Floats:
    """Rows in the image's pixels, for the boxes that tile `k` does not cut."""
    if found.data.keys() & SHAPES:
        raise InputError("--tiles is for upright boxes, not for rotated ones, masks or keypoints.")
    xyxy = found.xyxy + np.tile(tiles[k, :2], 2)
    rows = np.column_stack([xyxy, found.scores, found.class_ids, np.full(len(found), k)])
    return np.asarray(rows[_are_uncut(xyxy, tiles)[:, k]])


def _merged(rows: Floats, tiles: Ints) -> Detections:
    """Of overlapping boxes of one class the surest stays, but the whole image's are coarser."""
    coarse, fine = rows[rows[:, 6] == 0], rows[rows[:, 6] > 0]
    is_seen = (iou_matrix(coarse[:, :4], fine[:, :4]) > COARSE_IOU) & (coarse[:, 5:6] == fine[:, 5])
    fits = _are_uncut(coarse[:, :4], tiles)[:, 1:].any(axis=1)
    rows = np.vstack([coarse[~(fits & is_seen.any(axis=1))], fine])
    xywh = np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]]).tolist()
    ranks = np.argsort(np.lexsort((rows[:, 6], rows[:, 4]))) + 1.0  # scores may be of any kind
    classes = rows[:, 5].astype(int).tolist()
    kept = cv2.dnn.NMSBoxesBatched(xywh, ranks.tolist(), classes, 0.0, SAME_OBJECT_IOU)
    rows = rows[np.array(kept, np.int64)]
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5])
