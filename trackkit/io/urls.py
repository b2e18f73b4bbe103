"""Telling URLs and cameras from files, and naming them without their secrets."""

import os
import re
from pathlib import Path
from typing import Any


def is_live(source: Any) -> bool:
    """Whether it is a URL, or a camera's index and no file's name."""
    if not isinstance(source, str):
        return isinstance(source, int)
    return bool(re.match(r"\w+://", source)) or (source.isdecimal() and not Path(source).exists())


def name_of(source: Any) -> str:
    """What messages call a source. Of a URL only the host, as any other part may be secret."""
    if not is_live(source):
        return str(source)
    scheme, found, rest = str(source).partition("://")
    login, _, after = rest.rpartition("@")
    host = "***" if re.search(r"[/?].*=", login) else re.split(r"[/?#&;]", after)[0]
    return f"{scheme}://{host}" if found else f"camera {source}"


def scheme_of(url: str) -> str:
    return url.partition("://")[0].lower()


def short_name(value: object) -> str:
    """For a page that may be passed on: no folder, and nothing of a URL."""
    if isinstance(value, str) and "://" in value:
        return "a stream"
    if isinstance(value, str | os.PathLike):
        return Path(value).absolute().name
    is_plain = isinstance(value, int | float | list | tuple)
    return str(value) if is_plain else getattr(value, "__name__", type(value).__name__)
