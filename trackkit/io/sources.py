"""One way to read frames from a video, an image folder, a sequence folder or a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from trackkit.core.arrays import Image
from trackkit.core.defaults import RECONNECT_TIMEOUT
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.io.images import ImageFolder, read_image
from trackkit.io.live import LiveStream
from trackkit.io.network import open_url
from trackkit.io.pictures import Picture
from trackkit.io.sequence import SequenceFolder
from trackkit.io.suffixes import IMAGE_SUFFIXES
from trackkit.io.urls import is_live
from trackkit.io.video import VideoReader


@dataclass(frozen=True)
class Source:
    """What is known of a source. A recording is not decoded until `frames` is iterated."""

    fps: float | None = None  # None unless the source states it, or it is live and was measured
    length: int | None = None  # a video's is its header's claim
    frames: Iterable[tuple[float | None, Image]] | None = None  # seconds (if known) and the image
    sequence: SequenceFolder | None = None

    @property
    def live(self) -> LiveStream | None:
        return self.frames if isinstance(self.frames, LiveStream) else None

    @property
    def start(self) -> datetime | None:
        """When it began: as a video records it, or now for a live source."""
        return datetime.now().astimezone() if self.live else getattr(self.frames, "start", None)

    def image_size(self) -> tuple[int, int] | None:
        """The width and height of the frames, from the first or else from seqinfo.ini."""
        if self.live:
            return self.live.image_size
        for _, image in self.frames or ():
            return image.shape[1], image.shape[0]
        return self.sequence.image_size if self.sequence else None

    def timed(self, fps: float, by_timestamps: bool) -> Iterator[tuple[float, Picture]]:
        """Each frame with its seconds from the first: by its timestamp, or else by its count."""
        start, time = None, 0.0
        for k, (stamp, picture) in enumerate(self._pictures()):
            if stamp is None or not by_timestamps:
                time = k / fps
            else:
                start = stamp if start is None else start
                if k and stamp - start <= time:  # joined recordings, or a broken header
                    start = stamp - time - 1 / fps
                time = stamp - start
            yield time, picture

    def _pictures(self) -> Iterator[tuple[float | None, Picture]]:
        if isinstance(self.frames, VideoReader):
            return self.frames.pictures()
        return ((stamp, Picture.of(image)) for stamp, image in self.frames or ())


def open_source(path: PathLike | int, patience: float = RECONNECT_TIMEOUT) -> Source:
    """Open a video, an image folder, a sequence folder, a URL or a camera's index.

    `patience` is the reconnect timeout of a live source, in seconds.
    """
    if isinstance(path, int) or is_live(path):
        live = LiveStream(str(path), patience)
        if not live.is_recording:
            return Source(live.fps, None, live)
        video = VideoReader(live.name, partial(open_url, str(path)))
        return Source(video.fps, video.length, video)
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    sequence = SequenceFolder.find(path)
    if sequence is None:
        frames = _open_frames(path)
        return Source(frames.fps, frames.length, frames)
    if sequence.frames is None:
        return Source(sequence.fps, sequence.length, None, sequence)
    frames = _open_frames(sequence.frames)
    if isinstance(frames, ImageFolder) and sequence.length not in (None, frames.length):
        raise InputError(
            f"{sequence.frames} has {frames.length} images, but seqinfo.ini says {sequence.length}."
        )
    return Source(sequence.fps or frames.fps, sequence.length or frames.length, frames, sequence)


def _open_frames(path: Path) -> VideoReader | ImageFolder:
    if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
        raise InputError(f"{path} is one image, not a video; give its folder.")
    return ImageFolder(path) if path.is_dir() else VideoReader(path)


def first_frame(path: PathLike) -> Image:
    """An image, or the first frame of any source."""
    if Path(path).suffix.lower() in IMAGE_SUFFIXES and Path(path).is_file():
        return read_image(path)
    for _, image in open_source(path).frames or ():
        return image
    raise InputError(f"{path} has no frames.")
