"""MOTS text: frame, ID, class, the image's height and width, and COCO's run lengths."""

from pathlib import Path

import numpy as np

from trackkit.core.errors import InputError
from trackkit.data.shapes import MASKS
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.geometry.masks import Mask
from trackkit.io.classes import labels_of
from trackkit.io.columns import MAX_FRAME, is_whole
from trackkit.io.shape_columns import read_masks
from trackkit.io.tables import Cells

CLASS_NAMES, REGION_CLASS = ("background", "car", "pedestrian"), 10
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
    return Trajectories(
        frames + (0 in frames),
        ids,
        np.array([mask.xyxy if mask else (0,) * 4 for mask in masks], np.float64),
        class_ids=np.where(is_region, 0, classes),
        class_names=CLASS_NAMES if np.isin(classes[~is_region], (1, 2)).all() else (),
        data={MASKS: masks, IS_IGNORE_REGION: is_region},
    )


def write_mots(path: Path, rows: Trajectories) -> None:
    """Frames count from 0. No pixel may have two owners, so it goes to the surer mask."""
    if len(rows) and rows.masks is None:
        raise InputError(
            f"MOTS text holds masks, and these tracks have none. Write {path} as .csv."
        )
    regions = rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows), bool))
    named = zip(labels_of(rows), rows.class_ids.tolist(), strict=True)
    classes = np.where(regions, REGION_CLASS, [_CLASSES.get(n.lower(), k) for n, k in named])
    ids = np.where(regions, 1000 * REGION_CLASS, rows.ids)
    with path.open("w", encoding="ascii", newline="") as file:
        for part in rows.slices(np.unique(rows.frames)):
            surer = list[Mask]()
            for k in part.start + np.argsort(-rows.scores[part], kind="stable"):
                if (mask := rows.masks[k]) and (own := _without(mask, surer)).area:
                    surer.append(own)
                    size, counts = own.to_rle().values()
                    print(rows.frames[k] - 1, ids[k], classes[k], *size, counts, file=file)


def _without(mask: Mask, others: list[Mask]) -> Mask:
    pixels = mask.crop()
    for other in others:
        pixels &= ~other.within(*mask.corner, mask.width, mask.height)
    return Mask.of_crop(pixels, *mask.corner, mask.image_size)
