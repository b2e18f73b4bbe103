"""YOLOX (Ge et al., 2021), from an ONNX file."""

import numpy as np

from trackkit.arrays import Image
from trackkit.detections import Detections
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.detectors.onnx_model import PADDING_GREY, OnnxModel, anchors, suppress_overlaps
from trackkit.errors import InputError
from trackkit.files import PathLike


class Yolox:
    """A YOLOX export that takes BGR pixels from 0 to 255, as the official ones do.

    `min_score` is low because trackers put doubtful boxes to use.
    """

    def __init__(self, weights: PathLike, min_score: float = 0.1, nms_iou: float = 0.45) -> None:
        self._model = OnnxModel(weights)
        self._min_score, self._nms_iou = min_score, nms_iou
        self._cells, self._strides = np.hsplit(anchors(self._model.height, self._model.width), [2])
        blank = self._model(np.full((self._model.height, self._model.width, 3), PADDING_GREY))
        if blank.ndim != 2 or len(blank) != len(self._cells) or blank.shape[1] < 6:
            raise InputError(
                f"{weights} is not a YOLOX model: its output is {blank.shape}, "
                f"where YOLOX gives ({len(self._cells)}, 5 + classes)."
            )
        # Raw centres are offsets within a cell; decoded ones run across the whole input.
        self._is_raw = blank[:, 0].max() < self._model.width / 2
        self.class_names = COCO_CLASSES if blank.shape[1] == 5 + len(COCO_CLASSES) else ()

    def __call__(self, image: Image) -> Detections:
        canvas, scale, _ = self._model.letterbox(image, centred=False)
        output = self._model(canvas)
        rows = np.flatnonzero(output[:, 4] >= self._min_score)
        scores = output[rows, 4] * output[rows, 5:].max(axis=1)
        rows, scores = rows[scores >= self._min_score], scores[scores >= self._min_score]
        centres, sizes = np.hsplit(output[rows, :4].astype(np.float64), 2)
        if self._is_raw:
            centres = (centres + self._cells[rows]) * self._strides[rows]
            sizes = np.exp(sizes) * self._strides[rows]
        class_ids = output[rows, 5:].argmax(axis=1)
        return suppress_overlaps(centres / scale, sizes / scale, scores, class_ids, self._nms_iou)
