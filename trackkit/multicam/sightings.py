"""Where on the ground each box puts its person, and how well it fits a place."""

from math import isnan, log, sqrt

from trackkit import columns as c
from trackkit.arrays import Floats, Record, Records
from trackkit.association.solver import NOBODY
from trackkit.geometry.boxes import box_at, size_of
from trackkit.geometry.mapping import carried, ground_of, jacobian
from trackkit.geometry.matrix2 import Vector, shift
from trackkit.jit import helper, inline, kernel
from trackkit.multicam import columns as m
from trackkit.multicam.constraint import shortfall
from trackkit.multicam.places import Place, distance, place_at, put_place, surprise

EDGE = 0.015  # of the image's height; a box that ends this near the bottom may be cut off
ACROSS, ALONG = 0.03, 0.057  # how far off the feet are in the image, in box heights
DOUBT_SPREAD = 2.0  # and how many times more at a score of 0
CALIBRATION_ERROR = 0.2  # metres
HIDDEN_DROP = 0.4  # hidden feet are about this many box heights below the box
HIDDEN_COST = 2.2
# The error model, which is fitted as the stream goes by.
NOISE, MEAN_GAP, GAP_DEVIATION = range(3)


@helper
def _on_ground(optics: Record, pixel: Vector, sigma: Vector, floor: float) -> Place:
    ground = ground_of(optics, pixel)
    xx, xy, yy = carried(jacobian(optics, pixel, ground), sigma)
    return ground, (xx + floor, xy, xy, yy + floor)


@kernel
def locate(sightings: Floats, optics: Records, errors: Floats, settings: Records) -> None:
    """Fill in each sighting's two places. One with no place on the ground becomes unusable."""
    s = settings[0]
    for sighting in sightings:
        sighting[m.CLUSTER] = sighting[m.NEXT] = NOBODY
        view, box = optics[int(sighting[m.CAMERA])], box_at(sighting, c.X1)
        score, height = min(sighting[c.SCORE], 1.0), size_of(box)[1]
        sighting[c.CONFIDENCE] = score
        u, v = 0.5 * (box[0] + box[2]), box[3]
        spread = errors[NOISE] * (1.0 + DOUBT_SPREAD * (1.0 - score))
        across, along = ACROSS * spread * height, ALONG * spread * height
        floor = (CALIBRATION_ERROR * errors[NOISE]) ** 2
        feet = _on_ground(view, (u, v), (across, along), floor)
        lower = u, v + HIDDEN_DROP * height
        hidden = _on_ground(view, lower, (1.5 * across, 0.8 * HIDDEN_DROP * height), floor)
        is_cut = abs(v - view.image_height) < EDGE * view.image_height
        sighting[m.HIDDEN_COST] = 0.0 if is_cut else HIDDEN_COST
        put_place(sighting, m.FEET, hidden if isnan(feet[1][0]) else feet)
        put_place(sighting, m.HIDDEN, feet if isnan(hidden[1][0]) else hidden)
        if isnan(sighting[m.FEET + 2]) or not score >= s.min_score:
            sighting[c.MATCH] = c.UNUSABLE


@inline
def _now(sighting: Floats, at: int, velocity: Vector) -> Place:
    place, lag = place_at(sighting, at), sighting[m.LAG]
    (xx, xy, _, yy), blur = place[1], (0.5 * lag) ** 2
    return shift(place[0], velocity, lag), (xx + blur, xy, xy, yy + blur)


@inline
def misfit(a: Place, b: Place, errors: Floats, settings: Record) -> float:
    """Minus the log likelihood, but for a constant, that two places are one."""
    if not settings.by_constraint:
        return surprise(a, b)
    deviation = sqrt(errors[GAP_DEVIATION] ** 2 + min(a[1][0] + a[1][3], b[1][0] + b[1][3]))
    return shortfall(distance(a[0], b[0]), errors[MEAN_GAP], deviation) + 2.0 * log(deviation)


@helper
def fit(
    sighting: Floats, place: Place, velocity: Vector, errors: Floats, settings: Record
) -> tuple[float, Place]:
    """The cost of this sighting being of someone there, and where it then says they are."""
    feet, hidden = _now(sighting, m.FEET, velocity), _now(sighting, m.HIDDEN, velocity)
    plain = misfit(feet, place, errors, settings)
    covered = misfit(hidden, place, errors, settings) + sighting[m.HIDDEN_COST]
    return (plain, feet) if plain <= covered else (covered, hidden)
