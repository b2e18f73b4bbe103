"""Rows of named columns in one array: how the engine holds tracks and detections."""

from collections.abc import Mapping
from enum import IntEnum
from math import prod
from typing import Any

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.columns import Column, Layout
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.user_data import UserData, rows_of

Shapes = Mapping[str, tuple[int, ...]]


class TrackStatus(IntEnum):
    """The values of a track's "status" column."""

    TENTATIVE = c.TENTATIVE
    ACTIVE = c.ACTIVE
    LOST = c.LOST
    ENDED = c.ENDED


def width_of(layout: Layout) -> int:
    return max(start + prod(shape) for start, shape in layout.values())


def extended(layout: Layout, shapes: Shapes) -> Layout:
    """A layout with more columns after the existing ones."""
    layout = dict(layout)
    for name, shape in shapes.items():
        if name in layout:
            raise InputError(f"Two parts of this tracker both own the column {name!r}.")
        layout[name] = Column(width_of(layout), tuple(shape))
    return layout


def _unit_rows(values: Any, count: int) -> Floats:
    rows = np.array(values, np.float64, order="C")
    if rows.ndim != 2 or len(rows) != count or not rows.size:
        raise InputError(f"embeddings must have the shape ({count}, D), not {rows.shape}.")
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    usable = (lengths > 0) & (lengths < np.inf)
    rows /= np.where(usable, lengths, 1.0)
    rows[~usable[:, 0]] = 0.0
    return rows


class Table:
    """`table["name"]` is a writable view of a column, shaped (N, *shape).

    The detections' own `data` is read the same way. A track has that of its last detection.
    """

    __slots__ = ("_embeddings", "data", "layout", "user_data")

    def __init__(self, data: Floats, layout: Layout) -> None:
        self.data = data
        self.layout = layout
        self._embeddings: Floats | None = None
        self.user_data: UserData | None = None  # arrays of any type, with a row for each row

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.layout:
            if self.user_data and name in self.user_data:
                return self.user_data[name]
            raise unknown_name("column", name, [*self.layout, *(self.user_data or ())])
        start, shape = self.layout[name]
        if not shape:
            return self.data[:, start]
        return self.data[:, start : start + prod(shape)].reshape(len(self.data), *shape)

    def __setitem__(self, name: str, values: Any) -> None:
        self[name][...] = values

    @property
    def rotation(self) -> int | None:
        """Where its rotated boxes' column starts, if it has any."""
        return self.layout[c.ROTATION].start if c.ROTATION in self.layout else None

    def take(self, rows: Ints) -> "Table":
        """A copy of some rows."""
        table = Table(self.data.take(rows, axis=0), self.layout)
        table._embeddings = None if self._embeddings is None else self._embeddings[rows]
        table.user_data = self.user_data and rows_of(self.user_data, rows)
        return table

    @property
    def embeddings(self) -> Floats | None:
        """Of detections: rows of unit length, or of zeros where there is none."""
        return self._embeddings

    @embeddings.setter
    def embeddings(self, values: Any) -> None:
        self._embeddings = (
            None if values is None or not len(self) else _unit_rows(values, len(self))
        )

    @property
    def xyxy(self) -> Floats:
        return self.data[:, c.X1 : c.Y2 + 1]

    @property
    def xy(self) -> Floats:
        return self.data[:, c.GROUND_X : c.GROUND_Y + 1]

    @property
    def scores(self) -> Floats:
        return self.data[:, c.SCORE]

    @property
    def class_ids(self) -> Ints:
        return self.data[:, c.CLASS].astype(np.int64)

    @property
    def ids(self) -> Ints:
        return self.data[:, c.ID].astype(np.int64)


class TrackTable(Table):
    """The live tracks, oldest first, and everything else that a checkpoint must hold."""

    __slots__ = ("buffer", "last_id", "memory")

    def __init__(self, layout: Layout) -> None:
        self.buffer = np.zeros((0, width_of(layout)))  # `data` is its first rows
        super().__init__(self.buffer, layout)
        self.last_id = 0
        self.memory: dict[str, np.ndarray[Any, Any]] = {}  # components' state that is not a column

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in state[1].items():
            setattr(self, name, value)
        self._reallocate(len(self.data))  # a copy's `data` is no longer a view of its buffer

    def reserve(self, count: int) -> None:
        """Make room for `count` tracks."""
        if count > len(self.buffer):
            self._reallocate(count + count // 4)

    def add_columns(self, shapes: Shapes) -> None:
        """Add zeroed columns whose shape was not known when the tracker was built."""
        self.layout = extended(self.layout, shapes)
        self._reallocate(len(self.buffer))

    def matched(self) -> tuple[Ints, Ints]:
        """Rows of the tracks that were continued in this frame, and of their detections."""
        return self._with_detections(self.data[:, c.HITS] > 1)

    def born(self) -> tuple[Ints, Ints]:
        """Rows of the tracks that started in this frame, and of their detections."""
        return self._with_detections(self.data[:, c.HITS] == 1)

    def _with_detections(self, chosen: Any) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(chosen & (self.data[:, c.MATCH] >= 0))
        return rows, self.data[rows, c.MATCH].astype(np.int64)

    def _reallocate(self, capacity: int) -> None:
        count, width = self.data.shape
        self.buffer = np.zeros((capacity, width_of(self.layout)))
        self.buffer[:count, :width] = self.data
        self.data = self.buffer[:count]
