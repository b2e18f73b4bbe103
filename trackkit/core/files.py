"""Writing that never damages what was there before."""

import glob
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

from trackkit.core.errors import InputError

PathLike = str | os.PathLike[str]

logger = logging.getLogger("trackkit")


class Interrupted(KeyboardInterrupt):
    """A run was asked to stop, and did so between two frames. What it wrote is whole."""


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a draft path to write to, which becomes `path` only if the block succeeds.

    After `Interrupted` it is kept too, but as NAME.partial.EXT if it would replace a file.
    """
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
    except Interrupted:
        kept = target.with_stem(f"{target.stem}.partial") if target.exists() else target
        draft.replace(kept)
        logger.warning("Stopped early: %s holds only what was done.", kept)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike, in_place: bool, resumes: bool = False) -> Iterator[Path]:
    """Like `replacing`, or else the path itself, for what is read while it is being written.

    Unless it `resumes` that file, an earlier one then moves aside, to NAME.1.EXT and so on.
    """
    path = Path(path)
    if in_place:
        path.parent.mkdir(parents=True, exist_ok=True)
    if (
        in_place
        and not resumes
        and path.is_file()
        and not path.is_symlink()
        and path.stat().st_size
    ):
        names = (path.with_stem(f"{path.stem}.{k}") for k in count(1))
        logger.warning(
            "Moved the earlier %s to %s.",
            path,
            path.rename(next(n for n in names if not n.exists())),
        )
    with nullcontext(path) if in_place else replacing(path) as target:
        yield target


def remove_drafts(path: Path) -> None:
    """Clear away what killed writers of this file left behind."""
    for draft in path.parent.glob(f".{glob.escape(path.stem)}.{'[0-9a-f]' * 8}{path.suffix}"):
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other runs from writing this file. The lock goes with the process, if that is killed."""
    from filelock import FileLock, Timeout  # slow to import

    target = Path(path).resolve()
    if str(path) == "-" or (target.exists() and not target.is_file()):  # a stream or a device
        yield
        return
    lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run. Stop that one first.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            Path(lock.lock_file).unlink()
        lock.release()


def portable_path(path: PathLike, folder: PathLike) -> str:
    """From the folder, so that both may move together; absolute if it is on another drive."""
    try:
        return os.path.relpath(path, folder)
    except ValueError:
        return str(Path(path).absolute())
