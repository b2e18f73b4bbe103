"""Embeddings from a re-identification network, with the interface of `hsv_signatures`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from trackkit.core.arrays import Floats, Image, as_boxes, as_floats, check_image
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.detectors.onnx_graph import input_scaling
from trackkit.detectors.onnx_model import OnnxModel
from trackkit.detectors.reid_probe import probe_crops, tells_apart
from trackkit.detectors.torch_models import torch_device

Embedder = Callable[[Image, Floats], ArrayLike]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = 32
MAX_BYTE_GAIN = 0.1  # a graph that shrinks its input tenfold or more takes pixels up to 255

_Triple = tuple[float, float, float]
_Normalization = tuple[_Triple, _Triple]  # the mean and deviation of pixels from 0 to 1
_IMAGENET: _Normalization = IMAGENET_MEAN, IMAGENET_STD
_UNIT: _Normalization = (0, 0, 0), (1, 1, 1)
_BYTES: _Normalization = (0, 0, 0), (1 / 255, 1 / 255, 1 / 255)


class Reid:
    """`reid(image, xyxy)` gives a row for each box; zeros for one outside the image.

    Args:
        model: an ONNX file, or a torch module in eval mode. It takes N x 3 x height x width RGB.
        size: the crops' height and width, where the model does not fix them.
        mean, std: of pixels from 0 to 1; by default ImageNet's, unless the model normalizes its
            own input, as FastReID's do.
        device: as for a detector. By default a torch module stays where it is.
    """

    def __init__(
        self,
        model: PathLike | Callable[[Any], Any],
        size: tuple[int, int] = (256, 128),
        mean: tuple[float, float, float] | None = None,
        std: tuple[float, float, float] | None = None,
        device: str | None = None,
    ) -> None:
        self._run: Callable[[Any], Any]
        if callable(model):
            module: Any = model
            module = module.to(torch_device(device)) if device else module
            self._size, self._run = size, partial(_run_torch, module)
            gain, offset = 1.0, -float(getattr(module, "pixel_mean", np.zeros(1)).mean())
        else:
            network = OnnxModel(model, size, device)
            self._size, self._run = (network.height, network.width), network
            gain, offset = input_scaling(model, network.input_name)
        given = (IMAGENET_MEAN if mean is None else mean, IMAGENET_STD if std is None else std)
        crops = probe_crops(*self._size)
        for each in _normalizations(gain, offset) if mean is None and std is None else [given]:
            self._mean, self._std = 255 * np.array(each, np.float32)
            found = self._embed(crops)
            if found.shape[:1] != (len(crops),) or found[0].squeeze().ndim != 1:
                raise InputError(
                    f"A ReID model gives one vector a crop; this gives {found.shape[1:]}."
                )
            if tells_apart(found.reshape(len(crops), -1)):
                self._length = found[0].size
                return
        raise InputError(
            f"The ReID model {type(model).__name__ if callable(model) else model} cannot tell "
            "different crops apart. Check that it was saved with trained weights and in eval "
            "mode, and that it takes RGB with the `mean` and `std` that `Reid` was given."
        )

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


def _normalizations(gain: float, offset: float) -> list[_Normalization]:
    """Those to try in turn, for a model that begins with `gain * input + offset`."""
    # Probing alone cannot choose: a network that is fed too large a range often sets crops
    # further apart than it does when fed correctly.
    if 0 < gain <= MAX_BYTE_GAIN or -offset > gain > 0:
        return [_BYTES]
    return [_UNIT] if offset < 0 else [_IMAGENET, _BYTES]


def _run_torch(model: Any, batch: Any) -> Any:
    torch = import_extra("torch", extra="torch")
    like = next(model.parameters(), torch.empty(0))
    with torch.inference_mode():
        return model(torch.from_numpy(batch).to(like))
