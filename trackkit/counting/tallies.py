"""What a study adds up from its events, which it gets in order of time."""

from collections import defaultdict
from dataclasses import dataclass, field

from trackkit.counting.distribution import Distribution

ALL = None  # in place of a class
MAX_BARS = 60
BAR_SECONDS = (1, 5, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86400)


@dataclass
class Tally:
    """Of crossings, visits or movements."""

    count: int = 0
    seconds: Distribution = field(default_factory=Distribution)  # of dwell, or of travel
    speeds: Distribution = field(default_factory=Distribution)


@dataclass
class Tallies:
    """By two names and a class. The names are a shape and a direction, or two shapes."""

    rows: list[tuple[str, str, int | None, Tally]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_key = {row[:3]: row[3] for row in self.rows}

    def add(self, first: str, second: str, class_id: int, seconds: float, speed: float) -> None:
        for label in (ALL, class_id):
            key = first, second, label
            if key not in self._by_key:
                self._by_key[key] = Tally()
                self.rows.append((*key, self._by_key[key]))
            tally = self._by_key[key]
            tally.count += 1
            tally.seconds.add(seconds)
            tally.speeds.add(speed)

    def get(self, first: str, second: str, class_id: int | None = ALL) -> Tally:
        return self._by_key.get((first, second, class_id)) or Tally()

    def classes(self, first: str, second: str) -> list[int]:
        return sorted(k for a, b, k, _ in self.rows if (a, b) == (first, second) and k is not ALL)


@dataclass
class History:
    """Counts over time for a chart. Its bars merge into longer ones as the study goes on."""

    seconds: float = BAR_SECONDS[0]
    counts: dict[str, dict[str, dict[int, int]]] = field(default_factory=dict)

    def add(self, name: str, direction: str, bar: int) -> None:
        bars = self.counts.setdefault(name, {}).setdefault(direction, {})
        bars[bar] = bars.get(bar, 0) + 1

    def fit(self, duration: float, max_bars: int = MAX_BARS) -> None:
        while duration > max_bars * self.seconds:
            longer = (s for s in BAR_SECONDS if s > self.seconds and s % self.seconds == 0)
            factor = round(next(longer, 2 * self.seconds) / self.seconds)
            self.seconds *= factor
            for by_direction in self.counts.values():
                for direction, bars in by_direction.items():
                    merged = defaultdict[int, int](int)
                    for bar, count in bars.items():
                        merged[bar // factor] += count
                    by_direction[direction] = dict(merged)
