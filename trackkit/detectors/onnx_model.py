"""What the ONNX detectors share."""

import re
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.core.cores import usable_cores
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.detectors.adapter import Adapter
from trackkit.detectors.onnx_session import CPU, open_session

PADDING_GREY = 114
COARSEST_STRIDE = 32  # of a YOLO's layers, unless its file says more
MAX_CALLS = 8  # at once; each holds a copy of the activations
Placement = tuple[float, tuple[int, int]]  # an image's scale, and its left and top margins


class OnnxModel:
    """A network with one image input, run by ONNX Runtime."""

    def __init__(
        self,
        weights: PathLike,
        default_size: tuple[int, int] = (640, 640),
        device: str | None = None,
    ) -> None:
        import_extra("onnxruntime", extra="onnx")
        if not Path(weights).is_file():
            raise InputError(f"The weights file {weights} does not exist.")
        self._weights, self._session = weights, open_session(weights, device, usable_cores())
        image, *others = self._session.get_inputs()
        if others or len(image.shape) != 4 or image.shape[1] != 3 or "float" not in image.type:
            raise InputError(f"{weights} takes {image.shape}, not one 3 x height x width image.")
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if exported := re.findall(r"\d+", self.metadata.get("imgsz", "")):  # for a dynamic input
            default_size = int(exported[0]), int(exported[-1])
        self.input_name = image.name
        self._dtype = np.float16 if "16" in image.type else np.float32
        self._batch, _, self.height, self.width = (
            size if isinstance(size, int) else default
            for size, default in zip(image.shape, (0, 3, *default_size), strict=True)
        )
        self._is_dynamic = not any(isinstance(side, int) for side in image.shape[2:])
        stride = self.metadata.get("stride", "")
        self._stride = max(int(stride) if stride.isdecimal() else 0, COARSEST_STRIDE)
        self._narrow_sessions: dict[int, Any] = {}

    @cached_property
    def takes_any_aspect(self) -> bool:
        """Some exports name their sides, but were traced for one size."""
        try:
            return self._is_dynamic and self(np.zeros((1, 3, self._stride, self.width))).size > 0
        except InputError:
            return False

    @property
    def is_on_cpu(self) -> bool:
        return bool(self._session.get_providers() == [CPU])

    def narrow(self, calls: int) -> Self:
        """A copy on one caller's share of the CPU's cores, for so many threads to call at once."""
        cores, twin = max(1, usable_cores() // calls), copy(self)
        if cores not in self._narrow_sessions:
            self._narrow_sessions[cores] = open_session(self._weights, "cpu", cores)
        twin._session = self._narrow_sessions[cores]
        return twin

    def __call__(self, batch: Any) -> Any:
        return self.outputs(batch)[0]

    def outputs(self, batch: Any) -> list[Any]:
        """For N x 3 x height x width, also if the export fixed another N."""
        count, size = len(batch), self._batch or len(batch)
        batch = np.asarray(batch, self._dtype)
        if count == size:
            return self._run(batch)
        padded = np.resize(batch, (-(-count // size) * size, *batch.shape[1:]))
        results = zip(*map(self._run, np.split(padded, len(padded) // size)), strict=True)
        return [np.concatenate(parts)[:count] for parts in results]

    def _run(self, batch: Any) -> list[Any]:
        try:
            return list(self._session.run(None, {self.input_name: batch}))
        except Exception as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self._weights} failed on one image: {cause}") from error

    def letterboxed(
        self, images: Sequence[Image], centred: bool, rgb: bool, gain: float = 1.0
    ) -> tuple[Any, list[Placement]]:
        """A batch of the images, each scaled to fit the input, padded, and multiplied by `gain`.

        A dynamic input is padded only to a multiple of the network's stride.
        """
        to_pixels = round if centred else int  # as Ultralytics and YOLOX do
        scales = [min(self.height / i.shape[0], self.width / i.shape[1]) for i in images]
        shapes = [
            [max(1, to_pixels(side * scale)) for side in image.shape[:2]]
            for image, scale in zip(images, scales, strict=True)
        ]
        rows, columns = self.height, self.width
        if self.takes_any_aspect:
            rows, columns = (
                -(-max(s) // self._stride) * self._stride for s in zip(*shapes, strict=True)
            )
        batch, placements = np.empty((len(images), 3, rows, columns), np.float32), []
        for image, planes, scale, (height, width) in zip(
            images, batch, scales, shapes, strict=True
        ):
            left, top = ((columns - width) // 2, (rows - height) // 2) if centred else (0, 0)
            canvas = np.full((rows, columns, 3), PADDING_GREY, np.uint8)
            canvas[top : top + height, left : left + width] = cv2.resize(image, (width, height))
            for plane, channel in zip(planes, cv2.split(canvas)[:: -1 if rgb else 1], strict=True):
                np.multiply(channel, np.float32(gain), out=plane)
            placements.append((scale, (left, top)))
        return batch, placements

    def stretched(self, images: Sequence[Image]) -> Any:
        """A batch of the images, each stretched to fill the input, as RGB from 0 to 1."""
        pixels = np.stack([cv2.resize(image, (self.width, self.height)) for image in images])
        return np.ascontiguousarray(pixels[..., ::-1].transpose(0, 3, 1, 2)) / np.float32(255)


class OnnxAdapter(Adapter):
    """A detector around one `OnnxModel`."""

    _model: OnnxModel

    def side_by_side(self, batch: int = 1, max_calls: int | None = None) -> tuple[Self, int]:
        calls = min(usable_cores(), max_calls or MAX_CALLS)
        # A batch fills the cores by itself, and holds many frames.
        if calls == 1 or batch > 1 or not self._model.is_on_cpu:
            return self, min(calls, 2)  # while one image is prepared, another is in the network
        twin = copy(self)
        twin._model = self._model.narrow(calls)  # an image a core beats every core on one image
        return twin, calls


def suppress_overlaps(
    centres: Floats, sizes: Floats, scores: Floats, class_ids: Any, max_iou: float, data: Any = None
) -> Detections:
    """Non-maximum suppression within each class; the best detection comes first."""
    corners = centres - sizes / 2
    boxes = np.hstack([corners, sizes]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), class_ids.tolist(), 0.0, max_iou)
    found = Detections(np.hstack([corners, corners + sizes]), scores, class_ids, data=data)
    return found[np.array(kept, np.int64)]
