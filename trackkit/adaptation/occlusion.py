"""What it means when one box lies on another: a duplicate, or something hidden behind."""

from math import inf, nan

import numpy as np
from pydantic import Field, NonNegativeFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame, Interlude
from trackkit.core.jit import Direct, allocating_kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_at, size_of
from trackkit.geometry.covering import ASKED, COVERED, OVERLAP, RANK, WIDTH, covering
from trackkit.motion import planar
from trackkit.motion.kalman import BOX_FILTER

SAME_OBJECT = 0.85  # IoU; a box this alike is not in front of a lost one, but has replaced it


class NoDuplicates(Interlude):
    """Duplicate suppression: an unmatched box on a matched or better one starts no track."""

    uses_images = False

    max_iou: float = Field(default=0.6, ge=0, le=1)  # past it, the unmatched box is suppressed
    discount: NonNegativeFloat = 0.3  # confidence that a wholly covered one loses
    min_score: float = 0.29  # fainter boxes are not looked at

    def intervene(self, tracks: TrackTable, frame: Frame) -> None:
        rotation = frame.detections.rotation
        discount = _discount.rotated if rotation else _discount.call
        discount(frame.detections.data, self._settings, rotation)


class Coasting(Component):
    """Reports a lost track's predicted box while a reported one hides it and its place is sure."""

    uses_images = False
    requires = (BOX_FILTER,)

    min_cover: float = Field(default=0.15, gt=0, le=1)  # the share of its box that is hidden
    max_spread: NonNegativeFloat = 0.13  # its position's standard deviation, in box sizes
    max_seconds: NonNegativeFloat = 1.5

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        column = tracks.layout[BOX_FILTER].start
        _coast.call(tracks.data, column, self._settings)


@Direct
@allocating_kernel
def _discount(detections: Floats, settings: Records, rotation: int | None) -> None:
    """Lower the confidence of unmatched boxes that others cover, and suppress the duplicates."""
    rule = settings[0]
    answers = np.empty((len(detections), WIDTH))
    for k in range(len(detections)):
        match, score = detections[k, c.MATCH], detections[k, c.SCORE]
        answers[k, RANK] = inf if match >= 0 else score if match == c.FREE else nan
        answers[k, ASKED] = match == c.FREE and detections[k, c.CONFIDENCE] >= rule.min_score
    covering(detections, answers, rotation)
    for k in range(len(detections)):
        detections[k, c.CONFIDENCE] -= rule.discount * answers[k, COVERED]
        if answers[k, OVERLAP] > rule.max_iou:
            detections[k, c.MATCH] = c.UNUSABLE


@Direct
@allocating_kernel
def _coast(tracks: Floats, column: int, settings: Records) -> None:
    """Report the lost tracks that are hidden and precise. Their filter starts at `column`."""
    rule = settings[0]
    answers = np.empty((len(tracks), WIDTH))
    for k in range(len(tracks)):
        answers[k, RANK], answers[k, ASKED] = tracks[k, c.REPORTED], False
        if tracks[k, c.STATUS] == c.LOST and tracks[k, c.EVIDENCE] >= 0:
            width, height = size_of(box_at(tracks[k], c.X1))
            pp = planar.symmetric_at(tracks[k], column + planar.PP)
            is_sure = pp[0] / width**2 + pp[3] / height**2 < rule.max_spread**2
            answers[k, ASKED] = is_sure and tracks[k, c.UNSEEN_SECONDS] <= rule.max_seconds
    covering(tracks, answers, None)
    for k in range(len(tracks)):
        if answers[k, COVERED] >= rule.min_cover and answers[k, OVERLAP] < SAME_OBJECT:
            tracks[k, c.REPORTED] = 1
