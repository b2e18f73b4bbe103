"""A run's counting, and its two files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import nan
from typing import Any

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, writing
from trackkit.counting import Counter, Event, Zone
from trackkit.io.writers import TEXT, RowWriter
from trackkit.pipeline.job import Job

_EVENT_FIELDS = {"frame": "", "time": ".4f", "name": TEXT, "direction": TEXT, "id": ""}
_EVENT_FIELDS |= {"class": TEXT, "dwell": ".2f", "occupancy": ""}
_TOTAL_FIELDS = {"name": TEXT, "kind": TEXT, "class": TEXT, "in": "", "out": "", "occupancy": ""}
_TOTAL_FIELDS |= {"peak": "", "mean_dwell": ".2f", "max_dwell": ".2f"}


class CountWriter:
    """Without `zones` it does nothing."""

    def __init__(
        self,
        job: Job,
        zones: PathLike | Counter | None,
        counts: PathLike | None,
        events: PathLike | None,
    ) -> None:
        if zones is None and (counts or events):
            raise InputError("--counts and --events need --zones FILE, with the lines and zones.")
        self.zones_file = None if isinstance(zones, Counter) else zones
        self.counter = zones if zones is None or isinstance(zones, Counter) else Counter.load(zones)
        self._totals_path, self._events_path, self._names = counts, events, job.class_names
        self._second = 1.0 if job.knows_time else nan  # so that unknown times come out empty
        self._frame = 0
        self._events: RowWriter | None = None
        self._is_watched = False  # the totals are kept up to date
        if self.counter:
            job.check_counter(self.counter)
            self.counter.end_tracks()

    @contextmanager
    def writing(self, keep: int | None) -> Iterator[dict[str, RowWriter]]:
        """Events as they come, and totals at the end. Gives the events' writer, if there is one."""
        self._is_watched = keep is not None
        with ExitStack() as stack:
            if self._events_path is not None:
                self._events = stack.enter_context(
                    RowWriter(self._events_path, _EVENT_FIELDS, keep=keep)
                )
            if self._totals_path is not None and self._is_watched:
                with writing(
                    self._totals_path,
                    True,
                    resumes=any(row["in"] + row["out"] for row in self.totals()),
                ):
                    self._save_totals()
            elif self._totals_path is not None:
                totals = stack.enter_context(RowWriter(self._totals_path, _TOTAL_FIELDS))
                stack.callback(self._write_totals, totals)
            yield {"events": self._events} if self._events else {}

    def add(self, frame: int, tracks: Any, time: float) -> None:
        if self.counter:
            self._frame, before = frame, self._is_watched and self._occupancies()
            self._write_events(self.counter.update(tracks, time), before)

    def finish(self) -> None:
        """Those who were not in the last frame have left."""
        if self.counter:
            self._write_events(self.counter.end_unseen(), self._occupancies())

    def _write_events(self, events: list[Event], occupancies_before: Any) -> None:
        if events and self._events:
            self._events.write_rows(
                (
                    self._frame,
                    time * self._second,
                    name,
                    way,
                    track,
                    self._name(label),
                    dwell * self._second,
                    occupancy,
                )
                for time, name, way, track, label, dwell, occupancy in events
            )
        if self._is_watched and (events or self._occupancies() != occupancies_before):
            self._save_totals()

    def _occupancies(self) -> list[int]:
        counter = self.counter
        return [counter.count(name).occupancy for name in counter.shapes] if counter else []

    def _save_totals(self) -> None:
        if self._totals_path is not None:
            with RowWriter(self._totals_path, _TOTAL_FIELDS) as totals:
                self._write_totals(totals)

    def _write_totals(self, totals: RowWriter) -> None:
        totals.write_rows(list(row.values()) for row in self.totals())

    def totals(self) -> list[dict[str, Any]]:
        """A row for each shape, and one for each of its classes if it has several."""
        rows = []
        for name, shape in self.counter.shapes.items() if self.counter else ():
            assert self.counter is not None
            classes = self.counter.classes(name)
            kind = "zone" if isinstance(shape, Zone) else "line"
            for label in [None, *classes] if len(classes) > 1 else [None]:
                c = self.counter.count(name, label)
                cells = (
                    c.ins,
                    c.outs,
                    c.occupancy,
                    c.peak,
                    c.mean_dwell * self._second,
                    c.max_dwell * self._second,
                )
                rows.append(
                    dict(zip(_TOTAL_FIELDS, (name, kind, self._name(label), *cells), strict=True))
                )
        return rows

    def _name(self, label: int | None) -> str:
        if label is None:
            return "all"
        return self._names[label] if 0 <= label < len(self._names) else str(label)
