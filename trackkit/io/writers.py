"""Results as they come, frame by frame: MOTChallenge text, CSV or JSON Lines."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from trackkit.errors import InputError
from trackkit.files import PathLike, replacing
from trackkit.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from trackkit.tracks import Tracks

_FIELDS = {"frame": "", "id": "", "left": ".2f", "top": ".2f", "width": ".2f", "height": ".2f"}
_FIELDS |= {"score": ".6g", "class_id": "", "time": ".4f"}
_GROUND_FIELDS = dict.fromkeys(("x", "y", "vx", "vy", "speed"), ".3f")
_MISLEADING = {".json", ".toml", ".xlsx", ".npz", ".npy", ".onnx", *VIDEO_SUFFIXES, *IMAGE_SUFFIXES}


class TrackWriter:
    """Writes .csv, .jsonl or, for .txt and unknown suffixes, MOTChallenge text.

    With `on_ground`, the first two also get positions and speeds.
    The file appears only when the `with` block succeeds.
    """

    def __init__(self, path: PathLike, on_ground: bool = False) -> None:
        suffix, fields = Path(path).suffix.lower(), _FIELDS | (_GROUND_FIELDS if on_ground else {})
        if suffix in _MISLEADING:
            raise InputError(f"Tracks are text: write {path} as .txt, .csv or .jsonl instead.")
        self._path, self._on_ground, self._header, self._unknown = path, on_ground, "", ""
        cells = [f"{{:{style}}}" for style in fields.values()]
        if suffix == ".csv":
            self._header, self._row = ",".join(fields) + "\n", ",".join(cells) + "\n"
        elif suffix == ".jsonl":
            pairs = (f'"{name}": {cell}' for name, cell in zip(fields, cells, strict=True))
            self._row, self._unknown = "{{" + ", ".join(pairs) + "}}\n", "null"
        else:  # TrackEval takes column 8 for a class, and would refuse ours
            self._row = ",".join(cells[:7]) + ",-1,-1,-1\n"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            draft = stack.enter_context(replacing(self._path))
            self._file = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
            self._file.write(self._header)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, frame: int, tracks: Tracks, time: float = 0.0) -> None:
        """Add a frame's tracks. Frames count from 1."""
        columns = tracks.ids, tracks.xyxy, tracks.scores, tracks.class_ids
        ground = np.empty((len(tracks), 0))
        if self._on_ground:
            ground = np.column_stack([tracks.xy, tracks.velocity, tracks.speed])
        rows = zip(*(column.tolist() for column in (*columns, ground)), strict=True)
        text = "".join(
            self._row.format(frame, track, x1, y1, x2 - x1, y2 - y1, score, label, time, *metres)
            for track, (x1, y1, x2, y2), score, label, metres in rows
        )
        self._file.write(text.replace("nan", self._unknown))
