"""Ultralytics' detectors from an ONNX file: YOLOv5, YOLOv8 and its successors, and RT-DETR."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.detectors.adapter import MIN_SCORE
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import OnnxAdapter, OnnxModel, suppress_overlaps

YOLOV5_ANCHORS = 3  # a cell
YOLOV5_STRIDES = ((8, 16, 32), (8, 16, 32, 64))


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
        if (task := model.metadata.get("task", "detect")) != "detect":
            raise InputError(f"This YOLO model is for the task {task!r}, not 'detect'.")
        wrong = InputError(
            f"{weights} is not a YOLOv8 model: its output is {blank.shape}, where YOLOv8 gives "
            "(4 + classes, candidates) or (boxes, 6) with a class number last."
        )
        if blank.ndim != 2 or blank.shape[1] < 5:
            raise wrong
        # Older exports do not name their head. RT-DETR alone gives boxes from 0 to 1.
        head = model.metadata.get("head")
        self._is_rtdetr = "RTDETR" in head if head else 0 < blank[:, :4].max() <= 1
        self._is_yolov5 = not self._is_rtdetr and len(blank) in self._yolov5_candidates()
        # Six columns are also what one class gives in YOLOv5, and two in an older RT-DETR.
        self._is_final = blank.shape[1] == 6 and not (self._is_yolov5 or (blank[:, 5] % 1).any())
        if self._is_final:
            classes = 0
        elif self._is_rtdetr or self._is_yolov5:
            classes = blank.shape[1] - (5 if self._is_yolov5 else 4)
        elif 4 < len(blank) < blank.shape[1]:
            classes = len(blank) - 4
        else:
            raise wrong
        self.class_names = self._names(classes)
        if classes and len(self.class_names) not in (0, classes):  # such as masks' coefficients
            raise InputError(
                f"{weights} is not a detection model: it names {len(self.class_names)} classes, "
                f"and its output has room for {classes}."
            )

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        if self._is_rtdetr:
            outputs = self._model(self._model.stretched(images))
            return [self._rtdetr_boxes(*pair) for pair in zip(outputs, images, strict=True)]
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
        if self._is_yolov5:  # a row a candidate, with its objectness before the classes' scores
            rows = output[output[:, 4] >= self._min_score]
            output = np.hstack([rows[:, :4], rows[:, 4:5] * rows[:, 5:]]).T
        rows = output[:, output[4:].max(axis=0) >= self._min_score].T.astype(np.float64)
        scores, classes = rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1)
        return suppress_overlaps(rows[:, :2], rows[:, 2:4], scores, classes, self._nms_iou)

    def _rtdetr_boxes(self, output: Any, image: Image) -> Detections:
        rows = output.astype(np.float64)
        if self._is_final:
            scores, classes = rows[:, 4], rows[:, 5]
        else:
            scores, classes = rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1)
        centres, sizes = rows[:, :2], rows[:, 2:4]
        xyxy = np.hstack([centres - sizes / 2, centres + sizes / 2]) * (image.shape[1::-1] * 2)
        kept = scores >= self._min_score
        return Detections(xyxy[kept], scores[kept], classes[kept])

    def _yolov5_candidates(self) -> list[int]:
        height, width = self._model.height, self._model.width
        return [
            YOLOV5_ANCHORS * sum((height // stride) * (width // stride) for stride in strides)
            for strides in YOLOV5_STRIDES
        ]

    def _names(self, count: int) -> tuple[str, ...]:
        if "names" in self._model.metadata:
            names = ast.literal_eval(self._model.metadata["names"])  # a list in early YOLOv5
            return tuple(map(str, names.values() if isinstance(names, dict) else names))
        return COCO_CLASSES if count == len(COCO_CLASSES) else ()
