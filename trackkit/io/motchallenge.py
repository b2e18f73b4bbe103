"""Rows without a header: MOTChallenge's, VisDrone's, which extend them, and camera motion."""

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.io.columns import Meanings, is_whole, repeats
from trackkit.io.tables import Cells, read_cells

COLUMNS = ("frame", "id", "left", "top", "width", "height", "score")
VISDRONE_CLASSES = (
    *("ignored regions", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
    *("awning-tricycle", "bus", "motor", "others"),
)
SAMPLE = 5000  # rows that the layout is judged by
FLATTEST = 15  # width over height, of the median box
_ADVICE = "Name its columns with --columns, or with a header."


def meanings_by_position(cells: Cells, with_ids: bool) -> Meanings:
    """MOTChallenge's, unless the numbers cannot be that. Tracks may have a class in column 8."""
    count = len(cells.columns)
    cells.refuse(count < 6, f"{count} columns; expected {', '.join(COLUMNS)}. {_ADVICE}")
    sample = np.column_stack([cells.numbers(k)[:SAMPLE] for k in range(6)])
    if cause := _objection(sample[(np.abs(sample) < 1e9).all(axis=1)], with_ids):
        raise InputError(f"{cells.path} is not MOTChallenge text: {cause}. {_ADVICE}")
    meanings = dict(zip(COLUMNS, range(count), strict=False))
    if with_ids and count > 7 and cells.texts(7) is None:
        classes = cells.numbers(7, may_be_empty=True)
        if (is_whole(classes) & (np.abs(classes) < 2**31)).all():  # else a world coordinate
            meanings["class"] = 7
    return meanings


def _objection(rows: Floats, with_ids: bool) -> str | None:
    frames, ids, near, far = rows[:, 0], rows[:, 1], rows[:, 2:4], rows[:, 4:6]
    if len(rows) < 3:
        return None
    if is_whole(ids).mean() < 0.5:
        return "column 2 should be an ID, but its numbers are not whole"
    width, height = np.median(far, axis=0)
    if width > 2 and 0 <= height < width / FLATTEST:
        return f"column 6 should be a height, but is about {height:g} where widths are {width:g}"
    # Far edges always lie past near ones, and move with them. Sizes need do neither.
    is_past = np.mean((far >= near).all(axis=1)) > 0.99
    if is_past and (far - near).var(axis=0).sum() < 0.5 * far.var(axis=0).sum() - 1e-6:
        return "columns 5 and 6 follow columns 3 and 4, so they look like right and bottom edges"
    if np.ptp(ids) == 0:
        return None
    if not with_ids and np.mean(repeats(frames, ids) & (ids >= 0)) > 0.1:
        return "column 2 should be an ID, but repeats within frames, as a class would"
    if _step(near, ids, frames) > width > 4 * _step(near, frames, ids) and np.ptp(ids) > np.ptp(
        frames
    ):
        return (
            "boxes stay in place along column 2, so that seems to be the frame and column 1 the ID"
        )
    return None


def _step(corners: Floats, objects: Floats, times: Floats) -> float:
    """The median pixels between an object's successive boxes; NaN if few have any."""
    order = np.lexsort((times, objects))
    steps = np.abs(np.diff(corners[order], axis=0)).sum(axis=1)[np.diff(objects[order]) == 0]
    return float(np.median(steps)) if len(steps) > 20 else np.nan


def with_visdrone_columns(cells: Cells, rows: Trajectories) -> Trajectories:
    """If its last columns are a flag, a category, truncation and occlusion, as VisDrone's are."""
    if len(cells.columns) != 10 or any(column.dtype == object for column in cells.columns):
        return rows
    highest = zip(cells.columns[6:], (1, len(VISDRONE_CLASSES) - 1, 1, 2), strict=True)
    if rows.class_ids.any() and all(np.isin(column, range(n + 1)).all() for column, n in highest):
        data = {IS_IGNORE_REGION: rows.class_ids == 0}
        return rows.replace(class_names=VISDRONE_CLASSES, data=data)
    return rows


def read_warps(path: PathLike) -> dict[int, Floats]:
    """Read camera motion, by frame. Row `k a11 a12 tx a21 a22 ty` leads into frame k + 1."""
    cells = read_cells(path)
    values = cells.matrix(7, "k, a11, a12, tx, a21, a22, ty")
    steps, matrices = values[:, 0], values[:, 1:].reshape(-1, 2, 3)
    cells.refuse(~is_whole(steps) | (steps < 0), "k must be a whole number from 0.")
    cells.refuse(~np.isfinite(matrices).all(axis=(1, 2)), "the warp is not finite.")
    cells.refuse(np.abs(np.linalg.det(matrices[:, :, :2])) < 1e-4, "the warp is not invertible.")
    return {int(step) + 1: matrix for step, matrix in zip(steps, matrices, strict=True)}
