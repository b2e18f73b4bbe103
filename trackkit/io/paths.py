"""Files of ground positions."""

import re
from pathlib import Path

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Paths
from trackkit.io.motchallenge import MAX_FRAME, check_ids, is_whole, times_of
from trackkit.io.numbers import read_numbers

_EXPECTED = "frame, id, x and y in metres"


def read_paths(path: PathLike) -> Paths:
    """Read the columns that a header calls frame, id, x and y.

    Without a header: those four, or MOTChallenge's ten or more, with x and y in 8 and 9.
    """
    file = read_numbers(path, 4, _EXPECTED)
    if unit := re.search(r"(?<![a-z])(cm|mm|ft|px|pixels)(?![a-z])", file.labels):
        raise InputError(f"{path}: the header says {unit[0]}; expected {_EXPECTED}.")
    names, width = [word.removesuffix("_m") for word in file.header], file.values.shape[1]
    wanted = ("frame", "id", "x", "y")
    if not len(file.values):
        return Paths.from_rows([])
    if set(wanted) <= set(names) and len(names) == width:
        columns = [names.index(name) for name in wanted]
    elif width == 4 and not set(wanted[2:]) & set(names[:2]) and "id" not in names[:1]:
        columns = [0, 1, 2, 3]
    elif width >= 10 and not np.all(file.values[:, 7:9] == -1):
        columns = [0, 1, 7, 8]
    else:
        raise InputError(f"{path} has no ground positions: expected columns of {_EXPECTED}.")
    rows = file.values[:, columns]
    is_frame = is_whole(rows[:, 0]) & (np.abs(rows[:, 0]) <= MAX_FRAME)
    file.refuse(~is_frame, f"the frame must be a whole number, up to {MAX_FRAME:,}.")
    check_ids(file, rows[:, 0], rows[:, 1])
    file.refuse(~np.isfinite(rows[:, 2:]).all(axis=1), "the position is not finite.")
    classes = file.column("class_id")
    found = Paths(
        frames=rows[:, 0].astype(np.int64),
        ids=rows[:, 1].astype(np.int64),
        xy=rows[:, 2:],
        class_ids=None
        if classes is None
        else np.nan_to_num(classes).clip(-1, 2**31).astype(np.int64),
        times=times_of(file),
    )
    return found[np.argsort(found.frames, kind="stable")]


def has_ground_header(path: PathLike) -> bool:
    """Whether a file's header names ground positions, and no boxes."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        words = set(re.findall(r"[a-z]+", file.read(2000).lower()))
    return {"x", "y"} <= words and not words & {"width", "w", "left"}
