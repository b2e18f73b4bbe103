"""Costs by masks and by keypoints. They have no opinion until those come."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from trackkit.association import listing, program
from trackkit.association.cost import Context, Cost
from trackkit.association.program import instruction
from trackkit.association.reach import EVERYWHERE, Reach
from trackkit.core.arrays import Floats, Ints, Records
from trackkit.core.component import Component, Frame
from trackkit.core.table import Shapes, Table, TrackTable
from trackkit.data.shapes import KEYPOINTS, MASKS, moved
from trackkit.geometry.keypoints import similarities
from trackkit.geometry.masks import mask_ious
from trackkit.geometry.overlap import touching_pairs

_NO_PAIRS = np.empty((2, 0), np.int64)


class _Comparison(Component):
    """Lists minus the similarity of the pairs whose boxes touch."""

    uses_images = False

    # Compare as if the two boxes had one centre, within a box's size: by shape, not by place.
    centred: bool = False

    def columns(self) -> Shapes:
        return {_column(self.shape): listing.TRACK_SHAPE}

    def detection_columns(self) -> Shapes:
        return {_column(self.shape): listing.DETECTION_SHAPE}

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        found, name = frame.detections, _column(self.shape)
        pairs, alike = _NO_PAIRS, np.empty(0)
        if len(tracks) and len(found) and self.shape in (found.user_data or ()):
            ours, theirs = tracks.xyxy, found.xyxy
            reach = self.centred * np.tile(ours[:, 2:] - ours[:, :2], 2) * (-1, -1, 1, 1)
            pairs = touching_pairs(ours + reach, theirs).astype(np.int64)
            gaps = theirs[pairs[1]] - ours[pairs[0]]
            alike = self._similarities(
                tracks, found, pairs, self.centred * (gaps[:, :2] + gaps[:, 2:]) / 2
            )
        lists = tracks.layout[name].start, found.layout[name].start
        listing.put_all(tracks.data, found.data, lists, pairs, -alike)

    def _similarities(self, tracks: Table, found: Table, pairs: Ints, shifts: Floats) -> Floats:
        raise NotImplementedError


class MaskComparison(_Comparison):
    """What `MaskIoU` reads. It is added by itself; list it only to change it."""

    shape = MASKS

    def _similarities(self, tracks: Table, found: Table, pairs: Ints, shifts: Floats) -> Floats:
        return mask_ious(tracks[MASKS], found[MASKS], pairs[0], pairs[1], shifts)


class KeypointComparison(_Comparison):
    """What `OKS` reads. It is added by itself; list it only to change it."""

    shape = KEYPOINTS

    tolerance: NonNegativeFloat = 2.0  # times COCO's, since a prediction errs more than a label

    def _similarities(self, tracks: Table, found: Table, pairs: Ints, shifts: Floats) -> Floats:
        boxes = found.xyxy[pairs[1]]
        areas = self.tolerance**2 * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        joints = moved({KEYPOINTS: tracks[KEYPOINTS][pairs[0]]}, shifts)[KEYPOINTS]
        return similarities(joints, found[KEYPOINTS][pairs[1]], areas)


class _Likeness(Cost):
    _COMPARISON: ClassVar[Any]

    neutral: float = 1.0  # the similarity that costs nothing; under 1, a better one is a reward

    def instructions(self, context: Context) -> Iterator[Records]:
        name = _column(self._COMPARISON.shape)
        if name not in context.detection_layout:
            yield instruction(program.SILENT)
            return
        lists = {
            "column": context.layout[name].start,
            "sight": context.detection_layout[name].start,
        }
        yield instruction(
            program.LISTED, count=listing.LISTED, weight=self.neutral, value=0.0, **lists
        )

    def lowest(self) -> float:
        return self.neutral - 1

    def reach(self, limit: float) -> Reach:
        return Reach() if limit < self.neutral and self.neutral == 1 else EVERYWHERE

    def needs(self) -> Iterator[Component]:
        yield self._COMPARISON()


class MaskIoU(_Likeness):
    """One minus the IoU with the track's last mask, moved as far as its box is predicted to."""

    _COMPARISON = MaskComparison


class OKS(_Likeness):
    """One minus the object keypoint similarity, over the joints that are seen on both sides."""

    _COMPARISON = KeypointComparison


def _column(shape: str | None) -> str:
    return f"_{shape}_likeness"
