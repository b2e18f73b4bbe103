"""YOLOX (Ge et al., 2021), from an ONNX file."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.detectors.adapter import MIN_SCORE
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import PADDING_GREY, OnnxAdapter, OnnxModel, suppress_overlaps
from trackkit.detectors.reid import IMAGENET_MEAN, IMAGENET_STD

STRIDES = (8, 16, 32)


class Yolox(OnnxAdapter):
    """A YOLOX export, with raw or decoded output.

    Args:
        normalized: it takes RGB with ImageNet's mean and deviation, as ByteTrack's MOT checkpoints
            do. The official COCO exports take BGR from 0 to 255.
    """

    def __init__(
        self,
        weights: PathLike,
        min_score: float = MIN_SCORE,
        nms_iou: float = 0.45,
        device: str | None = None,
        normalized: bool = False,
    ) -> None:
        self._model = model = OnnxModel(weights, device=device)
        self._min_score, self._nms_iou, self._normalized = min_score, nms_iou, normalized
        (blank,), _, cells = self._run(
            [np.full((model.height, model.width, 3), PADDING_GREY, np.uint8)]
        )
        if blank.ndim != 2 or len(blank) != len(cells) or blank.shape[1] < 6:
            raise InputError(
                f"{weights} is not a YOLOX model: its output is {blank.shape}, "
                f"where YOLOX gives ({len(cells)}, 5 + classes)."
            )
        # Raw centres are offsets within a cell; decoded ones run across the whole input.
        self._is_raw = blank[:, 0].max() < model.width / 2
        if blank.shape[1] == 5 + len(COCO_CLASSES):
            self.class_names = COCO_CLASSES
        elif blank.shape[1] == 6 and normalized:
            self.class_names = ("person",)

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        outputs, placements, cells = self._run(images)
        return [
            self._boxes(output, scale, cells)
            for output, (scale, _) in zip(outputs, placements, strict=True)
        ]

    def _run(self, images: Sequence[Image]) -> tuple[Any, Any, Floats]:
        batch, placements = self._model.letterboxed(images, centred=False, rgb=self._normalized)
        if self._normalized:
            mean, std = np.array([IMAGENET_MEAN, IMAGENET_STD], np.float32)[..., None, None]
            batch = (batch / 255 - mean) / std
        return self._model(batch), placements, _cells(*batch.shape[2:])

    def _boxes(self, output: Any, scale: float, cells: Floats) -> Detections:
        rows = np.flatnonzero(output[:, 4] >= self._min_score)
        scores = output[rows, 4] * output[rows, 5:].max(axis=1)
        rows, scores = rows[scores >= self._min_score], scores[scores >= self._min_score]
        centres, sizes = np.hsplit(output[rows, :4].astype(np.float64), 2)
        if self._is_raw:
            centres = (centres + cells[rows, :2]) * cells[rows, 2:]
            sizes = np.exp(sizes) * cells[rows, 2:]
        class_ids = output[rows, 5:].argmax(axis=1)
        return suppress_overlaps(centres / scale, sizes / scale, scores, class_ids, self._nms_iou)


@lru_cache(maxsize=8)
def _cells(height: int, width: int) -> Floats:
    """The column, row and stride of each output, for an input of this size."""
    cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    return np.array(cells, np.float64).reshape(-1, 3)
