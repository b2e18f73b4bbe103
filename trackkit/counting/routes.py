"""An object's way through the lines and zones: its movements, and its speeds between lines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

from trackkit.counting.counter import Event
from trackkit.counting.shapes import Line, Shape, Zone

MAX_SPEEDS = 64  # the latest are kept


class Movement(NamedTuple):
    origin: str
    seconds: float
    speed: float  # NaN unless the two are lines at a known distance


@dataclass
class Route:
    names: list[str] = field(default_factory=list)  # in order of the first visit
    last: str | None = None
    left_at: float = 0.0  # when it crossed that line, or left or else entered that zone
    crossed_at: dict[str, float] = field(default_factory=dict)  # by line, until a speed is taken
    speeds: list[float] = field(default_factory=list)

    def add(self, event: Event, shapes: Mapping[str, Shape]) -> tuple[Movement | None, float]:
        """The movement that the event ends, if any, and the speed from another line or NaN."""
        name, time, movement, speeds = event.name, event.time, None, {}
        if isinstance(shapes[name], Zone) and event.direction == "out":
            self.left_at = time if self.last == name else self.left_at
            return None, nan
        if isinstance(shapes[name], Line):
            for other, then in list(self.crossed_at.items()):
                if (metres := _distance(shapes, name, other)) and time > then:
                    speeds[other] = metres / (time - self.crossed_at.pop(other))
            self.crossed_at[name] = time
            self.speeds = [*self.speeds, *speeds.values()][-MAX_SPEEDS:]
        if self.last is not None and self.last != name:
            movement = Movement(self.last, time - self.left_at, speeds.get(self.last, nan))
        self.names += [name] * (name not in self.names)
        self.last, self.left_at = name, time
        return movement, next(reversed(speeds.values()), nan)


def _distance(shapes: Mapping[str, Shape], first: str, second: str) -> float | None:
    a, b = (getattr(shapes[name], "distances", None) or {} for name in (first, second))
    return a.get(second) or b.get(first)
