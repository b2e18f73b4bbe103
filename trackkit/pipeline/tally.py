"""A run's counting, and its two files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from trackkit.counting import Counter, Zone
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.io.writers import TEXT, RowWriter

_EVENT_FIELDS = {
    "frame": "",
    "time": ".4f",
    "name": TEXT,
    "direction": TEXT,
    "id": "",
    "class": TEXT,
}
_EVENT_FIELDS |= {"dwell": ".2f", "occupancy": ""}
_TOTAL_FIELDS = {"name": TEXT, "kind": TEXT, "class": TEXT, "in": "", "out": "", "occupancy": ""}
_TOTAL_FIELDS |= {"peak": "", "mean_dwell": ".2f", "max_dwell": ".2f"}


class Tally:
    """Without `zones` it does nothing."""

    def __init__(
        self,
        zones: PathLike | Counter | None = None,
        counts: PathLike | None = None,
        events: PathLike | None = None,
        class_names: Sequence[str] = (),
    ) -> None:
        if zones is None and (counts or events):
            raise InputError("--counts and --events need --zones FILE, with the lines and zones.")
        self.file = None if isinstance(zones, Counter) else zones
        self.counter = zones if zones is None or isinstance(zones, Counter) else Counter.load(zones)
        self._totals = None if counts is None else RowWriter(counts, _TOTAL_FIELDS)
        self._events_path, self._names = events, class_names
        self.events: RowWriter | None = None

    @property
    def is_all_on_ground(self) -> bool:
        return not self.counter or all(shape.ground for shape in self.counter.shapes.values())

    @contextmanager
    def writing(self, keep: int | None) -> Iterator[dict[str, RowWriter]]:
        """Events as they come, and totals at the end. Gives the events' writer, if there is one."""
        with ExitStack() as stack:
            if self._events_path is not None:
                self.events = stack.enter_context(
                    RowWriter(self._events_path, _EVENT_FIELDS, keep=keep)
                )
            if self._totals is not None:
                totals = stack.enter_context(self._totals)
                stack.callback(
                    lambda: totals.write_rows(list(row.values()) for row in self.totals())
                )
            yield {"events": self.events} if self.events else {}

    def add(self, frame: int, tracks: Any, time: float) -> None:
        if self.counter is None:
            return
        happened = self.counter.update(tracks, time)
        if self.events and happened:
            self.events.write_rows(
                (
                    frame,
                    e.time,
                    e.name,
                    e.direction,
                    e.id,
                    self._name(e.class_id),
                    e.dwell,
                    self.counter.count(e.name).occupancy,
                )
                for e in happened
            )

    def totals(self) -> list[dict[str, Any]]:
        """A row for each shape, and one for each of its classes if it has several."""
        rows = []
        for name, shape in self.counter.shapes.items() if self.counter else ():
            assert self.counter is not None
            classes, kind = (
                self.counter.classes(name),
                "zone" if isinstance(shape, Zone) else "line",
            )
            for label in [None, *classes] if len(classes) > 1 else [None]:
                c = self.counter.count(name, label)
                cells = c.ins, c.outs, c.occupancy, c.peak, c.mean_dwell, c.max_dwell
                rows.append(
                    dict(zip(_TOTAL_FIELDS, (name, kind, self._name(label), *cells), strict=True))
                )
        return rows

    def _name(self, label: int | None) -> str:
        if label is None:
            return "all"
        return self._names[label] if 0 <= label < len(self._names) else str(label)
