"""Where on the ground each box puts its object, and how well that fits a position."""

from math import isnan, log, sqrt

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, helper, inline, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry import gaussian
from trackkit.geometry.boxes import box_at, size_of
from trackkit.geometry.gaussian import Gaussian, gaussian_at, put_gaussian
from trackkit.geometry.mapping import carried, ground_of, jacobian
from trackkit.geometry.matrix2 import Vector, shift
from trackkit.multicam import columns as m
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.rig import SiteComponent, site

# The memory that `Fusion` fits: a factor on all the noise, and the coordinate constraint.
VIEW_ERRORS = "view_errors"
NOISE, MEAN_GAP, GAP_DEVIATION = range(3)
LAG_SPEED = 0.5  # metres a second by which a late box's position gets less certain


class Projection(SiteComponent):
    """Gives each box two ground positions with covariances: one if the box ends at the feet, and
    a nearer one in case they are hidden or cut off."""

    min_score: float = 0.1  # fainter boxes are ignored
    noise_across: PositiveFloat = 0.03  # the feet's standard deviations, in box heights
    noise_along: PositiveFloat = 0.057
    low_score_noise: NonNegativeFloat = 2.0  # times more of both at a score of 0
    calibration_error: PositiveFloat = 0.2  # metres
    hidden_drop: PositiveFloat = 0.4  # box heights from the box down to hidden feet
    hidden_across: PositiveFloat = 1.5  # their deviation across, over that of visible feet
    hidden_along: PositiveFloat = 0.8  # and along, as a share of the drop
    hidden_cost: NonNegativeFloat = 2.2  # log odds against hidden feet, unless the box is cut off
    edge: NonNegativeFloat = 0.015  # of the image's height: a box this near the bottom may be

    def memory(self) -> dict[str, Floats]:
        paper = CoordinateConstraint()
        return {VIEW_ERRORS: np.array([1.0, paper.mean, paper.deviation])}

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views = site(frame).views
        noise = float(tracks.memory[VIEW_ERRORS][NOISE])
        _project.call(views.boxes.data, views.rig.optics, noise, self._settings)


@helper
def _on_ground(optics: Record, pixel: Vector, sigma: Vector, floor: float) -> Gaussian:
    ground = ground_of(optics, pixel)
    xx, xy, yy = carried(jacobian(optics, pixel, ground), sigma)
    return ground, (xx + floor, xy, xy, yy + floor)


@Direct
@kernel
def _project(boxes: Floats, optics: Records, noise: float, settings: Records) -> None:
    """Fill FEET and HIDDEN_FEET, in metres. A box with no ground position becomes unusable."""
    s = settings[0]
    for row in boxes:
        row[m.CLUSTER] = row[m.NEXT] = NOBODY
        view, box = optics[int(row[m.CAMERA])], box_at(row, c.X1)
        score, height = min(row[c.CONFIDENCE], 1.0), size_of(box)[1]
        row[c.CONFIDENCE] = score
        u, v = 0.5 * (box[0] + box[2]), box[3]
        spread = noise * (1.0 + s.low_score_noise * (1.0 - score)) * height
        across, along = s.noise_across * spread, s.noise_along * spread
        floor, drop = (s.calibration_error * noise) ** 2, s.hidden_drop * height
        feet = _on_ground(view, (u, v), (across, along), floor)
        sigma = s.hidden_across * across, s.hidden_along * drop
        hidden = _on_ground(view, (u, v + drop), sigma, floor)
        is_cut = abs(v - view.image_height) < s.edge * view.image_height
        row[m.HIDDEN_COST] = 0.0 if is_cut else s.hidden_cost
        put_gaussian(row, m.FEET, hidden if isnan(feet[1][0]) else feet)
        put_gaussian(row, m.HIDDEN_FEET, feet if isnan(hidden[1][0]) else hidden)
        if (isnan(feet[1][0]) and isnan(hidden[1][0])) or not score >= s.min_score:
            row[c.MATCH] = c.UNUSABLE


@inline
def _at_step_time(box: Floats, column: int, velocity: Vector) -> Gaussian:
    (mean, (xx, xy, _, yy)), lag = gaussian_at(box, column), box[m.LAG]
    blur = (LAG_SPEED * lag) ** 2
    return shift(mean, velocity, lag), (xx + blur, xy, xy, yy + blur)


@inline
def position_cost(a: Gaussian, b: Gaussian, errors: Floats, by_constraint: bool) -> float:
    """The negative log-likelihood, but for a constant, that two positions are one."""
    if not by_constraint:
        return gaussian.negative_log_likelihood(a, b)
    deviation = sqrt(errors[GAP_DEVIATION] ** 2 + min(a[1][0] + a[1][3], b[1][0] + b[1][3]))
    gap = gaussian.distance(a[0], b[0])
    return gaussian.excess_cost(gap, errors[MEAN_GAP], deviation) + 2.0 * log(deviation)


@helper
def box_cost(
    box: Floats, position: Gaussian, velocity: Vector, errors: Floats, by_constraint: bool
) -> tuple[float, Gaussian]:
    """The cost of a box being of an object there, and which of its two positions fits better."""
    feet, hidden = _at_step_time(box, m.FEET, velocity), _at_step_time(box, m.HIDDEN_FEET, velocity)
    if_visible = position_cost(feet, position, errors, by_constraint)
    if_hidden = position_cost(hidden, position, errors, by_constraint) + box[m.HIDDEN_COST]
    return (if_visible, feet) if if_visible <= if_hidden else (if_hidden, hidden)
