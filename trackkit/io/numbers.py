"""Text files that hold rows of numbers, as programs, people and spreadsheets save them."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.arrays import Floats
from trackkit.errors import InputError
from trackkit.files import PathLike

MAX_HEADING_LINES = 20
MAX_PLAIN_COLUMNS = 10
_NUMBER = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII
)
_WORD = re.compile(r'[^\s,;|"]+')
_COMMENT = re.compile(r"\s*#(?!N/A|[\w/]+[!?])")  # but not a spreadsheet's #N/A or #REF!
_PADDING = ' \t,;|"'


@dataclass
class NumberFile:
    """A file's numbers, and what it takes to blame a row on its line."""

    path: PathLike
    values: Floats  # (rows, columns)
    header: list[str]  # the columns' names, in lower case
    lines: list[str]  # empty where a line holds no row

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
    if Path(path).suffix.lower() == ".jsonl":
        return _read_json_lines(path, text.split("\n"), min_columns, expected)
    lines = text.replace('"', "").replace("\xa0", " ").split("\n")
    lines = [line.rstrip(_PADDING) for line in lines]
    if "#" in text:
        lines = ["" if _COMMENT.match(line) else line for line in lines]

    filled = list(islice((k for k, line in enumerate(lines) if line), MAX_HEADING_LINES))
    first = next((k for k in filled if _is_row(lines[k], min_columns)), None)
    heading = [lines[k].lower() for k in filled if first is None or k < first]
    header = _header(heading, None if first is None else _separator(lines[first]))
    if first is None:
        names = [word for word in header if not _NUMBER.fullmatch(word)]
        if heading and not (names == header and len(names) >= min_columns and "frame" in names[0]):
            raise InputError(f"{path}, line {filled[0] + 1}: expected rows of {expected}.")
        return NumberFile(path, np.empty((0, min_columns)), header, [])
    lines[:first] = [""] * first

    separator = _separator(lines[first])
    if separator != "," and "," in text and not any("." in line for line in lines):
        lines = [line.replace(",", ".") for line in lines]  # decimal commas
    if used_columns and len(header) > MAX_PLAIN_COLUMNS and separator:  # further ones may be blank
        lines = [separator.join(line.split(separator)[:used_columns]) for line in lines]
        header = header[:used_columns]
    elif separator and len(header) == len(cells := lines[first].split(separator)):
        used = len(cells)
        while used > (used_columns or min_columns) and _is_note(cells[used - 1]):
            used -= 1
        if used < len(cells):  # named columns of notes follow the numbers
            lines = [separator.join(line.split(separator)[:used]) for line in lines]
            header = header[:used]
    try:
        values = np.loadtxt(lines, delimiter=separator, ndmin=2, comments=None)
    except ValueError as error:
        raise InputError(f"{path}, {_first_fault(lines, separator) or error}") from None
    file = NumberFile(path, values, header, lines)
    columns = values.shape[1]
    file.refuse(np.array([columns < min_columns]), f"{columns} columns; expected {expected}.")
    return file


def _read_json_lines(path: PathLike, lines: list[str], columns: int, expected: str) -> NumberFile:
    """The first line's keys stand for a header."""
    lines, header, rows = [line.strip() for line in lines], list[str](), []
    for number, line in filter(lambda pair: pair[1], enumerate(lines, 1)):
        try:
            row = json.loads(line)
            header = header or list(row)
            rows.append([np.nan if row[name] is None else float(row[name]) for name in header])
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            header = []
        if len(header) < columns:
            raise InputError(f"{path}, line {number}: expected a JSON object with {expected}.")
    values = np.reshape(rows, (len(rows), len(header) or columns))
    return NumberFile(path, values, [name.lower() for name in header], lines)


def _header(heading: list[str], separator: str | None) -> list[str]:
    """The columns' names. A row of units may follow them, and a name may have spaces in it."""
    named = [line for line in heading if "frame" in line and len(_WORD.findall(line)) > 3]
    line = (named or heading or [""])[-1]
    separator = separator or ("\t" if "\t" in line else None)
    cells = line.split(separator) if separator and separator in line else _WORD.findall(line)
    return ["_".join(re.sub(r"[(\[].*?[)\]]", "", cell).split()) for cell in cells]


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
