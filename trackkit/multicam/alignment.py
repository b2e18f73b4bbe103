"""Finding a camera that has been knocked out of line, and leaving it out."""

from math import hypot, inf, log
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.core.jit import Direct, helper, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_at
from trackkit.geometry.mapping import pixel_of
from trackkit.motion.planar import vector_at
from trackkit.multicam import columns as m
from trackkit.multicam.agreement import BINS, MAX_GAP, MIN_GAP
from trackkit.multicam.rig import SiteComponent, site
from trackkit.multicam.visibility import is_in_view

# The memory: a histogram and levels of gaps for each of the rig's pairs; a flag for each camera.
GAP_HISTOGRAMS, GAP_LEVELS, IS_MISALIGNED = "gap_histograms", "gap_levels", "is_misaligned"
# The levels: the recent and usual mean closeness, its usual variance from step to step, the seconds
# of paths that those rest on, and the time of the last.
RECENT, USUAL, VARIANCE, SECONDS, TIME = range(LEVELS := 5)
CLOSEST = 0.15  # metres; a smaller gap is no closer


class Alignment(SiteComponent):
    """Ignores a camera while it has stopped agreeing with all its neighbours.

    A gap is the distance from a sure box's feet to the nearest in another view of that ground, and
    closeness is 1 / gap. Two cameras disagree while their recent closeness is under the usual one
    by `max_ratio` and by `min_deviations`. Of two cameras alone, neither can be blamed.
    """

    max_gap: PositiveFloat = 0.5  # metres; closer than this, two cameras always agree
    max_ratio: float = Field(default=1.5, gt=1)
    min_deviations: NonNegativeFloat = 1.0  # of a step's closeness, which a slight overlap raises
    recent_seconds: PositiveFloat = 20.0  # of people's paths, that the recent mean covers
    shortest_window: PositiveFloat = 2.0  # the seconds that it covers in the densest crowd
    first_seconds: PositiveFloat = 60.0  # of paths, before two cameras are judged
    usual_seconds: PositiveFloat = 3000.0  # of paths, that the usual mean covers
    stale_seconds: PositiveFloat = 15.0  # after its last walker, a pair says nothing
    in_front: float = 0.1  # box heights below someone's feet, from which a box hides them
    every_seconds: PositiveFloat = 0.5  # between the steps that are measured
    sure_score: float = 0.5
    min_speed: PositiveFloat = 0.3  # metres a second; a false box stands still

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        rig = site(frame).views.rig
        shapes = {GAP_HISTOGRAMS: (len(rig.pairs), BINS), GAP_LEVELS: (len(rig.pairs), LEVELS)}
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
            views.time,
            self._settings,
        )
        if has_disagreed or memory[IS_MISALIGNED].any():
            is_misaligned = self._blamed(rig.pairs, levels, memory[IS_MISALIGNED] > 0, views.time)
            for k in np.flatnonzero(is_misaligned != memory[IS_MISALIGNED]).tolist():
                news = KNOCKED if is_misaligned[k] else "agrees with the others again."
                logger.warning("At %.1f s, camera %r %s", views.time, rig.names[k], news)
            memory[IS_MISALIGNED][:] = is_misaligned

    def _blamed(self, pairs: Ints, levels: Floats, before: Any, time: float) -> Any:
        """A mask of the fewest cameras that explain the pairs which disagree."""
        is_known = levels[:, SECONDS] >= self.first_seconds
        is_known &= levels[:, TIME] >= time - self.stale_seconds
        pairs, (recent, usual) = pairs[is_known], levels[is_known].T[[RECENT, USUAL]]
        limits = np.array([_limit_of(each, self._settings) for each in levels[is_known]])
        # So that it does not flicker, one comes back when most of its pairs are halfway up again.
        is_bad = recent < np.where(before[pairs].any(axis=1), (limits + usual) / 2, limits)
        good, bad = (
            np.bincount(pairs[k].ravel(), minlength=len(before)) for k in (~is_bad, is_bad)
        )
        is_suspect = np.where(before, good <= bad, good == 0) & (bad > 0)
        ours, theirs = np.vstack([pairs[is_bad], pairs[is_bad, ::-1]]).T
        is_worse = ~is_suspect[theirs] | (bad[ours] > bad[theirs]) | (before[ours] > before[theirs])
        is_blamed = before & (good + bad == 0)
        is_blamed[ours[is_worse & is_suspect[ours]]] = True
        return is_blamed


KNOCKED = (
    "agrees with no other camera, and is ignored until it does. If it has moved, or its clock has "
    "slipped, calibrate it again."
)


@helper
def _gap(box: Floats, others: Floats, optics: Record, rules: Record) -> tuple[float, bool]:
    """Infinite if the box is unsure, or the other view could not see it, or has no sure box.

    Also whether someone stands in front of it in that view.
    """
    (x, y), nearest, is_hidden = vector_at(box, m.FEET), inf, False
    u, v = pixel = pixel_of(optics, x, y, 0.0)
    if box[c.CONFIDENCE] >= rules.sure_score and is_in_view(optics, pixel):
        for other in others:
            if other[c.CONFIDENCE] >= rules.sure_score:
                nearest = min(nearest, (other[m.FEET] - x) ** 2 + (other[m.FEET + 1] - y) ** 2)
                x1, y1, x2, y2 = box_at(other, c.X1)
                is_hidden |= x1 < u < x2 and y1 < v < y2 - rules.in_front * (y2 - y1)
    return float(nearest**0.5), bool(is_hidden)


@kernel
def _limit_of(levels: Floats, settings: Records) -> float:
    """The closeness under which a pair disagrees."""
    rules, usual = settings[0], levels[USUAL]
    by_chance = usual - rules.min_deviations * levels[VARIANCE] ** 0.5
    return float(min(usual / rules.max_ratio, by_chance, 1.0 / rules.max_gap))


@helper
def _follow(levels: Floats, closeness: float, walkers: float, settings: Records) -> None:
    """Move the running means towards a step's. The usual one ignores a knock."""
    rules = settings[0]
    seconds = rules.every_seconds * min(walkers, rules.recent_seconds / rules.shortest_window)
    levels[SECONDS] += seconds
    levels[RECENT] += (
        (closeness - levels[RECENT]) * seconds / min(levels[SECONDS], rules.recent_seconds)
    )
    is_usual = levels[RECENT] > (levels[USUAL] + _limit_of(levels, settings)) / 2
    if is_usual or levels[SECONDS] < rules.first_seconds:
        weight, change = (
            seconds / min(levels[SECONDS], rules.usual_seconds),
            closeness - levels[USUAL],
        )
        levels[USUAL] += weight * change
        levels[VARIANCE] = (1.0 - weight) * (levels[VARIANCE] + weight * change**2)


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
    time: float,
    settings: Records,
) -> bool:
    """Add this step's gaps. Camera k has boxes[spans[k, 0]:spans[k, 1]]. Returns whether any
    pair disagrees."""
    rules, has_disagreed = settings[0], False
    for k in range(len(pairs)):
        closeness = walkers = 0.0
        for side in range(2):
            total = count = 0.0
            ours, theirs = pairs[k, side], pairs[k, 1 - side]
            others = boxes[spans[theirs, 0] : spans[theirs, 1]]
            for box in boxes[spans[ours, 0] : spans[ours, 1]]:
                gap, is_hidden = _gap(box, others, optics[theirs], rules)
                if gap == inf:
                    continue
                place = log(max(gap, MIN_GAP) / MIN_GAP) / log(MAX_GAP / MIN_GAP)
                histograms[k, min(int(BINS * place), BINS - 1)] += 1
                if not is_hidden:
                    total, count = total + 1.0 / max(gap, CLOSEST), count + 1
                if box[m.CLUSTER] != NOBODY:
                    vx, vy = vector_at(detections[int(box[m.CLUSTER])], m.SEED_VELOCITY)
                    walkers += hypot(vx, vy) > rules.min_speed
            if count:  # the higher of the two, as one view may see people that the other cannot
                closeness = max(closeness, total / count)
        if walkers and closeness:
            _follow(levels[k], closeness, walkers, settings)
            levels[k, TIME] = time
        has_disagreed |= levels[k, RECENT] < _limit_of(levels[k], settings)
    return has_disagreed
