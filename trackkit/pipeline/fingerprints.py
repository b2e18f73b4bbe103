"""Digests that change when a run's input does, so that old results are not taken for its own."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from trackkit.core.errors import without_secrets
from trackkit.core.part import Part, describe
from trackkit.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from trackkit.io.urls import is_live

_FOLDER_INPUTS = {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".ini", ".safetensors"}
SAMPLE = 1 << 20  # bytes at each end of a file


def fingerprint(value: Any) -> str | None:
    """Of a setting, or of the file that it names. None for an object whose insides are unknown."""
    try:
        text = json.dumps(_described(value), sort_keys=True, default=_described_object)
    except TypeError:
        return None
    return hashlib.sha256(text.encode()).hexdigest()


def _described(value: Any) -> Any:
    if is_live(value):  # slow to reverse, in case the path holds a password
        return hashlib.pbkdf2_hmac(
            "sha256", without_secrets(str(value)).encode(), b"trackkit", 200_000
        ).hex()
    if not (isinstance(value, str | os.PathLike) and value != "" and Path(value).exists()):
        return value
    path = Path(value)
    if path.is_dir():
        files = (
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in _FOLDER_INPUTS or file.name == "det.txt"
        )
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    with path.open("rb") as file:
        digest = hashlib.sha256(file.read(SAMPLE))
        file.seek(max(path.stat().st_size - SAMPLE, 0))
        digest.update(file.read())
    return path.stat().st_size, digest.hexdigest()


def _described_object(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Part):
        return describe(value)
    if "<" in getattr(value, "__qualname__", "<"):  # a lambda, a local function or an instance
        raise TypeError
    return value.__module__, value.__qualname__
