"""Which existing files a command may write over."""

from collections.abc import Iterable
from pathlib import Path

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.io.suffixes import VIDEO_SUFFIXES

# In the comment of the videos that commands write.
RENDER_TAG, SIMULATION_TAG = "Rendered by trackkit", "Simulated by trackkit"
DETECTIONS_HEADER = b"frame,id,left,top,width,height,score,class_id"
SAMPLE_BYTES = 1 << 16
# The first two also stand for every file in a folder of that name.
_OWN_NAMES = {"det.txt": "detections"}
_OWN_NAMES |= dict.fromkeys(("gt.txt", "gt.csv", "truth.csv", "ground_tracks.csv"), "ground truth")


def protect(
    outputs: Iterable[PathLike | None],
    inputs: Iterable[PathLike | None],
    overwrite: bool = False,
    detections: Iterable[PathLike | None] = (),
) -> None:
    """Refuse to write a file twice, or over an input; and unless `overwrite`, over a video that
    we did not render or a sequence's own files. `detections` may replace those that we saved."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken:
            raise InputError(f"{path} is already used by this run; write to another file.")
        taken.add(target)
        if not overwrite and (what := _precious(target, path in detections)):
            raise InputError(f"{path} is {what}. Write to another file, or give --overwrite.")


def tag_of(path: Path) -> str | None:
    """A video's comment; None for a file that is not a video."""
    import av  # slow to import, and seldom needed

    try:
        with av.open(str(path.absolute())) as container:
            comments = [v for key, v in container.metadata.items() if key.lower() == "comment"]
            is_image = container.format.name.endswith(("_pipe", "image2"))
            return "".join(comments) if container.streams.video and not is_image else None
    except av.FFmpegError:
        return None


def _precious(path: Path, saves_detections: bool) -> str | None:
    if not (path.is_file() and path.stat().st_size):
        return None
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    if b"\0" in start:
        tag = tag_of(path)
        is_video = tag is not None or path.suffix.lower() in VIDEO_SUFFIXES  # even a damaged one
        if is_video:
            return None if tag == RENDER_TAG else "a video that trackkit did not render"
    if saves_detections and DETECTIONS_HEADER in start:
        return None
    kind = _OWN_NAMES.get(path.name.lower()) or _OWN_NAMES.get(f"{path.parent.name.lower()}.txt")
    return kind and f"a sequence's {kind}"
