"""Which file of results belongs to which file of ground truth."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trackkit.core.errors import InputError
from trackkit.io.reading import Columns, is_table
from trackkit.io.sequence import SequenceFolder
from trackkit.io.tables import read_cells

SUFFIXES = (".txt", ".csv", ".jsonl", ".parquet", ".xml", ".json")
KITTI_LABELS, ULTRALYTICS_LABELS = "label_02", "labels"
_NOT_SEQUENCES = {"readme", "license", "licence", "classes", "labels", "seqmap"}


@dataclass(frozen=True)
class Labelled:
    """A sequence's ground truth."""

    sequence: SequenceFolder
    file: Path


def pair_files(truth: Path, results: list[Path]) -> list[tuple[Labelled, list[Path]]]:
    """Each sequence, with its file from each of the results."""
    for path in (truth, *results):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_file() and path.suffix.lower() == ".zip":
            raise InputError(f"{path} is an archive; give the folder of its files.")
    found = _sequences(truth)
    if not found:
        raise InputError(
            f"{truth} has no gt/gt.txt, and neither have the folders in it; "
            "nor does it hold a file for each sequence."
        )
    for path in results:
        if len(found) > 1 and not path.is_dir():
            raise InputError(f"{truth} holds {len(found)} sequences; give a folder of results.")
    return [
        (one, [_results_of(one.sequence, p, len(found) == 1) for p in results]) for one in found
    ]


def check_same_layout(results: Iterable[object], columns: Columns) -> None:
    """One list of columns can describe several files only if they are alike."""
    files = [Path(each) for each in results if isinstance(each, str | os.PathLike)]
    if not columns or len(files) < 2 or not all(map(is_table, files)):
        return
    layouts = {
        (len(cells.columns), *cells.header): cells.path
        for cells in map(read_cells, files)
        if len(cells)
    }
    if len(layouts) > 1:
        first, second, *_ = layouts.values()
        raise InputError(
            f"--columns applies to all the results, but {first} and {second} have different "
            "columns. First use `trackkit convert --columns` on those that need it."
        )


def _sequences(truth: Path) -> list[Labelled]:
    if truth.is_dir() and not _holds_frame_labels(truth):
        sequences = SequenceFolder.find_all(truth)
        found = [Labelled(each, each.ground_truth) for each in sequences if each.ground_truth]
        folder = truth / KITTI_LABELS if (truth / KITTI_LABELS).is_dir() else truth
        if found or (sequences and folder == truth):
            return found
        files = _tables(folder)
        if len({file.stem for file in files}) < len(files):
            raise InputError(f"{folder} has a sequence in two formats; keep one file for each.")
        return [Labelled(SequenceFolder(file, file.stem), file) for file in files]
    folder = truth.resolve().parent
    sequence = SequenceFolder.find(folder.parent) if folder.name.lower() == "gt" else None
    return [Labelled(sequence or SequenceFolder(truth, truth.stem), truth)]


def _tables(folder: Path) -> list[Path]:
    files = (p for p in sorted(folder.iterdir()) if p.suffix.lower() in SUFFIXES and p.is_file())
    return [p for p in files if p.name[0] != "." and p.stem.lower() not in _NOT_SEQUENCES]


def _holds_frame_labels(folder: Path) -> bool:
    """Whether it is Ultralytics': a file for each frame, with a class and a box from 0 to 1."""
    folder = folder / ULTRALYTICS_LABELS if (folder / ULTRALYTICS_LABELS).is_dir() else folder
    for path in _tables(folder):
        with path.open(errors="replace") as file:
            words = file.readline(1000).split()
        if words:
            try:
                return 5 <= len(words) <= 7 and all(abs(float(word)) < 2 for word in words[1:5])
            except ValueError:
                return False
    return False


def _results_of(sequence: SequenceFolder, folder: Path, is_alone: bool) -> Path:
    if not folder.is_dir():
        return folder
    files = {path.name.lower(): path for path in folder.iterdir()}
    own = sequence.name if sequence.path.is_file() else sequence.path.name
    for stem in (own.lower(), sequence.name.lower()):
        found = [files[stem + suffix] for suffix in SUFFIXES if stem + suffix in files]
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one.")
        if found:
            return found[0]
        if stem in files and files[stem].is_dir() and _holds_frame_labels(files[stem]):
            return files[stem]
    if is_alone and _holds_frame_labels(folder):
        return folder
    raise InputError(f"{folder} has no {sequence.name}.txt, nor that name in another format.")
