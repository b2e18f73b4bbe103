"""Embeddings from a re-identification network, with the interface of `hsv_signatures`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trackkit.arrays import Floats, Image, as_boxes, as_floats, check_image
from trackkit.detectors.onnx_model import OnnxModel
from trackkit.errors import InputError, import_extra
from trackkit.files import PathLike

Embedder = Callable[[Image, Floats], ArrayLike]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = 32


class Reid:
    """`reid(image, xyxy)` gives a row for each box; zeros for one outside the image.

    Args:
        model: an ONNX file, or a torch module in eval mode. It takes N x 3 x height x width RGB.
        size: the crops' height and width, where the model does not fix them.
        mean, std: of pixels from 0 to 1; by default ImageNet's.
    """

    def __init__(
        self,
        model: PathLike | Callable[[Any], Any],
        size: tuple[int, int] = (256, 128),
        mean: tuple[float, float, float] = IMAGENET_MEAN,
        std: tuple[float, float, float] = IMAGENET_STD,
    ) -> None:
        self._mean, self._std = 255 * np.array(mean, np.float32), 255 * np.array(std, np.float32)
        self._run: Callable[[Any], Any]
        if callable(model):
            self._size, self._run = size, partial(_run_torch, model)
        else:
            network = OnnxModel(model, size)
            self._size, self._run = (network.height, network.width), network
        blank = self._embed([np.zeros((*self._size, 3), np.uint8)])
        if blank.squeeze().ndim != 1:
            raise InputError(f"A ReID model gives one vector a crop; this gives {blank.shape[1:]}.")
        self._length = blank.size

    def __call__(self, image: Image, xyxy: ArrayLike) -> Floats:
        check_image(image)
        image = image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
        boxes = np.nan_to_num(as_boxes(xyxy))
        boxes = boxes.clip(0, image.shape[1::-1] * 2).round().astype(int)
        rows = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
        embeddings = np.zeros((len(boxes), self._length))
        for batch in (rows[k : k + BATCH] for k in range(0, len(rows), BATCH)):
            crops = [image[y1:y2, x1:x2] for x1, y1, x2, y2 in boxes[batch]]
            embeddings[batch] = self._embed(crops).reshape(len(batch), -1)
        return embeddings

    def _embed(self, crops: list[Image]) -> Floats:
        pixels = np.stack([cv2.resize(crop, self._size[::-1])[..., ::-1] for crop in crops])
        batch = ((pixels - self._mean) / self._std).transpose(0, 3, 1, 2)
        return as_floats("The model's output", self._run(np.ascontiguousarray(batch)))


def _run_torch(model: Any, batch: Any) -> Any:
    torch = import_extra("torch", extra="torch")
    like = next(model.parameters(), torch.empty(0))
    with torch.inference_mode():
        return model(torch.from_numpy(batch).to(like))
