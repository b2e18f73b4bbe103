"""Video files, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from fractions import Fraction
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.format import Flags
from numpy.typing import NDArray

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, writing
from trackkit.io.depth import SAMPLE_FRAMES, ContrastStretch
from trackkit.io.pictures import Picture, thumbnail_size
from trackkit.io.suffixes import H264_SUFFIXES
from trackkit.io.urls import is_live

DEEP_BITS = 16
EARLIEST_YEAR = 2001  # an earlier date is that of a clock that was never set
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg plays text files as ANSI art


class VideoReader:
    """A recording's frames, each with its time in seconds. `opener` stands in for a file."""

    def __init__(self, path: PathLike, opener: Callable[[], Any] | None = None) -> None:
        self.path = path
        self.open: Callable[[], Any] = opener or self._open_file
        with self.open() as container:
            stream = container.streams.video[0]
            self._has_timestamps = has_timestamps(container)
            # Without timestamps FFmpeg assumes 25 fps; only the codec's header may know better.
            rate = stream.guessed_rate or stream.average_rate
            rate = rate if self._has_timestamps else stream.codec_context.framerate
            self.fps = float(rate) if rate else None
            self.length = stream.frames or None
            self.start = _recorded_start(container.metadata)

    def __iter__(self) -> Iterator[tuple[float | None, Image]]:
        return ((time, picture.image()) for time, picture in self.pictures())

    def pictures(self) -> Iterator[tuple[float | None, Picture]]:
        count, end, is_cut = 0, 0.0, False
        stretch = ContrastStretch(self.samples())
        with self.open() as container:
            stream = container.streams.video[0]
            try:
                for packet in container.demux():  # all streams: the sound may run on longer
                    end = max(end, _end_of(packet))
                    if packet.stream is not stream:
                        continue
                    is_cut = packet.is_corrupt if packet.size else is_cut
                    for frame in decode(packet, skip_invalid=count == 0):
                        count += 1
                        yield (
                            frame.time if self._has_timestamps else None,
                            picture_of(frame, stretch),
                        )
            except av.FFmpegError as error:
                raise self._damaged(count, error.strerror) from None  # its message has the URL
            if is_cut or count == 0 or end < _promised_seconds(container) - 2.5 / (self.fps or 1):
                raise self._damaged(count)

    def samples(self) -> Iterator[NDArray[Any]]:
        """Frames from all over the video, if it allows seeking."""
        with self.open() as container, suppress(av.FFmpegError):
            start, duration = container.start_time or 0, container.duration or 0
            for k in range(1, SAMPLE_FRAMES + 1) if duration else ():
                container.seek(start + duration * k // SAMPLE_FRAMES)
                yield from map(_pixels, islice(container.decode(video=0), 1))

    def _open_file(self) -> av.container.InputContainer:
        try:
            # An absolute path, so that a name with a colon in it is never taken for a protocol.
            container = av.open(str(Path(self.path).absolute()))
        except av.FFmpegError as error:
            cause = error.strerror
            raise InputError(f"{self.path} is not a video, or is truncated ({cause}).") from error
        if not container.streams.video or container.format.name in _TEXT_FORMATS:
            container.close()
            raise InputError(f"{self.path} is not a video.")
        return container

    def _damaged(self, count: int, cause: str | None = None) -> InputError:
        promised = f" of {self.length}" if self.length else ""
        promised += f" ({cause})" if cause else ""
        message = f"{self.path} is truncated or damaged after frame {count}{promised}."
        if count == 0 and is_live(self.path):
            message += " Or its server does not allow seeking; download the file."
        return InputError(message)


def _recorded_start(metadata: dict[str, str]) -> datetime | None:
    """In the camera's own time zone if the file says it, or else in this machine's."""
    local = metadata.get("com.apple.quicktime.creationdate")
    try:
        start = datetime.fromisoformat(local or metadata.get("creation_time", ""))
    except ValueError:
        return None
    return None if start.year < EARLIEST_YEAR else start if local else start.astimezone()


def _end_of(packet: Any) -> float:
    stamp = packet.dts if packet.pts is None else packet.pts
    return 0.0 if stamp is None else float((stamp + (packet.duration or 0)) * packet.time_base)


def _promised_seconds(container: av.container.InputContainer) -> float:
    stream = container.streams.video[0]
    if container.format.name == "avi" and stream.time_base:
        return float(stream.frames * stream.time_base)  # its duration is guessed from the size
    return (container.duration or 0) / av.time_base


def has_timestamps(container: av.container.InputContainer) -> bool:
    """False for MJPEG and raw H.264, whose timestamps FFmpeg makes up or leaves out."""
    format = container.format
    return not (format.flags & Flags.no_timestamps.value or format.name.endswith("_pipe"))


def decode(packet: Any, skip_invalid: bool) -> list[av.VideoFrame]:
    """A packet's frames. A stream that is joined midway is invalid until its first keyframe."""
    try:
        return list(packet.decode())
    except av.InvalidDataError:
        if not skip_invalid:
            raise
        return []


def upright(frame: av.VideoFrame, stretch: ContrastStretch) -> Image:
    """The frame in 8-bit BGR, turned and mirrored as a player shows it."""
    return _turned(stretch(_pixels(frame)), _turn_of(frame))


def picture_of(frame: av.VideoFrame, stretch: ContrastStretch) -> Picture:
    if frame.format.components[0].bits >= DEEP_BITS:  # the first frames set the stretch
        return Picture.of(upright(frame, stretch))
    turn, (width, height) = _turn_of(frame), thumbnail_size(frame.width, frame.height)

    def shrink() -> Image:
        small = frame.reformat(width, height, "bgr24", interpolation="AREA")
        return _turned(small.to_ndarray(), turn)

    size = (frame.height, frame.width) if turn[0] else (frame.width, frame.height)
    return Picture(size, lambda: _turned(_pixels(frame), turn), shrink)


def _turn_of(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether the axes are swapped, and then the steps along the rows and the columns."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, 1, 1
    # The pixel at (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_swapped = abs(b) > abs(a)
    across, down = (c, b) if is_swapped else (a, d)
    return is_swapped, -1 if down < 0 else 1, -1 if across < 0 else 1


def _turned(image: NDArray[Any], turn: tuple[bool, int, int]) -> Image:
    is_swapped, down, across = turn
    return np.ascontiguousarray((image.swapaxes(0, 1) if is_swapped else image)[::down, ::across])


def _pixels(frame: av.VideoFrame) -> NDArray[Any]:
    # Video of 10 or 12 bits declares its range; 16 bits often hold data with a narrower one.
    components = frame.format.components
    if components[0].bits < DEEP_BITS:
        return frame.to_ndarray(format="bgr24")
    if frame.format.name.startswith("grayf32"):
        return frame.to_ndarray()
    if len(components) < 3:
        return frame.to_ndarray(format="gray16le")
    return frame.to_ndarray(format="rgb48le")[..., ::-1]


class VideoWriter:
    """Writes H.264 that browsers play. The file appears only when the `with` block succeeds.

    With `in_place` it grows as it is written, in fragments that play even after a kill.
    A `tag` is stored as its comment.
    """

    def __init__(self, path: PathLike, fps: float, in_place: bool = False, tag: str = "") -> None:
        if Path(path).suffix.lower() not in H264_SUFFIXES:
            raise InputError(f"Cannot write {path}: use one of {', '.join(H264_SUFFIXES)}.")
        self._path, self._rate = path, Fraction(fps).limit_denominator(1001)
        self._in_place, self._tag, self._tick = in_place, tag, -1
        self._start: float | None = None

    def __enter__(self) -> Self:
        muxing, coding = {}, {"preset": "superfast"}
        if self._in_place:
            muxing = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}
            coding |= {"tune": "zerolatency", "g": str(ceil(2 * self._rate))}
        with ExitStack() as stack:
            draft = stack.enter_context(writing(self._path, self._in_place)).absolute()
            self._container = stack.enter_context(
                av.open(str(draft), "w", container_options=muxing)
            )
            self._container.metadata.update({"comment": self._tag} if self._tag else {})
            self._stream = self._container.add_stream("libx264", self._rate, coding)
            self._stream.codec_context.pix_fmt = "yuv420p"
            stack.callback(self._flush)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, image: Image, time: float | None = None) -> None:
        """Add a BGR frame, at a time in seconds or else next. All get the size of the first."""
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # H.264 needs even sizes
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        if self._start is None:
            encoder, self._start = self._stream.codec_context, time or 0.0
            encoder.height, encoder.width = image.shape[:2]
        due = 0 if time is None else round((time - self._start) * self._rate)
        self._tick = max(self._tick + 1, due)
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts, frame.time_base = self._tick, 1 / self._rate
        self._container.mux(self._stream.encode(frame))

    def _flush(self) -> None:
        if self._start is not None:
            self._container.mux(self._stream.encode(None))
