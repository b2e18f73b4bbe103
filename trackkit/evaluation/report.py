"""The folder that `--errors` writes: one CSV, and pictures for each sequence."""

import os
import re
from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from typing import Any

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.evaluation.errors import Error, errors_of, runs_of
from trackkit.evaluation.matching import Matching
from trackkit.io.protection import protect
from trackkit.io.sequence import SequenceFolder
from trackkit.io.shape_columns import TEXT
from trackkit.io.writers import RowWriter

LIST = "errors.csv"
_WHAT = dict.fromkeys(("sequence", "class", "kind"), TEXT)
_WHAT |= dict.fromkeys(("frame", "true_id", "previous_id", "found_id"), ".0f")
_BOX, _POSITION = dict.fromkeys(("left", "top", "width", "height"), ".1f"), {"x": ".3f", "y": ".3f"}
_WHY = {"overlap": ".3f", "unseen_frames": ".0f", "unseen_seconds": ".3f", "length": ""}


class ErrorReport:
    """One result's errors. Pictures are written as sequences are added, and the list by `save`."""

    def __init__(self, folder: Path, video: PathLike | None) -> None:
        self.folder, self._video, self._place = folder, video, _BOX
        self._rows: list[tuple[Any, ...]] = []

    def add(
        self, name: str, classes: Mapping[str, Matching], sequence: SequenceFolder | None = None
    ) -> None:
        # OpenCV and PyAV are slow to import, and only this needs them.
        from trackkit.evaluation.strips import strips
        from trackkit.evaluation.timeline import timeline
        from trackkit.io.images import write_image
        from trackkit.io.sources import open_source

        own = sequence.path if sequence and sequence.path.is_dir() and sequence.frames else None
        path = self._video or own
        source = None if path is None else open_source(path)
        if source and (source.live or source.frames is None):
            raise InputError(f"--video needs a recording or a folder of images, not {path}.")
        fps = (sequence and sequence.fps) or (source and source.fps) or None
        errors = [error for k, each in classes.items() for error in errors_of(each, k, fps)]
        errors.sort(key=lambda error: error.moment[0])
        self._rows += [_row(name, error) for error in errors]
        self._place = _BOX if all(each.gate is None for each in classes.values()) else _POSITION
        runs = {label: runs_of(each) for label, each in classes.items()}
        stem = _file_name(name)
        write_image(self.folder / f"{stem}-timeline.png", timeline(name, runs, errors))
        if source and source.frames is not None:
            picture = strips(errors, classes, source.frames, path)
            write_image(self.folder / f"{stem}-worst.png", picture)

    def save(self) -> None:
        with RowWriter(self.folder / LIST, _WHAT | self._place | _WHY) as writer:
            writer.write_rows(self._rows)


def reports_in(
    folder: PathLike | None, labels: Sequence[str], video: PathLike | None, inputs: Sequence[Any]
) -> list[ErrorReport | None]:
    """One for each result; several get a folder each. Refuses what it can before any scoring."""
    if folder is None:
        if video is not None:
            raise InputError("--video gives the frames for --errors DIR; add that.")
        return [None] * len(labels)
    if Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"{folder} is a file; --errors takes a folder.")
    if video is not None and not Path(video).exists():
        raise InputError(f"{video} does not exist.")
    folders = [Path(folder, _file_name(label) if len(labels) > 1 else "") for label in labels]
    files = [each for each in inputs if isinstance(each, str | os.PathLike)]
    protect([each / LIST for each in folders], files, overwrite=True)
    return [ErrorReport(each, video) for each in folders]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.+=-]+", "_", text).strip(".") or "_"


def _row(sequence: str, error: Error) -> tuple[Any, ...]:
    frame, place = error.moment
    ids = (nan if k is None else k for k in (error.true_id, error.previous_id, error.found_id))
    where = (*place[:2], *(place[2:] - place[:2])) if len(place) == len(_BOX) else place
    unseen = nan if error.is_whole_track else error.after[0] - error.before[0] - 1
    why = error.overlap, unseen, error.seconds, error.length
    return sequence, error.class_name, error.kind, frame, *ids, *where, *why
