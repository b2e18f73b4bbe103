"""Image files, and folders of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, replacing
from trackkit.io.depth import SAMPLE_FRAMES, ContrastStretch
from trackkit.io.suffixes import IMAGE_SUFFIXES

_TIFF_MARKS = (b"II", b"MM")


class ImageFolder:
    """A folder's images in natural order: 2.jpg comes before 10.jpg."""

    fps = None

    def __init__(self, folder: Path) -> None:
        visible = (path for path in folder.iterdir() if not path.name.startswith("."))
        images = [path for path in visible if path.suffix.lower() in IMAGE_SUFFIXES]
        if not images:
            raise InputError(f"{folder} holds no images and is not a MOTChallenge sequence.")
        self.paths = sorted(images, key=_natural_order)
        self.length = len(images)

    def __iter__(self) -> Iterator[tuple[None, Image]]:
        stretch = ContrastStretch(self.samples())
        return ((None, stretch(decode_image(path))) for path in self.paths)

    def numbers(self) -> list[int]:
        """The last number in each image's name."""
        numbers = [int(n) for path in self.paths for n in re.findall(r"\d+", path.stem)[-1:]]
        if len(numbers) < self.length or any(a >= b for a, b in pairwise(numbers)):
            raise InputError(
                f"The images in {self.paths[0].parent} do not each have a frame number."
            )
        return numbers

    def samples(self) -> Iterator[NDArray[Any]]:
        for path in self.paths[:: ceil(self.length / SAMPLE_FRAMES)]:
            with suppress(InputError):  # reported when its turn comes
                yield decode_image(path)


def read_image(path: PathLike) -> Image:
    return ContrastStretch()(decode_image(path))


def write_image(path: PathLike, image: Image) -> None:
    with replacing(path) as draft:
        cv2.imencode(draft.suffix, image)[1].tofile(draft)


def decode_image(path: PathLike) -> NDArray[Any]:
    data = np.fromfile(path, np.uint8)  # cv2.imread cannot open non-ASCII names on Windows
    # Only IMREAD_UNCHANGED reads a float TIFF with alpha, but it ignores a JPEG's orientation.
    is_tiff = data[:2].tobytes() in _TIFF_MARKS
    flags = cv2.IMREAD_UNCHANGED if is_tiff else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    pixels = cv2.imdecode(data, flags) if data.size else None
    if pixels is None:
        raise InputError(f"{path} is not an image, or is truncated.")
    return pixels


def _natural_order(path: Path) -> list[str | float]:
    if re.fullmatch(r"\d+(\.\d+)?", path.stem):  # a frame number, or a time in seconds
        return ["", float(path.stem)]
    pieces = re.split(r"(\d+)", path.stem.lower())
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)]
