"""Results as they come, frame by frame: MOTChallenge text, CSV or JSON Lines."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from trackkit.errors import InputError
from trackkit.files import PathLike, replacing
from trackkit.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from trackkit.tracks import Tracks

# Each template is filled with frame, id, left, top, width, height, score, class and time.
_BOX = "{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.6g}"
_MOTCHALLENGE = "", _BOX + ",-1,-1,-1\n"  # TrackEval takes column 8 for a class, and refuses ours
_FORMATS = {
    ".csv": ("frame,id,left,top,width,height,score,class_id,time\n", _BOX + ",{},{:.4f}\n"),
    ".jsonl": (
        "",
        '{{"frame": {}, "id": {}, "left": {:.2f}, "top": {:.2f}, "width": {:.2f}, '
        '"height": {:.2f}, "score": {:.6g}, "class_id": {}, "time": {:.4f}}}\n',
    ),
}
_MISLEADING = {".json", ".toml", ".xlsx", ".npz", ".npy", ".onnx", *VIDEO_SUFFIXES, *IMAGE_SUFFIXES}


class TrackWriter:
    """Writes .csv, .jsonl or, for .txt and unknown suffixes, MOTChallenge text.

    The file appears only when the `with` block succeeds.
    """

    def __init__(self, path: PathLike) -> None:
        if Path(path).suffix.lower() in _MISLEADING:
            raise InputError(f"Tracks are text: write {path} as .txt, .csv or .jsonl instead.")
        self._path = path
        self._header, self._row = _FORMATS.get(Path(path).suffix.lower(), _MOTCHALLENGE)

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
        rows = zip(*(column.tolist() for column in columns), strict=True)
        self._file.writelines(
            self._row.format(frame, track, x1, y1, x2 - x1, y2 - y1, score, label, time)
            for track, (x1, y1, x2, y2), score, label in rows
        )
