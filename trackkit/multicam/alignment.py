"""Finding a camera that has been knocked out of line, and leaving it out."""

from math import hypot, inf, log
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.core.jit import Direct, helper, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.mapping import pixel_of
from trackkit.motion.planar import vector_at
from trackkit.multicam import columns as m
from trackkit.multicam.agreement import BINS, MAX_GAP, MIN_GAP
from trackkit.multicam.rig import SiteComponent, site
from trackkit.multicam.visibility import is_in_view

# The memory: a histogram and levels of gaps for each of the rig's pairs; a flag for each camera.
GAP_HISTOGRAMS, GAP_LEVELS, IS_MISALIGNED = "gap_histograms", "gap_levels", "is_misaligned"
RECENT, USUAL, SECONDS = range(3)  # two running means of log metres; the paths that they rest on
CLOSEST, FARTHEST = 0.1, 3.0  # metres, to which a gap is clipped in those means


class Alignment(SiteComponent):
    """Ignores a camera while it disagrees with all its neighbours, and they agree with others.

    A gap is the distance from a sure box's feet to the nearest in another view of that ground. Two
    cameras disagree while the geometric mean of walkers' recent gaps is over `max_gap`, and over
    `max_ratio` times their usual one. Of two cameras alone, neither can be blamed.
    """

    max_gap: PositiveFloat = 0.38  # metres
    max_ratio: float = Field(default=1.6, gt=1)
    first_gap: PositiveFloat = 0.45  # the usual one, before any is measured
    recent_seconds: PositiveFloat = 20.0  # of people's paths, that the recent mean covers
    min_seconds: PositiveFloat = 2.0  # and of time, however many people there are
    usual_seconds: PositiveFloat = 3000.0  # of paths
    every_seconds: PositiveFloat = 0.5  # between the steps that are measured
    sure_score: float = 0.5
    min_speed: PositiveFloat = 0.3  # metres a second; a false box stands still

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        rig = site(frame).views.rig
        shapes = {GAP_HISTOGRAMS: (len(rig.pairs), BINS), GAP_LEVELS: (len(rig.pairs), 3)}
        for name, shape in (shapes | {IS_MISALIGNED: (len(rig.names),)}).items():
            if (held := tracks.memory.get(name)) is None:
                tracks.memory[name] = np.zeros(shape)
            elif (held.shape, held.dtype) != (shape, np.float64):
                raise InputError("The cameras' gaps in this tracker's checkpoint are damaged.")

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views, is_misaligned = site(frame).views, tracks.memory[IS_MISALIGNED]
        if is_misaligned.any():
            views.ignored = is_misaligned[views.cameras] > 0
            views.boxes.data[views.ignored.repeat(np.diff(views.bounds)), c.MATCH] = c.UNUSABLE

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        views, memory = site(frame).views, tracks.memory
        rig, levels = views.rig, memory[GAP_LEVELS]
        if views.time // self.every_seconds == (views.time - frame.dt) // self.every_seconds:
            return
        spans = np.zeros((len(rig.names), 2), np.int64)
        spans[views.cameras, 0], spans[views.cameras, 1] = views.bounds[:-1], views.bounds[1:]
        has_disagreed = _measure.call(
            views.boxes.data,
            frame.detections.data,
            spans,
            rig.pairs,
            rig.optics,
            memory[GAP_HISTOGRAMS],
            levels,
            self._settings,
        )
        if has_disagreed or memory[IS_MISALIGNED].any():
            is_misaligned = self._blamed(rig.pairs, levels, memory[IS_MISALIGNED] > 0)
            for k in np.flatnonzero(is_misaligned != memory[IS_MISALIGNED]).tolist():
                news = KNOCKED if is_misaligned[k] else "agrees with the others again."
                logger.warning("At %.1f s, camera %r %s", views.time, rig.names[k], news)
            memory[IS_MISALIGNED][:] = is_misaligned

    def _blamed(self, pairs: Ints, levels: Floats, before: Any) -> Any:
        is_known = levels[:, SECONDS] >= self.recent_seconds
        pairs, recent, usual = pairs[is_known], levels[is_known, RECENT], levels[is_known, USUAL]
        limit = np.maximum(usual + log(self.max_ratio), log(self.max_gap))
        # So that it does not flicker, one comes back when most of its gaps are halfway down again.
        is_bad = recent > np.where(before[pairs].any(axis=1), (limit + usual) / 2, limit)
        good, bad = (
            np.bincount(pairs[k].ravel(), minlength=len(before)) for k in (~is_bad, is_bad)
        )
        is_accused = np.zeros(len(before), bool)
        is_accused[pairs[is_bad][good[pairs[is_bad, ::-1]] > 0]] = True
        return np.where(before, good < bad, is_accused & (good == 0))


KNOCKED = (
    "agrees with no other camera, and is ignored until it does. If it has moved, or its clock has "
    "slipped, calibrate it again."
)


@helper
def _gap(box: Floats, others: Floats, optics: Record, rules: Record) -> float:
    """Infinite if the box is unsure, or the other view could not see it, or has no sure box."""
    (x, y), nearest = vector_at(box, m.FEET), inf
    if box[c.CONFIDENCE] >= rules.sure_score and is_in_view(optics, pixel_of(optics, x, y, 0.0)):
        for other in others:
            squared = (other[m.FEET] - x) ** 2 + (other[m.FEET + 1] - y) ** 2
            if other[c.CONFIDENCE] >= rules.sure_score and squared < nearest:
                nearest = squared
    return float(nearest**0.5)


@helper
def _follow(levels: Floats, mean: float, count: float, rules: Record) -> None:
    """Move the running means towards this one, of so many gaps. The usual one ignores a knock."""
    seconds = count * rules.every_seconds
    seconds = min(seconds, rules.every_seconds * rules.recent_seconds / rules.min_seconds)
    if levels[SECONDS] == 0.0:
        levels[RECENT] = levels[USUAL] = log(rules.first_gap)
    levels[SECONDS] += seconds
    levels[RECENT] += (mean - levels[RECENT]) * seconds / min(levels[SECONDS], rules.recent_seconds)
    if levels[RECENT] < levels[USUAL] + log(rules.max_ratio):
        weight = min(levels[SECONDS] + rules.recent_seconds, rules.usual_seconds)
        levels[USUAL] += (mean - levels[USUAL]) * seconds / weight


@Direct
@kernel
def _measure(
    boxes: Floats,
    detections: Floats,
    spans: Ints,
    pairs: Ints,
    optics: Records,
    histograms: Floats,
    levels: Floats,
    settings: Records,
) -> bool:
    """Add this step's gaps. Camera k has boxes[spans[k, 0]:spans[k, 1]]. Returns whether any
    pair's recent gap is over `max_gap`."""
    rules, is_wide = settings[0], False
    for k in range(len(pairs)):
        mean, walkers = inf, 0.0
        for side in range(2):
            total = count = 0.0
            ours, theirs = pairs[k, side], pairs[k, 1 - side]
            others = boxes[spans[theirs, 0] : spans[theirs, 1]]
            for box in boxes[spans[ours, 0] : spans[ours, 1]]:
                gap = _gap(box, others, optics[theirs], rules)
                if gap == inf:
                    continue
                place = log(max(gap, MIN_GAP) / MIN_GAP) / log(MAX_GAP / MIN_GAP)
                histograms[k, min(int(BINS * place), BINS - 1)] += 1
                total, count = total + log(min(max(gap, CLOSEST), FARTHEST)), count + 1
                if box[m.CLUSTER] != NOBODY:
                    vx, vy = vector_at(detections[int(box[m.CLUSTER])], m.SEED_VELOCITY)
                    walkers += hypot(vx, vy) > rules.min_speed
            if count:  # the lower of the two, as one view may see people that the other cannot
                mean = min(mean, total / count)
        if walkers:
            _follow(levels[k], mean, walkers, rules)
        is_wide |= levels[k, SECONDS] > 0.0 and levels[k, RECENT] > log(rules.max_gap)
    return is_wide
