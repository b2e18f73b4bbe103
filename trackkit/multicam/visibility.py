"""The evidence for an object at a position: its boxes, and the views that have none there."""

from math import log, sqrt

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, allocating_kernel, helper, inline
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_at, put_box, touches
from trackkit.geometry.mapping import pixel_of
from trackkit.geometry.matrix2 import Vector
from trackkit.motion.planar import vector_at
from trackkit.multicam import columns as m
from trackkit.multicam.clustering import has_camera
from trackkit.multicam.neighbours import near
from trackkit.multicam.rig import SiteComponent, site

# The memory: for each camera and cell of its image, the share of objects there that it detects.
DETECTION_RATES, CELLS, FIRST_RATE, MAX_RATE_STEP = "detection_rates", 6, 0.9, 0.3
SIDE_MARGIN, TOP_MARGIN = 0.02, 0.1  # of the image; feet there may have no box
CHEST, SHINS = 1.2, 0.1  # above the ground: in metres, and in box heights
SURE_SUPPORT = 3.0  # the log odds at which the confidence reaches 1


class Visibility(SiteComponent):
    """Gives each fused detection its "support": the log odds that it is real.

    That is `score_weight * (score - even_score)` for each box, plus `agreement` for each box after
    the first, less `miss` for each view that should see it and has no box there. Its "confidence"
    is 0.5 + support / 6, within 0 and 1. A camera's `miss` counts for less in the parts of its
    image where it has failed to detect moving tracks, as behind a wall.
    """

    score_weight: PositiveFloat = 5.0
    even_score: float = 0.4
    agreement: NonNegativeFloat = 0.4
    miss: NonNegativeFloat = 1.8  # so a sure box outweighs one such view, but not two
    moved_share: NonNegativeFloat = 0.62  # of a miss, for a track that has moved: false ones do not
    occluded_share: NonNegativeFloat = 0.6  # of a miss, behind another box
    solid_score: float = 0.4  # from here up, a box hides what is behind it
    trusted_rate: float = Field(default=0.8, gt=0, lt=1)  # the detection rate of a whole miss
    min_speed: NonNegativeFloat = 0.5  # metres a second; rates are learnt from faster tracks
    learning_metres: PositiveFloat = 3.0  # of their paths, over which a rate settles

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        shape, rates = (
            (len(site(frame).views.rig.names), CELLS, CELLS),
            tracks.memory.get(DETECTION_RATES),
        )
        if rates is None:
            tracks.memory[DETECTION_RATES] = np.full(shape, FIRST_RATE)
        elif (rates.shape, rates.dtype) != (shape, np.float64):
            raise InputError("The detection rates in this tracker's checkpoint are damaged.")

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views = site(frame).views
        fields = views.rig.fields[views.cameras]
        if views.ignored is not None:
            fields[views.ignored] = np.nan
        _weigh.call(
            frame.detections.data,
            tracks.data,
            views.boxes.data,
            views.bounds,
            views.cameras,
            views.rig.optics,
            fields,
            tracks.memory[DETECTION_RATES],
            self._settings,
            frame.dt,
        )


@inline
def is_in_view(optics: Record, pixel: Vector) -> bool:
    x, y = pixel[0] / optics.image_width, pixel[1] / optics.image_height
    return bool(SIDE_MARGIN < x < 1 - SIDE_MARGIN and TOP_MARGIN < y < 1)


@inline
def _lowest_visible(optics: Record, x: float, y: float) -> Vector:
    """The pixel of someone's feet or, if those are below the image, of their chest."""
    feet = pixel_of(optics, x, y, 0.0)
    return pixel_of(optics, x, y, optics.up * CHEST) if feet[1] >= optics.image_height else feet


@helper
def _is_occluded(pixel: Vector, boxes: Floats, solid_score: float) -> bool:
    is_occluded = False
    for row in boxes:
        box = box_at(row, c.X1)
        x, y = pixel[0], pixel[1] - SHINS * (box[3] - box[1])
        is_occluded |= row[c.CONFIDENCE] >= solid_score and touches(box, (x, y, x, y))
    return is_occluded


@helper
def _positive_evidence(detections: Floats, boxes: Floats, rules: Record) -> None:
    for detection in detections:
        detection[m.BOX_SUPPORT] = rules.agreement * (detection[m.VIEWS] - 1.0)
    for box in boxes:
        if box[m.CLUSTER] != NOBODY:
            evidence = rules.score_weight * (box[c.CONFIDENCE] - rules.even_score)
            detections[int(box[m.CLUSTER]), m.BOX_SUPPORT] += evidence


@inline
def _learning_rate(detection: Floats, rules: Record, dt: float) -> float:
    vx, vy = vector_at(detection, m.SEED_VELOCITY)
    speed = sqrt(vx * vx + vy * vy)
    is_real = detection[m.SEED_HAS_MOVED] > 0 and detection[m.BOX_SUPPORT] > 0.0
    rate = min(speed * dt / rules.learning_metres, MAX_RATE_STEP)
    return float(rate) if is_real and speed > rules.min_speed else 0.0


@Direct
@allocating_kernel
def _weigh(
    detections: Floats,
    tracks: Floats,
    boxes: Floats,
    bounds: Ints,
    cameras: Ints,
    optics: Records,
    fields: Floats,
    rates: Floats,
    settings: Records,
    dt: float,
) -> None:
    """Fill the detections' support and confidence, and the support at each track's prediction.

    `cameras` are those in this step, and `fields` (views, 4) boxes around the ground they see.
    """
    rules, count = settings[0], len(detections)
    _positive_evidence(detections, boxes, rules)
    # The detections' positions, then those of the tracks that gathered no boxes.
    spots = np.empty((count + len(tracks), 4))
    for k in range(len(spots)):
        x, y = vector_at(detections[k] if k < count else tracks[k - count], c.GROUND_X)
        put_box(spots[k], 0, (x, y, x, y))
    for detection in detections:
        if detection[m.SEED] != NOBODY:
            put_box(spots[count + int(detection[m.SEED])], 0, m.NOWHERE)
    starts, views = near(spots, fields)
    for k in range(len(spots) - 1, -1, -1):  # tracks first, so that their detections overwrite them
        support, first_box, learning_rate = 0.0, NOBODY, 0.0
        if k < count:
            support, first_box = detections[k, m.BOX_SUPPORT], int(detections[k, m.FIRST_BOX])
            learning_rate = _learning_rate(detections[k], rules, dt)
        has_moved = detections[k, m.SEED_HAS_MOVED] if k < count else tracks[k - count, m.HAS_MOVED]
        for view in views[starts[k] : starts[k + 1]]:
            camera = cameras[view]
            pixel = _lowest_visible(optics[camera], spots[k, 0], spots[k, 1])
            if not is_in_view(optics[camera], pixel):
                continue
            row = int(CELLS * pixel[1] / optics[camera].image_height)
            column = int(CELLS * pixel[0] / optics[camera].image_width)
            rate = rates[camera, row, column]
            if has_camera(first_box, boxes, float(camera)):
                rates[camera, row, column] += learning_rate * (1.0 - rate)
                continue
            trust = log(1.0 - min(rate, rules.trusted_rate)) / log(1.0 - rules.trusted_rate)
            penalty = rules.miss * trust * (rules.moved_share if has_moved else 1.0)
            if _is_occluded(pixel, boxes[bounds[view] : bounds[view + 1]], rules.solid_score):
                support -= rules.occluded_share * penalty
            else:
                support -= penalty
                rates[camera, row, column] -= learning_rate * rate
        if k < count:
            detections[k, m.SUPPORT] = support
            detections[k, c.CONFIDENCE] = min(max(0.5 + 0.5 * support / SURE_SUPPORT, 0.0), 1.0)
        seed = int(detections[k, m.SEED]) if k < count else k - count
        if seed != NOBODY:
            tracks[seed, m.PREDICTED_SUPPORT] = support
