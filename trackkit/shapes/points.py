"""Following bare points in any unit, by a model of their motion that is learnt as they go."""

from collections.abc import Iterator
from math import exp, hypot, inf, log, pi, sqrt

import numpy as np
from pydantic import Field, PositiveFloat

from trackkit.association import listing, program
from trackkit.association.cost import Context, Cost
from trackkit.association.program import instruction
from trackkit.association.reach import Reach
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, allocating_kernel, helper, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.data.shapes import POINT
from trackkit.geometry import grid
from trackkit.geometry.boxes import box_around, box_at, hull, put_box, size_of
from trackkit.geometry.boxes import warped_point as warped
from trackkit.motion.model import MotionModel

MOTION, LISTS, SCENE = "_point_motion", "_point_costs", "point_scene"
# A track's: where it was last seen, its mean step, and its mean error. Steps
# are per frame.
LAST_X, LAST_Y, STEP_X, STEP_Y, ERROR, STEPS, MOTION_WIDTH = range(7)
# The scene's: the hull of the points, their spacing, the mean error of all tracks with its weight,
# and fading sums: of matches, births, and matches after a miss, and for the regression of a step
# on the mean of those before.
SPACING, USUAL_ERROR, ERROR_WEIGHT, MATCHES, BIRTHS, RETURNS = range(4, 10)
STEP_PRODUCTS, STEP_SQUARES, SCENE_WIDTH = range(10, 13)
SAMPLE = 32  # points whose neighbours give the first scale
FINEST = 1e-3  # of the spacing: the least error that is expected
OWN_STEPS = 3.0  # that the scene's usual error counts as, beside a track's own
SCALE_SHARE = 0.6  # of the mean error: the scale of Student's distribution
JUMP_SHARE = 0.4  # of the spacing: the scale of a jump
BOX_SHARE = 0.3  # of the spacing: the side of a point's box, which serves to draw and to refine


class PointMotion(MotionModel):
    """Predicts points in any unit. From the stream it learns how far they step, how well they
    keep their course, and how often they come and go. Its cost is `PointLikelihood`."""

    uses_images = False

    tail: PositiveFloat = 4.0  # Student's degrees of freedom of an error
    jump_chance: float = Field(default=2e-4, gt=0, lt=1)  # of a step far beyond the usual ones
    first_jump_chance: float = Field(default=0.025, ge=0, lt=1)  # more, which fades with the links
    hiding_chance: float = Field(default=0.15, ge=0, lt=1)  # at least, that a miss follows a miss
    step_gain: float = Field(default=0.4, gt=0, le=1)  # the last step's share in a track's mean
    error_gain: float = Field(default=0.15, gt=0, le=1)  # and the last error's
    memory_frames: PositiveFloat = 100.0  # of what is learnt of the scene
    sure_error: PositiveFloat = 0.02  # spacings; so predictable a point is reported through a miss
    reach: PositiveFloat = 3.0  # spacings: the furthest that a point is looked for in a crowd

    @property
    def on_ground(self) -> bool:
        return True

    def columns(self) -> Shapes:
        return {MOTION: (MOTION_WIDTH,), LISTS: listing.TRACK_SHAPE}

    def detection_columns(self) -> Shapes:
        return {LISTS: listing.DETECTION_SHAPE}

    def memory(self) -> dict[str, Floats]:
        return {SCENE: np.array([*listing.NO_BOX, *[0.0] * (SCENE_WIDTH - 4)])}

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        column, scene = tracks.layout[MOTION].start, tracks.memory[SCENE]
        _predict.call(tracks.data, column, scene, frame.dt, frame.fps)

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        _measure.call(tracks.data, frame.detections.data, tracks.memory[SCENE])

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        _warp(tracks.data, tracks.layout[MOTION].start, warp)

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        found, scene = frame.detections, tracks.memory[SCENE]
        lists = tracks.layout[LISTS].start, found.layout[LISTS].start
        column, timing = tracks.layout[MOTION].start, (frame.dt, frame.fps)
        _list_costs.call(tracks.data, found.data, column, lists, scene, self._settings, timing)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        column, scene = tracks.layout[MOTION].start, tracks.memory[SCENE]
        _update.call(tracks.data, frame.detections.data, column, scene, self._settings, frame.fps)
        tracks.user_data = (tracks.user_data or {}) | {POINT: tracks.xy.copy()}


class PointLikelihood(Cost):
    """The log odds that a point is new, against its continuing the track, by `PointMotion`."""

    def instructions(self, context: Context) -> Iterator[Records]:
        if LISTS not in context.layout:
            raise InputError("PointLikelihood needs PointMotion in the tracker.")
        lists = {
            "column": context.layout[LISTS].start,
            "sight": context.detection_layout[LISTS].start,
        }
        yield instruction(program.LISTED, count=listing.LISTED, value=inf, **lists)

    def lowest(self) -> float:
        return -inf

    def reach(self, limit: float) -> Reach:
        return Reach(whole_boxes=False, margin=0.5, region=LISTS)


@inline
def _place(row: Floats, x: float, y: float, scene: Floats) -> None:
    side = BOX_SHARE * scene[SPACING] if scene[SPACING] > 0.0 else 1.0
    row[c.GROUND_X], row[c.GROUND_Y] = x, y
    put_box(row, c.X1, box_around((x, y), (side, side)))


@inline
def _persistence(scene: Floats) -> float:
    """The share of its mean step that a point goes on with."""
    return min(max(float(scene[STEP_PRODUCTS] / (scene[STEP_SQUARES] + 1e-300)), 0.0), 1.0)


@Direct
@kernel
def _predict(tracks: Floats, column: int, scene: Floats, dt: float, fps: float) -> None:
    kept = _persistence(scene)
    for track in tracks:
        own, frames = track[column:], (track[c.UNSEEN_SECONDS] + dt) * fps
        ahead = kept * (1.0 - kept**frames) / (1.0 - kept) if kept < 0.999 else frames
        _place(track, own[LAST_X] + ahead * own[STEP_X], own[LAST_Y] + ahead * own[STEP_Y], scene)


@kernel
def _warp(tracks: Floats, column: int, warp: Floats) -> None:
    for track in tracks:
        for at in (c.GROUND_X, column + LAST_X):
            track[at], track[at + 1] = warped((track[at], track[at + 1]), warp)


@helper
def _nearest(table: Floats, x: float, y: float, skipped: int) -> float:
    least = inf
    for k in range(len(table)):
        square = (table[k, c.GROUND_X] - x) ** 2 + (table[k, c.GROUND_Y] - y) ** 2
        least = square if square < least and k != skipped else least
    return sqrt(least)


@helper
def _usual_gap(points: Floats, others: Floats, are_same: bool, gaps: Floats) -> float:
    """The median distance from a sample of the points to the nearest of the others; else 0."""
    count = 0
    for k in range(0, len(points), len(points) // SAMPLE + 1):
        gap = _nearest(others, points[k, c.GROUND_X], points[k, c.GROUND_Y], k if are_same else -1)
        if gap < inf and points[k, c.MATCH] != c.UNUSABLE:
            at = count
            while at > 0 and gaps[at - 1] > gap:
                gaps[at], at = gaps[at - 1], at - 1
            gaps[at], count = gap, count + 1
    return float(gaps[count // 2]) if count else 0.0


@Direct
@allocating_kernel
def _measure(tracks: Floats, detections: Floats, scene: Floats) -> None:
    """Learn the points' extent and spacing, and at first their steps. Give each point its box."""
    gaps, extent = np.empty(SAMPLE + 1), listing.NO_BOX
    for point in detections:
        if point[c.MATCH] == c.FREE:
            extent = hull(extent, box_around((point[c.GROUND_X], point[c.GROUND_Y]), (0.0, 0.0)))
    put_box(scene, 0, hull(box_at(scene, 0), extent))
    spacing = _usual_gap(detections, detections, True, gaps)
    if spacing > 0.0:
        scene[SPACING] += (spacing - scene[SPACING]) * (0.02 if scene[SPACING] else 1.0)
    if scene[ERROR_WEIGHT] * scene[USUAL_ERROR] == 0.0 and len(tracks) and len(detections):
        step = max(_usual_gap(detections, tracks, False, gaps), FINEST * scene[SPACING])
        # A lone point at rest shows no scale: any will do until it moves.
        scene[USUAL_ERROR], scene[ERROR_WEIGHT] = step or 1.0, step > 0.0
    for point in detections:
        _place(point, point[c.GROUND_X], point[c.GROUND_Y], scene)


@inline
def _variance(own: Floats, scene: Floats, frames: float) -> float:
    """Of a prediction so many frames ahead. Errors add up faster on a steady course."""
    share = own[STEPS] / (own[STEPS] + OWN_STEPS)
    usual = (SCALE_SHARE * (share * own[ERROR] + (1.0 - share) * scene[USUAL_ERROR])) ** 2
    unknown = scene[STEP_SQUARES] / (scene[MATCHES] + 1.0) * _persistence(scene) ** 2
    usual += unknown * (own[STEPS] == 0)  # its course is not known yet
    return float(max(usual, (FINEST * scene[SPACING]) ** 2) * frames ** (1.0 + _persistence(scene)))


@inline
def _radius(least: float, variance: float, tail: float) -> float:
    """At which a cost that starts from `least` reaches 0."""
    return sqrt(tail * variance * (exp(-least / (tail / 2 + 1)) - 1.0)) if least < 0.0 else 0.0


@helper
def _list_all(
    tables: tuple[Floats, Floats],
    column: int,
    lists: listing.Lists,
    scene: Floats,
    rules: Record,
    timing: tuple[float, float],
    work: tuple[Floats, Ints],
) -> None:
    (tracks, detections), (in_cells, indices) = tables, work
    order, starts, nearby = indices[0], indices[1], indices[2]
    cells = grid.build(detections, len(tracks), in_cells, order, starts)
    # The chances, in a frame, that a point is new (or else ends), and that it is missed.
    turnover = (scene[BIRTHS] + 0.2) / (scene[MATCHES] + scene[BIRTHS] + 10.0)
    missed = (scene[RETURNS] + 0.5) / (scene[MATCHES] + 10.0)
    hiding = max(missed, rules.hiding_chance)
    width, height = size_of(box_at(scene, 0))
    border = scene[SPACING] + 10.0 * scene[USUAL_ERROR]
    area, power = (width + border) * (height + border), rules.tail / 2 + 1
    new_density = turnover * max(len(detections), 1) / area
    # Until many points are linked, the usual step may be longer than it seems.
    jump_chance = rules.jump_chance + rules.first_jump_chance / (scene[MATCHES] / 2.0 + 1.0)
    furthest = rules.reach * scene[SPACING] if len(detections) > SAMPLE else inf
    for track in tracks:
        frames = max((track[c.UNSEEN_SECONDS] + timing[0]) * timing[1], 1.0)
        variance = _variance(track[column:], scene, frames)
        is_there = missed * hiding ** (track[c.MISSES] - 1.0) if track[c.MISSES] else 1.0
        odds = is_there * (1.0 - turnover) / (turnover + is_there * missed)
        jump = max((JUMP_SHARE * scene[SPACING]) ** 2, variance)
        # The cost at no distance, of a usual step and of a jump.
        least = log(2.0 * pi * variance * new_density / odds)
        least_jump = least + log(jump / variance / jump_chance)
        radius = max(_radius(least, variance, rules.tail), _radius(least_jump, jump, rules.tail))
        x, y, side = track[c.GROUND_X], track[c.GROUND_Y], 2.0 * min(radius, furthest)
        near = box_around((x, y), (side, side))
        for k in range(grid.touching(cells, in_cells, order, starts, near, nearby)):
            point = detections[nearby[k]]
            square = (point[c.GROUND_X] - x) ** 2 + (point[c.GROUND_Y] - y) ** 2
            cost = least + power * log(1.0 + square / (rules.tail * variance))
            if least_jump < cost:
                cost = min(cost, least_jump + power * log(1.0 + square / (rules.tail * jump)))
            if cost < 0.0 and point[c.GROUP] == track[c.GROUP]:
                listing.put(track, point, lists, cost)


@Direct
@allocating_kernel
def _list_costs(
    tracks: Floats,
    detections: Floats,
    column: int,
    lists: listing.Lists,
    scene: Floats,
    settings: Records,
    timing: tuple[float, float],
) -> None:
    """List the pairs that are likelier than a new point. `timing` is the time step, and the fps."""
    listing.clear(tracks, detections, lists)
    work = np.empty((len(detections), 4)), np.empty((3, len(detections) + 2), np.int64)
    _list_all((tracks, detections), column, lists, scene, settings[0], timing, work)


@inline
def _learn(
    track: Floats, own: Floats, point: Floats, scene: Floats, rules: Record, fps: float
) -> None:
    frames = max(track[c.UNSEEN_SECONDS] * fps, 1.0)
    dx, dy = (point[c.GROUND_X] - own[LAST_X]) / frames, (point[c.GROUND_Y] - own[LAST_Y]) / frames
    error = hypot(point[c.GROUND_X] - track[c.GROUND_X], point[c.GROUND_Y] - track[c.GROUND_Y])
    error /= sqrt(frames)
    own[STEPS] = min(own[STEPS] + 1.0, 1.0 / rules.error_gain)
    own[ERROR] += (error - own[ERROR]) / own[STEPS]
    scene[ERROR_WEIGHT] += 1.0
    scene[USUAL_ERROR] += (error - scene[USUAL_ERROR]) / scene[ERROR_WEIGHT]
    scene[MATCHES] += 1.0
    scene[RETURNS] += track[c.MISSES] > 0
    scene[STEP_PRODUCTS] += dx * own[STEP_X] + dy * own[STEP_Y]
    scene[STEP_SQUARES] += own[STEP_X] ** 2 + own[STEP_Y] ** 2
    gain = max(rules.step_gain, 1.0 / (track[c.HITS] - 1.0))
    own[STEP_X] += gain * (dx - own[STEP_X])
    own[STEP_Y] += gain * (dy - own[STEP_Y])


@Direct
@kernel
def _update(
    tracks: Floats, detections: Floats, column: int, scene: Floats, settings: Records, fps: float
) -> None:
    is_under_way = scene[MATCHES] > 0.0  # the first frame's points were not born
    for k in range(ERROR_WEIGHT, SCENE_WIDTH):
        scene[k] *= exp(-1.0 / settings[0].memory_frames)
    for track in tracks:
        if track[c.MATCH] >= 0:
            point, own = detections[int(track[c.MATCH])], track[column:]
            if track[c.HITS] > 1:
                _learn(track, own, point, scene, settings[0], fps)
            scene[BIRTHS] += track[c.HITS] == 1 and is_under_way
            own[LAST_X], own[LAST_Y] = point[c.GROUND_X], point[c.GROUND_Y]
            _place(track, own[LAST_X], own[LAST_Y], scene)
        elif track[c.MISSES] == 0 and scene[RETURNS] > 3.0 * scene[BIRTHS] + 1.0:
            error = max(track[column + ERROR], scene[USUAL_ERROR])
            track[c.REPORTED] = error < settings[0].sure_error * scene[SPACING]
