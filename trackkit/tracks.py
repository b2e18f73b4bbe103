"""One frame's result."""

from enum import IntEnum
from typing import Any

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints
from trackkit.columns import Layout
from trackkit.table import Table


class DetectionStatus(IntEnum):
    """What became of a detection."""

    TRACKED = c.TRACKED  # it has an ID
    UNCONFIRMED = c.UNCONFIRMED  # its track needs more hits before it is reported
    LOW_SCORE = c.LOW_SCORE  # it matched no track and scored too low to start one
    INVALID = c.INVALID  # zero area, inverted, NaN or out of range
    SUPPRESSED = c.SUPPRESSED  # a part of the tracker set it aside


class Tracks(Table):
    """The tracks reported in one frame, as parallel columns. A snapshot: yours to keep or change.

    `xyxy` (N, 4), `ids`, `scores`, `class_ids` and `detection_index` have a row for each track.
    `tracks[mask]` selects rows, and `tracks["name"]` reads a component's column.

    >>> from trackkit import create_tracker
    >>> tracks = create_tracker().update([[10, 20, 50, 120, 0.9]])
    >>> tracks.ids, tracks.detection_index
    (array([1]), array([0]))
    """

    __slots__ = ("_others", "_report_box", "detections")

    def __init__(
        self, data: Floats, layout: Layout, report_box: str, others: Floats, detections: Table
    ) -> None:
        self.data = data
        self.layout = layout
        self._embeddings = None
        self._report_box = report_box
        self._others = others  # confirmed tracks that are not reported: lost, or just ended
        self.detections = detections  # as the tracker saw them, with "confidence" and embeddings

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return super().__getitem__(index)
        return self._with_rows(np.atleast_2d(self.data[index]), self._report_box)

    def __repr__(self) -> str:
        return f"Tracks(ids={self.ids.tolist()})"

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
    def velocity(self) -> Floats:
        """(N, 2) metres a second on the ground; NaN, as `xy` is, without a ground position."""
        if "velocity" not in self.layout:
            return np.full((len(self), 2), np.nan)
        return np.where(np.isnan(self.xy), np.nan, super().__getitem__("velocity"))

    @property
    def speed(self) -> Floats:
        return np.asarray(np.hypot(*self.velocity.T))

    @property
    def detection_index(self) -> Ints:
        """Each track's row in the detections passed to `update`, or -1 if it had none."""
        return self.data[:, c.MATCH].astype(np.int64)

    @property
    def is_predicted(self) -> np.ndarray[Any, np.dtype[np.bool]]:
        """Which rows had no detection in this frame."""
        return self.data[:, c.MATCH] < 0

    @property
    def lost(self) -> "Tracks":
        """Tracks that are not reported but may come back, with their predicted boxes."""
        return self._with_rows(self._others[self._others[:, c.STATUS] == c.LOST], "filtered")

    @property
    def ended_ids(self) -> Ints:
        """IDs that were given up in this frame. They are never used again."""
        return Table(self._others[self._others[:, c.STATUS] == c.ENDED], self.layout).ids

    @property
    def detection_ids(self) -> Ints:
        """For each detection passed to `update`, its track's ID, or -1."""
        return self.detections.data[:, c.ID].astype(np.int64)

    @property
    def detection_status(self) -> Ints:
        """For each detection passed to `update`, a `DetectionStatus` value."""
        return self.detections.data[:, c.STATUS].astype(np.int64)

    def _with_rows(self, data: Floats, report_box: str) -> "Tracks":
        return Tracks(data, self.layout, report_box, self._others, self.detections)
