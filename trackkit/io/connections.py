"""One connection to a camera or a URL, as packets that are read first and decoded later."""

import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import av
import cv2

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.io.depth import ContrastStretch
from trackkit.io.network import HTTP_SCHEMES, LIVE_OPTIONS, describe, open_url
from trackkit.io.timing import Packet
from trackkit.io.urls import name_of, scheme_of
from trackkit.io.video import decode, has_timestamps, upright

REMEMBERED_PACKETS = 2000  # more than an HLS segment holds

Decoded = Iterator[tuple[float | None, Callable[[], Image]]]


class CameraConnection:
    """A local camera, through OpenCV."""

    is_http = is_segmented = has_end = False
    stated_fps = None

    def __init__(self, index: int) -> None:
        self._capture = cv2.VideoCapture(min(index, 10**6))
        self.failure: str | None = None
        if not self._capture.isOpened():
            raise InputError(f"Cannot open camera {index}: there is none, or it is in use.")

    def packets(self) -> Iterator[Packet]:
        while (frame := self._capture.read())[0]:
            yield Packet(frame[1], None, time.monotonic())

    def decode(self, packet: Packet, seconds: float | None) -> Decoded:
        yield seconds, packet.data.view

    def close(self) -> None:
        self._capture.release()


class UrlConnection:
    """A network stream, through FFmpeg.

    Args:
        url: where it is.
        stretch: makes its frames 8-bit.
        seen: the HLS packets that earlier connections gave. They are not given again.
    """

    def __init__(self, url: str, stretch: ContrastStretch, seen: deque[Any]) -> None:
        self._container = container = open_url(url, LIVE_OPTIONS)
        self._stream, self._stretch, self._seen = container.streams.video[0], stretch, seen
        self._name, self._has_timestamps = name_of(url), has_timestamps(container)
        self.failure: str | None = None  # why `packets` ended, unless the server ended it
        self.is_http = scheme_of(url) in HTTP_SCHEMES
        self.is_segmented = container.format.name == "hls"
        # An HLS playlist has a size too, and some MJPEG cameras claim a huge one.
        has_size = (container.size or 0) > 0 and container.format.name not in ("hls", "mpjpeg")
        # Live fragmented MP4 gives the duration of its first fragment.
        is_fragmented = "mp4" in container.format.name and not self._stream.frames
        self.has_end = bool(container.duration and not is_fragmented) or (self.is_http and has_size)
        for stream in container.streams:
            if stream.index != self._stream.index:  # or HLS would fetch every variant
                stream.discard = av.stream.Discard.all

    @property
    def stated_fps(self) -> float | None:
        return float(self._stream.codec_context.framerate or 0) or None

    def packets(self) -> Iterator[Packet]:
        repeats = set(self._seen)
        try:
            for packet in self._container.demux(self._stream):
                if not packet.size:
                    continue
                tick = packet.pts if packet.dts is None else packet.dts
                stamp = None if tick is None else float(tick * packet.time_base)
                if self.is_segmented:
                    key = tick, zlib.crc32(bytes(packet))
                    if key in repeats:
                        continue
                    self._seen.append(key)
                yield Packet(packet, stamp if self._has_timestamps else None, time.monotonic())
        except av.FFmpegError as error:
            self.failure = f"{self._name} broke off: {describe(error)}."

    def decode(self, packet: Packet, seconds: float | None) -> Decoded:
        """The frames that a packet completes, each with the time given for its own packet."""
        data = packet.data
        # The decoder delays and reorders frames, so their times go through it as timestamps.
        delay = 0 if packet.stamp is None or None in (data.pts, data.dts) else data.pts - data.dts
        data.pts = None if seconds is None else round(seconds / data.time_base) + delay
        for frame in decode(data, skip_invalid=True):
            yield (
                frame.time if self._has_timestamps else seconds,
                partial(upright, frame, self._stretch),
            )

    def close(self) -> None:
        self._container.close()


Connection = CameraConnection | UrlConnection
