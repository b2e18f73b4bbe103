"""Text files that hold rows of numbers, as programs, people and spreadsheets save them."""

import json
import re
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike

MAX_HEADING_LINES = 20
MAX_PLAIN_COLUMNS = 10
_NUMBER = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII
)
_WORD = re.compile(r'[^\s,;|"]+')
_COMMENT = re.compile(r"\s*#(?!N/A|[\w/]+[!?])")  # but not a spreadsheet's #N/A or #REF!
_COLUMN_NAME = re.compile(r"(?<![a-z])(frame|id|[xy][12]?|left|top|width|height|score)(?![a-z])")
_NOTE_NAME = re.compile(r"(note|comment|remark|name|description)s?")
_JSON_ORDER = ("frame", "id", "left", "top", "width", "height", "score", "class_id")
_MAY_BE_EMPTY = {"time", "vx", "vy", "speed"}
_PADDING = ' \t,;|"'


@dataclass
class NumberFile:
    """A file's numbers, and what it takes to blame a row on its line."""

    path: PathLike
    values: Floats  # (rows, columns)
    header: list[str]  # the columns' names, in lower case
    lines: list[str]  # empty where a line holds no row
    title: str = ""  # the first line, as it was
    labels: str = ""  # the header and any row of units below it, in lower case

    def column(self, name: str) -> Floats | None:
        """The one that the header calls so, if there is one."""
        is_named = name in self.header and len(self.header) == self.values.shape[1]
        return self.values[:, self.header.index(name)] if is_named else None

    def refuse(self, bad_rows: Any, cause: str) -> None:
        """If the mask marks any row, raise an error that names the first one's line."""
        if bad_rows.any():
            numbers = (number for number, line in enumerate(self.lines, 1) if line)
            line = next(islice(numbers, int(bad_rows.argmax()), None))
            raise InputError(f"{self.path}, line {line}: {cause}")


def read_numbers(
    path: PathLike, min_columns: int, expected: str, used_columns: int | None = None
) -> NumberFile:
    """Read rows under an optional title and header. `expected` names the columns in errors."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file in UTF-8.")
    if text.lstrip().startswith("{"):
        return _read_json_lines(path, text.split("\n"), min_columns, expected)
    lines = text.replace('"', "").replace("\xa0", " ").split("\n")
    lines = [line.rstrip(_PADDING) for line in lines]
    title = lines[0]
    if "#" in text:
        lines = ["" if _COMMENT.match(line) else line for line in lines]

    filled = list(islice((k for k, line in enumerate(lines) if line), MAX_HEADING_LINES))
    first = next((k for k in filled if _is_row(lines[k], min_columns)), None)
    labels = _labels([lines[k].lower() for k in filled if first is None or k < first])
    if first is None:
        header = _WORD.findall(labels[0])
        names = [word for word in header if not _NUMBER.fullmatch(word)]
        if filled and not (names == header and len(names) >= min_columns and "frame" in names[0]):
            raise InputError(f"{path}, line {filled[0] + 1}: expected rows of {expected}.")
        return NumberFile(path, np.empty((0, min_columns)), header, [], title)
    lines[:first] = [""] * first

    between = next((s for s in ";|\t," if s in labels[0] and s in lines[first]), None)
    header = _header(labels[0], between)
    used = _used(header, lines[first].split(between), min_columns, used_columns)
    if between and used < len(header):
        lines = [between.join(line.split(between)[:used]) for line in lines]
        header = header[:used]
    if between and _MAY_BE_EMPTY & set(header):
        lines = [line and _filled(line, between, header) for line in lines]
    separator = _separator(lines[first])
    if separator != "," and "," in text and not any("." in line for line in lines):
        lines = [line.replace(",", ".") for line in lines]  # decimal commas
    try:
        values = np.loadtxt(lines, delimiter=separator, ndmin=2, comments=None)
    except ValueError as error:
        raise InputError(f"{path}, {_first_fault(lines, separator) or error}") from None
    file = NumberFile(path, values, header, lines, title, " ".join(labels))
    columns = values.shape[1]
    file.refuse(np.array([columns < min_columns]), f"{columns} columns; expected {expected}.")
    return file


def _read_json_lines(path: PathLike, lines: list[str], columns: int, expected: str) -> NumberFile:
    """The first line's keys that hold numbers stand for a header."""
    lines, header, rows = [line.strip() for line in lines], list[str](), []
    for number, line in filter(lambda pair: pair[1], enumerate(lines, 1)):
        try:
            row = json.loads(line)
            if not header:
                keys = dict.fromkeys([*(key for key in _JSON_ORDER if key in row), *row])
                header = [key for key in keys if not isinstance(row[key], str | list | dict)]
            rows.append([np.nan if row[name] is None else float(row[name]) for name in header])
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            header = []
        if len(header) < columns:
            raise InputError(f"{path}, line {number}: expected a JSON object with {expected}.")
    return NumberFile(path, np.array(rows), [name.lower() for name in header], lines)


def _labels(heading: list[str]) -> list[str]:
    """The lines from the header on. A title may stand above it, and units below."""
    known = [len(set(_COLUMN_NAME.findall(line))) for line in heading]
    best = max(reversed(range(len(known))), key=lambda k: known[k] * (known[k] > 1), default=0)
    return heading[best:] or [""]


def _header(line: str, separator: str | None) -> list[str]:
    """The columns' names, without units in brackets. A name may have spaces in it."""
    line = re.sub(r"[(\[].*?[)\]]", "", line)
    cells = line.split(separator) if separator else _WORD.findall(line)
    return ["_".join(cell.split()) for cell in cells]


def _used(header: list[str], cells: list[str], fewest: int, most: int | None) -> int:
    """How many of the named columns to read. The rest hold notes, or may be blank."""
    used = most if most and len(header) > MAX_PLAIN_COLUMNS else len(header)
    while used > fewest and (
        _NOTE_NAME.fullmatch(header[used - 1])
        or ((most or fewest) < used <= len(cells) and _is_note(cells[used - 1]))
    ):
        used -= 1
    return used


def _filled(line: str, separator: str, header: list[str]) -> str:
    """With NaN in the empty cells of the columns that may have them."""
    if line.count(separator) == len(header) - 1 and 2 * separator not in line:
        return line
    cells = zip_longest(line.rstrip(separator).split(separator), header, fillvalue="")
    filled = (cell or "nan" * (name in _MAY_BE_EMPTY) for cell, name in cells)
    return separator.join(filled).rstrip(separator)


def _is_note(cell: str) -> bool:
    return cell.strip()[:1].isalpha() and not _NUMBER.fullmatch(cell.strip())


def _is_row(line: str, min_columns: int) -> bool:
    """A row with a typo in it still counts, so that it is reported and not passed over."""
    words = _WORD.findall(line)
    numeric = [bool(_NUMBER.fullmatch(word)) for word in words]
    return all(numeric[:2]) or sum(numeric) > max(len(words), min_columns) / 2


def _separator(row: str) -> str | None:
    for separator in ";|":
        if separator in row:
            return separator
    spaced = re.search(r"[^,\s]\s+[^,\s]", row)
    return None if spaced or "," not in row else ","


def _first_fault(lines: list[str], separator: str | None) -> str | None:
    width = None
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        cells = [cell.strip() for cell in line.split(separator)]
        width = width or len(cells)
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                return f"line {number}: column {column} is {cell[:30]!r}, which is not a number."
        if len(cells) != width:
            return f"line {number}: {len(cells)} columns, where the rows above have {width}."
    return None
