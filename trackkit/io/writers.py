"""Results as they come, frame by frame: MOTChallenge text, CSV or JSON Lines."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, writing
from trackkit.data.detections import Detections
from trackkit.data.shapes import POINT
from trackkit.data.tracks import Tracks
from trackkit.io.classes import class_name
from trackkit.io.columns import CLASS_LINE, STRIDE
from trackkit.io.formats import STANDARD_OUTPUT, STREAMED_FORMATS, format_of
from trackkit.io.shape_columns import LIST, TEXT, shape_cells, shape_fields

_HIDDEN_A = "\0"  # stands for "a" in text while the numbers' "nan" is being replaced
_BOX_FIELDS = {"frame": "", "id": ""} | dict.fromkeys(("left", "top", "width", "height"), ".2f")
_POINT_FIELDS = {"frame": "", "id": "", "x": ".10g", "y": ".10g"}
_SCORE_FIELDS = {"score": ".6g", "class_id": "", "time": ".4f"}
_NAME_FIELD, _INTERPOLATED_FIELD = {"class_name": TEXT}, {"interpolated": "d"}
_GROUND_FIELDS = dict.fromkeys(("x", "y", "vx", "vy", "speed"), ".3f")


class RowWriter:
    """Writes rows to a file, or to standard output for "-".

    Args:
        fields: each one's format; numbers that are NaN are left empty, or null.
        form: "csv", "jsonl", or "txt" for MOTChallenge text. By default the path's suffix says.
        keep: None writes a draft, which takes the file's place when the `with` block succeeds.
            A number writes in place, after that many of the file's bytes, flushing as it goes.
    """

    _DEFAULT_FORMAT = "csv"
    _KNOWS_FIELDS = True  # else the header waits for the first row, whose shapes add columns

    def __init__(
        self,
        path: PathLike,
        fields: Mapping[str, str],
        form: str | None = None,
        keep: int | None = None,
    ) -> None:
        self._path, self._keep, self._is_piped = path, keep, str(path) == STANDARD_OUTPUT
        self._form = format_of(path, form, self._DEFAULT_FORMAT)
        if self._form not in STREAMED_FORMATS:
            raise InputError(f"Write {path} as .csv or .jsonl: these rows cannot be {self._form}.")
        self._quote, self._title, self._has_header = lru_cache(1000)(self._quoted), "", bool(keep)
        self._use_fields(fields)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._file: IO[str] = sys.stdout
            if not self._is_piped:
                path = stack.enter_context(
                    writing(self._path, self._keep is not None, bool(self._keep))
                )
                if self._keep:
                    if not path.is_file() or path.stat().st_size < self._keep:
                        raise InputError(
                            f"{path} no longer has the rows that its checkpoint counted."
                        )
                    os.truncate(path, self._keep)
                mode = "a" if self._keep else "w"
                self._file = stack.enter_context(open(path, mode, encoding="utf-8", newline=""))  # noqa: PTH123
            stack.callback(self._write_header)
            if self._KNOWS_FIELDS:
                self._write_header()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        self._write_header()
        if self._texts:
            rows = (
                [self._quote(v) if k in self._texts else v for k, v in enumerate(r)] for r in rows
            )
        text = "".join([self._row.format(*row) for row in rows])
        text = text.replace("nan", "null" if self._form == "jsonl" else "").replace(_HIDDEN_A, "a")
        self._file.write(text)
        if self._is_piped or self._keep is not None:
            self._file.flush()

    def settle(self) -> int:
        """Make what is written safe from a power cut, and return its size in bytes."""
        self._file.flush()
        if self._is_piped or not Path(self._path).is_file():
            return 0
        os.fsync(self._file.fileno())
        return self._file.tell()

    def _use_fields(self, fields: Mapping[str, str]) -> None:
        styles = [TEXT if style == LIST else style for style in fields.values()]
        quoted = (TEXT,) if self._form == "jsonl" else (TEXT, LIST)
        self._fields = fields
        self._header, self._row = self._templates([f"{{:{style}}}" for style in styles])
        self._texts = {k for k, style in enumerate(fields.values()) if style in quoted}

    def _write_header(self) -> None:
        if not self._has_header:
            self._has_header = True
            self._file.write(self._title + self._header)

    def _templates(self, cells: list[str]) -> tuple[str, str]:
        if self._form == "jsonl":
            pairs = (f'"{name}": {cell}' for name, cell in zip(self._fields, cells, strict=True))
            return "", "{{" + ", ".join(pairs) + "}}\n"
        return ",".join(self._fields) + "\n", ",".join(cells) + "\n"

    def _quoted(self, text: str) -> str:
        text = text.replace(_HIDDEN_A, "")
        if self._form == "jsonl":
            text = json.dumps(text)
        else:
            if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it
                text = "'" + text
            if set(text) & set(',;"\t\r\n'):
                text = '"' + text.replace('"', '""') + '"'
        return text.replace("a", _HIDDEN_A)


class TrackWriter(RowWriter):
    """Boxes, as .csv, .jsonl or, for .txt, MOTChallenge text.

    With `on_ground`, the first two also get positions and speeds; with `class_names`, the name;
    and with `marks`, a 1 for each row that has no detection.
    """

    _DEFAULT_FORMAT, _KNOWS_FIELDS = "txt", False

    def __init__(
        self,
        path: PathLike,
        on_ground: bool = False,
        class_names: Sequence[str] = (),
        marks: bool = False,
        **options: Any,
    ) -> None:
        self._on_ground, self._names, self._marks = on_ground, class_names, marks
        self._shapes: set[str] | None = None
        super().__init__(path, self._fields_for(()), **options)

    def write(self, frame: int, tracks: Tracks, time: float = 0.0) -> None:
        """Add a frame's tracks. Frames count from 1."""
        if not (count := len(tracks)):
            return
        data, boxes, classes = tracks.placed_data(), tracks.xyxy, tracks.class_ids.tolist()
        if self._shapes is None:
            self._shapes = set(data) if self._form != "txt" else set()
            self._use_fields(self._fields_for(self._shapes))
        places = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        columns = [[frame] * count, tracks.ids.tolist()]
        columns += (data[POINT] if POINT in self._shapes else places).T.tolist()
        columns += [tracks.scores.tolist(), classes, [time] * count]
        columns += _ground(tracks).T.tolist() if self._on_ground else []
        columns += [tracks.is_predicted.tolist()] if self._marks else []
        columns += shape_cells(self._shapes, data, count)
        columns += [[class_name(self._names, k) for k in classes]] if self._names else []
        self.write_rows(zip(*columns, strict=True))

    def _fields_for(self, shapes: Collection[str]) -> dict[str, str]:
        fields = (_POINT_FIELDS if POINT in shapes else _BOX_FIELDS) | _SCORE_FIELDS
        fields |= _GROUND_FIELDS if self._on_ground else {}
        fields |= _INTERPOLATED_FIELD if self._marks else {}
        return fields | shape_fields(shapes) | (_NAME_FIELD if self._names else {})

    def _templates(self, cells: list[str]) -> tuple[str, str]:
        if self._form in ("csv", "jsonl"):
            return super()._templates(cells)
        return "", ",".join(cells[:7]) + ",-1,-1,-1\n"  # TrackEval takes column 8 for a class


class DetectionWriter(RowWriter):
    """A CSV that `read_detections` reads back exactly, classes and times included.

    A `stride` other than 1 gets a column, and a detected frame without boxes a row of zero size.
    """

    _KNOWS_FIELDS = False

    def __init__(
        self,
        path: PathLike,
        class_names: Sequence[str] = (),
        keep: int | None = None,
        is_timed: bool = False,
        stride: int | str = 1,
    ) -> None:
        self._shapes: set[str] | None = None
        self._times, self._stride = int(is_timed), (stride,) * (stride != 1)
        if format_of(path, None, "csv") != "csv":
            raise InputError(f"Detections are saved as CSV, so {path} should end in .csv.")
        names = ("frame", "id", "left", "top", "width", "height", "score", "class_id")
        super().__init__(
            path,
            dict.fromkeys(names + ("time",) * is_timed + (STRIDE,) * (stride != 1), ""),
            "csv",
            keep,
        )
        if class_names:  # kept to one cell, so that a spreadsheet neither splits nor runs any
            plain = (re.sub(r'[\s,;|"]+', " ", name) for name in class_names)
            self._title = f"{CLASS_LINE}{'|'.join(plain)}\n"

    def write(self, frame: int, found: Detections, time: float = 0.0) -> None:
        places = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
        if found.xy is not None and np.isnan(places).all():
            places = found.xy
        if self._shapes is None and (len(found) or self._stride):
            self._shapes, fields = set(found.data), dict(self._fields)
            if places is found.xy:
                rest = [name for name in fields if name not in _BOX_FIELDS]
                fields = dict.fromkeys([*_POINT_FIELDS, *rest], "")
            self._use_fields(fields | shape_fields(self._shapes))
        is_finite = np.isfinite(places).all(axis=1) & np.isfinite(found.scores)
        found, places = found[is_finite], places[is_finite]
        if not len(found) and self._stride:
            found = Detections([[0, 0, 0, 0]], [0])
            places = np.full((1, 2), np.nan) if "x" in self._fields else found.xyxy
        if count := len(found):
            columns = [[frame] * count, [-1] * count, *places.T.tolist(), found.scores.tolist()]
            columns += [found.class_ids.tolist(), *[[time] * count] * self._times]
            columns += [[stride] * count for stride in self._stride]
            columns += shape_cells(self._shapes or (), found.data, count, exact=True)
            self.write_rows(zip(*columns, strict=True))


class GroundWriter(RowWriter):
    """Positions, as .csv or .jsonl: to a millimetre or, `in_any_unit`, to ten digits."""

    def __init__(
        self,
        path: PathLike,
        class_names: Sequence[str] = (),
        marks: bool = False,
        in_any_unit: bool = False,
        **options: Any,
    ) -> None:
        places = dict.fromkeys(_GROUND_FIELDS, ".10g") if in_any_unit else _GROUND_FIELDS
        fields = {"frame": "", "id": ""} | places | {"class_id": "", "time": ".4f"}
        fields |= _INTERPOLATED_FIELD if marks else {}
        self._names, self._marks = class_names, marks
        super().__init__(path, fields | (_NAME_FIELD if class_names else {}), **options)

    def write(self, frame: int, people: Any, time: float) -> None:
        columns = people.ids.tolist(), _ground(people).tolist(), people.class_ids.tolist()
        rows = zip(*columns, people.is_predicted[:, None][:, : self._marks].tolist(), strict=True)
        self.write_rows(
            (frame, person, *metres, label, time, *mark, class_name(self._names, label))
            for person, metres, label, mark in rows
        )


def _ground(tracks: Any) -> Any:
    return np.column_stack([tracks.xy, tracks.velocity, tracks.speed])
