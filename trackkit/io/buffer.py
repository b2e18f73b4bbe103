"""The queue between a live source's reader and the detector."""

import threading
import time
from collections import deque
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from trackkit.core.arrays import Image

CAPACITY = 32  # frames
CATCH_UP_SPEED = 1.1  # times real time, at which a burst's frames fall due
MAX_STEP = 1.0  # seconds between the due times of a burst's frames
MAX_DELAY = 0.25  # seconds that a frame may be overdue before it gives way to the next


class Arrival(NamedTuple):
    time: float  # seconds on the stream's own clock, carried on over breaks
    clock: float  # `time.monotonic()` when it would have come, without stalls or bursts
    image: Callable[[], Image]  # converted only if the frame is used


class FrameBuffer:
    """Drops frames only when they are taken more slowly than real time, however they arrive.

    Each frame is due when it comes or, in a burst, one step after the frame before it.
    """

    def __init__(self) -> None:
        self._frames: deque[tuple[float, Arrival]] = deque()  # with their due times
        self._changed = threading.Condition()
        self._due = self._time = self._clock = -inf  # of the last frame
        self._failure: Exception | None = None
        self.is_closed = False

    def put(self, seconds: float, clock: float | None, image: Callable[[], Image]) -> None:
        """Add a frame, whose `clock` is by default its due time. Waits while the buffer is full."""
        # A gap in the stream was spent waiting for it, and is not waited out again.
        step, self._time = min(seconds - self._time, MAX_STEP), seconds
        self._due = max(time.monotonic(), self._due + step / CATCH_UP_SPEED)
        self._clock = max(self._clock, self._due if clock is None else clock)
        with self._changed:
            self._drop_overdue()
            while len(self._frames) >= CAPACITY and not self.is_closed:
                self._changed.wait(self._frames[1][0] + MAX_DELAY - time.monotonic())
                self._drop_overdue()
            self._frames.append((self._due, Arrival(seconds, self._clock, image)))
            self._changed.notify_all()

    def get(self, wait: float, newest: bool = False) -> Arrival | None:
        """The next frame that is not overdue or, with `newest`, the last whose `clock` has come."""
        with self._changed:
            self._changed.wait_for(lambda: self._frames or self.is_closed, wait)
            self._drop_overdue()
            while newest and len(self._frames) > 1 and self._frames[1][1].clock <= time.monotonic():
                self._frames.popleft()
            self._changed.notify_all()
            if not self._frames and self._failure:
                raise self._failure
            return self._frames.popleft()[1] if self._frames else None

    def close(self, failure: Exception | None = None) -> None:
        """No more will come. `failure` is raised after the last frame."""
        with self._changed:
            if not self.is_closed:
                self.is_closed, self._failure = True, failure
            self._changed.notify_all()

    def _drop_overdue(self) -> None:
        while len(self._frames) > 1 and self._frames[1][0] + MAX_DELAY <= time.monotonic():
            self._frames.popleft()
