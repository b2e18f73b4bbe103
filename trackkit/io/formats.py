"""The formats that results are written in, and the suffixes that choose them."""

from pathlib import Path

from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES

STANDARD_OUTPUT = "-"
# Each format's usual suffix. Ultralytics' labels are a folder.
SUFFIXES = {"txt": ".txt", "csv": ".csv", "jsonl": ".jsonl", "parquet": ".parquet"}
SUFFIXES |= {"cvat": ".xml", "coco": ".json", "kitti": ".txt", "mots": ".txt", "ultralytics": ""}
STREAMED_FORMATS = ("txt", "csv", "jsonl")
GROUND_FORMATS = ("csv", "jsonl", "parquet")
_MISLEADING = {".toml", ".xlsx", ".npz", ".npy", ".onnx", ".zip", *VIDEO_SUFFIXES, *IMAGE_SUFFIXES}


def checked_format(form: str) -> str:
    if form.lower() not in SUFFIXES:
        raise unknown_name("format", form, SUFFIXES)
    return form.lower()


def format_of(path: PathLike, form: str | None, default: str = "txt") -> str:
    """The given one, or else the suffix's. With .txt or no suffix, it is the default."""
    suffix = Path(path).suffix.lower()
    if form is not None and suffix not in _MISLEADING:
        return checked_format(form)
    if not suffix:
        return "jsonl" if str(path) == STANDARD_OUTPUT else default
    found = next((name for name, usual in SUFFIXES.items() if usual == suffix), None)
    if found is None:
        known = ", ".join(filter(None, dict.fromkeys(SUFFIXES.values())))
        raise InputError(f"Cannot write {path}: use one of {known}, or give --format.")
    return default if found == "txt" else found
