"""Which sightings are of one person.

Tracks gather sightings first: each camera in turn is matched against where the track and the
other cameras put everyone. What is left over, or was split, is then merged, cheapest first.
"""

from math import inf

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints, Records
from trackkit.association.solver import NOBODY
from trackkit.geometry.boxes import hull, put_box
from trackkit.jit import allocating_helper, allocating_kernel, helper, inline
from trackkit.motion.planar import VELOCITY, put_vector, vector_at
from trackkit.multicam import columns as m
from trackkit.multicam import looks
from trackkit.multicam.neighbours import near, paired
from trackkit.multicam.places import (
    NOWHERE,
    Place,
    flipped,
    place_at,
    plus,
    predicted,
    put_place,
    surroundings,
)
from trackkit.multicam.sightings import fit, misfit

ROUNDS = 3
HOPELESS = 4.0  # this far over the limit against a prediction, other views will not save a pair
# Costs are log odds against a pair.
GATHER_LIMIT, GATHER_LOOKS, DOUBT_COST, TENTATIVE_COST = 2.9, 0.4, 2.6, 0.6
MERGE_LIMIT, NEW_MERGE_LIMIT, MERGE_LOOKS = 0.95, 1.7, 0.6


@inline
def is_in_play(person: Floats) -> bool:
    return bool(person[c.STATUS] != c.LOST)


@inline
def _tell(cluster: Floats, sighting: Floats, sign: float) -> None:
    """Add a sighting's information to a cluster, or take it back."""
    put_place(
        cluster, m.MEASURED, plus(place_at(cluster, m.MEASURED), place_at(sighting, m.TOLD), sign)
    )


@inline
def _believed(cluster: Floats) -> Place:
    return flipped(plus(place_at(cluster, m.MEASURED), place_at(cluster, m.EXPECTED), 1.0))


@inline
def _surroundings(sighting: Floats) -> tuple[float, float, float, float]:
    return hull(
        surroundings(place_at(sighting, m.FEET)), surroundings(place_at(sighting, m.HIDDEN))
    )


@allocating_helper
def _candidates(sightings: Floats, people: Floats, clusters: Floats) -> tuple[Ints, Ints]:
    """Seed a cluster with each track, and find the seeds near each sighting."""
    ours, theirs = np.empty((len(sightings), 4)), np.empty((len(people), 4))
    for j in range(len(sightings)):
        is_free = sightings[j, c.MATCH] == c.FREE
        put_box(ours[j], 0, _surroundings(sightings[j]) if is_free else NOWHERE)
    for i in range(len(people)):
        put_box(
            theirs[i], 0, surroundings(predicted(people[i])) if is_in_play(people[i]) else NOWHERE
        )
        put_place(clusters[i], m.EXPECTED, flipped(predicted(people[i])))
        put_vector(clusters[i], m.VELOCITY, vector_at(people[i], m.FILTER + VELOCITY))
        clusters[i, m.WALKED] = people[i, m.HAS_WALKED]
    return near(ours, theirs)


@allocating_helper
def _match_view(
    sightings: Floats,
    edges: tuple[Ints, Ints, Floats],
    clusters: Floats,
    numbering: Ints,
    errors: Floats,
    settings: Records,
) -> None:
    """Give each of one camera's sightings a seed, or none. `numbering` is scratch, all NOBODY."""
    starts, seeds, handicaps = edges
    size = starts[-1] - starts[0]
    firsts, columns = np.empty(len(starts), np.int64), np.empty(size, np.int64)
    costs, seed_of = np.empty(size), np.empty(size, np.int64)
    count = kept = firsts[0] = 0
    for j in range(len(sightings)):
        for edge in range(starts[j], starts[j + 1]):
            if handicaps[edge] == inf:
                continue
            seed = clusters[seeds[edge]]
            cost, _ = fit(
                sightings[j], _believed(seed), vector_at(seed, m.VELOCITY), errors, settings[0]
            )
            if cost + handicaps[edge] < 0.0:
                if numbering[seeds[edge]] == NOBODY:  # the solver sees only this view's seeds
                    numbering[seeds[edge]], seed_of[count] = count, seeds[edge]
                    count += 1
                columns[kept], costs[kept] = numbering[seeds[edge]], cost + handicaps[edge]
                kept += 1
        firsts[j + 1] = kept
    chosen = paired(firsts, columns, costs, count)
    for j in range(len(sightings)):
        sightings[j, m.CLUSTER] = NOBODY if chosen[j] == NOBODY else seed_of[chosen[j]]
        if chosen[j] != NOBODY:
            seed = clusters[seed_of[chosen[j]]]
            _, place = fit(
                sightings[j], _believed(seed), vector_at(seed, m.VELOCITY), errors, settings[0]
            )
            put_place(sightings[j], m.TOLD, flipped(place))
    for column in range(count):
        numbering[seed_of[column]] = NOBODY


@helper
def _tell_all(sightings: Floats, clusters: Floats, sign: float) -> None:
    for sighting in sightings:
        if sighting[m.CLUSTER] != NOBODY:
            _tell(clusters[int(sighting[m.CLUSTER])], sighting, sign)


@allocating_kernel
def gather(
    sightings: Floats,
    bounds: Ints,
    embeddings: Floats,
    people: Floats,
    gallery: looks.Gallery,
    clusters: Floats,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> None:
    """Let tracks take sightings. View k's are sightings[bounds[k]:bounds[k + 1]]."""
    s = settings[0]
    starts, seeds = _candidates(sightings, people, clusters)
    handicaps, numbering = np.empty(len(seeds)), np.empty(len(people), np.int64)
    numbering[:] = NOBODY
    for j in range(len(sightings)):
        sighting = sightings[j]
        for edge in range(starts[j], starts[j + 1]):
            person, handicaps[edge] = people[seeds[edge]], inf
            handicap = DOUBT_COST * (1.0 - sighting[c.CONFIDENCE]) - GATHER_LIMIT
            handicap += TENTATIVE_COST * (person[c.EVIDENCE] <= 0.0)
            velocity = vector_at(person, m.FILTER + VELOCITY)
            cost, _ = fit(sighting, predicted(person), velocity, errors, s)
            if cost + handicap < HOPELESS and person[c.GROUP] == sighting[c.GROUP]:
                odds = looks.unlikeness(person, gallery, embeddings[j], sighting[m.CAMERA], lines)
                handicaps[edge] = handicap + GATHER_LOOKS * odds
    for turn in range(ROUNDS):
        for k in range(len(bounds) - 1):
            view = sightings[bounds[k] : bounds[k + 1]]
            edges = starts[bounds[k] : bounds[k + 1] + 1], seeds, handicaps
            _tell_all(view, clusters, -1.0)
            _match_view(view, edges, clusters, numbering, errors, settings)
            if turn > 0:
                _tell_all(view, clusters, 1.0)
        if turn == 0:  # no camera gets the first word
            _tell_all(sightings, clusters, 1.0)


@helper
def _enlist(sightings: Floats, j: int, clusters: Floats, k: int) -> None:
    sightings[j, m.CLUSTER], sightings[j, m.NEXT] = k, clusters[k, m.FIRST]
    clusters[k, m.FIRST], clusters[k, m.GROUP] = j, sightings[j, c.GROUP]
    clusters[k, m.VIEWS] += 1


@helper
def has_camera(cluster: Floats, sightings: Floats, camera: float) -> bool:
    j = int(cluster[m.FIRST])
    while j != NOBODY and sightings[j, m.CAMERA] != camera:
        j = int(sightings[j, m.NEXT])
    return j != NOBODY


@helper
def _merging_cost(
    large: Floats,
    small: Floats,
    sightings: Floats,
    embeddings: Floats,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> tuple[float, Place]:
    """Negative if the two are better taken for one; and where `small` then says they are."""
    ours, theirs = flipped(place_at(large, m.MEASURED)), flipped(place_at(small, m.MEASURED))
    first = j = int(small[m.FIRST])
    while j != NOBODY and not has_camera(large, sightings, sightings[j, m.CAMERA]):
        j = int(sightings[j, m.NEXT])
    if (
        j != NOBODY
        or small[m.VIEWS] == 0
        or large[m.VIEWS] == 0
        or large[m.GROUP] != small[m.GROUP]
    ):
        return inf, theirs
    cost = misfit(ours, theirs, errors, settings[0])
    if small[m.VIEWS] == 1:
        cost, theirs = fit(
            sightings[first], ours, vector_at(large, m.VELOCITY), errors, settings[0]
        )
    are_tracked = large[m.EXPECTED + 2] > 0.0 and small[m.EXPECTED + 2] > 0.0
    limit = MERGE_LIMIT if are_tracked else NEW_MERGE_LIMIT
    if cost < limit + HOPELESS:
        distance = looks.cosine_distance(embeddings[first], embeddings[int(large[m.FIRST])])
        cost += MERGE_LOOKS * looks.odds_of(distance, lines[looks.ACROSS])
    return cost - limit, theirs


@helper
def _merge(sightings: Floats, clusters: Floats, large: int, small: int, place: Place) -> None:
    j = int(clusters[small, m.FIRST])
    if clusters[small, m.VIEWS] == 1:
        put_place(sightings[j], m.TOLD, flipped(place))
    while j != NOBODY:
        following = int(sightings[j, m.NEXT])
        _enlist(sightings, j, clusters, large)
        _tell(clusters[large], sightings[j], 1.0)
        j = following
    clusters[large, m.WALKED] = max(clusters[large, m.WALKED], clusters[small, m.WALKED])
    clusters[small, m.FIRST], clusters[small, m.VIEWS] = NOBODY, 0


@allocating_kernel
def open_clusters(
    sightings: Floats,
    embeddings: Floats,
    clusters: Floats,
    seeds: int,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> tuple[int, Ints, Floats]:
    """Give each spare sighting a cluster. Returns their number, and the merges worth trying."""
    count = seeds
    clusters[:, m.FIRST] = clusters[:, m.PERSON] = NOBODY
    for j in range(len(sightings)):
        if sightings[j, m.CLUSTER] != NOBODY:
            _enlist(sightings, j, clusters, int(sightings[j, m.CLUSTER]))
        elif sightings[j, c.MATCH] == c.FREE:
            put_place(sightings[j], m.TOLD, flipped(place_at(sightings[j], m.FEET)))
            _tell(clusters[count], sightings[j], 1.0)
            _enlist(sightings, j, clusters, count)
            count += 1
    boxes = np.empty((count, 4))
    for k in range(count):
        box = surroundings(flipped(place_at(clusters[k], m.MEASURED)))
        if clusters[k, m.VIEWS] == 1:
            box = _surroundings(sightings[int(clusters[k, m.FIRST])])
        put_box(boxes[k], 0, box if clusters[k, m.VIEWS] else NOWHERE)
    starts, others = near(boxes, boxes)
    pairs, costs, kept = np.empty((len(others), 2), np.int64), np.empty(len(others)), 0
    for a in range(count):
        for b in others[starts[a] : starts[a + 1]]:
            if a != b and clusters[a, m.VIEWS] >= clusters[b, m.VIEWS]:
                pairs[kept, 0], pairs[kept, 1] = a, b
                costs[kept], _ = _merging_cost(
                    clusters[a], clusters[b], sightings, embeddings, lines, errors, settings
                )
                kept += costs[kept] < 0.0
    return count, pairs[:kept], costs[:kept]


@allocating_kernel
def merge(
    pairs: Ints,
    sightings: Floats,
    embeddings: Floats,
    clusters: Floats,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> None:
    """Try each pair in turn, as earlier merges have left its two clusters."""
    heirs = np.empty(len(clusters), np.int64)
    heirs[:] = NOBODY
    for pair in pairs:
        a, b = pair[0], pair[1]
        while heirs[a] != NOBODY or heirs[b] != NOBODY:
            a, b = a if heirs[a] == NOBODY else heirs[a], b if heirs[b] == NOBODY else heirs[b]
        a, b = (a, b) if clusters[a, m.VIEWS] >= clusters[b, m.VIEWS] else (b, a)
        cost, place = _merging_cost(
            clusters[a], clusters[b], sightings, embeddings, lines, errors, settings
        )
        if cost < 0.0:
            _merge(sightings, clusters, a, b, place)
            heirs[b] = a
