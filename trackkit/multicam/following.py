"""From step to step: who each cluster is, and when people are born, reported and lost."""

from math import exp, inf, sqrt

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints, Records
from trackkit.association.solver import NOBODY
from trackkit.geometry.boxes import put_box
from trackkit.geometry.matrix2 import add, diagonal
from trackkit.jit import allocating_kernel, helper, kernel
from trackkit.motion import planar
from trackkit.multicam import columns as m
from trackkit.multicam import looks
from trackkit.multicam.clustering import is_in_play
from trackkit.multicam.neighbours import near, paired
from trackkit.multicam.places import NOWHERE, distance, place_at, predicted, surprise, surroundings

WALK = 1.0  # metres
# For walkers: variances a second that position and velocity gain, and a newcomer's velocity's.
WANDER, PUSH, FIRST_SPEED = 0.01, 0.15, 0.8
BRAKING = 1.5  # the rate, a second, at which someone unseen is taken to slow down
COAST_SECONDS = 0.45  # that they are still reported for
# Costs are log odds against a pair.
FOLLOW_LIMIT, FOLLOW_LOOKS, FOLLOW_TENTATIVE = 3.0, 1.2, 2.3
SUPPORT_WEIGHT, MAX_SUPPORT, SURE_SUPPORT = 0.55, 3.0, 0.5
# Evidence is log odds that someone is there. Frames within one glance are not independent.
BIRTH_COST, UNSEEN_COST, MAX_DOUBT, MAX_EVIDENCE, GLANCE_SECONDS = 0.5, 2.5, 4.0, 8.0, 0.25


@kernel
def predict(people: Floats, dt: float, pause: float, settings: Records) -> None:
    s = settings[0]
    push = PUSH * s.agility
    for person in people:
        if person[c.UNSEEN_SECONDS] + pause > s.max_lost_seconds:
            person[c.STATUS] = c.LOST
        person[c.UNSEEN_SECONDS] += dt
        person[m.AGE] += dt
        person[c.MATCH] = c.FREE
        if is_in_play(person):
            state = person[m.FILTER :]
            planar.predict(state, dt, (WANDER, WANDER), (push, push), True)
            for axis in range(2):
                state[planar.VELOCITY + axis] *= exp(-dt * BRAKING * person[m.IS_OVERDUE])


@allocating_kernel
def identify(
    clusters: Floats,
    sightings: Floats,
    embeddings: Floats,
    people: Floats,
    gallery: looks.Gallery,
    lines: Floats,
) -> None:
    """Match whole clusters with tracks, which can undo a swap that no one view would."""
    ours, theirs = np.empty((len(clusters), 4)), np.empty((len(people), 4))
    for k in range(len(clusters)):
        put_box(
            ours[k],
            0,
            surroundings(place_at(clusters[k], m.PLACE)) if clusters[k, m.VIEWS] else NOWHERE,
        )
    for i in range(len(people)):
        put_box(
            theirs[i], 0, surroundings(predicted(people[i])) if is_in_play(people[i]) else NOWHERE
        )
    starts, others = near(ours, theirs)
    costs = np.empty(len(others))
    for k in range(len(clusters)):
        cluster = clusters[k]
        for edge in range(starts[k], starts[k + 1]):
            person, odds, j = people[others[edge]], 0.0, int(cluster[m.FIRST])
            cost = surprise(place_at(cluster, m.PLACE), predicted(person)) - FOLLOW_LIMIT
            cost += FOLLOW_TENTATIVE * (person[c.EVIDENCE] <= 0.0) - SUPPORT_WEIGHT * min(
                cluster[m.SUPPORT], MAX_SUPPORT
            )
            while j != NOBODY and cost < 2 * looks.MAX_REWARD:
                odds += looks.unlikeness(
                    person, gallery, embeddings[j], sightings[j, m.CAMERA], lines
                )
                j = int(sightings[j, m.NEXT])
            cost += FOLLOW_LOOKS * odds / sqrt(cluster[m.VIEWS])
            costs[edge] = cost if person[c.GROUP] == cluster[m.GROUP] else inf
    chosen = paired(starts, others, costs, len(people))
    for k in range(len(clusters)):
        if chosen[k] != NOBODY:
            clusters[k, m.PERSON], people[chosen[k], c.MATCH] = chosen[k], k


@helper
def _seen(person: Floats, cluster: Floats, sightings: Floats) -> None:
    best = j = int(cluster[m.FIRST])
    while j != NOBODY:
        best = j if sightings[j, c.SCORE] > sightings[best, c.SCORE] else best
        j = int(sightings[j, m.NEXT])
    person[c.SCORE], person[c.CLASS] = sightings[best, c.SCORE], sightings[best, c.CLASS]
    person[m.LAST_CAMERA], person[m.IS_OVERDUE] = sightings[best, m.CAMERA], 0.0
    person[c.UNSEEN_SECONDS], person[c.STATUS] = 0.0, c.ACTIVE
    person[c.HITS] += 1
    planar.put_vector(person, m.LAST_XY, predicted(person)[0])


@helper
def _is_worth_following(cluster: Floats) -> bool:
    """A sure box is followed even if contradicted: should it walk, the doubters may be blind."""
    return bool(cluster[m.SUPPORT] > 0.0 or cluster[m.BOX_SUPPORT] > SURE_SUPPORT)


@kernel
def advance(
    people: Floats,
    count: int,
    clusters: Floats,
    sightings: Floats,
    looked: Ints,
    dt: float,
    agility: float,
) -> int:
    """Update the first `count` people and start new ones after them. Returns the new count."""
    unknown = FIRST_SPEED * agility
    for i in range(count):
        person = people[i]
        support = 0.0
        if person[c.MATCH] >= 0:
            cluster = clusters[int(person[c.MATCH])]
            xy, covariance = place_at(cluster, m.PLACE)
            planar.correct(person[m.FILTER :], xy, add(predicted(person)[1], covariance, 1.0))
            _seen(person, cluster, sightings)
            support = cluster[m.SUPPORT]
            if distance(predicted(person)[0], planar.vector_at(person, m.FIRST_XY)) > WALK:
                person[m.HAS_WALKED] = 1.0
        elif is_in_play(person):
            person[m.IS_OVERDUE] = max(person[m.IS_OVERDUE], looked[int(person[m.LAST_CAMERA])])
            support = min(clusters[i, m.SUPPORT], 0.0) - UNSEEN_COST * person[m.IS_OVERDUE]
        evidence = person[c.EVIDENCE] + support * min(dt / GLANCE_SECONDS, 1.0)
        person[c.EVIDENCE] = min(max(evidence, -MAX_DOUBT), MAX_EVIDENCE)
    for k in range(len(clusters)):
        cluster = clusters[k]
        if cluster[m.VIEWS] and cluster[m.PERSON] == NOBODY and _is_worth_following(cluster):
            person, (xy, covariance) = people[count], place_at(cluster, m.PLACE)
            person[:] = 0.0
            planar.start(person[m.FILTER :], xy, covariance, diagonal((unknown, unknown)))
            planar.put_vector(person, m.FIRST_XY, xy)
            _seen(person, cluster, sightings)
            person[c.MATCH], person[c.GROUP], cluster[m.PERSON] = k, cluster[m.GROUP], count
            person[c.EVIDENCE] = min(cluster[m.SUPPORT] - BIRTH_COST, MAX_EVIDENCE)
            count += 1
    return count


@kernel
def review(
    people: Floats, last_id: int, area: Floats, memory_seconds: float, settings: Records
) -> int:
    """Say who is reported and who has ended, and give out IDs. Returns the last one given."""
    s = settings[0]
    for person in people:
        x, y = person[c.GROUND_X], person[c.GROUND_Y] = predicted(person)[0]
        coasting = COAST_SECONDS if person[m.IS_OVERDUE] else s.max_lost_seconds
        is_fresh = person[c.UNSEEN_SECONDS] <= coasting
        is_inside = area[0] <= x <= area[2] and area[1] <= y <= area[3]
        is_live = person[c.STATUS] == c.ACTIVE and person[c.EVIDENCE] > 0.0
        person[c.REPORTED] = is_live and is_fresh and is_inside
        if person[c.REPORTED] and person[c.ID] == 0:
            last_id += 1
            person[c.ID] = last_id
        if person[c.ID] == 0:
            has_ended = not is_in_play(person) or (not is_live and person[m.IS_OVERDUE] != 0)
        else:
            has_ended = not is_in_play(person) and person[c.UNSEEN_SECONDS] > memory_seconds
        if has_ended:
            person[c.STATUS] = c.ENDED
    return last_id


@kernel
def drop_ended(people: Floats) -> int:
    """Fill each hole with the last row, as rows are long. Returns how many are left."""
    count = len(people)
    for i in range(len(people) - 1, -1, -1):
        if people[i, c.STATUS] == c.ENDED:
            count -= 1
            for column in range(people.shape[1]):
                people[i, column] = people[count, column]
    return count
