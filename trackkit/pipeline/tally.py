"""A run's counting, and its two files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from trackkit.counting import Counter, Zone
from trackkit.errors import InputError
from trackkit.files import PathLike, writing
from trackkit.io.writers import TEXT, RowWriter

_EVENT_FIELDS = {"frame": "", "time": ".4f", "name": TEXT, "direction": TEXT, "id": ""}
_EVENT_FIELDS |= {"class": TEXT, "dwell": ".2f", "occupancy": ""}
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
        self._totals_path, self._events_path, self._names = counts, events, class_names
        self._events: RowWriter | None = None
        self._is_watched = False  # the totals are kept up to date
        if self.counter:
            self.counter.end_tracks()

    @property
    def is_all_on_ground(self) -> bool:
        return not self.counter or all(shape.ground for shape in self.counter.shapes.values())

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
        happened = self.counter.update(tracks, time) if self.counter else []
        if happened and self._events:
            self._events.write_rows(
                (frame, *e[:4], self._name(e.class_id), *e[5:]) for e in happened
            )
        if happened and self._is_watched:
            self._save_totals()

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
                cells = c.ins, c.outs, c.occupancy, c.peak, c.mean_dwell, c.max_dwell
                rows.append(
                    dict(zip(_TOTAL_FIELDS, (name, kind, self._name(label), *cells), strict=True))
                )
        return rows

    def _name(self, label: int | None) -> str:
        if label is None:
            return "all"
        return self._names[label] if 0 <= label < len(self._names) else str(label)
