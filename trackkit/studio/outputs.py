"""A file that the studio saves, and whether anything else has changed it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trackkit.core.errors import InputError


class ChangedOnDiskError(InputError):
    """Saving would replace what the studio has not seen."""


class Output:
    """The page names the first path. Unless they `were_read`, existing files count as changed."""

    def __init__(self, *paths: Path, were_read: bool = True) -> None:
        folder = next(each for each in paths[0].absolute().parents if each.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"The studio could not save {paths[0]}. Start it in a folder of yours."
            )
        self.paths, self.is_unsaved = paths, False
        self._stamps = [_stamp(path) if were_read else None for path in paths]

    def save(self, write: Callable[[], None], replace: bool) -> None:
        for path, seen in zip(self.paths, self._stamps, strict=True):
            if _stamp(path) not in (seen, None) and not replace:
                news = "was changed by something else" if seen else "exists already"
                raise ChangedOnDiskError(f"{path} {news}.")
        try:
            write()
        finally:
            self._stamps = list(map(_stamp, self.paths))
        self.is_unsaved = False

    def state(self) -> dict[str, Any]:
        return {"path": str(self.paths[0]), "unsaved": self.is_unsaved}


def _stamp(path: Path) -> tuple[int, int, int] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_mtime_ns, status.st_size, status.st_ino)
