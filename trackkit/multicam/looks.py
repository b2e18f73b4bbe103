"""What each person looks like from each camera, and what a resemblance is worth."""

from math import isnan, log, nan, sqrt

from trackkit import columns as c
from trackkit.adaptation.trust import CLOSEST, OTHER, SAME, note, odds_line
from trackkit.arrays import Floats
from trackkit.association.solver import NOBODY
from trackkit.jit import helper, inline, kernel, view
from trackkit.multicam import columns as m

LOOKS, MAX_SLOTS = "_looks", 8
OWNER, WEIGHT, STALENESS, VECTOR = range(4)  # in a slot; one with no weight is empty
WITHIN, ACROSS = 0, 1  # a look is compared with one from the same camera, or from another
SLOPE, MIDPOINT = 0, 1
# Where no views overlap, all that is known of looks across cameras comes from within them.
BORROWED_WEIGHT, BORROWED_DISTANCE = 0.02, 2.0
MAX_REWARD, MAX_PENALTY = 3.0, 5.0  # log odds
MEMORY_SECONDS = 3.3
MAX_STUDIED = 100  # sightings a step
DRIFT = 0.1  # variance added to both kinds of distance: looks change more than frames show

Gallery = tuple[int, int, int]  # the column, the number of slots, and an embedding's length


@view
def slot_of(person: Floats, gallery: Gallery, k: int) -> Floats:
    start = gallery[0] + k * (VECTOR + gallery[2])
    return person[start : start + VECTOR + gallery[2]]


@helper
def cosine_distance(a: Floats, b: Floats) -> float:
    """Of unit vectors; NaN if either is zeros."""
    even = odd = 0.0  # two sums, so that neither addition waits for the last
    for k in range(len(a) // 2):
        even, odd = even + a[2 * k] * b[2 * k], odd + a[2 * k + 1] * b[2 * k + 1]
    similarity = even + odd + (a[-1] * b[-1] if len(a) % 2 else 0.0)
    if similarity == 0.0 and not (_has_look(a) and _has_look(b)):
        return nan
    return max(1.0 - similarity, 0.0)


@inline
def _has_look(vector: Floats) -> bool:
    found = False
    for value in vector:
        found |= value != 0.0
    return found


@inline
def odds_of(distance: float, line: Floats) -> float:
    """The log odds against two looks being one person's."""
    if isnan(distance):
        return 0.0
    odds = line[SLOPE] * (log(distance + CLOSEST) - line[MIDPOINT])
    return min(max(odds, -MAX_REWARD), MAX_PENALTY)


@helper
def _nearest(person: Floats, gallery: Gallery, look: Floats, camera: float, kind: int) -> float:
    nearest = nan
    for k in range(gallery[1]):
        slot = slot_of(person, gallery, k)
        if slot[WEIGHT] > 0.0 and (slot[OWNER] == camera) == (kind == WITHIN):
            distance = cosine_distance(slot[VECTOR:], look)
            nearest = nearest if distance > nearest else distance
    return nearest


@helper
def unlikeness(
    person: Floats, gallery: Gallery, look: Floats, camera: float, lines: Floats
) -> float:
    """The log odds against a look from this camera being this person's."""
    within = _nearest(person, gallery, look, camera, WITHIN)
    if not isnan(within):
        return odds_of(within, lines[WITHIN])
    return odds_of(_nearest(person, gallery, look, camera, ACROSS), lines[ACROSS])


@helper
def absorb(
    person: Floats, gallery: Gallery, look: Floats, camera: float, weight: float, most: float
) -> None:
    """Blend a look into its camera's slot, or else put it in an empty or the stalest one."""
    chosen, best = 0, -1.0
    for k in range(gallery[1]):
        slot = slot_of(person, gallery, k)
        is_empty = slot[WEIGHT] == 0.0
        claim = 1e12 if is_empty else 2e12 if slot[OWNER] == camera else slot[STALENESS]
        chosen, best = (k, claim) if claim > best else (chosen, best)
    slot, energy = slot_of(person, gallery, chosen), 0.0
    if best < 1.0 or not _has_look(look):  # all slots are in use by cameras that see it now
        return
    kept = min(slot[WEIGHT], most) if slot[OWNER] == camera else 0.0
    for k in range(len(look)):
        slot[VECTOR + k] = kept * slot[VECTOR + k] + weight * look[k]
        energy += slot[VECTOR + k] ** 2
    scale = 1.0 / sqrt(max(energy, 1e-24))
    for k in range(len(look)):
        slot[VECTOR + k] *= scale
    slot[OWNER], slot[WEIGHT], slot[STALENESS] = camera, kept + weight, 0.0


@helper
def _study(
    person: Floats,
    gallery: Gallery,
    look: Floats,
    camera: float,
    moments: Floats,
    whose: int,
    weight: float,
) -> None:
    within = _nearest(person, gallery, look, camera, WITHIN)
    note(moments[WITHIN, whose], within, weight)
    note(moments[ACROSS, whose], _nearest(person, gallery, look, camera, ACROSS), weight)
    borrowed = within * (BORROWED_DISTANCE if whose == SAME else 1.0)
    note(moments[ACROSS, whose], borrowed, BORROWED_WEIGHT * weight)


@kernel
def learn(
    people: Floats,
    sightings: Floats,
    clusters: Floats,
    embeddings: Floats,
    gallery: Gallery,
    moments: Floats,
    lines: Floats,
    dt: float,
) -> None:
    """Remember the matched looks, and see how well they tell people apart."""
    before, studied, step = NOBODY, 0, min(max(dt, 0.01), 0.5)
    for i in range(len(people)):
        person = people[i]
        for k in range(gallery[1]):
            slot_of(person, gallery, k)[STALENESS] += dt
        j = int(clusters[int(person[c.MATCH]), m.FIRST]) if person[c.MATCH] >= 0 else NOBODY
        while j != NOBODY:
            camera, score = sightings[j, m.CAMERA], sightings[j, c.CONFIDENCE]
            if person[c.REPORTED] and studied < MAX_STUDIED:
                studied += 1
                _study(person, gallery, embeddings[j], camera, moments, SAME, step)
                if before != NOBODY:
                    _study(people[before], gallery, embeddings[j], camera, moments, OTHER, step)
            absorb(person, gallery, embeddings[j], camera, step * score**2, MEMORY_SECONDS)
            j = int(sightings[j, m.NEXT])
        before = i if person[c.REPORTED] else before
    for kind in (WITHIN, ACROSS):
        lines[kind, SLOPE], lines[kind, MIDPOINT], _ = odds_line(moments[kind], DRIFT)
