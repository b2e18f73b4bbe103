"""Writing that never damages what was there before."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trackkit.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a draft path to write to, which becomes `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name to write to.")
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.stem}.{os.urandom(4).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwriting(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in outputs:
        if Path(path).resolve() in taken:
            raise InputError(f"{path} is already used by this run; write to another file.")
        taken.add(Path(path).resolve())
