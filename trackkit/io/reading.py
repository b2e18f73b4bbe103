"""Detections, tracks and ground positions, from a file in any format that we read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.defaults import AUTO_STRIDE
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger
from trackkit.data.shapes import POINT, SHAPES
from trackkit.data.trajectories import IS_IGNORE_REGION, Paths, Rows, Trajectories
from trackkit.io import coco, kitti, motchallenge, mots
from trackkit.io.columns import (
    LARGEST_FRACTION,
    STRIDE,
    Meanings,
    box_form,
    boxes_of,
    points_of,
    positions_of,
    repeats,
)
from trackkit.io.headers import given_header, meanings_of
from trackkit.io.npz import read_npz
from trackkit.io.tables import Cells, of_records, read_cells, read_header, read_text
from trackkit.io.ultralytics import read_labels
from trackkit.io.xml_labels import read_xml

AnyRows = TypeVar("AnyRows", bound=Rows)
Columns = str | Sequence[str] | None
Size = tuple[int, int] | None
_BOX = "left, top, width, height; or x1, y1, x2, y2; or cx, cy, width, height"
_NOT_TABLES = (".xml", ".json", ".npz", ".zip")
_GROUND = "frame, id, x and y in metres"


class Recording(NamedTuple):
    rows: Trajectories
    stride: int | str
    frames: Ints  # with rows, or marked as detected
    has_ids: bool  # which were passed over


def read_detections(
    path: PathLike, columns: Columns = None, image_size: Size = None
) -> Trajectories:
    """Read boxes or points, passing over any IDs.

    Frames count from 1, and boxes without a class get 0.

    Args:
        path: a file in any format, or a folder of Ultralytics' labels.
        columns: a table's columns, such as "frame,x1,y1,x2,y2,score", in place of its header.
        image_size: width and height, for boxes that are in fractions of the image.
    """
    return read_recording(path, columns, image_size).rows


def read_recording(path: PathLike, columns: Columns = None, image_size: Size = None) -> Recording:
    """As `read_detections`, with what the file says of the frames that were detected."""
    loaded = _load(path, columns)
    if isinstance(loaded, Cells) and (meanings := _point_meanings(loaded)):
        rows = _by_frame(points_of(loaded, meanings))
    else:
        rows = _boxes(path, loaded, False, image_size).without_regions()
    shapes = {name: values for name, values in rows.data.items() if name in SHAPES}
    classes = rows.class_ids if (rows.class_ids >= 0).any() else np.zeros(len(rows), np.int64)
    rows = rows.replace(
        ids=np.full(len(rows), -1), class_ids=classes, xy=None, velocity=None, data=shapes
    )
    stride = _stride_of(loaded) if isinstance(loaded, Cells) else 1
    boxes = rows
    if stride != 1:  # leave out the rows that only mark a frame as detected
        boxes = rows[~np.isnan(shapes[POINT][:, 0]) if POINT in shapes else rows.xyxy.any(axis=1)]
    return Recording(boxes, stride, rows.frames, _has_ids(loaded))


def read_tracks(path: PathLike, columns: Columns = None, image_size: Size = None) -> Trajectories:
    """Read results or ground truth, as `read_detections` does. Boxes without a class get -1.

    Ignore regions are rows too, with a score of 0 and `data["is_ignore_region"]` set.
    """
    return _boxes(path, _load(path, columns), True, image_size, needs_ids=True)


def read_paths(path: PathLike, columns: Columns = None) -> Paths:
    """Read the columns that a header calls frame, id, x and y.

    Without a header: those four, or MOTChallenge's ten or more, with x and y in 8 and 9.
    """
    cells = _load(path, columns)
    if not isinstance(cells, Cells):
        raise InputError(f"{path} holds boxes; expected {_GROUND}.")
    return _positions(cells)


def read_rows(path: PathLike, columns: Columns = None, image_size: Size = None) -> Rows:
    """Whatever it holds: ground positions, if a header says so, or boxes with or without IDs."""
    loaded = _load(path, columns)
    if isinstance(loaded, Cells) and _is_ground(meanings_of(path, loaded.header)):
        return _positions(loaded)
    return _boxes(path, loaded, True, image_size)


def read_identified(path: PathLike, columns: Columns = None, image_size: Size = None) -> Rows:
    """As `read_rows`, but boxes must have IDs."""
    loaded = _load(path, columns)
    if isinstance(loaded, Cells) and _is_ground(meanings_of(path, loaded.header)):
        return _positions(loaded)
    return _boxes(path, loaded, True, image_size, needs_ids=True)


def is_table(path: PathLike) -> bool:
    return not Path(path).is_dir() and Path(path).suffix.lower() not in _NOT_TABLES


def has_ground_header(path: PathLike, columns: Columns = None) -> bool:
    """Whether a table's header names ground positions, and no boxes."""
    if not is_table(path):
        return False
    return _is_ground(meanings_of(path, given_header(columns) if columns else read_header(path)))


def _point_meanings(cells: Cells) -> Meanings | None:
    if not cells.header:
        return {"frame": 0, "x": 1, "y": 2} if len(cells.columns) == 3 else None
    meanings = meanings_of(cells.path, cells.header)
    return meanings if _is_ground(meanings) and len(cells) else None


def _has_ids(loaded: Cells | Trajectories) -> bool:
    if not isinstance(loaded, Cells):
        return bool((loaded.ids >= 0).any())
    column = meanings_of(loaded.path, loaded.header).get("id") if loaded.header else 1
    column = None if not loaded.header and len(loaded.columns) == 3 else column
    if column is None or column >= len(loaded.columns) or loaded.texts(column):
        return False
    ids = loaded.numbers(column, may_be_empty=True)
    return 1 < len(np.unique(ids[ids >= 0])) < len(ids) / 2


def _stride_of(cells: Cells) -> int | str:
    header = [name.strip().lower() for name in cells.header]
    if STRIDE not in header or not len(cells):
        return 1
    column = header.index(STRIDE)
    values = {
        str(v).strip().lower().removesuffix(".0") for v in set(cells.columns[column].tolist())
    }
    value = values.pop()
    if values or not (value == AUTO_STRIDE or (value.isdecimal() and int(value) > 0)):
        raise InputError(f"{cells.path}: its column {STRIDE} must hold one whole number, or auto.")
    return value if value == AUTO_STRIDE else int(value)


def _is_ground(meanings: Meanings) -> bool:
    return meanings.keys() >= {"x", "y"} and not box_form(meanings)


def _load(path: PathLike, columns: Columns) -> Cells | Trajectories:
    suffix = Path(path).suffix.lower()
    loaded: Cells | Trajectories
    if Path(path).is_dir():
        loaded = read_labels(Path(path))
    elif suffix == ".jsonl" and read_text(path).lstrip().startswith("["):
        loaded = _read_json(path)
    elif suffix in (".xml", ".npz", ".json"):
        loaded = {".xml": read_xml, ".npz": read_npz, ".json": _read_json}[suffix](path)
    else:
        loaded = read_cells(path)
    if not columns:
        return loaded
    if not isinstance(loaded, Cells):
        raise InputError(f"--columns is for tables, and {path} says what its numbers are.")
    loaded.header, count = given_header(columns), len(loaded.columns)
    loaded.refuse(0 < count < len(loaded.header), f"{count} columns, but --columns names more.")
    meanings = meanings_of(path, loaded.header)
    if not (box_form(meanings) or _is_ground(meanings)):
        raise InputError(f"--columns names neither a box ({_BOX}) nor a position (x, y).")
    return loaded


def _read_json(path: PathLike) -> Cells | Trajectories:
    try:
        stored = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON Lines
            return read_cells(path)
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
    except RecursionError:
        stored = None
    if coco.is_coco(stored):
        return coco.read_coco(path, stored)
    records = [stored] if isinstance(stored, dict) else stored
    if not (isinstance(records, list) and all(isinstance(each, dict) for each in records)):
        raise InputError(f"{path} is neither COCO JSON nor a list of rows.")
    return of_records(path, records)


def _boxes(
    path: PathLike,
    loaded: Cells | Trajectories,
    with_ids: bool,
    size: Size,
    needs_ids: bool = False,
) -> Trajectories:
    rows = _table_boxes(loaded, with_ids) if isinstance(loaded, Cells) else loaded
    if (is_region := rows.data.get(IS_IGNORE_REGION)) is not None:
        ids = np.where(is_region, -2 - np.arange(len(rows)), rows.ids)
        rows = rows.replace(ids=ids, scores=np.where(is_region, 0.0, rows.scores))
    if _are_fractions(rows.xyxy) or (Path(path).is_dir() and len(rows)):
        if size is None:
            raise InputError(f"{path} has boxes in fractions of the image; give its size (--size).")
        if rows.data.keys() & SHAPES:
            raise InputError(f"{path} has shapes in fractions of the image; give them in pixels.")
        rows = rows.replace(xyxy=rows.xyxy * np.tile(size, 2))
    if with_ids:
        rows = _checked_tracks(path, loaded, rows, needs_ids)
    return _by_frame(rows)


def _are_fractions(xyxy: Floats) -> bool:
    is_finite = np.isfinite(xyxy)
    is_small = np.abs(xyxy).max(initial=0, where=is_finite) < LARGEST_FRACTION
    return bool(is_small and np.any(xyxy[is_finite] % 1))


def _table_boxes(cells: Cells, with_ids: bool) -> Trajectories:
    if not len(cells):
        return Trajectories.from_tracks([])
    if not cells.header and kitti.is_kitti(cells):
        return kitti.read_kitti(cells, with_ids)
    if not cells.header and mots.is_mots(cells):
        return mots.read_mots(cells)
    meanings = meanings_of(cells.path, cells.header)
    if box_form(meanings) and meanings.keys() & {"frame", "frame_from_0", "time"}:
        return boxes_of(cells, meanings, with_ids)
    if _is_ground(meanings):
        raise InputError(f"{cells.path} holds positions, not boxes: expected {_BOX}.")
    # A header in words that we do not know may still stand over MOTChallenge's columns.
    usual = {name: k for k, name in enumerate(motchallenge.COLUMNS)} | {"x": 2, "y": 3, "class": 7}
    if any(usual.get(name, -1) != k for name, k in meanings.items() if k < 8):
        lacking = "a frame or a time" if box_form(meanings) else f"a box ({_BOX})"
        raise InputError(f"{cells.path}: the header does not name {lacking}. Use --columns.")
    rows = boxes_of(
        cells, motchallenge.meanings_by_position(cells, with_ids) | _later(meanings), with_ids
    )
    return (
        motchallenge.with_visdrone_columns(cells, rows) if with_ids and not cells.header else rows
    )


def _later(meanings: Meanings) -> Meanings:
    return {name: k for name, k in meanings.items() if name in ("class", "class_name", "time")}


def _positions(cells: Cells) -> Paths:
    if not len(cells):
        return Paths.from_rows([])
    meanings, width = meanings_of(cells.path, cells.header), len(cells.columns)
    usual = {"frame": 0, "id": 1} | ({"x": 2, "y": 3} if width == 4 else {"x": 7, "y": 8})
    if box_form(meanings) == ("x", "y", "width", "height"):
        meanings = {}
    if not (
        meanings.keys() >= {"x", "y", "id"} and meanings.keys() & {"frame", "frame_from_0", "time"}
    ):
        is_usual = all(usual.get(name, k) == k for name, k in meanings.items())
        if not (is_usual and (width == 4 or width >= 10)):
            raise InputError(
                f"{cells.path} has no ground positions: expected columns of {_GROUND}."
            )
        meanings = usual
    paths = positions_of(cells, meanings)
    if width >= 10 and np.all(paths.xy == -1):
        raise InputError(f"{cells.path} has no ground positions: expected columns of {_GROUND}.")
    paths = paths.replace(class_ids=paths.class_ids.clip(0))
    return _by_frame(_checked_tracks(cells.path, cells, paths, needs_ids=True))


def _checked_tracks(
    path: PathLike, loaded: Cells | Rows, rows: AnyRows, needs_ids: bool
) -> AnyRows:
    """Among tracks, a box with no ID is one that its tracker did not report."""
    cells = (
        loaded
        if isinstance(loaded, Cells)
        else Cells(path, [], place_of=lambda k: f"frame {rows.frames[k]}")
    )
    cells.refuse(~np.isfinite(rows.places).all(axis=1), "the box is not finite.")
    is_region = rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows), bool))
    has_id = rows.ids >= 0
    if not has_id.any():
        cells.refuse(
            ~is_region & needs_ids, "there is no ID. These look like detections, not tracks."
        )
        return rows
    cells.refuse(repeats(rows.frames, rows.ids) & has_id, "this ID appears twice in one frame.")
    if needs_ids and (count := np.count_nonzero(~has_id & ~is_region)):
        logger.warning("%s: left out %d rows that have no ID.", path, count)
        return rows[has_id | is_region]
    return rows


def _by_frame(rows: AnyRows) -> AnyRows:
    is_sorted = (np.diff(rows.frames) >= 0).all()
    return rows if is_sorted else rows[np.argsort(rows.frames, kind="stable")]
