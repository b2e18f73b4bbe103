"""MOTChallenge text: frame, id, left, top, width, height, score, and up to three more."""

from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, read_archive
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Trajectories
from trackkit.io.numbers import NumberFile, read_numbers
from trackkit.io.writers import CLASS_LINE

MAX_FRAME = 10_000_000  # 92 hours at 30 fps
MAX_ID = 2**53
_EXPECTED = "frame, id, left, top, width, height and optionally score"
_CORNER_NAMES = {"x2", "y2", "xmax", "ymax", "x_max", "y_max", "right", "bottom"}
# For each of the first seven columns, header words that can only mean that column.
_HEADER_WORDS = (
    {"frame", "frame_id", "frame_number"},
    {"id", "track_id", "object_id"},
    {"left", "bb_left", "x1", "xmin"},
    {"top", "bb_top", "y1", "ymin"},
    {"width", "bb_width", "w"},
    {"height", "bb_height", "h"},
    {"score", "conf", "confidence"},
)


def read_detections(path: PathLike) -> Trajectories:
    """Read a detections file. Column 8 is a class only if a header calls it class_id."""
    return read_named_detections(path)[0]


def read_named_detections(path: PathLike) -> tuple[Trajectories, list[str]]:
    """The same, and the classes' names, if the file's first line gives them."""
    if Path(path).suffix.lower() == ".npz":
        return _read_frames(path), []
    file = _read(path)
    names = (
        file.title.removeprefix(CLASS_LINE).split("|") if file.title.startswith(CLASS_LINE) else []
    )
    classes = np.zeros(len(file.values))
    if file.header[7:8] == ["class_id"] and len(file.header) == file.values.shape[1]:
        classes = file.values[:, 7]
        file.refuse(
            ~is_whole(classes) | (np.abs(classes) >= 2**31), "the class must be a whole number."
        )
    return _rows(file, ids=np.full(len(file.values), -1), class_ids=classes), names


def read_tracks(path: PathLike) -> Trajectories:
    """Read results or ground truth. Classes are -1 unless the file has ground truth's layout."""
    file = _read(path)
    frames, ids = file.values[:, 0], file.values[:, 1]
    check_ids(file, frames, ids)
    file.refuse(~np.isfinite(file.values[:, 2:6]).all(axis=1), "the box is not finite.")
    class_ids = np.full(len(ids), -1.0)
    if file.values.shape[1] >= 8 and is_whole(file.values[:, 7]).all():  # else a world coordinate
        class_ids = file.values[:, 7].clip(-1, MAX_ID)
    return _rows(file, ids, class_ids)


def check_ids(file: NumberFile, frames: Floats, ids: Floats) -> None:
    file.refuse(~is_whole(ids) | (np.abs(ids) >= MAX_ID), "the ID must be a whole number.")
    file.refuse(ids < 0, "the ID is negative. These look like detections, not tracks.")
    order = np.lexsort((ids, frames))
    repeated = np.zeros(len(ids), bool)
    repeated[order[1:]] = (np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)
    file.refuse(repeated, "this ID appears twice in one frame.")


def read_warps(path: PathLike) -> dict[int, Floats]:
    """Read camera motion, by frame. Row `k a11 a12 tx a21 a22 ty` leads into frame k + 1."""
    file = read_numbers(path, 7, "k, a11, a12, tx, a21, a22, ty")
    steps, matrices = file.values[:, 0], file.values[:, 1:7].reshape(-1, 2, 3)
    file.refuse(np.array([file.values.shape[1] > 7]), "expected k, a11, a12, tx, a21, a22, ty.")
    file.refuse(~is_whole(steps) | (steps < 0), "k must be a whole number from 0.")
    file.refuse(~np.isfinite(matrices).all(axis=(1, 2)), "the warp is not finite.")
    file.refuse(np.abs(np.linalg.det(matrices[:, :, :2])) < 1e-4, "the warp is not invertible.")
    return {int(step) + 1: matrix for step, matrix in zip(steps, matrices, strict=True)}


def _read_frames(path: PathLike) -> Trajectories:
    """Key k holds frame k + 1: rows of x1, y1, x2, y2, score and an embedding."""
    stored = read_archive(path)
    try:
        arrays = {int(k): v for k, v in stored.items() if np.size(v)}
        keys = sorted(arrays)
        rows = np.concatenate([arrays[k] for k in keys] or [np.empty((0, 5))], dtype=np.float64)
        scores, embeddings = rows[:, 4], rows[:, 5:] if rows.shape[1] > 6 else None
    except (ValueError, IndexError, TypeError):
        raise InputError(f"{path} does not hold an array of boxes for each frame number.") from None
    if keys and not 0 <= keys[0] <= keys[-1] < MAX_FRAME:
        raise InputError(f"{path}: the keys must be frames from 0 to {MAX_FRAME - 1:,}.")
    frames = np.repeat(np.array(keys, np.int64) + 1, [len(arrays[k]) for k in keys])
    return Trajectories(frames, 0 * frames - 1, rows[:, :4], scores, 0 * frames, embeddings)


def _read(path: PathLike) -> NumberFile:
    file = read_numbers(path, 6, _EXPECTED, used_columns=9)
    if "vx" in file.header[:6]:
        raise InputError(f"{path} holds ground positions; expected {_EXPECTED}.")
    if _CORNER_NAMES & set(file.header[:6]):
        raise InputError(f"{path}: the header names box corners; expected {_EXPECTED}.")
    if len(file.header) == file.values.shape[1] and not _is_in_order(file.header):
        raise InputError(f"{path}: the header's columns are not in the order {_EXPECTED}.")
    if not _HEADER_WORDS[4] & set(file.header) and _look_like_corners(file.values[:, 2:6]):
        raise InputError(
            f"{path}: columns 5 and 6 follow columns 3 and 4, so they look like right and bottom "
            "edges. Convert them to sizes or, if they are, add a header that says width and height."
        )
    frames = file.values[:, 0]
    file.refuse(~is_whole(frames), "the frame must be a whole number.")
    file.refuse(frames < 1, "frames count from 1. If these count from 0, add 1 to each.")
    file.refuse(frames > MAX_FRAME, f"the frame number is past the limit of {MAX_FRAME:,}.")
    return file


def _is_in_order(header: list[str]) -> bool:
    if header[2:4] == ["y", "x"] or "class_id" in header[:7]:
        return False
    named = ((k, words) for k, words in enumerate(_HEADER_WORDS) if words & set(header))
    return all(words & set(header[k : k + 1]) for k, words in named)


def _look_like_corners(boxes: Floats) -> bool:
    """Far edges always lie past near ones, and move with them. Sizes need do neither."""
    boxes = boxes[(np.abs(boxes) < 1e9).all(axis=1)]
    near, far = boxes[:, :2], boxes[:, 2:]
    if len(boxes) < 3 or np.mean((far >= near).all(axis=1)) < 0.99:
        return False
    return bool((far - near).var(axis=0).sum() < 0.5 * far.var(axis=0).sum() - 1e-6)


def _rows(file: NumberFile, ids: Any, class_ids: Any) -> Trajectories:
    values = file.values
    corner, size = values[:, 2:4], values[:, 4:6]
    rows = Trajectories(
        frames=values[:, 0].astype(np.int64),
        ids=ids.astype(np.int64),
        xyxy=np.hstack([corner, corner + size]),
        scores=values[:, 6] if values.shape[1] > 6 else np.ones(len(values)),
        class_ids=class_ids.astype(np.int64),
        times=times_of(file),
    )
    return rows[np.argsort(rows.frames, kind="stable")]


def times_of(file: NumberFile) -> Floats | None:
    """Its column of seconds, unless it has none or left it empty."""
    times = file.column("time")
    if times is None or np.isnan(times).all():
        return None
    file.refuse(~np.isfinite(times), "the time must be a number of seconds, as in the other rows.")
    order = np.lexsort(
        (times, file.values[:, file.header.index("frame") if "frame" in file.header else 0])
    )
    goes_back = np.zeros(len(times), bool)
    goes_back[order[1:]] = np.diff(times[order]) < 0
    file.refuse(goes_back, "the time is before that of an earlier frame.")
    return times if len(times) == 1 or np.ptp(times) > 0 else None


def is_whole(values: Floats) -> Any:
    return np.isfinite(values) & (values == np.floor(values))
