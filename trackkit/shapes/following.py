"""Keeping a track's mask and keypoints on its predicted box."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.component import Component, Frame
from trackkit.core.table import Shapes, Table, TrackTable
from trackkit.data.shapes import KEYPOINTS, MASKS, moved
from trackkit.geometry.keypoints import are_seen


def _centres(table: Table) -> Floats:
    return (table.data[:, c.X1 : c.Y1 + 1] + table.data[:, c.X2 : c.Y2 + 1]) / 2


class _Following(Component):
    """Its column has the centre of the box that the shape now belongs to."""

    uses_images = False

    def columns(self) -> Shapes:
        return {f"_{self.shape}_centre": (2,)}

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        self._follow(tracks)

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        self._follow(tracks)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        matches = tracks.data[:, c.MATCH].astype(np.int64)
        seen = _centres(frame.detections)[matches[matches >= 0]]
        tracks[f"_{self.shape}_centre"][matches >= 0] = seen

    def _follow(self, tracks: TrackTable) -> None:
        if tracks.user_data and self.shape in tracks.user_data:
            before, now = tracks[f"_{self.shape}_centre"], _centres(tracks)
            own = {self.shape: tracks.user_data[self.shape]}
            tracks.user_data |= moved(own, np.nan_to_num(now - before))
            before[:] = now


class Masks(_Following):
    """Moves each track's last mask with its box. Every tracker gets one with its first mask."""

    shape = MASKS


class Keypoints(_Following):
    """Moves each track's keypoints with its box, and smooths them. An unseen joint keeps its place.

    Every tracker gets one with its first keypoints; list it only to change its settings.
    """

    shape = KEYPOINTS

    jitter: NonNegativeFloat = 0.04  # box sizes; a joint follows half of a step this long
    least_gain: float = Field(default=0.35, gt=0, le=1)  # the share of any step that it follows

    def review(self, tracks: TrackTable, frame: Frame) -> None:
        found, rows = frame.detections, np.flatnonzero(tracks.data[:, c.MATCH] >= 0)
        if not (len(rows) and found.user_data and KEYPOINTS in found.user_data):
            return
        matches, joints = tracks.data[rows, c.MATCH].astype(np.int64), found[KEYPOINTS].copy()
        old, new, boxes = tracks[KEYPOINTS][rows], joints[matches], found.xyxy[matches]
        steps = new[..., :2] - old[..., :2]
        squares = np.square(steps).sum(axis=2)
        usual = self.jitter**2 * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1, keepdims=True)
        gains = np.maximum(squares / (squares + usual + 1e-300), self.least_gain)
        is_seen, was_seen = are_seen(new), are_seen(old)
        smooth = old[..., :2] + gains[..., None] * steps
        seen = np.where(was_seen[..., None], smooth, new[..., :2])
        is_kept = ~is_seen & np.isfinite(old[..., 0])
        joints[matches, :, :2] = np.where(is_kept[..., None], old[..., :2], seen)
        found.user_data[KEYPOINTS] = joints  # from where the tracks take them
