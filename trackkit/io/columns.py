"""From a table's named columns to rows of boxes or of ground positions."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.data.shapes import POINT
from trackkit.data.trajectories import Paths, Trajectories
from trackkit.detectors.coco import COCO_CLASSES
from trackkit.io.classes import numbered_classes
from trackkit.io.frame_names import frames_in
from trackkit.io.headers import names_videos, unit_of
from trackkit.io.shape_columns import read_shapes
from trackkit.io.tables import Cells

MAX_FRAME = 10_000_000  # 92 hours at 30 fps
MAX_ID = 2**53
LARGEST_FRACTION = 1.5  # boxes that all end before this are in fractions of the image
STRIDE = "stride"  # the column in which saved detections say which frames were detected
CLASS_LINE = "# classes: "  # above the header; then their names, between bars
# A timestamp past these is an epoch's in nano-, micro- or milliseconds.
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
LONGEST_WHOLE_STEP = 10  # whole-numbered times that step by more are probably not seconds
LATEST_START = 1e6  # seconds; later times count from an epoch, not from the video's start
_NUMBERED_NAME = re.compile(r"[a-z][_/\\ -]*\d|\d[_.-][a-z]", re.I)

Meanings = dict[str, int]
_BOX_FORMS = (
    ("left", "top", "right", "bottom"),
    ("left", "top", "width", "height"),
    ("cx", "cy", "width", "height"),
    ("x", "y", "width", "height"),
    ("x", "y", "right", "bottom"),
)


def box_form(meanings: Meanings) -> tuple[str, ...] | None:
    return next((form for form in _BOX_FORMS if meanings.keys() >= set(form)), None)


def boxes_of(cells: Cells, meanings: Meanings, with_ids: bool) -> Trajectories:
    """Frames count from 1. IDs and classes are -1 where the file has none."""
    form = box_form(meanings)
    assert form is not None
    _check_one_video(cells)
    values = np.column_stack([cells.numbers(meanings[name]) for name in form])
    start, extent = values[:, :2], values[:, 2:]
    if form[0] == "cx":
        start -= extent / 2
    if form[2] == "width":
        extent += start
    elif np.mean((extent < start).any(axis=1)) > 0.5:
        raise InputError(
            f"{cells.path}: most boxes end before they begin, so its columns are not the corners "
            "that they are called. They may be left, top, width, height."
        )
    common = _counted_from_1(cells, meanings, with_ids)
    if form[0] != "x" and meanings.keys() >= {"x", "y", "speed"}:  # as we write them
        common["xy"] = np.column_stack([cells.numbers(meanings[k], True) for k in "xy"])
        common["velocity"] = _velocities(cells)
    xyxy, data = read_shapes(cells, values, anchor=form[0])
    return Trajectories(xyxy=xyxy, data=data, **common)


def points_of(cells: Cells, meanings: Meanings) -> Trajectories:
    """Bare points to be tracked, in any unit. Their boxes are NaN."""
    common = _counted_from_1(cells, meanings, with_ids=False)
    xy = np.column_stack([cells.numbers(meanings[axis], True) for axis in "xy"])
    if "z" in (name.strip().lower() for name in cells.header):
        logger.warning("%s: points are tracked by x and y alone; z is left out.", cells.path)
    return Trajectories(xyxy=np.full((len(xy), 4), np.nan), data={POINT: xy}, **common)


def positions_of(cells: Cells, meanings: Meanings) -> Paths:
    """Frames stay as they are numbered, since a site's count from its time zero."""
    for name in (
        name for k, name in enumerate(cells.header) if k in (meanings["x"], meanings["y"])
    ):
        if unit := unit_of(name):
            raise InputError(f"{cells.path}: the header says {unit}; expected x and y in metres.")
    xy = np.column_stack([cells.numbers(meanings[axis]) for axis in "xy"])
    cells.refuse(~np.isfinite(xy).all(axis=1), "the position is not finite.")
    common = _common_columns(cells, meanings, with_ids=True)
    common["frames"] += "frame_from_0" in meanings
    return Paths(xy=xy, velocity=_velocities(cells), **common)


def _velocities(cells: Cells) -> Floats | None:
    """As we write them: empty where the tracker had not measured one."""
    if not {"vx", "vy", "speed"} <= set(cells.header):
        return None
    return np.column_stack([cells.numbers(cells.header.index(k), True) for k in ("vx", "vy")])


def is_whole(values: Floats) -> Any:
    return np.isfinite(values) & (values == np.floor(values))


def repeats(frames: Ints | Floats, ids: Ints | Floats) -> Any:
    """A mask of the rows whose ID an earlier row has in the same frame."""
    order, repeated = np.lexsort((ids, frames)), np.zeros(len(ids), bool)
    repeated[order[1:]] = (np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)
    return repeated


def _check_one_video(cells: Cells) -> None:
    for name, column in zip(cells.header, cells.columns, strict=False):
        if names_videos(name) and (count := len(set(map(str, column.tolist())))) > 1:
            raise InputError(
                f"{cells.path} has {count} values of {name}. Give a file for each, "
                "or skip that column with --columns."
            )


def _counted_from_1(cells: Cells, meanings: Meanings, with_ids: bool) -> dict[str, Any]:
    common = _common_columns(cells, meanings, with_ids)
    cells.refuse(common["frames"] < 0, "frames count from 0 or from 1.")
    if "frame_from_0" in meanings or not common["frames"].all():
        common["frames"] += 1
    return common


def _common_columns(cells: Cells, meanings: Meanings, with_ids: bool) -> dict[str, Any]:
    column = meanings.get("frame_from_0", meanings.get("frame"))
    times = _times(cells, meanings, is_needed=column is None)
    if column is not None:
        frames = _frames(cells, column)
    elif times is not None:
        frames = _frames_at(times)
        cells.refuse(frames > MAX_FRAME, f"the frame is past the limit of {MAX_FRAME:,}.")
    else:
        raise InputError(f"{cells.path} has no column of frames or times. Name it with --columns.")
    if times is not None:
        order, goes_back = np.lexsort((times, frames)), np.zeros(len(times), bool)
        goes_back[order[1:]] = np.diff(times[order]) < 0
        cells.refuse(goes_back, "the time is before that of an earlier frame.")
    ids = np.full(len(cells), -1)
    if with_ids and "id" in meanings:
        ids = _ids(cells, meanings["id"])
    scores = _scores(cells, meanings["score"]) if "score" in meanings else None
    class_ids, names = _classes(cells, meanings)
    columns = {"frames": frames, "ids": ids, "scores": scores, "times": times}
    return columns | {"class_ids": class_ids, "class_names": names}


def _frames(cells: Cells, column: int) -> Ints:
    """Text such as frame_0012.jpg stands for its number."""
    texts = cells.texts(column)
    if texts and all(_NUMBERED_NAME.search(text) for text in set(texts)):
        frame_of = frames_in(texts)
        if frame_of is None:
            raise InputError(
                f"{cells.path}: the names in column {column + 1} do not number the frames of one "
                "video. Give a file for each video, or a column of frame numbers."
            )
        values = np.array([frame_of[text] for text in texts], np.float64)
    else:
        values = cells.numbers(column)
    cells.refuse(~is_whole(values), "the frame must be a whole number.")
    cells.refuse(np.abs(values) > MAX_FRAME, f"the frame is past the limit of {MAX_FRAME:,}.")
    return values.astype(np.int64)


def _ids(cells: Cells, column: int) -> Ints:
    """Names are numbered in order of appearance. An empty cell is -1."""
    texts = cells.texts(column)
    if texts and not any(text.lstrip("-").replace(".", "").isdecimal() for text in texts):
        numbers = {text: k for k, text in enumerate(dict.fromkeys(filter(None, texts)), 1)}
        return np.array([numbers.get(text, -1) for text in texts])
    values = cells.numbers(column, may_be_empty=True)
    values = np.where(np.isnan(values), -1, values)
    cells.refuse(~is_whole(values) | (np.abs(values) >= MAX_ID), "the ID must be a whole number.")
    return values.astype(np.int64)


def _scores(cells: Cells, column: int) -> Floats:
    texts = cells.texts(column)
    if not (texts and all(text.endswith("%") for text in texts)):
        return cells.numbers(column)
    cells.columns[column] = np.array([text[:-1] for text in texts], object)
    return cells.numbers(column) / 100


def _classes(cells: Cells, meanings: Meanings) -> tuple[Ints, Sequence[str]]:
    listed = (line.strip(' ",;\t') for line in cells.title)
    known = next(
        (t.removeprefix(CLASS_LINE).split("|") for t in listed if t.startswith(CLASS_LINE)), []
    )
    columns = [meanings[name] for name in ("class", "class_name") if name in meanings]
    if "class" in meanings:  # `label` may hold the names of `class_id`
        columns += [k for k, name in enumerate(cells.header) if name.lower() in ("label", "class")]
    texts = {column: cells.texts(column) for column in columns}
    names = next((text for text in texts.values() if text), None)
    numeric = next(
        (k for k, text in texts.items() if text is None and k == meanings.get("class")), None
    )
    if numeric is not None:
        values = cells.numbers(numeric, may_be_empty=True)
        values = np.where(np.isnan(values), -1, values)
        cells.refuse(
            ~is_whole(values) | (np.abs(values) >= 2**31), "the class must be a whole number."
        )
        ids = values.astype(np.int64)
        named = {
            (k, name.lower()) for k, name in zip(ids.tolist(), names or (), strict=False) if name
        }
        if len(dict(named)) < len(named):
            logger.warning("%s: a class has several names, so only numbers are kept.", cells.path)
            names = None
        return numbered_classes(names, known, ids)
    is_any_name = (
        "class" not in meanings
        and cells.header
        and columns
        and cells.header[columns[0]].lower() == "name"
    )
    if names is None or (is_any_name and not {name.lower() for name in names} & set(COCO_CLASSES)):
        return np.full(len(cells), -1), known
    ids = np.full(len(cells), -1)
    ids[list(map(bool, names))], known = numbered_classes(list(filter(None, names)), known)
    return ids, known


def _times(cells: Cells, meanings: Meanings, is_needed: bool) -> Floats | None:
    """Seconds, from a column of seconds, milliseconds, dates or h:mm:ss."""
    if "time" not in meanings:
        return None
    column = meanings["time"]
    if texts := cells.texts(column):
        times, has_unit = _clock_seconds(texts), True
    else:
        times, name = cells.numbers(column, may_be_empty=True), cells.header[column]
        scales = (scale for least, scale in _EPOCH_UNITS if np.abs(times[0]) > least)
        scale = 1e-3 if unit_of(name) == "ms" else next(scales, 1.0)
        times, has_unit = times * scale, scale != 1 or bool(re.search(r"(?i)sec|[(_\[]s\b", name))
    steps = np.diff(np.unique(times))
    if not is_needed and (np.isnan(times).all() or (len(times) > 1 and not len(steps))):
        return None
    cells.refuse(~np.isfinite(times), "expected seconds, h:mm:ss or an ISO date and time.")
    if (
        not has_unit
        and len(steps)
        and is_whole(times).all()
        and np.median(steps) > LONGEST_WHOLE_STEP
    ):
        cause = (
            f"{cells.path}: the times may be seconds or milliseconds. Call them time_s or time_ms."
        )
        if is_needed:
            raise InputError(cause)
        logger.warning("%s They were left out.", cause)
        return None
    return times


def _clock_seconds(texts: list[str]) -> Floats:
    def seconds(text: str) -> float:
        if clock := re.fullmatch(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)", text):
            return (
                3600 * float(clock[1] or 0)
                + 60 * float(clock[2])
                + float(clock[3].replace(",", "."))
            )
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return np.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    known = {text: seconds(text) for text in set(texts)}
    return np.array([known[text] for text in texts])


def _frames_at(times: Floats) -> Ints:
    """Frames at the usual step between the times. A longer step has empty frames in it."""
    moments, index = np.unique(times, return_inverse=True)
    steps = np.diff(moments)
    if not len(steps):
        return np.ones(len(times), np.int64)
    usual = steps[steps < 1.5 * np.median(steps)].mean()
    first = round(moments[0] / usual) if 0 <= moments[0] < LATEST_START else 0
    counts = np.append(first + 1, (steps / usual).round().clip(1)).cumsum()
    return np.asarray(counts.clip(max=MAX_FRAME + 1).astype(np.int64)[index])
