"""From what the caller passes to `update`, to a checked table of our own."""

import logging
from collections.abc import Collection, Sequence
from math import floor, inf, isfinite, nan
from typing import Any

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, as_floats
from trackkit.core.columns import Layout
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Table, TrackTable, width_of
from trackkit.core.user_data import UserData, blanks, joined
from trackkit.data.detections import ARRAY_COLUMNS, MAX_CLASS_ID, Detections, as_detections
from trackkit.geometry.boxes import box_at, size_of

MAX_DETECTIONS = 1_000_000
MAX_COORDINATE = 1e9
MIN_SIZE = 1e-6
EMBEDDING_CHECKS, MAX_COSINE = 5, 0.999
_FRACTIONAL_CLASS = -1
# Input rows have the table's first columns and, with ground points, their covariance after those.
_COVARIANCE, _GROUND_WIDTH = c.GROUND_Y + 1, c.GROUND_Y + 4

logger = logging.getLogger("trackkit")


class Intake:
    """Turns one tracker's input into detection tables."""

    def __init__(
        self,
        layout: Layout,
        groups: Sequence[Sequence[int]],
        on_ground: bool,
        taken: Collection[str],
    ) -> None:
        """`taken` are the names of the tracker's columns, which hide any `data` of that name."""
        self._taken, self._hidden = taken, set[str]()
        self._layout, self._width, self._on_ground = layout, width_of(layout), on_ground
        pairs = [(member, group[0]) for group in groups for member in group]
        self._groups = np.array(pairs, np.float64).reshape(-1, 2)
        self._has_warned, self._checks_left = False, EMBEDDING_CHECKS

    def read(self, detections: Any) -> Table:
        shape: tuple[int, ...] = detections.shape if type(detections) is np.ndarray else ()
        if len(shape) == 2 and 5 <= shape[1] <= 6 and detections.dtype.kind in "fiu":
            rows, found = detections.astype(np.float64, "C"), None
        else:
            found = as_detections(detections)
            rows = _flatten(found)
            if not self._on_ground and found.are_points and len(found):
                raise InputError(
                    "These are points, and this tracker follows boxes. Use a new `adaptive`."
                )
        count = len(rows)
        if count > MAX_DETECTIONS:
            raise InputError(f"{count:,} detections in a frame; the limit is {MAX_DETECTIONS:,}.")
        data = np.empty((count, self._width))
        if invalid := _fill.call(data, rows, self._groups, self._on_ground):
            self._complain(invalid)
        table = Table(data, self._layout)
        if found is not None:
            table.embeddings, table.user_data = (
                found.embeddings,
                self._usable(found.data) if found.data else None,
            )
            if self._checks_left and table.embeddings is not None:
                self._check_embeddings(table.embeddings)
        return table

    def _usable(self, data: UserData) -> UserData:
        for name in (data.keys() & self._taken) - self._hidden:
            self._hidden.add(name)
            logger.warning("data[%r] is left out: the tracker has a column of that name.", name)
        return {name: values for name, values in data.items() if name not in self._taken}

    def _check_embeddings(self, embeddings: Floats) -> None:
        """Warn if, in each of the first frames with several boxes, they are all the same."""
        given = embeddings[embeddings.any(axis=1)]
        if len(given) < 2:
            return
        are_alike = (given @ given[0]).min() > MAX_COSINE
        self._checks_left = self._checks_left - 1 if are_alike else 0
        if are_alike and not self._checks_left:
            logger.warning(
                "The embeddings cannot tell boxes apart: all their cosines exceed %g. "
                "Check how the model's input is scaled.",
                MAX_COSINE,
            )

    def _complain(self, invalid: int) -> None:
        if invalid == _FRACTIONAL_CLASS:
            raise InputError(f"A class is not a whole number. The columns are {ARRAY_COLUMNS}.")
        if not self._has_warned:
            self._has_warned = True
            needed = "a ground position (xy)" if self._on_ground else "x1 < x2 and y1 < y2"
            logger.warning(
                "Skipped %d invalid detection(s): each needs finite values and %s. "
                "Later ones show only in Tracks.detection_status.",
                invalid,
                needed,
            )


def align_user_data(tracks: TrackTable, detections: Table) -> None:
    """Give both tables every array of the user's that either has, with blanks where it is new."""
    ours, theirs = tracks.user_data or {}, detections.user_data or {}
    if _kinds(ours) == _kinds(theirs):
        return
    count = len(tracks)
    both = joined([tracks.user_data, detections.user_data], [count, len(detections)])
    tracks.user_data = {name: values[:count] for name, values in both.items()}
    detections.user_data = {name: values[count:] for name, values in both.items()}


def _kinds(data: UserData) -> dict[str, Any]:
    return {name: (values.dtype, values.shape[1:]) for name, values in data.items()}


def carry_user_data(tracks: TrackTable, detections: Table, count: int) -> None:
    """Give each matched track its detection's values. Tracks from row `count` on are new."""
    rows = np.flatnonzero(tracks.data[:, c.MATCH] >= 0)
    matches, carried = tracks.data[rows, c.MATCH].astype(np.int64), tracks.user_data or {}
    for name, values in carried.items():
        carried[name] = np.concatenate([values, blanks(values, len(tracks) - count)])
        carried[name][rows] = detections[name][matches]


def read_warp(warp: Any) -> Floats:
    """A checked (2, 3) affine."""
    matrix = as_floats("warp", warp)
    if matrix.shape == (3, 3) and np.allclose(matrix[2], (0, 0, 1)):
        matrix = matrix[:2]
    if matrix.shape != (2, 3):
        raise InputError("warp must be an affine matrix, 2 x 3 or 3 x 3 with a last row of 0 0 1.")
    a, b, x, d, e, y = matrix.ravel().tolist()
    if not (1e-4 < abs(a * e - b * d) < 1e4 and abs(x) + abs(y) < MAX_COORDINATE):
        raise InputError("warp must be finite and invertible.")
    return matrix


def _flatten(found: Detections) -> Floats:
    """Rows as `_fill` takes them."""
    rows = np.empty((len(found), _GROUND_WIDTH if found.xy is not None else c.CLASS + 1))
    rows[:, : c.SCORE] = found.xyxy
    rows[:, c.SCORE] = found.scores
    rows[:, c.CLASS] = found.class_ids
    if found.xy is not None:
        rows[:, c.GROUND_X : _COVARIANCE] = found.xy
        covariance = found.xy_covariance
        rows[:, _COVARIANCE:] = 0 if covariance is None else covariance[:, [0, 0, 1], [0, 1, 1]]
    return rows


@inline
def _has_box(detection: Floats) -> bool:
    box = box_at(detection, c.X1)
    width, height = size_of(box)
    extent = max(abs(box[0]), abs(box[1]), abs(box[2]), abs(box[3]))
    return (width >= MIN_SIZE) & (height >= MIN_SIZE) & (extent < MAX_COORDINATE)


@inline
def _has_point(detection: Floats) -> bool:
    xx, xy, yy = detection[c.GROUND_XX], detection[c.GROUND_XY], detection[c.GROUND_YY]
    is_covariance = 0.0 <= xx + yy < inf and xy * xy <= xx * yy * (1.0 + 1e-9)
    extent = abs(detection[c.GROUND_X]) + abs(detection[c.GROUND_Y])
    return bool(is_covariance and extent < MAX_COORDINATE)


@inline
def _copy_input(row: Floats, detection: Floats) -> None:
    for column in range(len(detection)):
        detection[column] = 0.0
    for column in range(c.CLASS):
        detection[column] = row[column]
    detection[c.CLASS] = row[c.CLASS] if len(row) > c.CLASS else 0.0
    has_point = len(row) == _GROUND_WIDTH
    for k in range(2):
        detection[c.GROUND_X + k] = row[c.GROUND_X + k] if has_point else nan
    for k in range(3 if has_point else 0):
        detection[c.GROUND_XX + k] = row[_COVARIANCE + k]


@Direct
@kernel
def _fill(detections: Floats, rows: Floats, groups: Floats, on_ground: bool) -> int:
    """Fill a table from (N, 5), (N, 6) or `_flatten`'s rows, and count the invalid ones.

    `groups` has rows of a class and the class that stands for its group.
    """
    invalid = 0
    for j in range(len(rows)):
        detection = detections[j]
        _copy_input(rows[j], detection)
        label = detection[c.CLASS]
        is_label = abs(label) < MAX_CLASS_ID
        if is_label and label != floor(label):
            return _FRACTIONAL_CLASS
        detection[c.ID], detection[c.NOISE], detection[c.GROUP] = -1, 1.0, label
        detection[c.CONFIDENCE] = detection[c.SCORE]
        for k in range(len(groups)):
            if groups[k, 0] == label:
                detection[c.GROUP] = groups[k, 1]
        is_placed = _has_point(detection) if on_ground else _has_box(detection)
        if is_placed and is_label and isfinite(detection[c.SCORE]):
            detection[c.MATCH], detection[c.STATUS] = c.FREE, c.SUPPRESSED
        else:
            detection[c.MATCH], detection[c.STATUS] = c.UNUSABLE, c.INVALID
            invalid += 1
    return invalid
