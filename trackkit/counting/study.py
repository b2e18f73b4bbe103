"""A study: counts, movements, speeds, objects and heatmaps, kept up from a stream of tracks."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf, isnan, nan
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from trackkit.core.errors import InputError, unknown_name
from trackkit.counting import objects
from trackkit.counting.clock import StudyClock, parsed_start
from trackkit.counting.counter import Counter, Event
from trackkit.counting.heat import HeatGrid
from trackkit.counting.routes import Route
from trackkit.counting.shapes import Line, Shape, Zone
from trackkit.counting.steps import Steps
from trackkit.counting.tallies import ALL, BAR_SECONDS, History, Tallies, Tally

Row = dict[str, Any]
UNITS = {"m/s": 1.0, "km/h": 3.6, "mph": 3600 / 1609.344}
UNIT_SPELLINGS = {"kph": "km/h", "kmh": "km/h", "mps": "m/s"}
MAX_HOLES = 100  # the latest are kept
MAX_PATHS, MAX_GIVEN_BARS, MAX_EMPTY_INTERVALS = 300, 200, 100_000
EITHER = ""  # in place of a direction


@dataclass
class Ledger:
    """All that a study remembers, but for its counter and its heatmaps."""

    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    first_time: float = nan
    time: float = nan
    holes: list[tuple[float, float]] = field(default_factory=list)  # spans without footage
    held: list[tuple[int, Event]] = field(default_factory=list)  # with their frames
    records: dict[int, objects.Record] = field(default_factory=dict)
    routes: dict[int, Route] = field(default_factory=dict)
    ended: dict[int, float] = field(default_factory=dict)  # when, until their events are out
    occupancy: dict[str, int] = field(default_factory=dict)  # as of the last event that is out
    totals: Tallies = field(default_factory=Tallies)
    movements: Tallies = field(default_factory=Tallies)
    kinds: Tallies = field(default_factory=Tallies)  # of the objects that have ended
    interval: int | None = None
    in_interval: Tallies = field(default_factory=Tallies)
    history: History = field(default_factory=History)
    paths: list[tuple[int, list[list[float]]]] = field(default_factory=list)  # the latest, by ID


@cache
def _stored_form() -> TypeAdapter[Ledger]:
    return TypeAdapter(Ledger)


class Study:
    """Takes `Steps`. Rows that are final collect in `new`, by table, for the caller to take.

    Args:
        counter: with the lines and zones, if there are any.
        grids: of the picture and of the floor. Without them, no object is followed.
        interval: seconds, for the table "intervals".
        longest_wait: seconds that an event is held back, in case an earlier one is confirmed.
    """

    def __init__(
        self,
        counter: Counter | None,
        clock: StudyClock,
        class_names: Sequence[str] = (),
        grids: Sequence[HeatGrid] = (),
        interval: float | None = None,
        units: str = "m/s",
        longest_wait: float = inf,
    ) -> None:
        units = UNIT_SPELLINGS.get(units, units)
        if units not in UNITS:
            raise unknown_name("unit", units, UNITS)
        if interval and not clock.knows_time:
            raise InputError("--interval needs the frame rate. Give --fps.")
        self.counter, self.clock, self.grids, self.units = counter, clock, list(grids), units
        self.shapes: Mapping[str, Shape] = counter.shapes if counter else {}
        self.class_names, self.interval = class_names, interval
        self.ledger = Ledger(history=History(interval or BAR_SECONDS[0]))
        self.new: dict[str, list[Row]] = {"events": [], "objects": [], "intervals": []}
        self._frame, self._longest_wait, self._released = 0, longest_wait, -inf
        self._take_occupancy()

    def add(self, frames: Sequence[int], steps: Steps) -> None:
        ledger, self._frame = self.ledger, frames[-1]
        if self.grids:
            objects.follow(ledger.records, steps, ledger.time, self.grids)
        if self.counter:
            ledger.held += [(frames[k], event) for k, event in self.counter.take(steps)]
        for k, ids in steps.ended.items():
            ledger.ended |= dict.fromkeys(ids, float(steps.times[k]))
        ledger.time = float(steps.times[-1])
        if isnan(ledger.first_time):
            ledger.first_time = float(steps.times[0])
        settled = self.counter.settled_time() if self.counter else ledger.time
        if (until := max(settled, ledger.time - self._longest_wait)) > self._released:
            self._release(until)

    def add_hole(self, start: float, end: float) -> None:
        """Nothing was seen between these times, which have not been added yet."""
        self.ledger.holes = [*self.ledger.holes[1 - MAX_HOLES :], (start, end)]

    def _release(self, until: float) -> None:
        """Give out, in order, what happened before this time."""
        ledger, self._released = self.ledger, until
        ledger.history.fit(ledger.time - ledger.first_time, *[MAX_GIVEN_BARS] * bool(self.interval))
        due = [pair for pair in ledger.held if pair[1].time < until]
        ledger.held = [pair for pair in ledger.held if pair[1].time >= until]
        for frame, event in sorted(due, key=lambda pair: pair[1].time):
            self._close_intervals(event.time)
            self._take_event(frame, event)
        self._close_intervals(min(until, ledger.time))
        for track in [track for track, time in ledger.ended.items() if time <= until]:
            self._end_object(track)

    def finish(self) -> None:
        """The tracks are over. Those who were not in the last frame have left."""
        ledger = self.ledger
        ledger.held += [(self._frame, e) for e in self.counter.end_unseen()] if self.counter else []
        ledger.ended |= {k: ledger.time for k in ledger.records if k not in ledger.ended}
        self._release(inf)
        if ledger.interval is not None:
            self._end_interval(ledger.interval)

    def totals(self) -> list[Row]:
        """A row for each line and zone, and one for each of its classes if it has several."""
        rows, known = [], self.clock.known
        for name, shape in self.shapes.items():
            assert self.counter is not None
            classes, is_zone = self.counter.classes(name), isinstance(shape, Zone)
            for label in [ALL, *classes] if len(classes) > 1 else [ALL]:
                count = self.counter.count(name, label)
                row = {"name": name, "kind": "zone" if is_zone else "line"}
                stay = {
                    "occupancy": count.occupancy,
                    "peak": count.peak,
                    "mean_dwell": known(count.mean_dwell),
                    "max_dwell": known(count.max_dwell) if count.outs else nan,
                }
                rows.append(
                    row
                    | {"class": self.class_name(label), "in": count.ins, "out": count.outs}
                    | (stay if is_zone else dict.fromkeys(stay, nan))
                    | self.speeds_of(self.ledger.totals.get(name, EITHER, label))
                    | {"in_name": shape.name_of("in"), "out_name": shape.name_of("out")}
                )
        return rows

    def movements(self) -> list[Row]:
        """A row for each origin and destination, and one for each class if there are several."""
        rows, tallies, order = [], self.ledger.movements, list(self.shapes)
        pairs = {(origin, destination) for origin, destination, *_ in tallies.rows}
        for pair in sorted(pairs, key=lambda pair: tuple(map(order.index, pair))):
            classes = tallies.classes(*pair)
            for label in [ALL, *classes] if len(classes) > 1 else [ALL]:
                tally = tallies.get(*pair, label)
                row = {"origin": pair[0], "destination": pair[1], "class": self.class_name(label)}
                times = {
                    "count": tally.count,
                    "mean_seconds": tally.seconds.mean,
                    "median_seconds": tally.seconds.percentile(50),
                }
                rows.append(row | times | self.speeds_of(tally))
        return rows

    def speeds_of(self, tally: Tally) -> Row:
        median, high = (UNITS[self.units] * tally.speeds.percentile(k) for k in (50, 85))
        return {"median_speed": median, "speed_85": high}

    def class_name(self, label: int | None) -> str:
        if label is None:
            return "all"
        return self.class_names[label] if 0 <= label < len(self.class_names) else str(label)

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"ledger": _stored_form().dump_json(self.ledger)}
        state |= {"start": self.clock.start.isoformat() if self.clock.start else ""}
        return state | {f"grid {k}": grid.cells for k, grid in enumerate(self.grids)}

    def restore(self, state: Mapping[str, Any] | None) -> None:
        """After its counter. A checkpoint of the first release has no `state` for it."""
        if state is None:
            self._take_occupancy()
            return
        self.ledger = _stored_form().validate_json(state["ledger"].item())
        self.clock = replace(self.clock, start=parsed_start(state["start"].item() or None))
        for k, grid in enumerate(self.grids):
            grid.cells[:] = state[f"grid {k}"]

    def _take_occupancy(self) -> None:
        counts = {name: self.counter.count(name) for name in self.shapes if self.counter}
        self.ledger.occupancy = {name: count.ins - count.outs for name, count in counts.items()}

    def _take_event(self, frame: int, event: Event) -> None:
        ledger, name, known = self.ledger, event.name, self.clock.known
        shape, dwell = self.shapes[name], known(event.dwell)
        movement, between_lines = ledger.routes.setdefault(event.id, Route()).add(
            event, self.shapes
        )
        if movement:
            origin, *measures = movement
            ledger.movements.add(origin, name, event.class_id, *map(known, measures))
        speed = known(event.speed if isnan(between_lines) else between_lines)
        for tallies in (ledger.totals, ledger.in_interval)[: 1 + bool(self.interval)]:
            tallies.add(name, event.direction, event.class_id, dwell, speed)
        ledger.totals.add(
            name, EITHER, event.class_id, nan, speed if isinstance(shape, Line) else nan
        )
        bar = self.clock.interval_of(event.time, ledger.history.seconds)
        ledger.history.add(name, event.direction, bar)
        ledger.occupancy[name] += 1 if event.direction == "in" else -1
        self.new["events"].append(
            {
                "frame": frame,
                "time": known(event.time),
                "name": name,
                "direction": shape.name_of(event.direction),
                "id": event.id,
                "class": self.class_name(event.class_id),
                "dwell": dwell,
                "occupancy": ledger.occupancy[name] if isinstance(shape, Zone) else nan,
                "speed": UNITS[self.units] * speed,
                "clock": self._clock_text(event.time),
            }
        )

    def _close_intervals(self, time: float) -> None:
        ledger = self.ledger
        if not self.interval or isnan(ledger.time):
            return
        if ledger.interval is None:
            ledger.interval = self.clock.interval_of(ledger.first_time, self.interval)
        now = self.clock.interval_of(time, self.interval)
        if now - ledger.interval > MAX_EMPTY_INTERVALS:
            raise InputError(
                f"The tracks span over {MAX_EMPTY_INTERVALS:,} intervals. Use a longer one."
            )
        for interval in range(ledger.interval, now):
            self._end_interval(interval)

    def _end_interval(self, interval: int) -> None:
        assert self.interval is not None
        ledger, clock = self.ledger, self.clock
        start, end = (clock.start_of(k, self.interval) for k in (interval, interval + 1))
        covered = min(end, ledger.time) - max(start, ledger.first_time)
        covered -= sum(max(min(end, b) - max(start, a), 0) for a, b in ledger.holes)
        is_unseen = covered < 1e-6 and any(a < end and start < b for a, b in ledger.holes)
        span = {"start": clock.text(start), "end": clock.text(end), "seconds": max(covered, 0.0)}
        for name, shape in self.shapes.items():
            for direction in ("in", "out"):
                for label in (ALL, *ledger.in_interval.classes(name, direction)):
                    tally = ledger.in_interval.get(name, direction, label)
                    row = {"name": name, "direction": shape.name_of(direction)}
                    row |= {"class": self.class_name(label)}
                    numbers = {"count": tally.count or (nan if is_unseen else 0)}
                    numbers |= {"mean_dwell": tally.seconds.mean}
                    self.new["intervals"].append(span | row | numbers | self.speeds_of(tally))
        ledger.interval, ledger.in_interval = interval + 1, Tallies()

    def _end_object(self, track: int) -> None:
        ledger, known = self.ledger, self.clock.known
        del ledger.ended[track]
        route, record = ledger.routes.pop(track, Route()), ledger.records.pop(track, None)
        if record is None:
            return
        median, top = record.speeds.percentile(50), record.numbers[objects.TOP_SPEED]
        if route.speeds and isnan(median):
            median, top = statistics.median(route.speeds), max(route.speeds)
        median, top = (known(min(median, top)), known(top))
        first, last = record.numbers[objects.FIRST], record.numbers[objects.LAST]
        ledger.kinds.add("", "", record.class_id, known(last - first), median)
        ledger.paths = [*ledger.paths[1 - MAX_PATHS :], (track, record.path)]
        self.new["objects"].append(
            {
                "id": track,
                "class": self.class_name(record.class_id),
                "first_time": known(first),
                "last_time": known(last),
                "path_pixels": record.length(objects.IN_PICTURE),
                "path_metres": record.length(objects.ON_GROUND),
                "median_speed": UNITS[self.units] * median,
                "top_speed": UNITS[self.units] * top,
                "origin": route.names[0] if route.names else "",
                "destination": route.last or "",
                "visited": "|".join(route.names),
                "first_clock": self._clock_text(first),
            }
        )

    def _clock_text(self, time: float) -> str:
        is_known = self.clock.start and self.clock.knows_time
        return self.clock.text(time, decimals=True) if is_known else ""
