"""One frame's result, for one camera and across cameras."""

from collections.abc import Mapping
from copy import copy
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.columns import Layout
from trackkit.core.errors import unknown_name
from trackkit.core.files import PathLike
from trackkit.core.table import Table
from trackkit.core.user_data import UserData, rows_of
from trackkit.data.shapes import POINT, ROTATED, HasShapes

if TYPE_CHECKING:
    from trackkit.data.trajectories import Rows


class DetectionStatus(IntEnum):
    """What became of a detection."""

    TRACKED = c.TRACKED  # it has an ID
    UNCONFIRMED = c.UNCONFIRMED  # its track needs more hits before it is reported
    LOW_SCORE = c.LOW_SCORE  # it matched no track and scored too low to start one
    INVALID = c.INVALID  # zero area, inverted, NaN or out of range
    SUPPRESSED = c.SUPPRESSED  # a part of the tracker set it aside


class DataById(NamedTuple):
    ids: Ints  # sorted
    data: UserData


class Result(Table):
    """What `Tracks` and `People` share: parallel columns with a row for each reported track."""

    __slots__ = ("_by_id", "_others", "detections")
    _by_id: DataById | None
    _others: Floats  # confirmed tracks that are not reported: lost, or just ended
    detections: Table  # as the tracker saw them, with "confidence" and embeddings

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return super().__getitem__(index)
        return self._with_rows(np.atleast_2d(self.data[index]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(ids={self.ids.tolist()})"

    @property
    def is_on_ground(self) -> bool:
        """Whether its tracker gives positions and velocities in metres."""
        return "velocity" in self.layout

    @property
    def velocity(self) -> Floats:
        """(N, 2) metres a second on the ground; NaN until it has been measured."""
        if not self.is_on_ground:
            return np.full((len(self), 2), np.nan)
        return np.where(np.isnan(self.xy), np.nan, super().__getitem__("velocity"))

    @property
    def speed(self) -> Floats:
        return np.asarray(np.hypot(*self.velocity.T))

    @property
    def is_predicted(self) -> np.ndarray[Any, np.dtype[np.bool]]:
        """Which rows had no detection in this frame."""
        return self.data[:, c.MATCH] < 0

    @property
    def lost(self) -> Self:
        """Tracks that are not reported but may come back, at their predicted places."""
        return self._with_rows(self._others[self._others[:, c.STATUS] == c.LOST], True)

    @property
    def ended_ids(self) -> Ints:
        """IDs that were given up in this frame. They are never used again."""
        return Table(self._others[self._others[:, c.STATUS] == c.ENDED], self.layout).ids

    def to_dataframe(self, frame: int = 1) -> Any:
        """As a whole result of this one frame gives it."""
        return self._as_rows(frame).to_dataframe()

    def save(self, path: PathLike, frame: int = 1) -> None:
        """Write a file of this one frame."""
        self._as_rows(frame).save(path)

    def plot(self, path: PathLike | None = None) -> Any:
        """A Matplotlib figure of where the tracks are."""
        return self._as_rows(1).plot(path)

    def placed_data(self) -> UserData:
        return self.user_data or {}

    def _as_rows(self, frame: int) -> "Rows":
        from trackkit.data.trajectories import Paths, Trajectories  # which import this module

        return (Paths if isinstance(self, People) else Trajectories).from_tracks([(frame, self)])

    def _with_rows(self, data: Floats, are_lost: bool = False) -> Self:
        raise NotImplementedError

    def _look_up_user_data(self) -> UserData | None:
        by_id = self._by_id
        return by_id and rows_of(by_id.data, by_id.ids.searchsorted(self.ids))


class Tracks(Result, HasShapes):
    """The tracks reported in one frame, as parallel columns. A snapshot: yours to keep or change.

    `xyxy` (N, 4), `ids`, `scores`, `class_ids` and `detection_index` have a row for each track.
    `tracks[mask]` selects rows, and `tracks["name"]` reads a component's column, or the
    detections' own `data`.

    >>> from trackkit import create_tracker
    >>> tracks = create_tracker().update([[10, 20, 50, 120, 0.9]])
    >>> tracks.ids, tracks.detection_index
    (array([1]), array([0]))
    """

    __slots__ = ("_report_box",)

    def __init__(
        self,
        data: Floats,
        layout: Layout,
        report_box: str,
        others: Floats,
        detections: Table,
        by_id: DataById | None = None,
    ) -> None:
        self.data, self.layout, self._embeddings = data, layout, None
        self._others, self.detections, self._by_id = others, detections, by_id
        self._report_box, self.user_data = report_box, by_id and self._look_up_user_data()

    @property
    def xyxy(self) -> Floats:
        """The box the recipe reports: the filtered one, the detector's, or midway between."""
        if self._report_box == "filtered":
            return super().xyxy
        seen = self.data[:, c.SEEN_X1 : c.SEEN_Y2 + 1]
        return seen if self._report_box == "detection" else 0.5 * (seen + super().xyxy)

    @property
    def filtered_xyxy(self) -> Floats:
        """The motion model's box; a prediction where `detection_index` is -1."""
        return super().xyxy

    @property
    def detection_xyxy(self) -> Floats:
        """The detector's box; NaN where `detection_index` is -1."""
        return np.where(self.is_predicted[:, None], np.nan, super().__getitem__("seen_xyxy"))

    @property
    def detection_index(self) -> Ints:
        """Each track's row in the detections passed to `update`, or -1 if it had none."""
        return self.data[:, c.MATCH].astype(np.int64)

    @property
    def detection_ids(self) -> Ints:
        """For each detection passed to `update`, its track's ID, or -1."""
        return self.detections.data[:, c.ID].astype(np.int64)

    @property
    def detection_status(self) -> Ints:
        """For each detection passed to `update`, a `DetectionStatus` value."""
        return self.detections.data[:, c.STATUS].astype(np.int64)

    def _shape(self, name: str) -> Any:
        return self.placed_data().get(name)

    def placed_data(self) -> UserData:
        """Its `data`, with rotated boxes and points at the centres of the reported boxes."""
        data = self.user_data or {}
        for name in data.keys() & {ROTATED, POINT}:
            boxes = self.xyxy
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            data = data | {name: np.hstack([centres, data[name][:, 2:]])}
        return data

    def _with_rows(self, data: Floats, are_lost: bool = False) -> Self:
        box = "filtered" if are_lost else self._report_box
        return type(self)(data, self.layout, box, self._others, self.detections, self._by_id)


class People(Result):
    """The tracks reported in one step across cameras, in order of ID.

    `ids`, `xy` and `velocity` (N, 2), `scores` and `class_ids` have a row for each. `people[mask]`
    selects rows, and `people["name"]` reads a column.
    """

    __slots__ = ("detection_ids",)

    def __init__(self, tracks: Result, detection_ids: Mapping[str, Ints] | None = None) -> None:
        self.data, self.layout = tracks.data[tracks.data[:, c.ID].argsort()], tracks.layout
        self._others, self.detections = tracks._others, tracks.detections
        self._embeddings, self._by_id = None, tracks._by_id
        self.user_data = self._look_up_user_data()
        # For each camera in this step, the ID of each of its detections, or -1.
        self.detection_ids: Mapping[str, Ints] = detection_ids or {}

    def detection_index(self, camera: str) -> Ints:
        """Each person's row in that camera's detections, or -1."""
        if camera not in self.detection_ids:
            raise unknown_name("camera in this step", camera, self.detection_ids)
        rows = {track: row for row, track in enumerate(self.detection_ids[camera].tolist())}
        return np.array([rows.get(track, -1) for track in self.ids.tolist()], np.int64)

    def _with_rows(self, data: Floats, are_lost: bool = False) -> Self:
        chosen = copy(self)
        chosen.data = data
        chosen.user_data = chosen._look_up_user_data()
        return chosen
