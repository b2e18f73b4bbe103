"""True times for a live stream's packets, through bursts, stalls, jumps and reconnections.

Timestamps give exact steps but may be missing, restart or leave out a pause. Arrivals show every
pause but come late and in bursts. So timestamps are used while they agree with the wall clock,
and are anchored to it again when they do not, by the packet that came with the least lag.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from trackkit.core.defaults import DEFAULT_FPS

MAX_LAG = 2.0  # seconds by which timestamps may disagree with the wall clock
MAX_REORDERING = 0.5  # seconds by which timestamps may step back
MAX_DRIFT = 1e-3  # seconds a second by which a camera's clock may be slow
WINDOW = 0.5  # seconds over which a stream's speed is measured
BURST_SPEED = 1.5  # times real time; anything faster is a backlog or a file
MAX_FPS = 160.0  # for judging the speed of packets without timestamps
MAX_BACKLOG = 60.0  # seconds of video
HLS_PROBE_PACKETS = 8  # enough to measure the frame rate
HELD_PACKETS = 3  # FFmpeg may hold back this many from before a stall until after it


class Packet(NamedTuple):
    data: Any
    stamp: float | None  # seconds on the sender's clock
    arrival: float  # `time.monotonic()`


class Backlog(NamedTuple):
    """Packets that were read until the stream ran at real time."""

    packets: list[Packet]
    recent: list[Packet]  # the last of them, which came at the stream's own pace
    is_paced: bool  # False if the stream ended first, or never slowed down

    @property
    def fps(self) -> float | None:
        stamps = sorted(p.stamp for p in self.packets if p.stamp is not None)
        times = stamps or [packet.arrival for packet in self.recent]
        return (len(times) - 1) / (times[-1] - times[0]) if times and times[-1] > times[0] else None


def duration(packets: Sequence[Packet], fps: float = DEFAULT_FPS) -> float:
    """Seconds of video, by their timestamps or else at this frame rate."""
    stamps = [packet.stamp for packet in packets if packet.stamp is not None]
    return max(stamps) - min(stamps) if stamps else len(packets) / fps


def continuous(packets: Iterable[Packet]) -> Iterator[Packet]:
    """The packets, with each impossible step in their timestamps replaced by the step before."""
    last, offset, step = None, 0.0, 1 / DEFAULT_FPS
    for packet in packets:
        if packet.stamp is not None:
            stamp = packet.stamp + offset
            if last is not None:
                last_stamp, last_arrival = last
                longest = packet.arrival - last_arrival + max(MAX_LAG, 2 * step)
                if not -MAX_REORDERING < stamp - last_stamp < longest:
                    stamp, offset = last_stamp + step, last_stamp + step - packet.stamp
                elif stamp > last_stamp:  # a pause must not become the usual step
                    step = min(stamp - last_stamp, 2 * step)
            packet, last = packet._replace(stamp=stamp), (stamp, packet.arrival)
        yield packet


def read_backlog(packets: Iterator[Packet], first: Packet | None = None) -> Backlog:
    """Read until a window brings no more than real time's worth. The first window never counts."""
    read, start = [first] if first else [], 0
    for packet in packets:
        read.append(packet)
        elapsed = packet.arrival - read[start].arrival
        if elapsed >= WINDOW:
            if start and duration(read[start:], MAX_FPS) < BURST_SPEED * elapsed:
                return Backlog(read, read[start:], True)
            start = len(read) - 1
        if duration([read[0], packet]) > MAX_BACKLOG or len(read) > MAX_BACKLOG * MAX_FPS:
            break
    return Backlog(read, read[-1:], False)


def read_hls_start(packets: Iterator[Packet]) -> Backlog:
    """A few packets only, as `read_backlog` would wait for two more segments."""
    read = list(islice(packets, HLS_PROBE_PACKETS))
    return Backlog(read, read[-1:], True)


class StreamClock:
    """One timeline for all the connections to a source."""

    def __init__(self) -> None:
        self.origin = inf  # the arrival of time 0, had it come with the least lag
        self._offset = 0.0  # from this connection's timestamps to the timeline

    def timed(
        self, backlog: Backlog, rest: Iterator[Packet], is_segmented: bool = False
    ) -> Iterator[tuple[Packet, float | None]]:
        """Each packet of a connection with its seconds, or None if those cannot be known."""
        if not backlog.packets:
            return
        if self.origin == inf:
            self.origin = backlog.packets[-1].arrival
        step = 1 / (backlog.fps or DEFAULT_FPS)
        self._offset = self._anchor(backlog)
        yield from self._dated(backlog, step)
        has_stamps = any(packet.stamp is not None for packet in backlog.packets)
        previous = backlog.packets[-1]
        for packet in rest:
            silence, seconds = packet.arrival - previous.arrival, None
            if packet.stamp is not None:
                seconds = packet.stamp + self._offset
                drift = MAX_DRIFT * min(silence, MAX_LAG)
                self.origin = min(self.origin + drift, packet.arrival - seconds)
                is_late = packet.arrival - self.origin - seconds > MAX_LAG and not is_segmented
            elif has_stamps:
                is_late = False
            else:
                seconds, is_late = packet.arrival - self.origin, silence > MAX_LAG + step
            if is_late:
                backlog = read_backlog(rest, packet)
                yield from self._after_stall(backlog, step)
            else:
                yield packet, seconds
            previous = backlog.packets[-1] if is_late else packet

    def _after_stall(self, backlog: Backlog, step: float) -> Iterator[tuple[Packet, float | None]]:
        """Either the late packets caught up, or their timestamps left out a pause."""
        offset = self._anchor(backlog)
        has_paused = backlog.is_paced and offset - self._offset > MAX_LAG / 2
        if has_paused:
            self._offset = offset
        is_unsure = has_paused or backlog.packets[0].stamp is None
        for k, (packet, seconds) in enumerate(self._dated(backlog, step)):
            yield packet, None if is_unsure and k < HELD_PACKETS else seconds

    def _anchor(self, backlog: Backlog) -> float:
        lags = (p.arrival - p.stamp for p in backlog.recent if p.stamp is not None)
        return min(lags, default=self.origin + self._offset) - self.origin

    def _dated(self, backlog: Backlog, step: float) -> Iterator[tuple[Packet, float | None]]:
        """Without timestamps, a backlog is counted back from its last packet."""
        last, count = backlog.packets[-1], len(backlog.packets)
        for k, packet in enumerate(backlog.packets, 1):
            if packet.stamp is not None:
                yield packet, packet.stamp + self._offset
            elif last.stamp is None:
                yield packet, min(last.arrival - (count - k) * step, packet.arrival) - self.origin
            else:
                yield packet, None
