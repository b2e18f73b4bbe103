"""Cameras and network streams, which do not wait for us and may go away."""

import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import inf, isclose
from typing import Any

import av

from trackkit.core.arrays import Image
from trackkit.core.defaults import RECONNECT_TIMEOUT
from trackkit.core.errors import InputError
from trackkit.io import timing
from trackkit.io.buffer import Arrival, FrameBuffer
from trackkit.io.connections import REMEMBERED_PACKETS, CameraConnection, Connection, UrlConnection
from trackkit.io.depth import ContrastStretch
from trackkit.io.urls import name_of

RETRY_INTERVAL = 0.5  # seconds between attempts to reconnect
KEYFRAME_TIMEOUT = 30.0  # seconds of packets without a frame that count as a break
EXIT_TIMEOUT = 1.0  # seconds to wait for the reader, which may be waiting on the network
MIN_STEP = 1e-3  # seconds between frames
FPS_TOLERANCE = 0.1  # a stated frame rate is used if it is within this fraction of the measured

logger = logging.getLogger("trackkit")


class LiveStream:
    """Reads in the background, and reconnects after a break.

    Args:
        source: a URL, or a camera's index. It is opened at once, so that a wrong one fails now.
        reconnect_timeout: seconds to go on trying after a break.
    """

    def __init__(self, source: str, reconnect_timeout: float = RECONNECT_TIMEOUT) -> None:
        self._reader = reader = _Reader(source, reconnect_timeout)
        self._close = weakref.finalize(self, reader.close)  # also if it is never iterated
        reader.start()
        reader.opened.wait()
        if reader.image_size == (0, 0):
            reader.buffer.get(0)  # raises the cause, unless it is a recording
        self.name, self.fps, self.image_size = name_of(source), reader.fps, reader.image_size
        self.is_recording = reader.is_recording  # it has an end, and would wait for us

    def __iter__(self) -> Iterator[tuple[float | None, Image]]:
        """Every frame, unless they are taken more slowly than real time."""
        buffer = self._reader.buffer
        with self.running():
            while not self._reader.stopped.is_set():
                had_ended = buffer.is_closed
                if arrival := buffer.get(RETRY_INTERVAL):
                    yield arrival.time, arrival.image()
                elif had_ended:
                    return

    @contextmanager
    def running(self, forever: bool = False) -> Iterator[None]:
        """Read until the block ends. With `forever`, it never gives up."""
        if forever:
            self._reader.reconnect_timeout = inf
        try:
            yield
        finally:
            self._close()

    def stop(self) -> None:
        self._reader.stopped.set()

    def take(self, wait: float = 0.0) -> Arrival | None:
        """The newest frame not yet taken (of HLS, the one due). Raises once the stream is gone."""
        return self._reader.buffer.get(wait, newest=True)


class _Reader(threading.Thread):
    """Fills a buffer from one connection after another."""

    def __init__(self, source: str, reconnect_timeout: float) -> None:
        super().__init__(name="trackkit-stream", daemon=True)
        self._source, self._label = source, name_of(source)
        self.reconnect_timeout = reconnect_timeout
        self.buffer, self.opened, self.stopped = FrameBuffer(), threading.Event(), threading.Event()
        self.fps: float | None = None
        self.image_size, self.is_recording = (0, 0), False
        self._clock, self._stretch = timing.StreamClock(), ContrastStretch()
        self._seen: deque[Any] = deque(maxlen=REMEMBERED_PACKETS)
        self._start, self._last = 0.0, -inf  # the first and the last frame's times
        self._down_since: float | None = None

    def run(self) -> None:
        try:
            self._read_and_reconnect()
        except Exception as error:  # raised in the thread that takes the frames
            self.buffer.close(error)
        self.buffer.close()
        self.opened.set()

    def close(self) -> None:
        self.stopped.set()
        self.buffer.close()
        if threading.current_thread() is not self:  # the garbage collector runs in any thread
            self.join(EXIT_TIMEOUT)

    def _read_and_reconnect(self) -> None:
        while True:
            cause = self._read_once()
            if self.is_recording or self.stopped.is_set():
                return
            if not self.opened.is_set():
                raise InputError(cause)
            is_new_break = self._down_since is None
            self._down_since = self._down_since or time.monotonic()
            if time.monotonic() - self._down_since >= self.reconnect_timeout:
                raise InputError(f"{cause} Gave up after {self.reconnect_timeout:g} s.")
            if is_new_break:
                logger.warning("%s Reconnecting.", cause)
            if self.stopped.wait(RETRY_INTERVAL):
                return

    def _read_once(self) -> str:
        """Read one connection to its end, and say why it ended."""
        began = time.monotonic()
        try:
            with closing(self._connect()) as connection:
                has_frames = self._read(connection, began)
        except InputError as error:
            return str(error)
        except av.FFmpegError as error:  # its message has the URL
            return f"{self._label} broke off: {error.strerror}."
        return (
            connection.failure or f"{self._label} {'ended' if has_frames else 'sends no frames'}."
        )

    def _connect(self) -> Connection:
        if self._source.isdecimal():
            return CameraConnection(int(self._source))
        return UrlConnection(self._source, self._stretch, self._seen)

    def _read(self, connection: Connection, began: float) -> bool:
        """Returns whether there were any frames."""
        if connection.has_end:
            self.is_recording = True
            return False
        packets, is_first = timing.continuous(connection.packets()), not self.opened.is_set()
        is_hls_start = is_first and connection.is_segmented
        backlog = (timing.read_hls_start if is_hls_start else timing.read_backlog)(packets)
        if _is_file(connection, backlog, time.monotonic() - began):
            self.is_recording = True
            return False
        # What piled up while the source was first opened is old, so it is only decoded.
        skipped = len(backlog.packets) - 1 if is_first and not is_hls_start else 0
        has_frames, deadline = False, time.monotonic() + KEYFRAME_TIMEOUT
        timed = self._clock.timed(backlog, packets, connection.is_segmented)
        for k, (packet, packet_time) in enumerate(timed):
            for seconds, image in connection.decode(packet, packet_time):
                deadline = time.monotonic() + KEYFRAME_TIMEOUT
                if seconds is None or k < skipped:
                    continue
                if not self.opened.is_set():
                    self.fps = _frame_rate(backlog.fps, connection.stated_fps)
                    self.image_size, self._start = image().shape[1::-1], seconds
                self._last = max(seconds - self._start, self._last + MIN_STEP)
                has_frames, self._down_since = True, None
                clock = None if connection.is_segmented else self._clock.origin + seconds
                self.buffer.put(self._last, clock, image)
                self.opened.set()
            if self.stopped.is_set() or packet.arrival > deadline:
                break
        return has_frames


def _is_file(connection: Connection, backlog: timing.Backlog, elapsed: float) -> bool:
    """Whether it is a file that is served without its size, and so came faster than real time."""
    if not connection.is_http or connection.is_segmented or connection.failure or backlog.is_paced:
        return False
    return timing.duration(backlog.packets) > timing.BURST_SPEED * elapsed


def _frame_rate(measured: float | None, stated: float | None) -> float | None:
    if stated and (not measured or isclose(stated, measured, rel_tol=FPS_TOLERANCE)):
        return stated
    return measured and round(measured, 2)
