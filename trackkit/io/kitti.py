"""KITTI tracking labels: frame (from 0), ID, type, truncation, occlusion, alpha, the box's
corners, seven numbers of the 3D box, and in results a score."""

from pathlib import Path

import numpy as np

from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.io.classes import labels_of
from trackkit.io.columns import boxes_of
from trackkit.io.tables import Cells

_MEANINGS = {"frame_from_0": 0, "id": 1, "class": 2, "left": 6, "top": 7, "right": 8, "bottom": 9}
_SCORE, _REGION = 17, "DontCare"
_NO_ALPHA, _NO_3D = "-10", "-1 -1 -1 -1000 -1000 -1000 -10"
_KITTI_NAMES = {"person": "Pedestrian", "pedestrian": "Pedestrian", "car": "Car"}


def is_kitti(cells: Cells) -> bool:
    return len(cells.columns) in (_SCORE, _SCORE + 1) and cells.separator == " "


def read_kitti(cells: Cells, with_ids: bool) -> Trajectories:
    meanings = _MEANINGS | ({"score": _SCORE} if len(cells.columns) > _SCORE else {})
    rows = boxes_of(cells, meanings, with_ids)
    is_region = np.char.lower(np.array(labels_of(rows))) == _REGION.lower()
    data = {
        "truncated": cells.numbers(3),
        "occluded": cells.numbers(4),
        IS_IGNORE_REGION: is_region,
    }
    return rows.replace(data=data)


def write_kitti(path: Path, rows: Trajectories) -> None:
    """KITTI's Person is one who sits, so ours is written as Pedestrian."""
    has_kitti_names = "truncated" in rows.data or {"Person", "Pedestrian"} <= set(rows.class_names)
    names = {} if has_kitti_names else _KITTI_NAMES
    states = [rows.data.get(name, np.full(len(rows), -1)) for name in ("truncated", "occluded")]
    regions = rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows), bool))
    columns = rows.frames, rows.ids, *states, rows.xyxy, rows.scores, regions
    with path.open("w", encoding="utf-8", newline="") as file:
        for label, frame, track, truncated, occluded, box, score, is_region in zip(
            labels_of(rows), *(column.tolist() for column in columns), strict=True
        ):
            kind = _REGION if is_region else "_".join(names.get(label.lower(), label).split())
            start = f"{frame - 1} {-1 if is_region else track} {kind} {truncated:g} {occluded:g}"
            corners = " ".join(f"{side:.2f}" for side in box)
            file.write(f"{start} {_NO_ALPHA} {corners} {_NO_3D} {score:.6g}\n")
