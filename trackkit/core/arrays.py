"""The array types used throughout."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trackkit.core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Image = NDArray[np.uint8]  # (height, width, 3), BGR
Records = NDArray[Any]  # a structured array: how settings reach a kernel
Record = Any  # one element of Records


def as_floats(name: str, values: Any) -> Floats:
    """A float64 copy of anything array-like."""
    if hasattr(values, "detach"):  # a torch tensor, wherever it lives
        values = values.detach().cpu().double()
    try:
        return np.asarray(values).astype(np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def as_boxes(xyxy: Any) -> Floats:
    boxes = as_floats("xyxy", xyxy)
    if boxes.size and boxes.shape[1:] != (4,):
        raise InputError(f"xyxy must have the shape (N, 4), not {boxes.shape}.")
    return boxes.reshape(-1, 4)


def check_image(image: Any) -> None:
    is_pixels = isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.size > 0
    if not (is_pixels and (image.ndim == 2 or image.shape[2:] == (3,))):
        raise InputError("image must be a uint8 array of height x width x 3 (BGR), or grey.")


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """An .npz file's arrays. It runs no code from it."""
    with Path(path).open("rb") as file:
        try:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except Exception:  # damage shows as almost any error
            raise InputError(f"{path} is not an .npz file, or is damaged.") from None
