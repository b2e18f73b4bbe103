"""Cameras and network streams, which do not wait for us and may go away."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2

from trackkit.arrays import Image
from trackkit.defaults import PATIENCE
from trackkit.errors import InputError
from trackkit.io.video import upright

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "srt")
TIMEOUT, RETRY = 10.0, 0.5  # seconds of silence that count as a break; between attempts
MAX_JUMP = 2.0  # seconds; a larger step in a stream's timestamps is not believed

logger = logging.getLogger("trackkit")


class Arrival(NamedTuple):
    time: float  # seconds on the stream's own clock, carried on over breaks
    clock: float  # `time.monotonic()` when it came
    image: Callable[[], Image]  # converted only if the frame is used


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


def open_stream(url: str) -> av.container.InputContainer:
    if url.partition("://")[0].lower() not in SCHEMES:
        raise InputError(f"Cannot open {name_of(url)}: a URL starts with {', '.join(SCHEMES)}.")
    options = {"rtsp_transport": "tcp", "analyzeduration": "1000000"}
    try:
        container = av.open(url, options=options, timeout=TIMEOUT)
    except av.FFmpegError as error:
        cause = "no answer" if isinstance(error, av.ExitError) else error.strerror
    else:
        if container.streams.video:
            return container
        container.close()
        cause = "it has no video"
    # Raised out here, so that it has no link to FFmpeg's error, which holds the URL.
    raise InputError(f"Cannot open {name_of(url)}: {cause}.")


class LiveStream:
    """Reads in the background and keeps only the newest frame. It reconnects after a break.

    Args:
        source: a URL, or a camera's index. It is opened at once, so that a wrong one fails now.
        patience: seconds to go on trying after a break.
    """

    def __init__(self, source: str, patience: float = PATIENCE) -> None:
        self._source, self._patience, self.name = source, patience, name_of(source)
        self.fps: float | None = None
        self.is_recording = False  # it has an end, and would wait for us
        self._frames = self._connect()
        try:
            self._first: Any = next(self._frames)
        except (StopIteration, av.FFmpegError):
            hint = " Its server may not allow seeking; download the file." * self.is_recording
            raise InputError(f"{self.name} sends no frames.{hint}") from None
        self.image_size: tuple[int, int] = self._first[1]().shape[1::-1]
        if self.is_recording:
            self._frames.close()
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._newest: Arrival | None = None
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[tuple[float | None, Image]]:
        with self.running():
            while not self._stopped.is_set():
                if arrival := self.take(wait=RETRY):
                    yield arrival.time, arrival.image()

    @contextmanager
    def running(self, forever: bool = False) -> Iterator[None]:
        """Read until the block ends. With `forever`, it never gives up."""
        self._patience = inf if forever else self._patience
        reader = threading.Thread(target=self._read, name="trackkit-stream", daemon=True)
        reader.start()
        try:
            yield
        finally:
            self.stop()
            reader.join(1.0)  # unless it is waiting on the network

    def stop(self) -> None:
        self._stopped.set()

    def take(self, wait: float = 0.0) -> Arrival | None:
        """The newest frame not yet taken. Raises once the stream is gone."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._failure, wait)
            arrival, self._newest = self._newest, None
        if arrival is None and self._failure:
            raise self._failure
        return arrival

    def _read(self) -> None:
        last, since, is_down = None, time.monotonic(), False
        while not self._stopped.is_set():
            try:
                last_stamp = None
                frames = self._frames if self._first else self._connect()
                first, self._first = [self._first] if self._first else [], None
                with closing(frames):
                    for stamp, image in chain(first, frames):
                        now = time.monotonic()
                        step = None if None in (stamp, last_stamp) else stamp - last_stamp
                        step = step if step and 0 < step < MAX_JUMP else now - since
                        last = Arrival(last.time + max(step, 1e-3) if last else 0.0, now, image)
                        last_stamp, since, is_down = stamp, now, False
                        self._publish(last, None)
                        if self._stopped.is_set():
                            return
                cause = f"{self.name} ended."
            except InputError as error:
                cause = str(error)
            except av.FFmpegError as error:
                cause = f"{self.name} broke off: {error.strerror}."
            except Exception as error:  # or the reader would wait for ever
                self._publish(None, error)
                return
            if time.monotonic() - since >= self._patience:
                gone = InputError(f"{cause} Gave up after {self._patience:g} s.")
                self._publish(None, gone)
                return
            if not is_down:
                logger.warning("%s Reconnecting.", cause)
            is_down = True
            self._stopped.wait(RETRY)

    def _publish(self, arrival: Arrival | None, failure: Exception | None) -> None:
        with self._changed:
            self._newest, self._failure = self._newest if failure else arrival, failure
            self._changed.notify()

    def _connect(self) -> Any:
        if self._source.isdecimal():
            yield from ((None, image.view) for image in camera_frames(int(self._source)))
            return
        with open_stream(self._source) as container:
            self.fps = float(container.streams.video[0].guessed_rate or 0) or None
            self.is_recording = bool(container.duration)
            for frame in container.decode(video=0):
                yield frame.time, lambda frame=frame: upright(frame)


def camera_frames(index: int) -> Iterator[Image]:
    capture = cv2.VideoCapture(min(index, 10**6))
    try:
        if not capture.isOpened():
            raise InputError(f"Cannot open camera {index}: there is none, or it is in use.")
        while (frame := capture.read())[0]:
            yield frame[1]  # type: ignore[misc]
    finally:
        capture.release()
