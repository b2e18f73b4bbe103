"""A tracker's frame count and time."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

from trackkit.core.errors import InputError

MAX_STEP = 1e6  # seconds; a longer pause counts as this long, which keeps variances finite


@dataclass(slots=True)
class Clock:
    fps: float
    frames: int = 0
    time: float = 0.0
    last_dt: float = 0.0

    def step_to(self, timestamp: float | None) -> float:
        """Seconds from the last frame to the next. Changes nothing."""
        if timestamp is None:
            return 1.0 / self.fps
        if not isfinite(timestamp):
            raise InputError(f"timestamp must be a finite number of seconds, not {timestamp}.")
        if self.frames == 0:
            return 1.0 / self.fps
        if timestamp < self.time:
            raise InputError(
                f"Time went backwards, from {self.time} s to {timestamp} s. "
                "Call reset() before a new video."
            )
        return min(float(timestamp) - self.time, MAX_STEP)

    def tick(self, dt: float, timestamp: float | None) -> float:
        """Take the step. Returns how much longer than usual it was: the length of a pause."""
        previous, self.last_dt = self.last_dt, dt
        self.frames += 1
        if timestamp is None:
            self.time += dt if self.frames > 1 else 0.0
            return 0.0
        self.time = float(timestamp)
        pause = dt - max(previous, 1.0 / self.fps)
        return pause if self.frames > 2 and pause > 0.5 / self.fps else 0.0


def checked_fps(fps: float) -> float:
    if not (isinstance(fps, Real) and 1e-6 <= fps <= 1e6):
        raise InputError(f"fps must be a positive number of frames a second, not {fps!r}.")
    return float(fps)
