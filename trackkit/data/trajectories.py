"""A whole result: a table with a row for each track in each frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import import_extra
from trackkit.core.files import PathLike, replacing
from trackkit.core.table import Table, extended, width_of
from trackkit.core.user_data import UserData, joined, rows_of
from trackkit.data.detections import Detections
from trackkit.data.shapes import POINT, HasShapes
from trackkit.data.tracks import DataById, People, Result, Tracks
from trackkit.geometry.camera import Camera
from trackkit.geometry.overlap import are_truncated, feet_of

VELOCITY_SECONDS, MIN_VELOCITY_SECONDS = 1.0, 0.2  # around a row, that its velocity is taken over
IS_IGNORE_REGION = "is_ignore_region"  # in `data`: the row is an unlabelled area, not an object
_LAYOUT = extended(c.RESULT_COLUMNS, {"velocity": (2,)})


@dataclass(frozen=True, eq=False)
class Rows(HasShapes):
    """What `Trajectories` and `Paths` share: parallel columns, sorted by frame.

    It indexes like an array. A row has a box, a ground position, or both.
    """

    PLACES: ClassVar[str]  # the column that every row has: "xyxy" or "xy"

    frames: Ints  # from 1
    ids: Ints
    _: KW_ONLY
    xyxy: Any = None  # (N, 4) pixels
    xy: Any = None  # (N, 2) metres
    velocity: Any = None  # (N, 2) metres a second, as the tracker measured it
    scores: Any = None  # by default 1; in ground truth, 0 marks a row that is not scored
    class_ids: Any = None  # by default 0
    embeddings: Any = None  # (N, D) of unit length, or zeros where a row has none
    times: Any = None  # seconds
    data: UserData = field(default_factory=dict)  # further columns, of any type
    class_names: Sequence[str] = ()  # by class ID, where they are known

    def __post_init__(self) -> None:
        for name, default in (("scores", 1.0), ("class_ids", 0)):
            if getattr(self, name) is None:
                object.__setattr__(self, name, np.full(len(self), default))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> Self:
        return self.replace(**rows_of(self._columns(), index), data=rows_of(self.data, index))

    @property
    def places(self) -> Floats:
        return np.asarray(getattr(self, self.PLACES))

    def of(self, track: int) -> Self:
        """One ID's rows."""
        return self[self.ids == track]

    def without_regions(self) -> Self:
        """The objects' rows: without ground truth's ignore regions."""
        return self[~self.data[IS_IGNORE_REGION]] if IS_IGNORE_REGION in self.data else self

    def within(self, area: Iterable[float]) -> Self:
        """The rows whose ground position is inside x_min, y_min, x_max, y_max."""
        low, high = np.reshape(list(area), (2, 2))
        return self[((self.xy >= low) & (self.xy <= high)).all(axis=1)]

    def replace(self, **columns: Any) -> Self:
        return replace(self, **columns)

    def with_places(self, places: Floats) -> Self:
        return self.replace(**{self.PLACES: places})

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of each in turn."""
        counts = list(map(len, parts))
        columns = joined([part._columns() for part in parts], counts)
        if "embeddings" in columns:
            np.nan_to_num(columns["embeddings"], copy=False)
        data, names = (
            joined([part.data for part in parts], counts),
            max((part.class_names for part in parts), key=len),
        )
        return cls(**columns, data=data, class_names=names)

    @classmethod
    def from_tracks(cls, results: Iterable[tuple[int, Result]]) -> Self:
        """Collect pairs of a frame number and its result, given in order of time."""
        none = np.empty(0, np.int64)
        parts: list[UserData] = [
            {"frames": none, "ids": none, "scores": np.empty(0), "class_ids": none}
            | {cls.PLACES: np.empty((0, 4 if cls.PLACES == "xyxy" else 2))}
        ]
        data: list[UserData | None] = [None]
        for frame, t in results:
            part = {"frames": np.full(len(t), frame), "ids": t.ids, "class_ids": t.class_ids}
            part |= {name: getattr(t, name).copy() for name in ("scores", cls.PLACES)}
            parts.append(
                part | {"xy": t.xy.copy(), "velocity": t.velocity} if t.is_on_ground else part
            )
            data.append(t.placed_data())
        counts = [len(part["ids"]) for part in parts]
        columns: dict[str, Any] = joined(parts, counts)
        return cls(**columns, data=joined(data, counts))

    def slices(self, frames: Iterable[int]) -> Iterator[slice]:
        """The rows of each of these frames."""
        for frame in frames:
            yield slice(*self.frames.searchsorted((frame, frame + 1)))

    def seconds(self, fps: float | None = None) -> Floats:
        """Each row's time: its own, or else by `fps`, or else NaN."""
        return np.asarray((self.frames - 1) / (fps or np.nan) if self.times is None else self.times)

    def on_ground(self, camera: Camera | None = None, fps: float | None = None) -> Self:
        """With positions and velocities: through a camera, or else from its own if it has any."""
        if (xy := self._ground(camera)) is None or (camera is None and self.velocity is not None):
            return self
        order = np.argsort(self.ids, kind="stable")
        usable = order if camera is None else order[~self._truncated(camera)[order]]
        return self.replace(xy=xy, velocity=self._velocities(xy, usable, fps))

    def by_frame(
        self,
        frames: Iterable[int],
        fps: float | None = None,
        camera: Camera | None = None,
        ended: Ints | None = None,
    ) -> Iterator[Any]:
        """Each of these frames' rows, as a tracker gives them. A camera adds the ground.

        An ID ends after its last row or, if `ended` is given, just those do, in the first frame.
        """
        order = np.lexsort((self.frames, self.ids))
        is_last = np.zeros(len(self), bool)
        is_last[order] = (np.diff(self.ids[order], append=np.inf) != 0) & (ended is None)
        columns = {"id": self.ids, "score": self.scores, "class_id": self.class_ids}
        columns[self.PLACES] = self.places
        if (placed := self.on_ground(camera, fps)).xy is not None:
            columns |= {"xy": placed.xy, "velocity": placed.velocity}
        elif POINT in self.data:
            columns["xy"] = self.data[POINT]
        gone = np.full((0 if ended is None else len(ended), width_of(_LAYOUT)), np.nan)
        gone[:, c.ID], gone[:, c.STATUS] = 0 if ended is None else ended, c.ENDED
        nothing = Table(np.empty((0, width_of(c.DETECTION_COLUMNS))), c.DETECTION_COLUMNS)
        for rows in self.slices(frames):
            table = Table(np.full((rows.stop - rows.start, width_of(_LAYOUT)), np.nan), _LAYOUT)
            table["match"] = c.FREE
            for name, values in columns.items():
                table[name] = values[rows]
            tracks = Tracks(table.data, _LAYOUT, "filtered", gone, nothing, self._by_id(rows))
            yield tracks if self.PLACES == "xyxy" else People(tracks)
            gone = table.data[is_last[rows]]
            gone[:, c.STATUS] = c.ENDED

    def save(
        self,
        path: PathLike,
        fps: float | None = None,
        camera: Camera | None = None,
        format: str | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> None:
        """Write the `format`, or the one that the suffix names. `fps` times rows that have none."""
        from trackkit.io.saving import save_rows  # the readers import this module

        save_rows(self, path, format, fps, camera, image_size)

    def to_dataframe(self) -> Any:
        """A pandas frame with the columns frame, id, x1, y1, x2, y2, score and class_id.

        Rows on the ground have x and y, timed ones have time, and `data` follows by name.
        """
        columns = {"frame": self.frames, "id": self.ids}
        for names, values in (
            ("x1 y1 x2 y2", self.xyxy),
            ("x y", self.xy),
            ("vx vy", self.velocity),
        ):
            columns |= {} if values is None else dict(zip(names.split(), values.T, strict=True))
        columns |= {"score": self.scores, "class_id": self.class_ids}
        columns |= {} if self.times is None else {"time": self.times}
        if self.class_names:
            known = dict(enumerate(self.class_names))
            columns["class_name"] = np.array([known.get(k, "") for k in self.class_ids.tolist()])
        own = {name: v if v.ndim == 1 else list(v) for name, v in self.data.items()}
        return import_extra("pandas", "frames").DataFrame(columns | own | columns)

    def plot(self, path: PathLike | None = None, camera: Camera | None = None) -> Any:
        """A Matplotlib figure of the paths: in metres if they are on the ground, else in pixels."""
        figure = import_extra("matplotlib.figure", "bench").Figure(layout="constrained")
        axes, order = figure.subplots(), np.lexsort((self.frames, self.ids))
        ground = self._ground(camera)
        points, unit = (feet_of(self.xyxy), "pixels") if ground is None else (ground, "metres")
        for rows in np.split(order, np.flatnonzero(np.diff(self.ids[order])) + 1):
            axes.plot(*points[rows].T, linewidth=1, marker=".", markevery=[-1][: len(rows)])
        axes.set(aspect="equal", xlabel=f"x, {unit}", ylabel=f"y, {unit}")
        axes.yaxis.set_inverted(ground is None)
        if path is not None:
            with replacing(path) as draft:
                figure.savefig(draft)
        return figure

    def _shape(self, name: str) -> Any:
        return self.data.get(name)

    def _columns(self) -> dict[str, Any]:
        named = ((column.name, getattr(self, column.name)) for column in fields(self))
        return {k: v for k, v in named if v is not None and k not in ("data", "class_names")}

    def _by_id(self, rows: slice) -> DataById | None:
        if not self.data:
            return None
        order = rows.start + self.ids[rows].argsort()
        return DataById(self.ids[order], rows_of(self.data, order))

    def _ground(self, camera: Camera | None) -> Floats | None:
        if camera is None or self.xyxy is None:
            return None if self.xy is None else np.asarray(self.xy)
        return camera.to_ground(feet_of(self.xyxy))

    def _truncated(self, camera: Camera) -> Any:
        if self.xyxy is None:
            return np.zeros(len(self), bool)
        return are_truncated(self.xyxy, camera.image_size)

    def _velocities(self, xy: Floats, usable: Ints, fps: float | None) -> Floats:
        """Of the `usable` rows, which are in order of ID and frame; NaN for the others."""
        seconds, ids = self.seconds(fps)[usable], self.ids[usable]
        steps = np.diff(seconds)[np.diff(ids) == 0]
        usual = np.median(steps) if len(steps) else np.nan
        reach = max(1, round(VELOCITY_SECONDS / 2 / usual)) if usual > 0 else 1
        before = np.maximum(np.arange(len(ids)) - reach, ids.searchsorted(ids))
        after = np.minimum(np.arange(len(ids)) + reach, ids.searchsorted(ids, "right") - 1)
        spans = seconds[after] - seconds[before]
        spans[spans < MIN_VELOCITY_SECONDS] = np.nan
        velocity = np.full(xy.shape, np.nan)
        velocity[usable] = (xy[usable[after]] - xy[usable[before]]) / spans[:, None]
        return velocity


@dataclass(frozen=True, eq=False)
class Trajectories(Rows):
    """A row for each box: `frames`, `ids`, `xyxy`, `scores`, `class_ids` and maybe `embeddings`.

    The columns `xy`, `times` and `data` are optional, and given by name.
    """

    PLACES = "xyxy"

    xyxy: Floats = field()
    scores: Floats = field(default=None)  # type: ignore[arg-type]
    class_ids: Ints = field(default=None)  # type: ignore[arg-type]
    embeddings: Any = None

    def detections(self, frames: Iterable[int]) -> Iterator[Any]:
        """For each of these frames, what `Tracker.update` takes: if it can be, an array."""
        if POINT in self.data:
            parts = (self[rows] for rows in self.slices(frames))
            return (
                Detections.from_points(p.data[POINT], p.scores, class_ids=p.class_ids)
                for p in parts
            )
        if self.embeddings is not None or self.data:
            parts = (self[rows] for rows in self.slices(frames))
            return (
                Detections(p.xyxy, p.scores, p.class_ids, p.embeddings, data=p.data) for p in parts
            )
        table = np.column_stack([self.xyxy, self.scores, self.class_ids])
        return (table[rows] for rows in self.slices(frames))


@dataclass(frozen=True, eq=False)
class Paths(Rows):
    """A row for each ground position: `frames`, `ids` and `xy`, (N, 2) metres.

    The columns `scores`, `class_ids`, `times` and `data` are optional, and given by name.
    """

    PLACES = "xy"

    xy: Floats = field()

    @classmethod
    def from_people(cls, results: Iterable[tuple[int, Result]]) -> Self:
        """Collect pairs of a frame number and its `People`, given in order of time."""
        return cls.from_tracks(results)

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """From rows of frame, ID, x, y, in any order."""
        table = np.reshape(np.asarray(rows, np.float64), (-1, 4))
        table = table[np.argsort(table[:, 0], kind="stable")]
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:])
