"""Which pairs of a track and a detection are worth the network's time."""

from math import sqrt

from trackkit.association import listing
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record
from trackkit.core.jit import helper, inline
from trackkit.geometry import grid
from trackkit.geometry.boxes import (
    Box,
    area_of,
    box_around,
    box_at,
    buffered,
    centre_of,
    hull,
    iou,
    padded,
    put_box,
    size_of,
)
from trackkit.learnt import columns as s
from trackkit.learnt.votes import share_of_votes
from trackkit.motion import planar

NEAR = 0.3  # of its size: a track first looks for centres this far around its box
GOOD_DISTANCE, FAINT_DISTANCE = 0.35, 1.0  # it stops at such a one; a faint box must be this near
MAX_CANDIDATES = 5  # the nearest detections of a track
MAX_SIGMAS_IN_SIZES = 6.0
MAX_AREA_RATIO = 8.0
# Columns of a candidate: the detection's row, the boxes' IoU, and their distance in box sizes.
ROW, OVERLAP, DISTANCE, CANDIDATE_WIDTH = range(4)
# Columns of the rivalry of a track or a detection: its two best of each, and how many it has.
BEST_OVERLAP, NEXT_OVERLAP, BEST_DISTANCE, NEXT_DISTANCE = range(4)
COUNT, IS_SETTLED, RIVALRY_WIDTH = range(4, 7)
FAR = 20.0  # the distance of a rival that does not exist

# Of the tracks' filter, statistics and class votes, and of the detections' statistics.
Columns = tuple[int, int, int, int]


@inline
def _gate(track: Floats, columns: Columns, rules: Record, dt: float) -> Box:
    """Where the centre of the track's detection may be, even if it stopped or turned back."""
    predicted, last = box_at(track, c.X1), box_at(track, c.SEEN_X1)
    size, own = sqrt(area_of(predicted)), track[columns[1] :]
    speed = sqrt(own[s.FAST_VELOCITY] ** 2 + own[s.FAST_VELOCITY + 1] ** 2)
    step = max(speed * dt, size * own[s.STEP] ** 2)  # at a bounce, the mean velocity passes 0
    spread = planar.innovation_covariance(track[columns[0] :], 1.0, planar.ZERO)
    reach = size * (rules.first_reach if track[c.HITS] < 3 else rules.reach)
    reach += min(step, rules.first_reach * size)
    x = min(rules.sigmas * sqrt(spread[0]), MAX_SIGMAS_IN_SIZES * size)
    y = min(rules.sigmas * sqrt(spread[3]), MAX_SIGMAS_IN_SIZES * size)
    ends = hull(
        box_around(centre_of(predicted), (0.0, 0.0)), box_around(centre_of(last), (0.0, 0.0))
    )
    return padded(ends, reach + x, reach + y)


@inline
def _distance(a: Box, b: Box) -> float:
    (x, y), (u, v) = size_of(a), size_of(b)
    across = abs(a[0] - b[0]) + abs(a[2] - b[2])
    down = abs(a[1] - b[1]) + abs(a[3] - b[3])
    return across / (x + u) + down / (y + v)


@inline
def _may_take(track: Floats, votes: Floats, group: float, rules: Record, dt: float) -> bool:
    if group == track[c.GROUP]:
        return True
    is_recent = track[c.MISSES] == 0 or track[c.UNSEEN_SECONDS] + dt <= rules.relabel_seconds
    return is_recent or share_of_votes(votes, group) > 0.0


@inline
def _insert(candidates: Floats, count: int, row: int, distance: float) -> int:
    """Keep the nearest, in order. Returns how many there are."""
    at = count
    while at > 0 and candidates[at - 1, DISTANCE] > distance:
        if at < MAX_CANDIDATES:
            candidates[at, ROW] = candidates[at - 1, ROW]
            candidates[at, DISTANCE] = candidates[at - 1, DISTANCE]
        at -= 1
    if at < MAX_CANDIDATES:
        candidates[at, ROW], candidates[at, DISTANCE] = row, distance
    return min(count + 1, MAX_CANDIDATES)


@inline
def _note(rivalry: Floats, overlap: float, distance: float) -> None:
    rivalry[NEXT_OVERLAP] = max(rivalry[NEXT_OVERLAP], min(rivalry[BEST_OVERLAP], overlap))
    rivalry[BEST_OVERLAP] = max(rivalry[BEST_OVERLAP], overlap)
    rivalry[NEXT_DISTANCE] = min(rivalry[NEXT_DISTANCE], max(rivalry[BEST_DISTANCE], distance))
    rivalry[BEST_DISTANCE] = min(rivalry[BEST_DISTANCE], distance)
    rivalry[COUNT] += 1


@inline
def rival(rivalry: Floats, candidate: Floats) -> tuple[float, float]:
    """The best overlap and distance among its other pairs."""
    return (
        rivalry[NEXT_OVERLAP if candidate[OVERLAP] >= rivalry[BEST_OVERLAP] else BEST_OVERLAP],
        rivalry[NEXT_DISTANCE if candidate[DISTANCE] <= rivalry[BEST_DISTANCE] else BEST_DISTANCE],
    )


@helper
def gather(
    tables: tuple[Floats, Floats],
    columns: Columns,
    rules: Record,
    dt: float,
    candidates: Floats,
    rivalries: tuple[Floats, Floats],
    work: tuple[Floats, Ints],
    rotated: listing.Lists,
) -> None:
    """Fill each track's (MAX_CANDIDATES, CANDIDATE_WIDTH) `candidates`, and both `rivalries`."""
    tracks, detections = tables
    points, in_cells = work[0][0], work[0][1]
    order, starts, nearby, rows = work[1][0], work[1][1], work[1][2], work[1][3]
    for side in rivalries:
        for rivalry in side:
            rivalry[BEST_OVERLAP] = rivalry[NEXT_OVERLAP] = rivalry[COUNT] = rivalry[IS_SETTLED] = 0
            rivalry[BEST_DISTANCE] = rivalry[NEXT_DISTANCE] = FAR
    count = 0
    for j in range(len(detections)):
        rows[count] = j
        put_box(points[count], 0, box_around(centre_of(box_at(detections[j], c.X1)), (0.0, 0.0)))
        is_free = detections[j, c.MATCH] == c.FREE
        count += is_free and detections[j, c.CONFIDENCE] >= rules.min_score
    cells = grid.build(points[:count], len(tracks), in_cells, order, starts)
    for i in range(len(tracks)):
        track, count = tracks[i], 0
        if track[c.STATUS] == c.ENDED:
            continue
        box, votes = box_at(track, c.X1), track[columns[2] :]
        gate, min_score = buffered(box, NEAR), rules.min_score
        for is_wide in (False, True):  # look further only if nothing near fits
            if is_wide and count and candidates[i, 0, DISTANCE] < GOOD_DISTANCE:
                break
            if is_wide:
                gate, min_score, count = (
                    hull(gate, _gate(track, columns, rules, dt)),
                    rules.far_score,
                    0,
                )
            for k in range(grid.touching(cells, in_cells, order, starts, gate, nearby)):
                detection = detections[rows[nearby[k]]]
                other = box_at(detection, c.X1)
                distance = _distance(box, other)
                is_alike = max(area_of(box), area_of(other)) < MAX_AREA_RATIO * min(
                    area_of(box), area_of(other)
                )
                is_sure = (detection[c.CONFIDENCE] >= min_score) | (distance < FAINT_DISTANCE)
                if is_alike & is_sure and _may_take(track, votes, detection[c.GROUP], rules, dt):
                    count = _insert(candidates[i], count, rows[nearby[k]], distance)
        for candidate in candidates[i, :count]:
            j = int(candidate[ROW])
            candidate[OVERLAP] = iou(box, box_at(detections[j], c.X1))
            if rotated[0]:
                candidate[OVERLAP] = -listing.cost_of(track, detections[j], rotated, 0.0)
            _note(rivalries[0][i], candidate[OVERLAP], candidate[DISTANCE])
            _note(rivalries[1][j], candidate[OVERLAP], candidate[DISTANCE])


@helper
def select(
    tables: tuple[Floats, Floats],
    rules: Record,
    candidates: Floats,
    rivalries: tuple[Floats, Floats],
    pairs: Ints,
) -> int:
    """Mark the pairs without a rival as settled, and list the open ones in `pairs`, as rows of a
    track and its candidate's rank. Returns how many."""
    tracks, detections = tables
    for i in range(len(tracks)):
        if rivalries[0][i, COUNT] == 0 or tracks[i, c.STATUS] != c.ACTIVE:
            continue
        nearest = candidates[i, 0]
        j = int(nearest[ROW])
        rivals = max(rival(rivalries[0][i], nearest)[0], rival(rivalries[1][j], nearest)[0])
        is_clear = nearest[OVERLAP] >= max(rules.settled_iou, rivals + rules.settled_lead)
        if is_clear and tracks[i, c.GROUP] == detections[j, c.GROUP]:
            rivalries[0][i, IS_SETTLED] = rivalries[1][j, IS_SETTLED] = 1
    count = 0
    for i in range(len(tracks)):
        ours = rivalries[0][i]
        for rank in range(0 if ours[IS_SETTLED] else int(ours[COUNT])):
            candidate = candidates[i, rank]
            theirs = rivalries[1][int(candidate[ROW])]
            lead = min(ours[BEST_OVERLAP], theirs[BEST_OVERLAP]) - candidate[OVERLAP]
            pairs[count, 0], pairs[count, 1] = i, rank
            count += not theirs[IS_SETTLED] and lead < rules.settled_lead
    return count
