"""MOTS text: frame, ID, class, the image's height and width, and COCO's run lengths."""

from pathlib import Path

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.data.shapes import MASKS
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.geometry.masks import Mask, areas_of
from trackkit.io.classes import labels_of
from trackkit.io.columns import MAX_FRAME, is_whole
from trackkit.io.shape_columns import read_masks
from trackkit.io.tables import Cells

CLASS_NAMES = ("background", "car", "pedestrian")
REGION_CLASS, REGION_ID, OTHER_CLASSES = 10, 10_000, 100
_CLASSES = {"car": 1, "pedestrian": 2, "person": 2}


def is_mots(cells: Cells) -> bool:
    return len(cells.columns) == 6 and cells.separator == " " and cells.texts(5) is not None


def read_mots(cells: Cells) -> Trajectories:
    """Frames count from 0 in KITTI's files, and from 1 in MOTChallenge's."""
    numbers = np.column_stack([cells.numbers(k) for k in range(3)])
    cells.refuse(~is_whole(numbers).all(axis=1), "the frame, ID and class must be whole numbers.")
    cells.refuse((numbers[:, 0] < 0) | (numbers[:, 0] >= MAX_FRAME), "the frame is out of range.")
    (frames, ids, classes), masks = numbers.astype(np.int64).T, read_masks(cells, 3, 4, 5)
    is_region = classes == REGION_CLASS
    rows = Trajectories(
        frames + (0 in frames),
        ids,
        np.array([mask.xyxy if mask else (0,) * 4 for mask in masks], np.float64),
        class_ids=np.where(is_region, 0, classes),
        class_names=CLASS_NAMES if np.isin(classes[~is_region], (1, 2)).all() else (),
        data={MASKS: masks, IS_IGNORE_REGION: is_region},
    )
    return rows[~is_region | (areas_of(masks) > 0)]


def write_mots(path: Path, rows: Trajectories) -> None:
    """Frames count from 0. No pixel may have two owners, so it goes to the surer mask."""
    masks = list(filter(None, () if rows.masks is None else rows.masks))
    if len(rows) and not masks:
        raise InputError("MOTS text holds masks, and these tracks have none. Write a .csv.")
    if len(masks) < len(rows):
        logger.warning("MOTS text cannot hold the %d rows without a mask.", len(rows) - len(masks))
    regions = rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows), bool))
    classes = np.where(regions, REGION_CLASS, _classes_of(rows))
    ids, lines = np.where(regions, REGION_ID, rows.ids), []
    for part in rows.slices(np.unique(rows.frames)):
        surer = list[Mask]()
        for k in part.start + np.argsort(-rows.scores[part], kind="stable"):
            if (mask := rows.masks[k]) and (own := _without(mask, surer)).area:
                surer.append(own)
                lines.append(_line(rows.frames[k] - 1, ids[k], classes[k], own))
    if lines and not lines[0].startswith("0 "):  # an empty region shows where the frames start
        nothing = Mask.of_crop(np.zeros((0, 0), bool), 0, 0, masks[0].image_size)
        lines.insert(0, _line(0, REGION_ID, REGION_CLASS, nothing))
    path.write_text("".join(lines), encoding="ascii", newline="")


def _classes_of(rows: Trajectories) -> list[int]:
    """Any but a car or a person is numbered past the classes that MOTS has."""
    named = zip(labels_of(rows), rows.class_ids.tolist(), strict=True)
    return [_CLASSES.get(name.lower(), OTHER_CLASSES + max(k, 0)) for name, k in named]


def _line(frame: int, track: int, label: int, mask: Mask) -> str:
    (height, width), counts = mask.to_rle().values()
    return f"{frame} {track} {label} {height} {width} {counts}\n"


def _without(mask: Mask, others: list[Mask]) -> Mask:
    pixels = mask.crop()
    for other in others:
        pixels &= ~other.within(*mask.corner, mask.width, mask.height)
    return Mask.of_crop(pixels, *mask.corner, mask.image_size)
