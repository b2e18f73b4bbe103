"""A whole sequence's boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints
from trackkit.defaults import DEFAULT_FPS
from trackkit.detections import Detections
from trackkit.errors import import_extra
from trackkit.files import PathLike, replacing
from trackkit.geometry.camera import Camera
from trackkit.geometry.overlap import feet_of
from trackkit.io.writers import TrackWriter
from trackkit.table import Table, extended, width_of
from trackkit.tracks import Tracks


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Parallel columns with a row for each box, sorted by frame. Indexes like an array."""

    frames: Ints  # from 1
    ids: Ints
    xyxy: Floats
    scores: Floats  # in ground truth, 0 marks a box that is not scored
    class_ids: Ints
    embeddings: Any = None  # (N, D) of unit length, or zeros where a box has none

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> Self:
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        return type(self)(**{k: v[index] for k, v in columns.items() if v is not None})

    def of(self, track: int) -> Self:
        """One ID's boxes."""
        return self[self.ids == track]

    def replace(self, **columns: Any) -> Self:
        return replace(self, **columns)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of each in turn."""
        columns = [np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[:-1]]
        looks = [part.embeddings for part in parts if part.embeddings is not None]
        if looks:
            has_looks = np.repeat(
                [p.embeddings is not None for p in parts], [len(p) for p in parts]
            )
            columns.append(np.zeros((len(has_looks), looks[0].shape[1]), looks[0].dtype))
            columns[-1][has_looks] = np.concatenate(looks)
        return cls(*columns)

    def slices(self, frames: Iterable[int]) -> Iterator[slice]:
        """The rows of each of these frames."""
        for frame in frames:
            yield slice(*self.frames.searchsorted((frame, frame + 1)))

    def detections(self, frames: Iterable[int]) -> Iterator[Any]:
        """For each of these frames, what `Tracker.update` takes: without embeddings, an array."""
        if self.embeddings is not None:
            parts = (self[rows] for rows in self.slices(frames))
            return (Detections(p.xyxy, p.scores, p.class_ids, p.embeddings) for p in parts)
        table = np.column_stack([self.xyxy, self.scores, self.class_ids])
        return (table[rows] for rows in self.slices(frames))

    @classmethod
    def from_tracks(cls, results: Iterable[tuple[int, Tracks]]) -> Self:
        """Collect pairs of a frame number and its result, given in order of time."""
        none = np.empty(0, np.int64)
        parts = [(none, none, np.empty((0, 4)), np.empty(0), none)]
        for frame, t in results:
            parts.append(
                (np.full(len(t), frame), t.ids, t.xyxy.copy(), t.scores.copy(), t.class_ids)
            )
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def by_frame(
        self, frames: Iterable[int], fps: float, camera: Camera | None = None
    ) -> Iterator[Tracks]:
        """Each of these frames' rows, as a tracker gives them. A camera adds the ground."""
        layout = extended(c.RESULT_COLUMNS, {"velocity": (2,)})
        order = np.lexsort((self.frames, self.ids))
        is_last = np.ones(len(self), bool)
        is_last[order[:-1]] = np.diff(self.ids[order]) != 0
        ground = None if camera is None else self._on_ground(camera, order, fps)
        ended = np.empty((0, width_of(layout)))
        nothing = Table(np.empty((0, width_of(c.DETECTION_COLUMNS))), c.DETECTION_COLUMNS)
        for rows in self.slices(frames):
            data = np.full((rows.stop - rows.start, width_of(layout)), np.nan)
            tracks = Tracks(data, layout, "filtered", ended, nothing)
            tracks["xyxy"], tracks["id"], tracks["match"] = self.xyxy[rows], self.ids[rows], c.FREE
            tracks["score"], tracks["class_id"] = self.scores[rows], self.class_ids[rows]
            if ground is not None:
                tracks["xy"], tracks["velocity"] = ground[0][rows], ground[1][rows]
            yield tracks
            ended = data[is_last[rows]]
            ended[:, c.STATUS] = c.ENDED

    def _on_ground(self, camera: Camera, order: Ints, fps: float) -> tuple[Floats, Floats]:
        """Positions, and velocities over the second around each row."""
        xy, ids = camera.to_ground(feet_of(self.xyxy)), self.ids[order]
        reach, places = max(1, round(fps / 2)), np.arange(len(self))
        before = order[np.maximum(places - reach, ids.searchsorted(ids))]
        after = order[np.minimum(places + reach, ids.searchsorted(ids, "right") - 1)]
        velocity = np.empty_like(xy)
        steps = np.maximum(self.frames[after] - self.frames[before], 1)
        velocity[order] = (xy[after] - xy[before]) * fps / steps[:, None]
        return xy, velocity

    def save(self, path: PathLike, fps: float = DEFAULT_FPS, camera: Camera | None = None) -> None:
        """Write MOTChallenge text, .csv or .jsonl. `fps` sets the last two's time column."""
        frames = np.unique(self.frames).tolist()
        with TrackWriter(path, on_ground=camera is not None) as writer:
            for frame, tracks in zip(frames, self.by_frame(frames, fps, camera), strict=True):
                writer.write(frame, tracks, (frame - 1) / fps)

    def to_dataframe(self) -> Any:
        """A pandas frame with the columns frame, id, x1, y1, x2, y2, score and class_id."""
        sides = dict(zip(("x1", "y1", "x2", "y2"), self.xyxy.T, strict=True))
        columns = {"frame": self.frames, "id": self.ids, **sides, "score": self.scores}
        return import_extra("pandas", "frames").DataFrame(columns | {"class_id": self.class_ids})

    def plot(self, path: PathLike | None = None, camera: Camera | None = None) -> Any:
        """A Matplotlib figure of the feet's paths, in pixels or, with a camera, in metres."""
        figure = import_extra("matplotlib.figure", "bench").Figure(layout="constrained")
        axes, order = figure.subplots(), np.lexsort((self.frames, self.ids))
        feet = feet_of(self.xyxy) if camera is None else camera.to_ground(feet_of(self.xyxy))
        for rows in np.split(order, np.flatnonzero(np.diff(self.ids[order])) + 1):
            axes.plot(*feet[rows].T, linewidth=1)
        unit = "pixels" if camera is None else "metres"
        axes.set(aspect="equal", xlabel=f"x, {unit}", ylabel=f"y, {unit}")
        axes.yaxis.set_inverted(camera is None)
        if path is not None:
            with replacing(path) as draft:
                figure.savefig(draft)
        return figure
