"""Folders as Ultralytics' `save_txt` writes them: NAME_FRAME.txt for each frame that has boxes.

A row is the class, the box's centre and size as fractions of the image, and optionally a score
and an ID.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError
from trackkit.data.trajectories import Trajectories
from trackkit.io.columns import LARGEST_FRACTION, MAX_FRAME, MAX_ID, is_whole, repeats
from trackkit.io.tables import read_text

CLASSES_FILE, MARKER = "classes.txt", ".trackkit-labels"
_EXPECTED = "class, centre x and y, width, height, and optionally score and ID"


def label_files(folder: Path) -> list[Path]:
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    files = (path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".txt")
    return [path for path in files if path.name != CLASSES_FILE and not path.name.startswith(".")]


def read_labels(folder: Path) -> Trajectories:
    """Its boxes stay fractions of the image."""
    files = label_files(folder)
    named = [re.fullmatch(r"(.*?)(\d{1,8})", path.stem) for path in files]
    if not (all(named) and (files or (folder / MARKER).exists())):
        raise InputError(f"{folder} is not a folder of Ultralytics' labels, named NAME_FRAME.txt.")
    if len(videos := sorted({found[1] for found in named if found})) > 1:
        raise InputError(f"{folder} holds the labels of several videos: {videos[0]}, {videos[1]}.")
    numbers = np.array([int(found[2]) for found in named if found], np.int64)
    if numbers.max(initial=0) >= MAX_FRAME:
        raise InputError(f"{folder}: a frame is past the limit of {MAX_FRAME:,}.")
    if len(set(numbers.tolist())) < len(numbers):
        raise InputError(f"{folder} has two files for frame {np.bincount(numbers).argmax()}.")
    tables = [_read_file(path) for path in files]
    frames = np.repeat(numbers + (0 in numbers), list(map(len, tables)))
    table = np.concatenate([np.empty((0, 7)), *tables])
    if len(table) and np.median(table[:, 3:5]) > LARGEST_FRACTION:
        raise InputError(f"{folder} has boxes in pixels; expected fractions of the image.")
    if not (folder / MARKER).exists() and _ends_in_ids(frames, table):  # ours always have scores
        table[:, 6], table[:, 5] = table[:, 5], np.nan
    centres, halves = table[:, 1:3], table[:, 3:5] / 2
    names = (files[0].parent if files else folder) / CLASSES_FILE
    return Trajectories(
        frames=frames,
        ids=np.nan_to_num(table[:, 6], nan=-1).astype(np.int64),
        xyxy=np.hstack([centres - halves, centres + halves]),
        scores=np.nan_to_num(table[:, 5], nan=1),
        class_ids=table[:, 0].astype(np.int64),
        class_names=read_text(names).strip().splitlines() if names.is_file() else (),
    )


def _ends_in_ids(frames: Ints, table: Floats) -> bool:
    """Whether a sixth and last column holds IDs, not scores. An untracked box has no ID."""
    is_given = ~np.isnan(table[:, 5])
    values = table[is_given, 5]
    if not (np.isnan(table[:, 6]).all() and is_whole(values).all()):
        return False
    return bool(values.max(initial=0) > 1 or not repeats(frames[is_given], values).any())


def _read_file(path: Path) -> Floats:
    """(N, 7), with NaN for what a row leaves out."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            row = [float(cell) for cell in line.split()]
        except ValueError:
            row = [np.nan]
        is_valid = 5 <= len(row) <= 7 and all(abs(value) < MAX_ID for value in row)
        if row and not (is_valid and all(value.is_integer() for value in row[::6])):
            raise InputError(f"{path}, line {number}: expected {_EXPECTED}.")
        rows += [row + [np.nan] * (7 - len(row))] if row else []
    return np.reshape(rows, (-1, 7))


def check_folder(folder: Path) -> None:
    """Only a folder that we wrote is replaced."""
    if folder.exists() and not (
        folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))
    ):
        raise InputError(f"{folder} is not an empty folder; write the labels to another.")


def write_labels(folder: Path, rows: Trajectories, image_size: tuple[int, int]) -> None:
    check_folder(folder)
    low, high = rows.xyxy[:, :2] / image_size, rows.xyxy[:, 2:] / image_size
    table = np.column_stack([rows.class_ids.clip(0), (low + high) / 2, high - low, rows.scores])
    frames = np.unique(rows.frames).tolist()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    with TemporaryDirectory(dir=folder, prefix=".") as drafts:
        for frame, own in zip(frames, rows.slices(frames), strict=True):
            lines = (
                " ".join(f"{value:.7g}" for value in row) + (f" {track}\n" if track >= 0 else "\n")
                for row, track in zip(table[own].tolist(), rows.ids[own].tolist(), strict=True)
            )
            Path(drafts, f"frame_{frame}.txt").write_text("".join(lines))
        if rows.class_names:
            Path(drafts, CLASSES_FILE).write_text("\n".join(rows.class_names) + "\n", "utf-8")
        for earlier in [*folder.glob("frame_[0-9]*.txt"), *folder.glob(CLASSES_FILE)]:
            earlier.unlink()
        for draft in Path(drafts).iterdir():
            shutil.move(draft, folder)
