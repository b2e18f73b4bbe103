"""`stride="auto"`: which frames the detector must see."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import Any

import cv2
import numpy as np
from pydantic import PositiveFloat
from scipy.spatial import KDTree

from trackkit.core.arrays import Floats, Image
from trackkit.core.part import Part
from trackkit.data.detections import as_detections
from trackkit.data.tracks import People, Result
from trackkit.geometry.overlap import iou_matrix
from trackkit.io.pictures import CELL, changed_cells
from trackkit.pipeline.synchronizing import Moment

BOX, ID, VELOCITY = slice(4), 4, slice(5, 7)  # the columns of a camera's last boxes


class Pace(Part):
    """How long the detector may rest. Distances are in each box's own sizes."""

    empty_seconds: PositiveFloat = 5.0  # while nothing changes, and nothing is tracked
    still_seconds: PositiveFloat = 1.0  # while nothing changes
    moving_seconds: PositiveFloat = 0.23  # while anything does
    max_travel: PositiveFloat = 1.0  # of any object between two detections
    max_closing: PositiveFloat = 0.7  # of two objects that are about to overlap
    max_error: PositiveFloat = 0.7  # of a prediction at constant velocity
    max_growth: PositiveFloat = 0.25  # of a box's log size; an object that comes nearer speeds up
    newcomer_confidence: float = 0.6  # of a box without an ID that is worth following
    newcomer_growth: PositiveFloat = 1.0  # a rest, over the age of the newest object
    restless_seconds: PositiveFloat = 2.0  # for which a change in the same place is no news
    restless_share: float = 0.1  # of the picture, above which no change is news
    spare_looks: PositiveFloat = 10.0  # frames in a row that may be spent on unexplained changes
    spare_share: PositiveFloat = 0.02  # of the frames, at which those are earned back


class Watch:
    """One camera's picture and boxes when it was last detected, and what follows from them."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self.time, self.rest, self.newest, self.looks = -inf, 0.0, -inf, pace.spare_looks
        self.boxes: Floats = np.empty((0, VELOCITY.stop))
        self.thumbnail: Any = np.empty((0, 0, 3), np.uint8)
        self.changed_at: Any = np.empty((0, 0), np.float64)  # by cell
        self.expected: Any = np.empty((0, 0), bool)  # the cells in which a change is no news

    def wants(self, time: float, thumbnail: Image | None) -> bool:
        """`time` is half a frame after the picture's, so that rests round to the nearest."""
        pace, rested = self._pace, time - self.time
        if rested >= self.rest:
            return True
        if thumbnail is None or thumbnail.shape != self.thumbnail.shape:
            return rested >= pace.moving_seconds
        self.looks = min(self.looks + pace.spare_share, pace.spare_looks)
        may_look = self.looks >= 1 and not self.expected.all()
        if not (may_look or rested >= pace.moving_seconds):
            return False
        changed = changed_cells(self.thumbnail, thumbnail)
        if may_look and (changed & ~self.expected).any():
            self.looks -= 1
            return True
        return bool(rested >= pace.moving_seconds and changed.any())

    def see(self, time: float, thumbnail: Image | None, boxes: Floats, is_sure: Any) -> None:
        """Take in a detected frame. `boxes` has x1, y1, x2, y2 and the ID, or -1."""
        pace, seconds, before = self._pace, time - self.time, self.boxes
        boxes = np.column_stack([boxes, np.full((len(boxes), 2), np.nan)])
        _, now, then = np.intersect1d(boxes[:, ID], before[:, ID], return_indices=True)
        now, then = (rows[boxes[now, ID] > 0] for rows in (now, then))
        steps = _centres(boxes[now]) - _centres(before[then])
        boxes[now, VELOCITY] = steps / max(seconds, 1e-6)

        is_new = is_sure & np.isnan(boxes[:, VELOCITY.start])
        is_new &= iou_matrix(boxes[:, BOX], before[:, BOX]).max(axis=1, initial=0) == 0
        if is_new.any():
            self.newest, self.looks = time, pace.spare_looks
        errors = (steps - before[then, VELOCITY] * seconds) / _sizes(boxes[now])
        error = np.nan_to_num(np.hypot(*errors.T))[is_sure[now]].max(initial=0)
        ratios = _sizes(boxes[now]) / _sizes(before[then])
        growth = np.abs(np.log(ratios)).min(axis=1)[is_sure[now]].max(initial=0)
        self.rest = min(
            pace.still_seconds if is_sure.any() or (boxes[:, ID] > 0).any() else pace.empty_seconds,
            pace.newcomer_growth * (time - self.newest),
            seconds / max(error / pace.max_error, growth / pace.max_growth, 1e-9),
            self._rest_by_motion(boxes[now[is_sure[now]]]),
        )
        self.time, self.boxes = time, boxes
        if thumbnail is not None:
            self._note_changes(thumbnail)

    def _rest_by_motion(self, boxes: Floats) -> float:
        pace, sizes, velocities = self._pace, _sizes(boxes), boxes[:, VELOCITY]
        rates = np.hypot(*(velocities / sizes).T) / pace.max_travel
        if len(boxes) > 1:
            ahead = _centres(boxes) + velocities * pace.moving_seconds
            scaled = ahead / np.median(sizes, axis=0)
            nearest = np.ravel(KDTree(scaled).query(scaled, k=[2])[1])
            reach = (sizes + sizes[nearest]) / 2
            will_overlap = (np.abs(ahead - ahead[nearest]) < reach).all(axis=1)
            closing = np.hypot(*((velocities - velocities[nearest]) / reach).T)
            rates = np.maximum(rates, will_overlap * closing / pace.max_closing)
        return 1 / max(float(rates.max(initial=0)), 1e-9)

    def _note_changes(self, thumbnail: Image) -> None:
        if thumbnail.shape == self.thumbnail.shape:
            self.changed_at[changed_cells(self.thumbnail, thumbnail)] = self.time
        else:
            self.changed_at = np.full(thumbnail.shape[:2], -inf)
        expected = (self.time - self.changed_at < self._pace.restless_seconds).astype(np.uint8)
        is_restless = expected.mean() > self._pace.restless_share
        boxes = self.boxes[self.boxes[:, ID] > 0]
        reach = (0.5 + self._pace.max_travel) * _sizes(boxes)
        corners = np.hstack([_centres(boxes) - reach, _centres(boxes) + reach]) / CELL
        for x1, y1, x2, y2 in corners.clip(-1, 1e5).astype(int).tolist():
            cv2.rectangle(expected, (x1, y1), (x2, y2), 1, cv2.FILLED)
        self.thumbnail, self.expected = thumbnail, (expected > 0) | is_restless


class Scheduler:
    """A site's cameras are detected together, as soon as one of them needs it."""

    def __init__(self, names: Iterable[str], fps: float, pace: Pace | None = None) -> None:
        self._pace, self._half_frame = pace or Pace(), 0.5 / fps
        self._watches = {name: Watch(self._pace) for name in names}
        self._owed: set[str] = set()  # the cameras whose next frames are due
        self.booked = 0  # the number of a later moment that is due, whatever happens

    def due(self, moment: Moment) -> set[str]:
        """The cameras that must be detected in this moment."""
        if moment.number == self.booked or any(
            self._watches[name].wants(shot.time + self._half_frame, shot.thumbnail)
            for name, shot in moment.shots.items()
            if name not in self._owed
        ):
            self._owed = set(self._watches)
        due, self._owed = self._owed & moment.shots.keys(), self._owed - moment.shots.keys()
        return due

    def next_time(self, moment: Moment) -> float | None:
        """When the detection after this moment's will be due, if things are moving steadily."""
        watches, longest = [self._watches[name] for name in moment.shots], self._pace.moving_seconds
        is_moving = any(
            moment.time - watch.time < longest + self._half_frame and (watch.boxes[:, ID] > 0).any()
            for watch in watches
        )
        if self.booked >= moment.number or not is_moving:
            return None
        return moment.time + min(longest, *(watch.rest for watch in watches)) - self._half_frame

    def observe(self, moment: Moment, found: Mapping[str, Any], tracks: Result) -> None:
        """Take in what was `found` in a moment, and what the tracker made of it."""
        for name, detections in found.items():
            boxes, shot = as_detections(detections), moment.shots[name]
            if isinstance(tracks, People):
                ids, confidence = tracks.detection_ids[name], boxes.scores
            else:
                ids, confidence = tracks.detections.ids, tracks.detections["confidence"]
            rows = np.column_stack([boxes.xyxy, ids])
            usable = np.isfinite(rows).all(axis=1) & (_sizes(rows) > 0).all(axis=1)
            is_sure = confidence[usable] >= self._pace.newcomer_confidence
            self._watches[name].see(shot.time, shot.thumbnail, rows[usable], is_sure)

    def state(self) -> dict[str, Any]:
        state = {"owed": [name in self._owed for name in self._watches], "booked": self.booked}
        for k, watch in enumerate(self._watches.values()):
            state |= {f"{k}/{name}": v for name, v in vars(watch).items() if name[0] != "_"}
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        self._owed = {name for name, owed in zip(self._watches, state["owed"], strict=True) if owed}
        self.booked = int(state["booked"])
        for k, watch in enumerate(self._watches.values()):
            for name in [name for name in vars(watch) if name[0] != "_"]:
                setattr(watch, name, state[f"{k}/{name}"][()])


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:4]) / 2


def _sizes(boxes: Floats) -> Floats:
    return boxes[:, 2:4] - boxes[:, :2]
