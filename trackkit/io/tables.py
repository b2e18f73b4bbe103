"""Columns of cells from delimited text, JSON Lines or Parquet, as programs and people save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import nan
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.io.headers import known_names

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
SEPARATORS = [";", "|", "\t", ","]  # the first that fits is taken; without one, spaces
MAX_HEADING_LINES = 50
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I | re.ASCII)
# Thousands, where a decimal mark of another kind leaves no doubt: 1,606.88 or 1 606,88.
_GROUPED = re.compile(r"-?\d{1,3}([,.' ])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_WORD = re.compile(r'[^\s,;|"]+')
_COMMENT = re.compile(r'[\s"]*(```|#(?!N/A|[\w/]+[!?]))')  # but not #N/A or #REF!
_RUN_LENGTHS = re.compile(r"(\d+ ){5}[0-o]+\s*")  # a MOTS row, whose text may hold semicolons
_JSON_LINES = re.compile(r"(\s*+(```|#).*+)*+\s*+\{")


@dataclass
class Cells:
    """A file's columns, each of numbers or of objects, and what it takes to blame a row."""

    path: PathLike
    columns: list[Any]
    header: list[str] = field(default_factory=list)  # with any units from the row below it
    title: list[str] = field(default_factory=list)  # the lines above the header
    place_of: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str = ","

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def refuse(self, bad_rows: Any, cause: str) -> None:
        """If the mask marks any row, raise an error that names the first."""
        if np.any(bad_rows):
            raise InputError(f"{self.path}, {self.place_of(int(np.argmax(bad_rows)))}: {cause}")

    def numbers(self, index: int, may_be_empty: bool = False) -> Floats:
        column = self.columns[index]
        if column.dtype != object:
            return np.array(column, np.float64)  # a view would keep the whole table alive
        cells = column.tolist()
        values = {cell: self._number(cell, may_be_empty) for cell in set(cells)}
        if any("," in cell and "." not in cell for cell in values):
            is_unclear = {
                cell for cell in values if re.fullmatch(r"-?\d{1,3}\.\d{3}", cell.strip())
            }
            cause = f"column {index + 1} has decimal commas, so a point in it may mark thousands."
            self.refuse([cell in is_unclear for cell in cells], cause)
        if None in values.values():
            is_bad = [values[cell] is None for cell in cells]
            cell = cells[is_bad.index(True)][:30]
            self.refuse(is_bad, f"column {index + 1} is {cell!r}, which is not a number.")
        return np.array([values[cell] for cell in cells], np.float64)

    def texts(self, index: int) -> list[str] | None:
        """The column's cells, if any is not a number."""
        column = self.columns[index]
        cells = [cell.strip() for cell in column] if column.dtype == object else []
        return cells if any(self._number(cell, True) is None for cell in set(cells)) else None

    def matrix(self, width: int, expected: str) -> Floats:
        """All the columns, which must be so many."""
        count = len(self.columns)
        self.refuse(len(self) > 0 and count != width, f"{count} columns; expected {expected}.")
        columns = [self.numbers(k) for k in range(width if len(self) else 0)]
        return np.reshape(np.transpose(columns), (-1, width))

    def _number(self, cell: str, may_be_empty: bool) -> float | None:
        cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
        if grouped := _GROUPED.fullmatch(cell):
            return float(cell.replace(grouped[1], "").replace(",", "."))
        if _NUMBER.fullmatch(cell) and not (self.separator == "," and "," in cell):
            return float(cell.replace(",", "."))
        return nan if may_be_empty and not cell else None


def read_text(path: PathLike) -> str:
    decoded = charset_normalizer.from_bytes(
        Path(path).read_bytes(), cp_isolation=ENCODINGS, steps=1, threshold=1.0
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is not a text file in UTF-8, UTF-16 or Windows-1252.")
    return text


def read_cells(path: PathLike, expected: str = "rows of numbers") -> Cells:
    """Read rows under an optional title, header and units."""
    if Path(path).suffix.lower() == ".parquet":
        from trackkit.io.parquet import read_columns  # slow to import

        return _of_named(path, read_columns(path))
    return _parse(path, read_text(path), expected)


def read_header(path: PathLike) -> list[str]:
    """The columns' names alone, which is quicker."""
    if Path(path).suffix.lower() == ".parquet":
        return read_cells(path).header
    return _parse(
        path, "\n".join(read_text(path).split("\n", MAX_HEADING_LINES)[:MAX_HEADING_LINES])
    ).header


def _parse(path: PathLike, text: str, expected: str = "rows of numbers") -> Cells:
    if _JSON_LINES.match(text):
        return _read_json_lines(path, text)
    return _read_delimited(path, text.replace("\xa0", " "), expected)


def of_records(path: PathLike, records: Sequence[dict[str, Any]]) -> Cells:
    """From JSON objects. An object within one lends its keys, but for those that are taken."""
    keys = dict.fromkeys(key for record in records for key in record)
    columns: dict[str, list[Any]] = {}
    for key in keys:
        values = [record.get(key) for record in records]
        if all(isinstance(value, dict) for value in values):
            inner: list[Any] = values
            for name in inner[0]:
                is_taken = name in keys or name in columns
                columns[f"{key}_{name}" if is_taken else name] = [each.get(name) for each in inner]
        else:
            columns[key] = values
    return _of_named(path, columns)


def _of_named(path: PathLike, columns: dict[str, Any]) -> Cells:
    def as_column(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            return values
        if set(map(type, values)) <= {float, int} and max(map(abs, values), default=0) < 1e300:
            return np.array(values, np.float64)
        return np.array(["" if value is None else str(value) for value in values], object)

    return Cells(path, list(map(as_column, columns.values())), list(columns))


def _read_json_lines(path: PathLike, text: str) -> Cells:
    numbers, records = list[int](), list[Any]()
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records += [json.loads(line)] if line.strip() and not _COMMENT.match(line) else []
        except (ValueError, RecursionError):
            records.append(None)
        if len(records) > len(numbers):
            numbers.append(number)
            if not isinstance(records[-1], dict):
                raise InputError(f"{path}, line {number}: expected a JSON object.")
    cells = of_records(path, records)
    cells.place_of = lambda row: f"line {numbers[row]}"
    return cells


def _read_delimited(path: PathLike, text: str, expected: str) -> Cells:
    file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # a quarter of StringIO's memory
    heading, starts = [], [0]
    for line in islice(iter(file.readline, ""), MAX_HEADING_LINES):
        heading.append(line.rstrip("\n"))
        starts.append(file.tell())
    at, first = _header_and_first_row(heading)
    if first is None:
        words = (k for k, line in enumerate(heading) if _WORD.search(line) and line[0] != "#")
        if at is None and (k := next(words, None)) is not None:
            raise InputError(f"{path}, line {k + 1}: expected {expected}.")
        return Cells(path, [], title=heading)
    separator = _separator(heading[first if at is None else at].lstrip("# "), heading[first])
    header = [] if at is None else _split(heading[at].lstrip("# "), separator)
    for line in heading[first if at is None else at + 1 : first]:  # units
        units = _split(line, separator) + [""] * len(header)
        header = [
            f"{name} ({unit})" if unit else name for name, unit in zip(header, units, strict=False)
        ]

    def rows() -> Iterator[tuple[int, list[str]]]:
        """With their lines' numbers."""
        file.seek(starts[first])
        lines = ("\n" if _COMMENT.match(line) else line for line in file)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            yield from ((first + reader.line_num, row) for row in map(_trimmed, reader) if row)
        except csv.Error as error:
            raise InputError(f"{path}, line {first + reader.line_num}: {error}.") from None

    def place_of(row: int) -> str:
        return f"line {next(islice(rows(), row, None))[0]}"

    _, sample = next(rows())
    width = max(len(sample), len(header))
    cells = Cells(path, [], header, heading[: first if at is None else at], place_of, separator)
    file.seek(starts[first])
    cells.columns = _regular_columns(file, separator, sample, width) or _ragged_columns(
        cells, rows(), width
    )
    return cells


def _header_and_first_row(lines: list[str]) -> tuple[int | None, int | None]:
    """The header is the line above the rows that names most known columns, if any names two."""
    header, most = None, 1
    for k, line in enumerate(lines):
        words = _WORD.findall(line)
        numeric = [bool(_NUMBER.fullmatch(word)) for word in words]
        known = known_names(re.split(r"[,;|\t]", line) + words)
        if known > most and known > sum(numeric):
            header, most = k, known
        elif any(numeric) and not _COMMENT.match(line):
            # A row with a typo in it still counts, so that it is reported and not passed over.
            least = 1 if header is not None else max(len(words) / 2, 3)
            if sum(numeric) > least or (len(words) > 1 and all(numeric[:2])):
                return header, k
    return header, None


def _separator(header: str, row: str) -> str:
    if _RUN_LENGTHS.fullmatch(row):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = SEPARATORS
    try:
        return sniffer.sniff(header, "".join(s for s in SEPARATORS if s in row)).delimiter
    except csv.Error:
        return " "


def _split(line: str, separator: str) -> list[str]:
    return _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _regular_columns(file: TextIO, separator: str, sample: list[str], width: int) -> Any:
    """NumPy's quick reader, for a file whose rows are all like the first; else None."""
    kinds = [
        "f8" if _NUMBER.fullmatch(cell.strip()) and "," not in cell else "O" for cell in sample
    ]
    dtype = np.dtype(
        [(f"f{k}", kind) for k, kind in enumerate(kinds + ["O"] * (width - len(kinds)))]
    )
    try:
        delimiter = None if separator == " " else separator
        table = np.loadtxt(file, dtype, None, delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    # Empty rows and comments fail as numbers, unless no column is of numbers.
    return [table[name] for name in dtype.names or ()] if kinds[0] == "f8" else None


def _ragged_columns(cells: Cells, rows: Iterator[tuple[int, list[str]]], width: int) -> list[Any]:
    """Under a header, a row may leave its last cells empty."""
    table = []
    for line, row in rows:
        if len(row) > width or (len(row) < width and not cells.header):
            raise InputError(
                f"{cells.path}, line {line}: {len(row)} columns, where the rows above have {width}."
            )
        table.append(row + [""] * (width - len(row)))
    return list(np.array(table, object).T)
