"""YOLOv8 (Jocher et al., 2023) and its successors, from an ONNX file."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from trackkit.arrays import Image
from trackkit.detections import Detections
from trackkit.detectors.adapter import MIN_SCORE
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import OnnxAdapter, OnnxModel, suppress_overlaps
from trackkit.errors import InputError
from trackkit.files import PathLike


class Yolov8(OnnxAdapter):
    """An Ultralytics detection export, raw or end-to-end. It needs no torch."""

    def __init__(
        self,
        weights: PathLike,
        min_score: float = MIN_SCORE,
        nms_iou: float = 0.7,
        device: str | None = None,
    ) -> None:
        self._model = model = OnnxModel(weights, device=device)
        self._min_score, self._nms_iou = min_score, nms_iou
        blank = model(np.zeros((1, 3, model.height, model.width)))[0]
        self._is_final = blank.ndim == 2 and blank.shape[1] == 6  # corners, score and class
        if not (self._is_final or (blank.ndim == 2 and 4 < len(blank) < blank.shape[1])):
            raise InputError(
                f"{weights} is not a YOLOv8 model: its output is {blank.shape}, "
                "where YOLOv8 gives (4 + classes, candidates) or (boxes, 6)."
            )
        self.class_names = self._names(0 if self._is_final else len(blank) - 4)

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        batch, placements = self._model.letterboxed(images, centred=True, rgb=True, gain=1 / 255)
        found = [self._boxes(output) for output in self._model(batch)]
        for image, boxes, (scale, offset) in zip(images, found, placements, strict=True):
            # Ultralytics clips too; these models are trained on boxes that end at the edge.
            boxes.xyxy = ((boxes.xyxy - offset * 2) / scale).clip(0, image.shape[1::-1] * 2)
        return [boxes[(boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all(axis=1)] for boxes in found]

    def _boxes(self, output: Any) -> Detections:
        if self._is_final:
            rows = output[output[:, 4] >= self._min_score]
            return Detections(rows[:, :4], rows[:, 4], rows[:, 5])
        rows = output[:, output[4:].max(axis=0) >= self._min_score].T.astype(np.float64)
        scores, classes = rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1)
        return suppress_overlaps(rows[:, :2], rows[:, 2:4], scores, classes, self._nms_iou)

    def _names(self, count: int) -> tuple[str, ...]:
        metadata = self._model.metadata
        if metadata.get("task", "detect") != "detect":
            raise InputError(f"This YOLO model is for the task {metadata['task']!r}, not 'detect'.")
        if "names" in metadata:
            return tuple(map(str, ast.literal_eval(metadata["names"]).values()))
        return COCO_CLASSES if count == len(COCO_CLASSES) else ()
