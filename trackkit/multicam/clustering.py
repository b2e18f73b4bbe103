"""Which boxes, in different views, are of one object.

Each track seeds a cluster. Each camera in turn is matched with the clusters, against where the
track and the other cameras put them. Then clusters and unmatched boxes merge, cheapest first.
"""

from math import inf, isnan, nan

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, allocating_helper, allocating_kernel, helper, inline
from trackkit.core.table import Table, TrackTable, width_of
from trackkit.core.user_data import rows_of
from trackkit.geometry.boxes import Box, hull, put_box
from trackkit.geometry.gaussian import (
    Gaussian,
    from_information,
    gaussian_at,
    plus,
    put_gaussian,
    to_information,
)
from trackkit.motion.planar import put_vector, vector_at
from trackkit.multicam import columns as m
from trackkit.multicam import gallery as g
from trackkit.multicam.neighbours import near, paired
from trackkit.multicam.projection import VIEW_ERRORS, box_cost, position_cost
from trackkit.multicam.rig import SiteComponent, site

PRUNING_MARGIN = 4.0  # log odds; a pair this far over its limit by position is not looked at again
FUSED_WIDTH = width_of(m.FUSED_COLUMNS)


class Clustering(SiteComponent):
    """Replaces the frame's detections by one for each cluster of boxes. Costs are log odds.

    A fused detection has the score, class and `data` of its surest box.
    """

    by_constraint: bool = False  # use the cross-video paper's density, not the covariances
    rounds: PositiveInt = 3  # over all the cameras
    gather_limit: float = 2.9  # the most that a box may cost against a track's cluster
    gather_appearance: NonNegativeFloat = 0.4  # the weight of the appearance odds in that cost
    low_score_cost: NonNegativeFloat = 2.6  # times 1 - score
    doubtful_track_cost: NonNegativeFloat = 0.6
    merge_limit: float = 1.7  # the most that merging two clusters may cost
    tracked_merge_limit: float = 0.95  # where tracks seeded both
    merge_appearance: NonNegativeFloat = 0.6

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views, layout = site(frame).views, frame.detections.layout
        boxes, embeddings, settings = views.boxes.data, views.embeddings, self._settings
        lines, errors = tracks.memory.get(g.ODDS_LINES, g.NO_LINES), tracks.memory[VIEW_ERRORS]
        gallery = g.gallery_of(tracks, embeddings)
        clusters = np.zeros((len(tracks) + len(boxes), FUSED_WIDTH))
        _gather.call(
            boxes, views.bounds, embeddings, tracks.data, gallery, clusters, lines, errors, settings
        )
        count, pairs, costs = _propose_merges.call(
            boxes, embeddings, clusters, len(tracks), lines, errors, settings
        )
        pairs = pairs[costs.argsort(kind="stable")]
        surest = _merge_all.call(
            pairs, boxes, embeddings, clusters[:count], lines, errors, settings
        )
        frame.detections = Table(np.zeros((len(surest), frame.detections.data.shape[1])), layout)
        frame.detections.data[:, :FUSED_WIDTH] = clusters[: len(surest)]
        if views.boxes.user_data:
            frame.detections.user_data = rows_of(views.boxes.user_data, surest)


@inline
def _add_information(cluster: Floats, box: Floats, sign: float) -> None:
    total = plus(gaussian_at(cluster, m.TOTAL_INFORMATION), gaussian_at(box, m.INFORMATION), sign)
    put_gaussian(cluster, m.TOTAL_INFORMATION, total)


@helper
def _add_all(boxes: Floats, clusters: Floats, sign: float) -> None:
    for box in boxes:
        if box[m.CLUSTER] != NOBODY:
            _add_information(clusters[int(box[m.CLUSTER])], box, sign)


@inline
def mean_of_boxes(cluster: Floats) -> Gaussian:
    return from_information(gaussian_at(cluster, m.TOTAL_INFORMATION))


@helper
def _cost_to_posterior(
    box: Floats, cluster: Floats, errors: Floats, rules: Record
) -> tuple[float, Gaussian]:
    """Against the track's prediction, corrected by the cluster's other boxes."""
    total = plus(gaussian_at(cluster, m.TOTAL_INFORMATION), gaussian_at(cluster, m.PRIOR), 1.0)
    velocity = vector_at(cluster, m.SEED_VELOCITY)
    return box_cost(box, from_information(total), velocity, errors, rules.by_constraint)


@inline
def _search_box(box: Floats) -> Box:
    feet, hidden = gaussian_at(box, m.FEET), gaussian_at(box, m.HIDDEN_FEET)
    return hull(m.search_box(feet), m.search_box(hidden))


@allocating_helper
def _seed(boxes: Floats, tracks: Floats, clusters: Floats) -> tuple[Ints, Ints]:
    """Seed cluster i with track i, and find the seeds near each box."""
    ours, theirs = np.empty((len(boxes), 4)), np.empty((len(tracks), 4))
    for j in range(len(boxes)):
        put_box(ours[j], 0, _search_box(boxes[j]) if boxes[j, c.MATCH] == c.FREE else m.NOWHERE)
    for k in range(len(clusters)):
        clusters[k, m.FIRST_BOX], clusters[k, m.SEED] = NOBODY, k if k < len(tracks) else NOBODY
    for i in range(len(tracks)):
        track, cluster = tracks[i], clusters[i]
        is_placed = track[c.STATUS] != c.ENDED and not isnan(track[c.GROUND_X])
        put_box(theirs[i], 0, m.search_box(m.predicted(track)) if is_placed else m.NOWHERE)
        put_gaussian(cluster, m.PRIOR, to_information(m.predicted(track)))
        put_vector(cluster, m.SEED_VELOCITY, vector_at(track, m.FILTER_VELOCITY))
        cluster[m.SEED_HAS_MOVED] = track[m.HAS_MOVED]
    return near(ours, theirs)


@allocating_helper
def _match_view(
    boxes: Floats,
    starts: Ints,
    seeds: Ints,
    fixed_costs: Floats,
    clusters: Floats,
    numbering: Ints,
    errors: Floats,
    settings: Records,
) -> None:
    """Give each of one camera's boxes a seed, or none. `numbering` is scratch, all NOBODY."""
    size = starts[-1] - starts[0]
    firsts, columns = np.empty(len(starts), np.int64), np.empty(size, np.int64)
    costs, seed_of = np.empty(size), np.empty(size, np.int64)
    count = kept = firsts[0] = 0
    for j in range(len(boxes)):
        for edge in range(starts[j], starts[j + 1]):
            if fixed_costs[edge] == inf:
                continue
            cost, _ = _cost_to_posterior(boxes[j], clusters[seeds[edge]], errors, settings[0])
            if cost + fixed_costs[edge] < 0.0:
                if numbering[seeds[edge]] == NOBODY:  # the solver sees only this view's seeds
                    numbering[seeds[edge]], seed_of[count] = count, seeds[edge]
                    count += 1
                columns[kept], costs[kept] = numbering[seeds[edge]], cost + fixed_costs[edge]
                kept += 1
        firsts[j + 1] = kept
    chosen = paired(firsts, columns, costs, count)
    for j in range(len(boxes)):
        boxes[j, m.CLUSTER] = NOBODY if chosen[j] == NOBODY else seed_of[chosen[j]]
        if chosen[j] != NOBODY:
            cluster = clusters[seed_of[chosen[j]]]
            _, position = _cost_to_posterior(boxes[j], cluster, errors, settings[0])
            put_gaussian(boxes[j], m.INFORMATION, to_information(position))
    for column in range(count):
        numbering[seed_of[column]] = NOBODY


@Direct
@allocating_kernel
def _gather(
    boxes: Floats,
    bounds: Ints,
    embeddings: Floats,
    tracks: Floats,
    gallery: g.Gallery,
    clusters: Floats,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> None:
    """Assign boxes to the tracks' clusters. View k's are boxes[bounds[k]:bounds[k + 1]]."""
    rules = settings[0]
    starts, seeds = _seed(boxes, tracks, clusters)
    # The part of each pair's cost, less the limit, that does not change between rounds.
    fixed_costs, numbering = np.empty(len(seeds)), np.empty(len(tracks), np.int64)
    numbering[:] = NOBODY
    for j in range(len(boxes)):
        box = boxes[j]
        for edge in range(starts[j], starts[j + 1]):
            track, fixed_costs[edge] = tracks[seeds[edge]], inf
            fixed = rules.low_score_cost * (1.0 - box[c.CONFIDENCE]) - rules.gather_limit
            fixed += rules.doubtful_track_cost * track[m.IS_DOUBTFUL]
            velocity = vector_at(track, m.FILTER_VELOCITY)
            cost, _ = box_cost(box, m.predicted(track), velocity, errors, rules.by_constraint)
            if cost + fixed < PRUNING_MARGIN and track[c.GROUP] == box[c.GROUP]:
                odds = g.odds_against(track, gallery, embeddings[j], box[m.CAMERA], lines)
                fixed_costs[edge] = fixed + rules.gather_appearance * odds
    for turn in range(rules.rounds):
        for k in range(len(bounds) - 1):
            view, firsts = boxes[bounds[k] : bounds[k + 1]], starts[bounds[k] : bounds[k + 1] + 1]
            _add_all(view, clusters, -1.0)
            _match_view(view, firsts, seeds, fixed_costs, clusters, numbering, errors, settings)
            if turn > 0:
                _add_all(view, clusters, 1.0)
        if turn == 0:  # in the first round, every camera is matched with the predictions alone
            _add_all(boxes, clusters, 1.0)


@helper
def _link(boxes: Floats, j: int, clusters: Floats, k: int) -> None:
    boxes[j, m.CLUSTER], boxes[j, m.NEXT] = k, clusters[k, m.FIRST_BOX]
    clusters[k, m.FIRST_BOX], clusters[k, c.GROUP] = j, boxes[j, c.GROUP]
    clusters[k, m.VIEWS] += 1


@helper
def has_camera(first_box: int, boxes: Floats, camera: float) -> bool:
    j = first_box
    while j != NOBODY and boxes[j, m.CAMERA] != camera:
        j = int(boxes[j, m.NEXT])
    return j != NOBODY


@helper
def _merging_cost(
    large: Floats,
    small: Floats,
    boxes: Floats,
    embeddings: Floats,
    lines: Floats,
    errors: Floats,
    rules: Record,
) -> tuple[float, Gaussian]:
    """The cost less its limit, and the position that `small` would then add."""
    ours, theirs = mean_of_boxes(large), mean_of_boxes(small)
    our_first, their_first = int(large[m.FIRST_BOX]), int(small[m.FIRST_BOX])
    shared = their_first
    while shared != NOBODY and not has_camera(our_first, boxes, boxes[shared, m.CAMERA]):
        shared = int(boxes[shared, m.NEXT])
    if shared != NOBODY or min(our_first, their_first) < 0 or large[c.GROUP] != small[c.GROUP]:
        return inf, theirs
    cost = position_cost(ours, theirs, errors, rules.by_constraint)
    if small[m.VIEWS] == 1:
        velocity = vector_at(large, m.SEED_VELOCITY)
        cost, theirs = box_cost(boxes[their_first], ours, velocity, errors, rules.by_constraint)
    are_tracked = large[m.SEED] != NOBODY and small[m.SEED] != NOBODY
    limit = rules.tracked_merge_limit if are_tracked else rules.merge_limit
    if cost < limit + PRUNING_MARGIN:
        distance = g.cosine_distance(embeddings[their_first], embeddings[our_first])
        cost += rules.merge_appearance * g.bounded_odds(distance, lines[g.ACROSS])
    return cost - limit, theirs


@Direct
@allocating_kernel
def _propose_merges(
    boxes: Floats,
    embeddings: Floats,
    clusters: Floats,
    seeds: int,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> tuple[int, Ints, Floats]:
    """Give each unmatched box a cluster after the first `seeds`.

    Returns the number of clusters, (P, 2) pairs of them that are worth merging, and their costs.
    """
    count = seeds
    for j in range(len(boxes)):
        if boxes[j, m.CLUSTER] != NOBODY:
            _link(boxes, j, clusters, int(boxes[j, m.CLUSTER]))
        elif boxes[j, c.MATCH] == c.FREE:
            put_gaussian(boxes[j], m.INFORMATION, to_information(gaussian_at(boxes[j], m.FEET)))
            _add_information(clusters[count], boxes[j], 1.0)
            _link(boxes, j, clusters, count)
            count += 1
    extents = np.empty((count, 4))
    for k in range(count):
        extent = m.search_box(mean_of_boxes(clusters[k]))
        if clusters[k, m.VIEWS] == 1:
            extent = _search_box(boxes[int(clusters[k, m.FIRST_BOX])])
        put_box(extents[k], 0, extent if clusters[k, m.VIEWS] else m.NOWHERE)
    starts, others = near(extents, extents)
    pairs, costs, kept = np.empty((len(others), 2), np.int64), np.empty(len(others)), 0
    for a in range(count):
        for b in others[starts[a] : starts[a + 1]]:
            if a != b and clusters[a, m.VIEWS] >= clusters[b, m.VIEWS]:
                pairs[kept, 0], pairs[kept, 1] = a, b
                costs[kept], _ = _merging_cost(
                    clusters[a], clusters[b], boxes, embeddings, lines, errors, settings[0]
                )
                kept += costs[kept] < 0.0
    return count, pairs[:kept], costs[:kept]


@helper
def _merge(boxes: Floats, clusters: Floats, large: int, small: int, position: Gaussian) -> None:
    j = int(clusters[small, m.FIRST_BOX])
    if clusters[small, m.VIEWS] == 1:
        put_gaussian(boxes[j], m.INFORMATION, to_information(position))
    while j != NOBODY:
        following = int(boxes[j, m.NEXT])
        _link(boxes, j, clusters, large)
        _add_information(clusters[large], boxes[j], 1.0)
        j = following
    has_moved = max(clusters[large, m.SEED_HAS_MOVED], clusters[small, m.SEED_HAS_MOVED])
    clusters[large, m.SEED_HAS_MOVED] = has_moved
    clusters[small, m.FIRST_BOX], clusters[small, m.VIEWS] = NOBODY, 0


@helper
def _as_detection(cluster: Floats, boxes: Floats, detections: Floats, row: int) -> int:
    """Move a cluster to this row, and fill the columns of any detection. Returns its surest box."""
    detection = detections[row]
    for column in range(len(cluster)):
        detection[column] = cluster[column]
    best = j = int(detection[m.FIRST_BOX])
    while j != NOBODY:
        best = j if boxes[j, c.SCORE] > boxes[best, c.SCORE] else best
        boxes[j, m.CLUSTER], j = row, int(boxes[j, m.NEXT])
    put_box(detection, c.X1, (nan, nan, nan, nan))
    for column in (c.SCORE, c.CLASS, c.CONFIDENCE, c.MATCH, c.ID, c.STATUS, c.NOISE):
        detection[column] = boxes[best, column]
    detection[m.BEST_CAMERA] = boxes[best, m.CAMERA]
    return best


@Direct
@allocating_kernel
def _merge_all(
    pairs: Ints,
    boxes: Floats,
    embeddings: Floats,
    clusters: Floats,
    lines: Floats,
    errors: Floats,
    settings: Records,
) -> Ints:
    """Try each pair in turn, as earlier merges have left it. The clusters that have boxes then
    move to the first rows. Returns the surest box of each."""
    merged_into = np.empty(len(clusters), np.int64)
    merged_into[:] = NOBODY
    for pair in pairs:
        a, b = pair[0], pair[1]
        while merged_into[a] != NOBODY:
            a = merged_into[a]
        while merged_into[b] != NOBODY:
            b = merged_into[b]
        a, b = (a, b) if clusters[a, m.VIEWS] >= clusters[b, m.VIEWS] else (b, a)
        cost, position = _merging_cost(
            clusters[a], clusters[b], boxes, embeddings, lines, errors, settings[0]
        )
        if cost < 0.0:
            _merge(boxes, clusters, a, b, position)
            merged_into[b] = a
    surest, count = np.empty(len(clusters), np.int64), 0
    for cluster in clusters:
        if cluster[m.VIEWS]:
            surest[count] = _as_detection(cluster, boxes, clusters, count)
            count += 1
    return surest[:count]
