"""What a detection may have beside its upright box. Shapes travel among its `data`, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, as_floats
from trackkit.core.errors import InputError
from trackkit.core.user_data import UserData
from trackkit.geometry.masks import Mask, as_column

ROTATED, MASKS, KEYPOINTS, POINT = SHAPES = "xywhr", "masks", "keypoints", "point"
_MASK_NUMBERS, _MASK_BITS = "masks/numbers", "masks/bits"


class HasShapes:
    """Each is None unless the detections had it."""

    __slots__ = ()

    def _shape(self, name: str) -> Any:
        raise NotImplementedError

    @property
    def xywhr(self) -> Any:
        """(N, 5) rotated boxes: the centre, the size, and radians clockwise."""
        return self._shape(ROTATED)

    @property
    def masks(self) -> Any:
        """(N,) objects: each a `Mask`, or None."""
        return self._shape(MASKS)

    @property
    def keypoints(self) -> Any:
        """(N, K, 3): x, y and a confidence."""
        return self._shape(KEYPOINTS)


def checked(name: str, values: Any, xyxy: Floats) -> Any:
    """A shape as it is kept, for these boxes."""
    count = len(xyxy)
    if name == MASKS:
        return _checked_masks(values, xyxy)
    array, wanted = (
        as_floats(name, values),
        {ROTATED: "5", POINT: "2", KEYPOINTS: "K, 2 or 3"}[name],
    )
    if name == KEYPOINTS and array.ndim == 3 and array.shape[2] == 2:
        array = np.dstack([array, np.isfinite(array).all(axis=2)])
    tail = (array.shape[1] if array.ndim == 3 else 0, 3) if name == KEYPOINTS else (int(wanted),)
    if array.shape != (count, *tail) and (count or array.size):
        raise InputError(f"{name} must have the shape ({count}, {wanted}), not {array.shape}.")
    return array.reshape(count, *tail)


def _checked_masks(values: Any, xyxy: Floats) -> Any:
    values = values.detach().cpu().numpy() if hasattr(values, "detach") else values
    if len(values) != len(xyxy):
        raise InputError(f"masks needs one for each of {len(xyxy)} detections, not {len(values)}.")

    def one(value: Any, box: list[float]) -> Mask | None:
        if value is None or isinstance(value, Mask):
            return value
        if isinstance(value, Mapping):
            return Mask.from_rle(value)
        image = np.asarray(value)
        is_image = image.ndim == 2 or image.shape[:-2] == (1,)
        if not is_image or box[0] > image.shape[-1] or box[1] > image.shape[-2]:
            raise InputError(
                f"A mask has the whole image's height and width, not {image.shape}. "
                "For a crop, use Mask.of_crop."
            )
        return Mask.of(image.reshape(image.shape[-2:]), box)

    return as_column(map(one, values, xyxy.tolist()))


def moved(data: UserData, shifts: Floats) -> UserData:
    """With each row's shapes moved by its (N, 2) shift."""
    data = dict(data)
    for name in data.keys() & {ROTATED, KEYPOINTS, POINT}:
        data[name] = values = data[name].copy()
        values[..., :2] += shifts[:, None] if name == KEYPOINTS else shifts
    if MASKS in data:
        pairs = zip(data[MASKS].tolist(), shifts.tolist(), strict=True)
        data[MASKS] = as_column(mask and mask.moved(*shift) for mask, shift in pairs)
    return data


def storable(data: UserData | None) -> UserData:
    """As arrays that need no pickle. Objects other than masks are left out."""
    arrays = {name: values for name, values in (data or {}).items() if not values.dtype.hasobject}
    if data and MASKS in data:
        masks = data[MASKS].tolist()
        rows = [
            (m.left, m.top, m.width, m.height, m.area, *m.image_size) if m else (np.nan,) * 7
            for m in masks
        ]
        bits = [np.zeros(0, np.uint8), *(mask.bits.ravel() for mask in masks if mask)]
        arrays |= {_MASK_NUMBERS: np.reshape(rows, (-1, 7)), _MASK_BITS: np.concatenate(bits)}
    return arrays


def restored(arrays: UserData) -> UserData:
    """The reverse of `storable`."""
    data, masks, start = dict(arrays), list[Mask | None](), 0
    if _MASK_NUMBERS not in data:
        return data
    bits = data.pop(_MASK_BITS)
    for left, top, *numbers in data.pop(_MASK_NUMBERS).tolist():
        if np.isnan(left):
            masks.append(None)
            continue
        width, height, area, columns, rows = map(int, numbers)
        own = bits[start : start + height * ((width + 7) // 8)].reshape(height, (width + 7) // 8)
        masks.append(Mask(left, top, width, height, area, (columns, rows), own))
        start += own.size
    return data | {MASKS: as_column(masks)}
