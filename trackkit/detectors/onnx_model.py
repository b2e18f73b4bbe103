"""What the ONNX detectors share."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from trackkit.arrays import Floats, Image
from trackkit.detections import Detections
from trackkit.errors import InputError, import_extra
from trackkit.files import PathLike

PADDING_GREY = 114
STRIDES = (8, 16, 32)


class OnnxModel:
    """A network with one image input, run by ONNX Runtime."""

    def __init__(self, weights: PathLike, default_size: tuple[int, int] = (640, 640)) -> None:
        runtime = import_extra("onnxruntime", extra="onnx")
        if not Path(weights).is_file():
            raise InputError(f"The weights file {weights} does not exist.")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Spinning threads would starve the video's decoder and encoder between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = runtime.InferenceSession(
                str(weights), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{weights} is not an ONNX model, or is truncated.") from error
        image, *others = self._session.get_inputs()
        if others or len(image.shape) != 4 or image.shape[1] != 3 or "float" not in image.type:
            raise InputError(f"{weights} takes {image.shape}, not one 3 x height x width image.")
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._weights, self._input = weights, image.name
        self._dtype = np.float16 if "16" in image.type else np.float32
        self._batch, _, self.height, self.width = (
            size if isinstance(size, int) else default
            for size, default in zip(image.shape, (0, 3, *default_size), strict=True)
        )

    def __call__(self, canvas: Any, scale: float = 1.0) -> Any:
        """The first output for a height x width x 3 image times `scale`, without the batch axis."""
        batch: Any = np.ascontiguousarray(canvas.transpose(2, 0, 1)[None], self._dtype)
        if scale != 1:
            batch *= scale
        return self._run(batch)[0]

    def run_batch(self, batch: Any) -> Any:
        """The first output for N x 3 x height x width, also if the export fixed another N."""
        size = self._batch or len(batch)
        padded = np.resize(batch, (-(-len(batch) // size) * size, *batch.shape[1:]))
        parts = np.split(padded.astype(self._dtype), len(padded) // size)
        return np.concatenate([self._run(part) for part in parts])[: len(batch)]

    def _run(self, batch: Any) -> Any:
        try:
            return self._session.run(None, {self._input: batch})[0]
        except Exception as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self._weights} failed on one image: {cause}") from error

    def letterbox(self, image: Image, centred: bool) -> tuple[Image, float, tuple[int, int]]:
        """The image scaled to fit the input and padded, that scale, and its left and top margin."""
        scale = min(self.height / image.shape[0], self.width / image.shape[1])
        to_pixels = round if centred else int  # as Ultralytics and YOLOX do
        height, width = (max(1, to_pixels(side * scale)) for side in image.shape[:2])
        left, top = ((self.width - width) // 2, (self.height - height) // 2) if centred else (0, 0)
        canvas = np.full((self.height, self.width, 3), PADDING_GREY, np.uint8)
        canvas[top : top + height, left : left + width] = cv2.resize(image, (width, height))
        return canvas, scale, (left, top)


def anchors(height: int, width: int) -> Floats:
    """The cell (x, y) and the stride behind each of a YOLO model's predictions."""
    cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    return np.array(cells, np.float64).reshape(-1, 3)


def suppress_overlaps(
    centres: Floats, sizes: Floats, scores: Floats, class_ids: Any, max_iou: float
) -> Detections:
    """Non-maximum suppression within each class; the best detection comes first."""
    corners = centres - sizes / 2
    boxes = np.hstack([corners, sizes]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), class_ids.tolist(), 0.0, max_iou)
    found = Detections(np.hstack([corners, corners + sizes]), scores, class_ids)
    return found[np.array(kept, np.int64)]
