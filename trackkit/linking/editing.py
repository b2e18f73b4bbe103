"""Corrections by hand to finished tracks, each of which can be undone."""

from typing import NamedTuple

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.core.errors import InputError
from trackkit.data.trajectories import Rows
from trackkit.io.classes import UNNAMED

MAX_NAME = 100  # characters
DELETED = np.iinfo(np.int64).min  # in place of a row's ID


class _Change(NamedTuple):
    """What some rows were before an edit."""

    rows: Ints
    ids: Ints
    class_ids: Ints


class Editor:
    """Keeps the rows as they were given, and their IDs and classes as they are now.

    >>> from trackkit import Paths
    >>> editor = Editor(Paths.from_rows([(1, 7, 0, 0), (2, 7, 1, 0), (3, 9, 2, 0)]))
    >>> editor.merge(7, 9), editor.rows().ids.tolist()
    (0, [7, 7, 7])
    """

    def __init__(self, rows: Rows) -> None:
        self.original, self.class_names = rows, list(rows.class_names)
        self.ids, self.class_ids = rows.ids.copy(), rows.class_ids.copy()
        self.changes: list[_Change] = []

    def rows(self) -> Rows:
        """With every edit so far."""
        columns = {"ids": self.ids.copy(), "class_ids": self.class_ids.copy()}
        rows = self.original.replace(**columns, class_names=list(self.class_names))
        return rows[self.ids != DELETED] if DELETED in self.ids else rows

    def rows_of(self, track: int, first: int | None = None) -> Ints:
        """The numbers of one ID's rows, from this frame on."""
        start = 0 if first is None else self.original.frames.searchsorted(first)
        rows = start + np.flatnonzero(self.ids[start:] == track)
        if not len(rows):
            raise InputError(f"ID {track} has no rows{f' from frame {first} on' if start else ''}.")
        return rows

    def merge(self, kept: int, other: int) -> int:
        """Give the other the kept one's ID. Returns how many of its rows went, in shared frames."""
        ours, theirs = self._two(kept, other)
        is_shared = np.isin(self.original.frames[theirs], self.original.frames[ours])
        self._change(theirs, ids=np.where(is_shared, DELETED, kept))
        return int(is_shared.sum())

    def split(self, track: int, frame: int) -> int:
        """Give it a new ID from this frame on. Returns that."""
        rows = self.rows_of(track, frame)
        if len(rows) == len(self.rows_of(track)):
            raise InputError(
                f"ID {track} has no rows before frame {frame}, so nothing to split off."
            )
        self._change(rows, ids=(new := int(max(self.ids.max(), self.original.ids.max())) + 1))
        return new

    def swap(self, a: int, b: int, frame: int) -> None:
        """Exchange two IDs from this frame on."""
        rows = np.concatenate(self._two(a, b))
        rows = rows[self.original.frames[rows] >= frame]
        if not len(rows):
            raise InputError(f"Neither ID has rows from frame {frame} on.")
        self._change(rows, ids=a + b - self.ids[rows])

    def delete(self, track: int) -> None:
        self._change(self.rows_of(track), ids=DELETED)

    def relabel(self, track: int, name: str) -> None:
        """Give all its rows a class, by its number or by its name, which may be a new one."""
        rows, name = self.rows_of(track), name.strip()
        if not name.isprintable() or not 0 < len(name) <= MAX_NAME:
            raise InputError(f"A class needs a name of 1 to {MAX_NAME} characters.")
        known = [each.lower() for each in self.class_names]
        if name.lower() in known:
            label = known.index(name.lower())
        elif name.isdecimal() and len(name) < 6:
            label = int(name)
        elif not known and self.original.class_ids.max() > 0:
            raise InputError("These tracks' classes are numbers, so give a number.")
        else:
            self.class_names = self.class_names or [UNNAMED]  # rows without a class count as 0
            label = max(len(self.class_names), int(self.class_ids.max()) + 1)
            self.class_names += [*map(str, range(len(self.class_names), label)), name]
        self._change(rows, class_ids=label)

    def undo(self) -> None:
        if not self.changes:
            raise InputError("There is nothing to undo.")
        rows, ids, class_ids = self.changes.pop()
        self.ids[rows], self.class_ids[rows] = ids, class_ids

    def _two(self, a: int, b: int) -> tuple[Ints, Ints]:
        if a == b:
            raise InputError("That takes two different IDs.")
        return self.rows_of(a), self.rows_of(b)

    def _change(self, rows: Ints, **columns: Ints | int) -> None:
        self.changes.append(_Change(rows, self.ids[rows], self.class_ids[rows]))
        for name, values in columns.items():
            getattr(self, name)[rows] = values
