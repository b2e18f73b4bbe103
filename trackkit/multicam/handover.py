"""Knowing a newcomer for someone who went out of sight, by their looks and the walking time."""

from math import inf, log, sqrt

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Records
from trackkit.association.solver import NOBODY
from trackkit.geometry.boxes import put_box
from trackkit.jit import allocating_kernel, helper
from trackkit.motion.planar import vector_at
from trackkit.multicam import columns as m
from trackkit.multicam import looks
from trackkit.multicam.following import COAST_SECONDS
from trackkit.multicam.neighbours import near, paired
from trackkit.multicam.places import NOWHERE, distance

SLACK = 1.0  # metres
NEW_SECONDS = 3.0  # that a newcomer may still turn out to be someone known
OVERLAP_SECONDS = 0.5  # that the two may have been seen at once
RETURN_COST, NEAR_REWARD = 1.5, 4.2  # log odds


@helper
def _cost(
    new: Floats, old: Floats, gallery: looks.Gallery, lines: Floats, settings: Records
) -> float:
    s, seconds = settings[0], old[c.UNSEEN_SECONDS] - new[m.AGE]
    walked = distance(vector_at(old, m.LAST_XY), vector_at(new, m.FIRST_XY))
    is_in_time = -OVERLAP_SECONDS <= seconds <= max(s.handover_seconds, s.max_lost_seconds)
    is_in_reach = walked <= SLACK + s.max_speed * max(seconds, 0.0)
    if not (is_in_time and is_in_reach and new[c.GROUP] == old[c.GROUP]):
        return inf
    odds, views = 0.0, 1e-9
    for k in range(gallery[1]):
        slot = looks.slot_of(new, gallery, k)
        if slot[looks.WEIGHT] > 0.0:
            odds += looks.unlikeness(old, gallery, slot[looks.VECTOR :], slot[looks.OWNER], lines)
            views += 1
    # Looks that agree are enough at any distance that could be walked; nearness counts as well.
    nearness = NEAR_REWARD / (1.0 + walked**2 + 0.25 * seconds**2)
    return float(RETURN_COST - nearness + odds / sqrt(views) + 0.1 * log(1.0 + walked))


@helper
def _is_missing(person: Floats) -> bool:
    has_faded = person[c.EVIDENCE] <= 0.0 or person[c.UNSEEN_SECONDS] > COAST_SECONDS
    is_gone = person[c.STATUS] == c.LOST or (person[m.IS_OVERDUE] > 0 and has_faded)
    return bool(person[c.ID] > 0 and person[c.MATCH] < 0 and is_gone)


@allocating_kernel
def hand_over(people: Floats, gallery: looks.Gallery, lines: Floats, settings: Records) -> None:
    """A newcomer who is someone out of sight takes their ID and their looks."""
    s = settings[0]
    ours, theirs = np.empty((len(people), 4)), np.empty((len(people), 4))
    for i in range(len(people)):
        person = people[i]
        is_new = person[m.AGE] <= NEW_SECONDS and person[c.MATCH] >= 0 and person[c.EVIDENCE] > 0.0
        x, y = vector_at(person, m.FIRST_XY)
        put_box(ours[i], 0, (x, y, x, y) if is_new else NOWHERE)
        (x, y), reach = vector_at(person, m.LAST_XY), SLACK + s.max_speed * person[c.UNSEEN_SECONDS]
        put_box(
            theirs[i],
            0,
            (x - reach, y - reach, x + reach, y + reach) if _is_missing(person) else NOWHERE,
        )
    starts, others = near(ours, theirs)
    costs = np.empty(len(others))
    for i in range(len(people)):
        for edge in range(starts[i], starts[i + 1]):
            costs[edge] = _cost(people[i], people[others[edge]], gallery, lines, settings)
    chosen = paired(starts, others, costs, len(people))
    for i in range(len(people)):
        if chosen[i] != NOBODY:
            new, old = people[i], people[chosen[i]]
            for k in range(gallery[1]):
                slot = looks.slot_of(old, gallery, k)
                if slot[looks.WEIGHT] > 0.0:
                    looks.absorb(
                        new,
                        gallery,
                        slot[looks.VECTOR :],
                        slot[looks.OWNER],
                        slot[looks.WEIGHT],
                        inf,
                    )
            new[c.ID], old[c.ID], old[c.STATUS] = old[c.ID], new[c.ID], c.ENDED
            new[m.AGE] += old[m.AGE] + NEW_SECONDS
