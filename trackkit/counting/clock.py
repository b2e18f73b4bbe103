"""Intervals, and a study's seconds as times of day."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import floor, nan

from trackkit.core.errors import InputError

SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
SHORTEST_INTERVAL, LONGEST_INTERVAL = 1.0, 366 * 86400.0


@dataclass(frozen=True)
class StudyClock:
    start: datetime | None = None  # at 0 seconds
    knows_time: bool = True  # false if the frame rate is only assumed

    @property
    def _since_midnight(self) -> float:
        if self.start is None:
            return 0.0
        midnight = self.start.replace(hour=0, minute=0, second=0, microsecond=0)
        return (self.start - midnight).total_seconds()

    def known(self, seconds: float) -> float:
        return seconds if self.knows_time else nan

    def interval_of(self, time: float, length: float) -> int:
        """With a start they count from midnight, so that they begin at round times of day."""
        return floor((time + self._since_midnight) / length + 1e-9)

    def start_of(self, interval: int, length: float) -> float:
        return interval * length - self._since_midnight

    def text(self, time: float, decimals: bool = False) -> str:
        """A date and time, or else h:mm:ss from the beginning."""
        if self.start is None:
            minutes, seconds = divmod(round(max(time, 0)), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        moment = self.start + timedelta(seconds=round(time, 6))
        return moment.isoformat(" ", "milliseconds" if decimals else "seconds")


def parsed_interval(interval: str | float | None) -> float | None:
    if interval is None:
        return None
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", str(interval).lower())
    seconds = float(found[1]) * SECONDS.get(found[2], nan) if found else nan
    if not SHORTEST_INTERVAL <= seconds <= LONGEST_INTERVAL:
        raise InputError(
            f"--interval is from a second to a year, as in 30s, 15m or 1h; not {interval!r}."
        )
    return seconds


def parsed_start(start: str | datetime | None) -> datetime | None:
    try:
        return datetime.fromisoformat(start.strip()) if isinstance(start, str) else start
    except ValueError:
        raise InputError(
            f'--start is a date and time, as in "2027-03-01 08:00"; not {start!r}.'
        ) from None
