"""The cache of compiled kernels. Whatever is wrong with it costs a compilation and no more."""

import hashlib
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import loads
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache, IndexDataCacheFile

import trackkit

_ROOT = Path(trackkit.__file__).parent.parent
_IMPORT = re.compile(r"^from (trackkit[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 4


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, in the user's cache folder. Raises RuntimeError if nothing can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        given = numba.config.CACHE_DIR
        root = given or platformdirs.user_cache_dir("trackkit")
        name = "checked-kernels" if numba.config.BOUNDSCHECK else "kernels"
        numba.config.CACHE_DIR = str(Path(root, name))
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = given
        # Numba watches a kernel's own file only, but ours inline code and numbers from others.
        stamp = source_digest(function.__module__)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, or a folder that has gone
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Takes a damaged file for a missing one. Loading damaged machine code would abort."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # damage shows as almost any error
            return {}

    def _save_data(self, name: str, compiled: Any) -> None:
        content = self._dump(compiled)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(_checksum(content) + content)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return loads(content) if content and checksum == _checksum(content) else None


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


@cache
def source_digest(module: str) -> str:
    """Of a module's source, and that of every module of ours that it imports, however far."""
    reached, pending = set[str](), {module}
    while pending:
        reached |= pending
        pending = {name for each in pending for name in _read(each)[1]} - reached
    return hashlib.sha256(b"".join(_read(name)[0] for name in sorted(reached))).hexdigest()


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A module's own digest, and the modules that it imports."""
    path = _ROOT.joinpath(*module.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    content = source.read_bytes() if source.is_file() else b""
    imported = set()
    for parent, names in _IMPORT.findall(content.decode()):
        imported.add(parent)
        if _ROOT.joinpath(*parent.split(".")).is_dir():
            imported |= {f"{parent}.{name}" for name in re.findall(r"\w+", names)}
    return hashlib.sha256(content).digest(), imported
