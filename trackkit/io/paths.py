"""Whole results on the ground, and their files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trackkit.arrays import Floats, Ints
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.io.motchallenge import MAX_FRAME, check_ids, is_whole
from trackkit.io.numbers import read_numbers

_EXPECTED = "frame, id, x and y in metres"


@dataclass(frozen=True, eq=False)
class Paths:
    """Parallel columns with a row for each position, sorted by frame. Indexes like an array."""

    frames: Ints
    ids: Ints
    xy: Floats  # (N, 2) metres

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.frames[index], self.ids[index], self.xy[index])

    def of(self, person: int) -> Self:
        """One ID's path."""
        return self[self.ids == person]

    def within(self, area: Iterable[float]) -> Self:
        """The rows inside x_min, y_min, x_max, y_max."""
        low, high = np.reshape(list(area), (2, 2))
        return self[((self.xy >= low) & (self.xy <= high)).all(axis=1)]

    @classmethod
    def from_people(cls, results: Iterable[tuple[int, Any]]) -> Self:
        """Collect pairs of a frame number and its result, given in order of time."""
        parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)))]
        parts += [(np.full(len(p.ids), frame), p.ids, p.xy.copy()) for frame, p in results]
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """From rows of frame, ID, x, y, in any order."""
        table = np.reshape(np.asarray(rows, np.float64), (-1, 4))
        table = table[np.argsort(table[:, 0], kind="stable")]
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:])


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
    return Paths.from_rows(rows)
