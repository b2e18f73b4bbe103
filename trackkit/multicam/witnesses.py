"""What the cameras say for and against someone being in a place."""

from math import log, sqrt

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints, Record, Records
from trackkit.association.solver import NOBODY
from trackkit.geometry.boxes import box_at, put_box, touches
from trackkit.geometry.mapping import pixel_of
from trackkit.geometry.matrix2 import Vector
from trackkit.jit import allocating_kernel, helper, inline
from trackkit.motion.planar import vector_at
from trackkit.multicam import columns as m
from trackkit.multicam.clustering import has_camera
from trackkit.multicam.neighbours import near
from trackkit.multicam.places import NOWHERE, flipped, place_at
from trackkit.multicam.step import SOLID_SCORE

CHEST = 1.2  # metres
# Each camera's record of finding people, over its image. A wall or a great distance lowers it.
CELLS, TRUSTED_RATE = 6, 0.8
WALKING, LESSON_METRES = 0.5, 3.0  # it learns from walkers only, since false boxes keep still
# In log odds: a sure box outweighs one view that has none, but not two.
SCORE_WEIGHT, EVEN_SCORE, AGREEMENT, MISS = 5.0, 0.4, 0.4, 1.8
WALKER_SHARE, COVERED_SHARE = 0.62, 0.6  # of a miss: for one who has walked; behind someone else


@inline
def _is_in_view(view: Record, pixel: Vector) -> bool:
    return bool(
        0.02 < pixel[0] / view.image_width < 0.98 and 0.1 < pixel[1] / view.image_height < 1
    )


@inline
def _lowest_seen(view: Record, x: float, y: float) -> Vector:
    """The pixel of someone's feet or, if those are below the image, of their chest."""
    feet = pixel_of(view, x, y, 0.0)
    return pixel_of(view, x, y, view.up * CHEST) if feet[1] >= view.image_height else feet


@helper
def _is_covered(pixel: Vector, sightings: Floats) -> bool:
    covered = False
    for sighting in sightings:
        box = box_at(sighting, c.X1)
        lift = 0.1 * (box[3] - box[1])
        shins = pixel[0], pixel[1] - lift, pixel[0], pixel[1] - lift
        covered |= sighting[c.CONFIDENCE] >= SOLID_SCORE and touches(box, shins)
    return covered


@allocating_kernel
def weigh(
    clusters: Floats,
    sightings: Floats,
    bounds: Ints,
    cameras: Ints,
    optics: Records,
    fields: Floats,
    rates: Floats,
    dt: float,
) -> None:
    """Fill in each cluster's support: log odds from its boxes, less from the views with none.

    `cameras` are those in this step, and `fields` the boxes around the ground that they see.
    """
    spots = np.empty((len(clusters), 4))
    for k in range(len(clusters)):
        cluster = clusters[k]
        if cluster[m.VIEWS] == 0 and cluster[m.EXPECTED + 2] > 0.0:  # a track that found nothing
            cluster[m.PLACE], cluster[m.PLACE + 1] = flipped(place_at(cluster, m.EXPECTED))[0]
        x, y = vector_at(cluster, m.PLACE)
        put_box(
            spots[k], 0, (x, y, x, y) if cluster[m.VIEWS] or cluster[m.EXPECTED + 2] else NOWHERE
        )
        cluster[m.SUPPORT] = AGREEMENT * max(cluster[m.VIEWS] - 1.0, 0.0)
    for sighting in sightings:
        if sighting[m.CLUSTER] != NOBODY:
            clusters[int(sighting[m.CLUSTER]), m.SUPPORT] += SCORE_WEIGHT * (
                sighting[c.CONFIDENCE] - EVEN_SCORE
            )
    starts, views = near(spots, fields)
    for k in range(len(clusters)):
        cluster = clusters[k]
        cluster[m.BOX_SUPPORT] = cluster[m.SUPPORT]
        speed = sqrt(cluster[m.VELOCITY] ** 2 + cluster[m.VELOCITY + 1] ** 2)
        lesson = min(speed * dt / LESSON_METRES, 0.3) * (
            speed > WALKING and cluster[m.WALKED] > 0 and cluster[m.SUPPORT] > 0.0
        )
        for view in views[starts[k] : starts[k + 1]]:
            camera = cameras[view]
            pixel = _lowest_seen(optics[camera], spots[k, 0], spots[k, 1])
            if not _is_in_view(optics[camera], pixel):
                continue
            row = int(CELLS * pixel[1] / optics[camera].image_height)
            column = int(CELLS * pixel[0] / optics[camera].image_width)
            rate = rates[camera, row, column]
            if has_camera(cluster, sightings, float(camera)):
                rates[camera, row, column] += lesson * (1.0 - rate)
                continue
            against = MISS * log(1.0 - min(rate, TRUSTED_RATE)) / log(1.0 - TRUSTED_RATE)
            against *= WALKER_SHARE if cluster[m.WALKED] else 1.0
            if _is_covered(pixel, sightings[bounds[view] : bounds[view + 1]]):
                cluster[m.SUPPORT] -= COVERED_SHARE * against
            else:
                cluster[m.SUPPORT] -= against
                rates[camera, row, column] -= lesson * rate
