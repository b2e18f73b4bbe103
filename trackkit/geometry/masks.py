"""An object's mask, kept as a crop, so that no work is done on whole frames."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil, floor, isfinite
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.jit import inline, kernel

Pixels = NDArray[np.bool]
MAX_MASK_PIXELS = 2**28
WORD_PIXELS = 56  # that one 64-bit read holds, wherever in a byte they start


@dataclass(slots=True, eq=False)
class Mask:
    """`crop()` has its pixels from (`left`, `top`) on, and `full()` those of the whole image.

    >>> image = np.zeros((4, 6), bool)
    >>> image[1:3, 2:5] = True
    >>> mask = Mask.of(image)
    >>> mask.xyxy, mask.area
    ((2, 1, 5, 3), 6)
    """

    left: float  # not whole once it has been moved
    top: float
    width: int
    height: int
    area: int
    image_size: tuple[int, int]
    bits: NDArray[np.uint8]

    @classmethod
    def of_crop(cls, pixels: Any, left: int, top: int, image_size: tuple[int, int]) -> Self:
        height, width = pixels.shape
        bits = np.packbits(pixels, axis=1, bitorder="little")
        return cls(left, top, width, height, int(np.count_nonzero(pixels)), image_size, bits)

    @classmethod
    def of(cls, image: Any, near: Any = None) -> Self:
        """From a mask of the whole image. It looks only `near` that box, unless it goes on."""
        height, width = image.shape
        if near is not None and isfinite(sum(near)):
            left, top = max(floor(near[0]) - 2, 0), max(floor(near[1]) - 2, 0)
            right, bottom = min(ceil(near[2]) + 2, width), min(ceil(near[3]) + 2, height)
            crop = _as_pixels(image[top : max(bottom, 0), left : max(right, 0)].copy())
            mask = cls.of_crop(crop, left, top, (width, height))
            inner = crop[top > 0 : len(crop) - (bottom < height)]
            if mask.area == np.count_nonzero(inner[:, left > 0 : mask.width - (right < width)]) > 0:
                return mask
        pixels = np.ascontiguousarray(_as_pixels(image))
        left, top, columns, rows = cv2.boundingRect(pixels.view(np.uint8))
        crop = pixels[top : top + rows, left : left + columns]
        return cls.of_crop(crop, left, top, (width, height))

    @classmethod
    def sampled(cls, values: Any, affine: Any, box: Any, image_size: tuple[int, int]) -> Self:
        """Where a small map is above 0, at the pixel centres in a box. `affine` leads to it."""
        left, top, right, bottom = np.ceil(box - 0.5).clip(0, image_size * 2).astype(int).tolist()
        if right <= left or bottom <= top:
            return cls.of_crop(np.zeros((0, 0), bool), left, top, image_size)
        warp = np.array(affine, np.float64)
        warp[:, 2] += warp[:, :2] @ (left + 0.5, top + 0.5) - 0.5
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (right - left, bottom - top)
        crop = cv2.warpAffine(values, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return cls.of_crop(crop > 0, left, top, image_size)

    @classmethod
    def from_rle(cls, rle: Mapping[str, Any]) -> Self:
        """From COCO's run lengths."""
        from pycocotools import mask as coco

        if not {"size", "counts"} <= rle.keys():
            raise InputError('A mask of run lengths needs a "size" and "counts".')
        (height, width), counts = rle["size"], rle["counts"]
        if not (min(height, width) >= 1 and height * width <= MAX_MASK_PIXELS):
            raise InputError(f"A mask's size must be from 1 to {MAX_MASK_PIXELS:,} pixels.")
        if _pixels_in(counts) != height * width:
            raise InputError("The mask's run lengths do not fit its size.")
        rle = {"size": [int(height), int(width)], "counts": counts}
        if not isinstance(counts, str | bytes):
            rle = coco.frPyObjects(rle, *rle["size"])
        return cls.of(coco.decode(rle))

    @property
    def corner(self) -> tuple[int, int]:
        return round(self.left), round(self.top)

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        """The box around its pixels."""
        x, y, width, height = (
            cv2.boundingRect(self.crop().view(np.uint8)) if self.area else (0,) * 4
        )
        left, top = self.corner
        return left + x, top + y, left + x + width, top + y + height

    def crop(self) -> Pixels:
        return np.unpackbits(self.bits, axis=1, count=self.width, bitorder="little").view(bool)

    def within(self, left: int, top: int, width: int, height: int) -> Pixels:
        """Its pixels in any rectangle of the image."""
        pixels, (x, y) = np.zeros((height, width), bool), self.corner
        x, y = x - left, y - top
        shown = self.crop()[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
        pixels[max(y, 0) :, max(x, 0) :][: shown.shape[0], : shown.shape[1]] = shown
        return pixels

    def full(self) -> Pixels:
        return self.within(0, 0, *self.image_size)

    def to_rle(self) -> dict[str, Any]:
        """COCO's compressed run lengths, with the counts as text."""
        from pycocotools import mask as coco

        rle = coco.encode(np.asfortranarray(self.full().view(np.uint8)))
        return {"size": list(map(int, rle["size"])), "counts": rle["counts"].decode()}

    def moved(self, dx: float, dy: float) -> Self:
        rest = self.width, self.height, self.area, self.image_size, self.bits
        return type(self)(self.left + dx, self.top + dy, *rest)


_NOTHING = Mask(0, 0, 0, 0, 0, (0, 0), np.zeros((0, 0), np.uint8))


def _pixels_in(counts: Any) -> int:
    """The sum of the runs, since a decoder would leave the rest of its image unwritten."""
    if not isinstance(counts, str | bytes):
        return int(np.sum(counts)) if np.min(counts, initial=0) >= 0 else -1
    text = counts.encode() if isinstance(counts, str) else counts
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0)  # five bits a character; the sixth says that more follow
    if not (len(ends) and ends[-1] == len(codes) - 1 and 0 <= codes.min() <= codes.max() < 64):
        return -1
    starts = np.append(0, ends[:-1] + 1)
    places = (np.arange(len(codes)) - np.repeat(starts, ends - starts + 1)).clip(max=11)
    runs = np.add.reduceat((codes & 31) << 5 * places, starts) - (
        (codes[ends] & 16) << 5 * places[ends] + 1
    )
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()  # later ones are differences
    return int(runs.sum()) if runs.min() >= 0 else -1


def _as_pixels(values: Any) -> Any:
    return values if values.dtype == bool else values > 0.5


def as_column(masks: Iterable[Mask | None]) -> NDArray[Any]:
    return np.fromiter(masks, object)


def shared_areas(first: Any, second: Any, rows: Any, columns: Any, shifts: Any = 0) -> Ints:
    """The pixels that first[row] shares with second[column], for each pair; 0 if one is None.

    `shifts` are added to the former's places.
    """
    (ours, bits), (theirs, other_bits) = _packed(first, rows), _packed(second, columns)
    ours[:, :2] += shifts
    areas = np.empty(len(ours), np.int64)
    _count_shared(
        ours.round().astype(np.int64), bits, theirs.round().astype(np.int64), other_bits, areas
    )
    return areas


def _packed(masks: Any, rows: Any) -> tuple[Any, Any]:
    """For each of these rows: left, top, bytes in a line, lines, and where its bits start.

    With them come the bits, as a 64-bit word that starts at each byte.
    """
    first = rows.min(initial=len(masks))
    used = [mask or _NOTHING for mask in masks[first : rows.max(initial=0) + 1].tolist()]
    table = np.array(
        [(m.left, m.top, *m.bits.shape[::-1], m.bits.size) for m in used], float
    ).reshape(-1, 5)
    table[:, 4] = table[:, 4].cumsum() - table[:, 4]
    bits = np.concatenate([*(m.bits for m in used), np.zeros(9, np.uint8)], axis=None)
    return table[rows - first], np.ndarray(len(bits) - 7, "<i8", bits, strides=1)


@inline
def _bits_set(word: int) -> int:
    word -= (word >> 1) & 0x5555555555555555
    word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333)
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@kernel
def _count_shared(ours: Ints, bits: Any, theirs: Ints, other_bits: Any, areas: Ints) -> None:
    """Fill (N,) `areas` from two (N, 5) tables and their bits, as `_packed` gives them."""
    for k in range(len(areas)):
        dx, dy, total = ours[k, 0] - theirs[k, 0], ours[k, 1] - theirs[k, 1], 0
        end = min(8 * ours[k, 2], 8 * theirs[k, 2] - dx)
        for x in range(max(-dx, 0), end, WORD_PIXELS):
            wanted = (1 << min(end - x, WORD_PIXELS)) - 1
            own, other = ours[k, 4] + (x >> 3), theirs[k, 4] + ((x + dx) >> 3)
            for y in range(max(-dy, 0), min(ours[k, 3], theirs[k, 3] - dy)):
                a = bits[own + y * ours[k, 2]] >> (x & 7)
                b = other_bits[other + (y + dy) * theirs[k, 2]] >> ((x + dx) & 7)
                total += _bits_set(a & b & wanted)
        areas[k] = total


def areas_of(masks: Any) -> Ints:
    return np.array([mask.area if mask else 0 for mask in masks.tolist()], np.int64)


def mask_ious(first: Any, second: Any, rows: Any, columns: Any, shifts: Any = 0) -> Floats:
    shared = shared_areas(first, second, rows, columns, shifts)
    unions = areas_of(first[rows]) + areas_of(second[columns]) - shared
    return np.asarray(shared / np.maximum(unions, 1))
