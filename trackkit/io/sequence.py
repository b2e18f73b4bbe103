"""MOTChallenge sequence folders."""

import configparser
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.io.columns import MAX_FRAME
from trackkit.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES


@dataclass(frozen=True)
class SequenceFolder:
    """A folder with seqinfo.ini, gt/gt.txt, det/det.txt and frames, any of which may be absent."""

    path: Path
    name: str
    fps: float | None = None
    length: int | None = None
    image_folder: str = "img1"
    image_size: tuple[int, int] | None = None

    @classmethod
    def find(cls, path: PathLike) -> Self | None:
        """The sequence at `path`, or None if it is not such a folder."""
        path = Path(path)
        info = _child(path, "seqinfo.ini")
        if info:
            return cls._from_info(path, info)
        is_sequence = any(_child(path, name) for name in ("gt", "det", "img1"))
        return cls(path, path.resolve().name) if is_sequence else None

    @classmethod
    def find_all(cls, path: PathLike) -> list[Self]:
        """The sequence at `path`, or those directly under it."""
        path = Path(path)
        single = cls.find(path)
        if single:
            return [single]
        return [sequence for sequence in map(cls.find, sorted(path.iterdir())) if sequence]

    @classmethod
    def _from_info(cls, path: Path, info: Path) -> Self:
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        lines = info.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        try:
            parser.read_file((line.strip() for line in lines), source=info.name)
        except configparser.Error as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{info} is not an INI file in UTF-8: {cause}") from None
        values = {k: v.strip("\"'") for section in parser.values() for k, v in section.items()}
        length = _positive(info, "seqLength", values)
        width, height = (_positive(info, key, values) for key in ("imWidth", "imHeight"))
        return cls(
            path,
            image_size=(int(width), int(height)) if width and height else None,
            name=values.get("name") or path.resolve().name,
            fps=_positive(info, "frameRate", values),
            length=None if length is None else int(length),
            image_folder=values.get("imdir") or "img1",
        )

    @property
    def ground_truth(self) -> Path | None:
        return _child(self.path, "gt", "gt.txt")

    @property
    def detections(self) -> Path | None:
        return _child(self.path, "det", "det.txt")

    @property
    def frames(self) -> Path | None:
        """Its image folder, or else its file named video.*, or else itself if it holds images."""
        images = _child(self.path, self.image_folder)
        if images and images.is_dir() and any(images.iterdir()):
            return images
        files = sorted(self.path.iterdir())
        for path in files:
            if path.stem.lower() == "video" and path.suffix.lower() in VIDEO_SUFFIXES:
                return path
        pictures = sum(path.suffix.lower() in IMAGE_SUFFIXES for path in files)
        return self.path if pictures > 1 and self.length in (None, pictures) else None


def _child(folder: Path, *names: str) -> Path | None:
    """A path under `folder`, in any letter case."""
    if not names:
        return folder
    if not folder.is_dir():
        return None
    if (folder / names[0]).exists():
        return _child(folder / names[0], *names[1:])
    match = next((p for p in folder.iterdir() if p.name.lower() == names[0].lower()), None)
    return match and _child(match, *names[1:])


def _positive(info: Path, key: str, values: dict[str, str]) -> float | None:
    text = values.get(key.lower())
    if not text:
        return None
    try:
        # In a length, a comma could only group thousands; in a rate it is a decimal mark.
        number = float(text.replace(",", "." if key == "frameRate" else ""))
    except ValueError:
        number = 0.0
    if not 0 < number <= MAX_FRAME or (key == "seqLength" and number % 1):
        raise InputError(f"{info}: {key} must be a number from 1 to {MAX_FRAME:,}, not {text!r}.")
    return number
