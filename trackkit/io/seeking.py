"""Any frame of a recording, numbered exactly as reading it from the start would."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import av

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.io.depth import ContrastStretch
from trackkit.io.images import ImageFolder, decode_image
from trackkit.io.pictures import Picture
from trackkit.io.video import VideoReader, decode, has_timestamps, picture_of

KEPT_PIXELS = 64_000_000  # of the latest frames, so that stepping back decodes nothing
MAX_REORDERED = 18  # frames; a packet is shown within so many of its place
NEAR = 30  # frames; decoding on is no slower than seeking so far


class _Keyframe(NamedTuple):
    packet: int  # its place among the stream's packets
    position: int | None  # in the file
    size: int
    stamp: int | None
    shift: int = 0  # a frame's number less its place, from here on


class ImageSeeker:
    def __init__(self, folder: ImageFolder) -> None:
        self._paths, self.length = folder.paths, folder.length
        self._stretch = ContrastStretch(folder.samples())
        self.image(1)  # it sets the stretch

    def image(self, number: int) -> Image:
        """Frames count from 1."""
        return self._stretch(decode_image(self._paths[number - 1]))


class VideoSeeker:
    """Frames are counted on from a keyframe, so uneven, repeated or missing timestamps do no harm.

    One thread at a time may use `image`.
    """

    def __init__(self, video: VideoReader) -> None:
        self._video, self._stretch = video, ContrastStretch(video.samples())
        self._kept: dict[int, Picture] = {}
        self._frames, self._next = self._from(None), 1
        self.image(1)

    @cached_property
    def length(self) -> int:
        frames, first = self._sought(self._keys[-1] if self._keys else None)
        return first - 1 + sum(1 for _ in frames)

    def image(self, number: int) -> Image:
        """Frames count from 1."""
        if number not in self._kept and not self._next <= number <= self._next + NEAR:
            self._go_before(number)
        while number not in self._kept:
            if (frame := next(self._frames, None)) is None:
                raise InputError(f"{self._video.path} has no frame {number}.")
            self._kept.pop(self._next, None)
            self._kept[self._next], self._next = picture_of(frame, self._stretch), self._next + 1
            while len(self._kept) > max(KEPT_PIXELS // (frame.width * frame.height), 1):
                del self._kept[next(iter(self._kept))]
        return self._kept[number].image()

    def _go_before(self, number: int) -> None:
        earlier = bisect(self._keys, number, key=lambda key: key.packet + key.shift)
        for key in chain(reversed(self._keys[:earlier]), [None]):
            if (key.packet + key.shift if key else 1) < self._next <= number:
                return
            self._frames, self._next = self._sought(key)
            if self._next <= number:
                return

    def _sought(self, key: _Keyframe | None) -> tuple[Iterator[Any], int]:
        """The frames from this keyframe or from the start, and the number of the first."""
        if key is None:
            return self._from(None), 1
        frames, place = _with_place(self._from(key))
        return (frames, place + key.shift) if place >= 0 else self._sought(None)

    @cached_property
    def _keys(self) -> list[_Keyframe]:
        """Packets give no frames before a cut or a first keyframe, and maybe none after damage.

        So frames are counted up to the first keyframe of each whole stretch, and only those.
        """
        stretches: list[list[_Keyframe]] = [[]]
        with self._video.open() as container, suppress(av.FFmpegError):
            for k, packet in enumerate(_packets(container)):
                if packet.is_corrupt:
                    stretches.append([])
                elif packet.is_keyframe:
                    stamp = packet.pts if packet.dts is None else packet.dts
                    stretches[-1].append(_Keyframe(k, packet.pos, packet.size, stamp))
        keys: list[_Keyframe] = []
        for stretch in filter(None, stretches):
            frames, first = self._sought(keys[-1] if keys else None)
            for number, frame in enumerate(frames, first):
                if frame.key_frame and (frame.pts or 0) >= stretch[0].packet:
                    shift = number - _with_place(chain([frame], frames))[1]
                    keys += [k._replace(shift=shift) for k in stretch if k.packet >= frame.pts]
                    break
        return [key for key in keys if key.packet + key.shift > 1]

    def _from(self, key: _Keyframe | None) -> Iterator[Any]:
        """Each frame's `pts` is the place of its packet."""
        with ExitStack() as stack, suppress(av.FFmpegError):  # the frames before damage are good
            container, first = stack.enter_context(self._video.open()), key.packet if key else 0
            packets = _packets_from(container, key) if key else _packets(container)
            if packets is None:  # skipping packets is slower than seeking, but always right
                container = stack.enter_context(self._video.open())
                packets = islice(_packets(container), first, None)
            stream, has_begun = container.streams.video[0], False
            stream.codec_context.thread_type = "AUTO"
            for place, packet in enumerate(packets, first):
                packet.pts, packet.dts = place, None
                for frame in decode(packet, skip_invalid=not has_begun):
                    if has_begun := has_begun or key is None or frame.key_frame:
                        yield frame
            yield from stream.decode(None)


def _with_place(frames: Iterator[Any]) -> tuple[Iterator[Any], int]:
    """The frames, and the place of their keyframe in the order of showing; -1 if there are none.

    In an open group of pictures, some packets after the keyframe's are shown before it.
    """
    ahead = list(islice(frames, MAX_REORDERED))
    places = [frame.pts for frame in ahead if frame.pts is not None]
    return chain(ahead, frames), min(places[1:], default=places[0] + 1) - 1 if places else -1


def _packets(container: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(video=0) if packet.size)


def _packets_from(container: Any, key: _Keyframe) -> Iterator[Any] | None:
    """None if the file cannot seek to it."""
    if key.stamp is None or key.position is None or not has_timestamps(container):
        return None
    stream = container.streams.video[0]
    for early in 0, int(1 / stream.time_base):  # some formats land after the time that is asked
        with suppress(av.FFmpegError):
            container.seek(key.stamp - early, stream=stream)
            for packet in (packets := _packets(container)):
                if (packet.pos, packet.size) == (key.position, key.size):
                    return chain([packet], packets)
                if (packet.pos or 0) > key.position:
                    break
    return None


def seeker_of(frames: VideoReader | ImageFolder) -> VideoSeeker | ImageSeeker:
    return VideoSeeker(frames) if isinstance(frames, VideoReader) else ImageSeeker(frames)
