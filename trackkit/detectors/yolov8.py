"""Ultralytics' detectors from an ONNX file: YOLOv5, YOLOv8 and its successors, and RT-DETR."""

import ast
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.data.shapes import KEYPOINTS, MASKS
from trackkit.detectors import yolo_heads
from trackkit.detectors.adapter import MIN_SCORE
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import OnnxAdapter, OnnxModel, Placement, suppress_overlaps

EXTRA = "extra"
YOLOV5_ANCHORS = 3  # a cell
YOLOV5_STRIDES = ((8, 16, 32), (8, 16, 32, 64))


class Yolov8(OnnxAdapter):
    """An Ultralytics export for detection, OBB, pose or segmentation; raw or end-to-end.

    It needs no torch."""

    def __init__(
        self,
        weights: PathLike,
        min_score: float = MIN_SCORE,
        nms_iou: float = 0.7,
        device: str | None = None,
    ) -> None:
        self._model = model = OnnxModel(weights, device=device)
        self._min_score, self._nms_iou = min_score, nms_iou
        blank, *others = (
            each[0] for each in model.outputs(np.zeros((1, 3, model.height, model.width)))
        )
        self._task = task = model.metadata.get("task", "detect")
        if task not in ("detect", "obb", "pose", "segment") or (task == "segment" and not others):
            raise InputError(f"Cannot read this YOLO model's output for the task {task!r}.")
        self._joints = ast.literal_eval(model.metadata.get("kpt_shape", "(17, 3)"))
        # The numbers that each candidate has after those of a plain detection.
        extras = {"obb": 1, "pose": prod(self._joints), "segment": len(others[0]) if others else 0}
        self._extra = extra = extras.get(task, 0)
        if extra and blank.ndim == 2:
            blank = blank[:, :6] if blank.shape[1] == 6 + extra else blank[:-extra]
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
        outputs, *others = self._model.outputs(batch)
        found = []
        for k, (image, placement) in enumerate(zip(images, placements, strict=True)):
            boxes, size = self._boxes(outputs[k]), (image.shape[1], image.shape[0])
            cells = others[0][k] if self._task == "segment" else None
            found.append(self._in_pixels(boxes, placement, size, cells, batch.shape[3]))
        return found

    def _boxes(self, output: Any) -> Detections:
        """In the input's pixels. An OBB's box is as it is before it turns."""
        if self._is_final:
            rows = output[output[:, 4] >= self._min_score].astype(np.float64)
            if self._task == "obb":
                rows[:, :4] = np.hstack(
                    [rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]
                )
            return Detections(rows[:, :4], rows[:, 4], rows[:, 5], data={EXTRA: rows[:, 6:]})
        if self._is_yolov5:  # a row a candidate, with its objectness before the classes' scores
            rows = output[output[:, 4] >= self._min_score]
            output = np.hstack([rows[:, :4], rows[:, 4:5] * rows[:, 5:]]).T
        end = len(output) - self._extra
        rows = output[:, output[4:end].max(axis=0) >= self._min_score].T.astype(np.float64)
        scores, classes = rows[:, 4:end].max(axis=1), rows[:, 4:end].argmax(axis=1)
        limit = self._nms_iou
        if self._task == "obb":
            kept = yolo_heads.unsuppressed_rotated(
                rows[:, [0, 1, 2, 3, end]], scores, classes, limit
            )
            rows, scores, classes, limit = rows[kept], scores[kept], classes[kept], 1.0
        data = {EXTRA: rows[:, end:]}
        return suppress_overlaps(rows[:, :2], rows[:, 2:4], scores, classes, limit, data)

    def _in_pixels(
        self, found: Detections, placement: Placement, size: tuple[int, int], cells: Any, width: int
    ) -> Detections:
        """`cells` are the masks' prototypes, over an input of this `width`."""
        (scale, offset), extra, data = placement, found.data[EXTRA], dict[str, Any]()
        xyxy = (found.xyxy - offset * 2) / scale
        if self._task == "obb":
            xywhr = np.hstack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2], extra])
            return Detections.from_rotated(xywhr, found.scores, found.class_ids)
        xyxy = xyxy.clip(0, size * 2)  # as Ultralytics does; its boxes end at the edge
        if self._task == "pose":
            data[KEYPOINTS] = joints = extra.reshape(len(extra), *self._joints)
            joints[..., :2] = ((joints[..., :2] - offset) / scale).clip(0, size)
        elif self._task == "segment":
            affine = np.column_stack([scale * np.eye(2), offset]) * cells.shape[2] / width
            data[MASKS] = yolo_heads.masks_of(extra, cells, affine, xyxy, size)
        found = Detections(xyxy, found.scores, found.class_ids, data=data)
        return found[(xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)]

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
