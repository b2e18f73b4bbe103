"""Counts, kept up to date from each frame's tracks."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from math import inf, nan, nextafter
from typing import Any, NamedTuple, Self

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.counting import sides
from trackkit.counting.shapes import Line, Shape, Zone, check_distances, read_shapes
from trackkit.counting.steps import Steps
from trackkit.geometry.overlap import feet_of

BOX_MARGIN, GROUND_MARGIN = 0.25, 0.2  # box widths, and metres; a sway is less than this
LATEST_ENTRY = 10.0  # seconds by which an entry may be confirmed late, and still raise the peak


class Event(NamedTuple):
    time: float  # when the track changed sides; it is reported a few frames later
    name: str
    direction: str  # "in" or "out"
    id: int
    class_id: int
    dwell: float  # seconds in the zone, on leaving one; else NaN
    occupancy: int  # when it is reported
    speed: float  # metres a second; NaN if it is not known


@dataclass
class Count:
    """Of one shape, for one class or for all. Peak and dwell are for zones."""

    ins: int = 0
    outs: int = 0
    peak: int = 0
    total_dwell: float = 0.0  # over the visits that have ended
    max_dwell: float = 0.0
    unseen: int = 0  # visitors who were last seen inside, and may yet be found there again
    visits: int = 0  # that have ended

    @property
    def occupancy(self) -> int:
        """Who is in a zone now; for a line, in less out."""
        return self.ins - self.outs - self.unseen

    @property
    def mean_dwell(self) -> float:
        """NaN until a visit has ended, and for a line."""
        return self.total_dwell / self.visits if self.visits else nan


class Counter:
    """Counts crossings of lines, and who is in zones. Call `update` on every frame.

    Args:
        shapes: each `Line` or `Zone`, by name.
        min_frames: that a track must stay on the other side for.
        fps: the time step when `update` gets no timestamp.
    """

    def __init__(
        self, shapes: Mapping[str, Shape], min_frames: int = 3, fps: float = DEFAULT_FPS
    ) -> None:
        for name, shape in shapes.items():
            if not isinstance(shape, Line | Zone):
                raise InputError(f"{name!r} must be a Line or a Zone.")
        self.shapes, self._min_frames, self._fps = dict(shapes), int(min_frames), fps
        check_distances(shapes)
        self._names = list(shapes)
        self._points = [np.array(shape.points) for shape in self.shapes.values()]
        self._counts: dict[str, dict[int | None, Count]] = {
            name: {None: Count()} for name in shapes
        }
        self._states: dict[int, Floats] = {}  # by ID, a row for each shape
        self._classes: dict[tuple[str, int], int] = {}  # that each visitor entered as
        self._last_seen: dict[int, tuple[float, int]] = {}  # time and class
        self._unseen: set[tuple[str, int]] = set()  # the visitors who were not in the last frame
        # By zone, the recent visits that have ended: their start, end and class.
        self._visits: dict[str, list[list[float]]] = {name: [] for name in shapes}
        self._time = -1 / fps

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """From a TOML file of lines and zones."""
        return cls(read_shapes(path), **options)

    def count(self, name: str, class_id: int | None = None) -> Count:
        if name not in self.shapes:
            raise unknown_name("line or zone", name, self.shapes)
        return self._counts[name].get(class_id) or Count()

    def classes(self, name: str) -> list[int]:
        return sorted(k for k in self._counts[name] if k is not None)

    def update(self, tracks: Any, timestamp: float | None = None) -> list[Event]:
        """Take a frame's `Tracks`, or a step's `People`. Returns what happened."""
        time = self._time + 1 / self._fps if timestamp is None else float(timestamp)
        return [event for _, event in self.take(Steps.of(tracks, time))]

    def take(self, steps: Steps) -> list[tuple[int, Event]]:
        """`update` for many steps at once. Each event comes with the step that confirmed it."""
        (ids, slots), clock = steps.tracks, steps.clock(self._time)
        blank = np.zeros((len(self.shapes), sides.WIDTH))
        states = np.array([self._states.get(k, blank) for k in ids]).reshape(len(ids), *blank.shape)
        changes: dict[int, list[tuple[Any, ...]]] = {}  # by step
        for k, (name, shape) in enumerate(self.shapes.items()):
            spots, turn = _spots(name, shape, steps), -1.0 if shape.ground else 1.0
            column, found = np.ascontiguousarray(states[:, k]), np.zeros((len(slots), 3))
            rules = self._points[k], turn, self._min_frames
            sides.observe(column, slots, spots, clock, steps.speeds, *rules, found)
            states[:, k], rows = column, np.flatnonzero(found[:, 0])
            rows = rows[found[rows, 0].argsort(kind="stable")]  # out before in
            columns = steps.row_steps, steps.ids, steps.class_ids, found
            for step, track, label, change in zip(
                *(c[rows].tolist() for c in columns), strict=True
            ):
                changes.setdefault(step, []).append((k, track, label, *change))
        self._states.update(zip(ids, map(np.copy, states), strict=True))
        last_rows = np.zeros(len(ids), np.int64)
        last_rows[slots] = np.arange(len(slots))
        seen = zip(clock[last_rows, 0].tolist(), steps.class_ids[last_rows].tolist(), strict=True)
        self._last_seen.update(zip(ids, seen, strict=True))

        events, changed = list[tuple[int, Event]](), set[str]()
        for step in sorted({*changes, *steps.ended, len(steps.times) - 1}):
            present = set(steps.ids[steps.bounds[step] : steps.bounds[step + 1]].tolist())
            changed |= {zone for zone, _ in self._note_unseen(present)}
            events += [(step, e) for track in steps.ended.get(step, ()) for e in self._end(track)]
            events += [(step, self._record(*change)) for change in changes.get(step, ())]
        self._time = float(steps.times[-1])
        for name in changed | {event.name for _, event in events}:
            if isinstance(self.shapes[name], Zone):
                self._raise_peaks(name)
        return events

    def settled_time(self) -> float:
        """No event that is still to come happened before this."""
        states = np.reshape(list(self._states.values()), (-1, sides.WIDTH))
        is_changing = states[:, sides.SIDE] != states[:, sides.LAST_SIDE]
        hidden = (self._last_seen[track][0] for _, track in self._unseen)
        return float(min([self._time, *hidden, *states[is_changing, sides.CHANGED_AT]]))

    def end_unseen(self) -> list[Event]:
        """End the tracks that were not in the last frame, as when the video is over."""
        unseen = [track for track, (time, _) in self._last_seen.items() if time < self._time]
        return [event for track in unseen for event in self._end(track)]

    def end_tracks(self) -> list[Event]:
        """End every track, as before another video, whose IDs will mean other objects."""
        events = [event for track in list(self._states) for event in self._end(track)]
        self._visits = {name: [] for name in self.shapes}
        return events

    def state(self) -> dict[str, Any]:
        """Everything counted so far, as JSON can hold it."""
        return {
            "time": self._time,
            "counts": {
                n: [[k, *astuple(c)] for k, c in by.items()] for n, by in self._counts.items()
            },
            "tracks": [
                [k, *self._last_seen[k], _for_json(rows)] for k, rows in self._states.items()
            ],
            "classes": [[*key, label] for key, label in self._classes.items()],
            "unseen": sorted(self._unseen),
            "visits": {name: list(visits) for name, visits in self._visits.items()},
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Carry on from the `state` of a counter with these shapes."""
        self._counts = {n: {k: Count(*c) for k, *c in state["counts"][n]} for n in self.shapes}
        for name, counts in self._counts.items():
            for count in counts.values():  # the first release did not store this
                count.visits = count.outs * isinstance(self.shapes[name], Zone)
        self._states = {k: _stored_state(rows, seen) for k, seen, _, rows in state["tracks"]}
        self._last_seen = {k: (time, label) for k, time, label, _ in state["tracks"]}
        self._classes = {(name, k): label for name, k, label in state["classes"]}
        self._unseen = {(name, k) for name, k in state.get("unseen", ())}
        self._visits = {name: list(state.get("visits", {}).get(name, ())) for name in self.shapes}
        self._time = state["time"]

    def _note_unseen(self, ids: set[int]) -> set[tuple[str, int]]:
        """Take the visitors who are not among `ids` out of the occupancy. Returns those back."""
        unseen = {visitor for visitor in self._classes if visitor[1] not in ids}
        returned = self._unseen - unseen
        for visitor in unseen ^ self._unseen:
            self._toggle_unseen(visitor)
        return returned

    def _toggle_unseen(self, visitor: tuple[str, int]) -> None:
        self._unseen ^= {visitor}
        for key in (None, self._classes[visitor]):
            self._counts[visitor[0]][key].unseen += 1 if visitor in self._unseen else -1

    def _raise_peaks(self, name: str) -> None:
        """From the visits' spans, since a visitor who is found again was there all along."""
        spans, horizon, k = [], self._time - LATEST_ENTRY, list(self.shapes).index(name)
        for (zone, track), label in self._classes.items():
            if zone == name:
                state, seen = self._states[track][k], self._last_seen[track][0]
                is_inside = state[sides.LAST_SIDE] == sides.IN
                end = nextafter(seen, inf) if is_inside else state[sides.CHANGED_AT]
                spans.append([state[sides.SINCE], end, label])
                horizon = min(horizon, seen)
        starts, ends, labels = np.reshape(spans + self._visits[name], (-1, 3)).T
        for key, count in self._counts[name].items():
            chosen = np.full(len(labels), True) if key is None else labels == key
            entries = np.sort(starts[chosen])
            gone = np.sort(ends[chosen]).searchsorted(entries, "right")
            count.peak = int((np.arange(1, len(entries) + 1) - gone).max(initial=count.peak))
        self._visits[name] = [visit for visit in self._visits[name] if visit[1] > horizon]

    def _end(self, track: int) -> Iterator[Event]:
        """A track that ends leaves its zones, and completes a crossing that it was well into."""
        if track not in self._states:
            return
        time, label = self._last_seen.pop(track)
        for k, (shape, state) in enumerate(
            zip(self.shapes.values(), self._states[track], strict=True)
        ):
            side, is_changing = state[sides.SIDE], state[sides.SIDE] != state[sides.LAST_SIDE]
            change = (state[sides.CHANGED_AT], state[sides.SPEED]) if is_changing else (time, nan)
            is_well_across = is_changing and state[sides.IS_THROUGH] and state[sides.DEPTH] >= 2
            if side == sides.IN if isinstance(shape, Zone) else is_well_across:
                yield self._record(k, track, label, -side, *map(float, change))
        del self._states[track]

    def _record(
        self, k: int, track: int, label: int, side: float, time: float, speed: float
    ) -> Event:
        """`k` is the shape's place."""
        name, state, dwell = self._names[k], self._states[track][k], nan
        is_zone = isinstance(self.shapes[name], Zone)
        if is_zone and side == sides.IN:
            state[sides.SINCE], self._classes[name, track] = time, label
        elif is_zone:
            if (name, track) in self._unseen:
                self._toggle_unseen((name, track))
            dwell, label = time - float(state[sides.SINCE]), self._classes.pop((name, track))
            self._visits[name].append([float(state[sides.SINCE]), time, label])
        for key in (None, label):
            count = self._counts[name].setdefault(key, Count())
            count.ins += int(side == sides.IN)
            count.outs += int(side == sides.OUT)
            if dwell >= 0:
                count.total_dwell += dwell
                count.max_dwell = max(count.max_dwell, dwell)
                count.visits += 1
        direction = "in" if side == sides.IN else "out"
        return Event(time, name, direction, track, label, dwell, self.count(name).occupancy, speed)


def spots_of(steps: Steps, ground: bool, anchor: str = "feet") -> Floats:
    """(N, 3): where each row is, and how far it may sway."""
    if ground:
        assert steps.xy is not None
        return np.column_stack([steps.xy, np.full(len(steps.xy), GROUND_MARGIN)])
    xyxy = steps.xyxy
    assert xyxy is not None
    spots = feet_of(xyxy) if anchor == "feet" else (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return np.column_stack([spots, BOX_MARGIN * np.maximum(xyxy[:, 2] - xyxy[:, 0], 1e-6)])


def _spots(name: str, shape: Shape, steps: Steps) -> Floats:
    if shape.ground and steps.xy is None:
        raise InputError(f"{name!r} is on the ground, so the tracker needs a camera.")
    if not shape.ground and steps.xyxy is None:
        raise InputError(f"{name!r} is in pixels; across cameras it needs `ground = true`.")
    return spots_of(steps, shape.ground, shape.anchor)


def _for_json(state: Floats) -> Any:
    return np.where(np.isnan(state), None, state).tolist()  # type: ignore[call-overload]


def _stored_state(rows: Any, seen_at: float) -> Floats:
    """The first release's had neither the time nor the speed."""
    state = np.array([[*row, None][: sides.WIDTH] for row in rows], np.float64)
    state = state.reshape(len(rows), sides.WIDTH)
    state[:, sides.SEEN_AT] = seen_at
    return state
