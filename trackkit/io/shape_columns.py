"""Rotated boxes, masks and keypoints as columns of a table."""

import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.user_data import UserData
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED
from trackkit.geometry.masks import Mask, as_column
from trackkit.geometry.rotated import hulls_of
from trackkit.io.tables import Cells

TEXT, LIST = "s", "list"  # a list is text too, but in JSON
_FIELDS = {
    ROTATED: {"rotated_width": "", "rotated_height": "", "angle": ""},
    KEYPOINTS: {"keypoints": LIST},
    MASKS: {"mask_height": "", "mask_width": "", "mask": TEXT},
}
_ANGLE = re.compile(r"(angle|rotation|theta|r)(_?(deg|degrees|rad|radians))?")
_PAIR = re.compile(r"[\[(]([^\[\](),]+,[^\[\](),]+)[\])]")  # a joint without a confidence
LARGEST_RADIANS = 2 * np.pi + 0.01


def shape_fields(shapes: Collection[str]) -> dict[str, str]:
    """Each column's format."""
    return {k: v for name, own in _FIELDS.items() if name in shapes for k, v in own.items()}


def shape_cells(
    shapes: Collection[str], data: UserData, count: int, exact: bool = False
) -> list[Any]:
    """A list of cells for each of those columns. A row that lacks a shape gets empty ones."""
    cells: list[Any] = []
    if ROTATED in shapes:
        boxes = data.get(ROTATED, np.full((count, 5), np.nan))[:, 2:].copy()
        boxes[:, 2] = np.fmod(boxes[:, 2], 2 * np.pi)  # a larger one would be read as degrees
        cells += (boxes if exact else boxes.round(5)).T.tolist()
    if KEYPOINTS in shapes:
        joints = np.nan_to_num(data.get(KEYPOINTS, np.empty((count, 0, 3))))
        joints[..., 2] *= joints[..., :2].any(axis=2)
        rows = (joints if exact else joints.round(3)).reshape(count, 3 * joints.shape[1]).tolist()
        cells.append(list(map(json.dumps, rows)))
    if MASKS in shapes:
        none = {"size": (np.nan, np.nan), "counts": ""}
        coded: list[Any] = [m.to_rle() if m else none for m in data.get(MASKS, [None] * count)]
        cells += [[rle["size"][k] for rle in coded] for k in (0, 1)]
        cells.append([rle["counts"] for rle in coded])
    return cells


def read_shapes(cells: Cells, xyxy: Floats, anchor: str) -> tuple[Floats, UserData]:
    """The shapes that a header names, and the upright boxes around any rotated ones.

    `anchor` is what placed the boxes: "left", "cx" or "x".
    """
    columns, data = {_plain(name): k for k, name in enumerate(cells.header)}, {}
    colours = {"r"} if {"g", "b"} <= columns.keys() else set()
    angle = next((name for name in columns if _ANGLE.fullmatch(name) and name not in colours), None)
    sides = [columns[k] for k in ("rotated_width", "rotated_height") if k in columns]
    if angle and anchor == "x" and len(sides) < 2:
        raise InputError(
            f"{cells.path}: beside the column {angle}, x and y may be a centre or a corner. "
            "Call them cx and cy for rotated boxes, or left and top for upright ones."
        )
    if angle and (anchor == "cx" or len(sides) == 2):
        sizes = [cells.numbers(k, True) for k in sides] or list((xyxy[:, 2:] - xyxy[:, :2]).T)
        angles = cells.numbers(columns[angle], True)
        is_large = np.nanmax(np.abs(angles), initial=0) > LARGEST_RADIANS
        angles = (
            np.radians(angles) if "deg" in angle or (is_large and "rad" not in angle) else angles
        )
        data[ROTATED] = np.column_stack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, *sizes, angles])
        xyxy = xyxy if sides else hulls_of(data[ROTATED])
    if "keypoints" in columns and (texts := cells.texts(columns["keypoints"])):
        data[KEYPOINTS] = _keypoints(cells, texts)
    if columns.keys() >= _FIELDS[MASKS].keys():
        data[MASKS] = read_masks(cells, *(columns[name] for name in _FIELDS[MASKS]))
    return xyxy, data


def _plain(name: str) -> str:
    """In lower case with underscores, and with no unit but an angle's."""
    name = re.sub(r"[(\[](?!deg|rad).*?[)\]]", "", name.lower().replace("°", "deg"))
    return "_".join(re.findall(r"[^\W_]+", name))


def read_masks(cells: Cells, *columns: int) -> Any:
    """From the columns of the height, the width and COCO's compressed run lengths."""
    heights, widths = (cells.numbers(k, True) for k in columns[:2])
    masks = []
    for row, text in enumerate(cells.columns[columns[2]].tolist()):
        counts = (
            text.strip(" '") if isinstance(text, str) else "" if np.isnan(text) else f"{text:.0f}"
        )
        try:
            rle = {"size": (heights[row], widths[row]), "counts": counts}
            masks.append(Mask.from_rle(rle) if counts else None)
        except InputError as error:
            raise InputError(f"{cells.path}, {cells.place_of(row)}: {error}") from None
    return as_column(masks)


def _keypoints(cells: Cells, texts: list[str]) -> Floats:
    sure = (_PAIR.sub(r"\1,1", text) for text in texts)
    rows = [re.findall(r"[^\s,;()\[\]]+", text) for text in sure]
    count = max(map(len, rows))
    is_odd = [len(row) not in (0, count) or len(row) % 3 != 0 for row in rows]
    cells.refuse(is_odd, "keypoints are x, y and a confidence for each of the same joints.")
    try:
        return np.array([row or ["nan"] * count for row in rows], float).reshape(len(rows), -1, 3)
    except ValueError:
        raise InputError(f"{cells.path}: the keypoints are not all numbers.") from None
