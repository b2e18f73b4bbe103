"""RLM's region density, and the two things it steers: the low-score threshold and the gain."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, inline, kernel, record
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import Box, box_at
from trackkit.geometry.lens import ImageSize

SIDE = 3  # regions across and down
LOWER_WEIGHT = 2.0  # of a box's lower half, against 1 for its upper
# The memory: the image's width and height, then each region's density in this frame.
WIDTH, HEIGHT, REGIONS = 0, 1, 2


class RegionDensity(Component):
    """Fills the detection columns "density" and "low_threshold", and scales their "noise".

    The density of a region of the 3 x 3 is the score of the sure boxes in it, as a share of
    the fullest region's. A detection takes that of the region its feet are in.
    """

    uses_images = False

    high_score: float = 0.6  # boxes from this score up make the density
    low_score: float = 0.3  # the threshold where it is strictest; elsewhere it falls
    min_share: float = Field(default=1 / 3, ge=0, le=1)  # but not under this share of it
    strict_where: Literal["sparse", "dense"] = "sparse"
    crowd_noise: NonNegativeFloat = 0.5  # extra variance of a box in the fullest region
    image_size: ImageSize | None = None  # by default, as far as the boxes have gone

    def detection_columns(self) -> Shapes:
        return {"density": (), "low_threshold": ()}

    def memory(self) -> dict[str, Floats]:
        return {"density": np.array([*(self.image_size or (1, 1)), *[0] * SIDE**2], np.float64)}

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        found, state = frame.detections, tracks.memory["density"]
        _measure.call(found.data, found.layout["density"].start, state, self._settings)

    @cached_property
    def _settings(self) -> Records:
        return record(
            high_score=self.high_score,
            low_score=self.low_score,
            min_share=self.min_share,
            strict_if_dense=self.strict_where == "dense",
            crowd_noise=self.crowd_noise,
            knows_size=self.image_size is not None,
        )


@inline
def _in_regions(box: Box, state: Floats) -> Box:
    x, y = SIDE / state[WIDTH], SIDE / state[HEIGHT]
    return box[0] * x, box[1] * y, box[2] * x, box[3] * y


@inline
def _share(low: float, high: float, cell: int) -> float:
    return max(min(high, cell + 1.0) - max(low, cell), 0.0) / (high - low)


@inline
def _add(state: Floats, box: Box, score: float) -> None:
    middle = 0.5 * (box[1] + box[3])
    for row in range(SIDE):
        down = _share(box[1], middle, row) + LOWER_WEIGHT * _share(middle, box[3], row)
        for cell in range(SIDE if down > 0.0 else 0):
            state[REGIONS + SIDE * row + cell] += score * down * _share(box[0], box[2], cell)


@inline
def _cell(position: float) -> int:
    return int(min(position, SIDE - 1.0)) if position > 0.0 else 0


@Direct
@kernel
def _measure(detections: Floats, column: int, state: Floats, settings: Records) -> None:
    """Fill each detection's density (at `column`) and low threshold, and scale its noise."""
    rule, fullest = settings[0], 1e-9
    for detection in detections[: 0 if rule.knows_size else len(detections)]:
        if detection[c.MATCH] == c.FREE and detection[c.CONFIDENCE] >= rule.high_score:
            state[WIDTH] = max(state[WIDTH], detection[c.X2])
            state[HEIGHT] = max(state[HEIGHT], detection[c.Y2])
    for k in range(REGIONS, len(state)):
        state[k] = 0.0
    for detection in detections:
        if detection[c.MATCH] == c.FREE and detection[c.CONFIDENCE] >= rule.high_score:
            _add(state, _in_regions(box_at(detection, c.X1), state), detection[c.CONFIDENCE])
    for k in range(REGIONS, len(state)):
        fullest = max(fullest, state[k])
    for detection in detections:
        x1, _, x2, y2 = _in_regions(box_at(detection, c.X1), state)
        density = state[REGIONS + SIDE * _cell(y2) + _cell(0.5 * (x1 + x2))] / fullest
        strictness = density if rule.strict_if_dense else 1.0 - density
        detection[column] = density
        detection[column + 1] = rule.low_score * max(strictness, rule.min_share)
        detection[c.NOISE] *= 1.0 + rule.crowd_noise * density
