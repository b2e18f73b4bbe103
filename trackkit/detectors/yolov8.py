"""YOLOv8 (Jocher et al., 2023) and successors with the same output, from an ONNX file."""

import ast

import numpy as np

from trackkit.arrays import Image
from trackkit.detections import Detections
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import OnnxModel, anchors, suppress_overlaps
from trackkit.errors import InputError
from trackkit.files import PathLike


class Yolov8:
    """An Ultralytics detection export, without built-in NMS. It needs no torch."""

    def __init__(self, weights: PathLike, min_score: float = 0.1, nms_iou: float = 0.7) -> None:
        self._model = OnnxModel(weights)
        self._min_score, self._nms_iou = min_score, nms_iou
        blank = self._model(np.zeros((self._model.height, self._model.width, 3)))
        cells = len(anchors(self._model.height, self._model.width))
        if blank.ndim != 2 or not 4 < len(blank) < blank.shape[1]:
            raise InputError(
                f"{weights} is not a YOLOv8 model: its output is {blank.shape}, "
                f"where YOLOv8 gives (4 + classes, {cells})."
            )
        self.class_names = self._names(len(blank) - 4)

    def __call__(self, image: Image) -> Detections:
        canvas, scale, offset = self._model.letterbox(image, centred=True)
        output = self._model(canvas[..., ::-1], scale=1 / 255)
        candidates = output[:, output[4:].max(axis=0) >= self._min_score].T.astype(np.float64)
        centres, sizes = (candidates[:, :2] - offset) / scale, candidates[:, 2:4] / scale
        scores = candidates[:, 4:]
        return suppress_overlaps(
            centres, sizes, scores.max(axis=1), scores.argmax(axis=1), self._nms_iou
        )

    def _names(self, count: int) -> tuple[str, ...]:
        metadata = self._model.metadata
        if metadata.get("task", "detect") != "detect":
            raise InputError(f"This YOLO model is for the task {metadata['task']!r}, not 'detect'.")
        if "names" in metadata:
            return tuple(map(str, ast.literal_eval(metadata["names"]).values()))
        return COCO_CLASSES if count == len(COCO_CLASSES) else ()
