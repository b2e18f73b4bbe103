"""One round of matching, compiled: select rows, score the pairs within reach, solve."""

from math import inf

import numpy as np

from trackkit import columns as c
from trackkit.arrays import Floats, Ints, Record, Records
from trackkit.association import grid
from trackkit.association.program import evaluate
from trackkit.association.reach import detection_extent, track_extent
from trackkit.association.solver import NOBODY, solve_sparse
from trackkit.geometry.boxes import put_box
from trackkit.jit import allocating_kernel, inline, kernel

MAX_PAIRS = 25_000_000  # under the limit in one stage: 400 MB
NO_COLUMN = -1
ANY_MISSES = -1


class TooManyPairsError(Exception):
    """More than MAX_PAIRS."""


@inline
def passes(detection: Floats, threshold: float, column: int) -> bool:
    """Whether the score reaches a threshold, or the detection's own one in `column`."""
    if column != NO_COLUMN:
        threshold = detection[column]
    # Detectors score in float32, whose 0.7 is a little under float64's.
    return bool(np.float32(detection[c.SCORE]) >= np.float32(threshold))


@kernel
def select(tracks: Floats, detections: Floats, settings: Records, rows: Ints) -> tuple[int, int]:
    """Write the stage's track rows into rows[0] and detection rows into rows[1]; count both."""
    stage = settings[0]
    track_count = detection_count = 0
    for k in range(len(tracks)):
        track = tracks[k]
        rows[0, track_count] = k
        track_count += (
            (track[c.MATCH] == c.FREE)
            & (stage.statuses >> int(track[c.STATUS]) & 1)
            & ((stage.misses == ANY_MISSES) | (stage.misses == track[c.MISSES]))
        )
    for k in range(len(detections) if track_count else 0):
        detection = detections[k]
        rows[1, detection_count] = k
        detection_count += (
            (detection[c.MATCH] == c.FREE)
            & passes(detection, stage.min_score, stage.min_score_column)
            & (not passes(detection, stage.below_score, stage.below_score_column))
        )
    return track_count, detection_count


Inputs = tuple[Floats, Floats, Floats, Floats]  # tracks, detections, embeddings, user matrices
Edges = tuple[Ints, Ints, Floats]  # starts, columns and costs, as the solver takes them


@inline
def _fill_edges(
    inputs: Inputs,
    track_rows: Ints,
    detection_rows: Ints,
    stage: Record,
    program: Records,
    edges: Edges,
    scratch: tuple[Floats, Ints, Floats],
) -> int:
    """Returns the number of edges, even if that is more than fit."""
    tracks, detections, embeddings, given = inputs
    starts, columns, costs = edges
    extents, indices, stack = scratch
    order, cell_starts, nearby = indices[0], indices[1], indices[2]
    noise = 0.0
    for j in range(len(detection_rows)):
        detection = detections[detection_rows[j]]
        put_box(extents[j], 0, detection_extent(detection, stage))
        noise = max(noise, detection[c.NOISE])
    cells = grid.build(extents, order, cell_starts)

    count = 0
    for i in range(len(track_rows)):
        starts[i] = count
        track = tracks[track_rows[i]]
        extent = track_extent(track, stage, noise)
        for k in range(grid.touching(cells, extents, order, cell_starts, extent, nearby)):
            j = nearby[k]
            detection = detections[detection_rows[j]]
            if detection[c.GROUP] != track[c.GROUP]:
                continue
            # Where there are no embeddings or user matrices, one empty entry stands for all.
            embedding = embeddings[min(detection_rows[j], len(embeddings) - 1)]
            said = given[min(i, given.shape[0] - 1), min(j, given.shape[1] - 1)]
            cost = evaluate(program, stack, track, detection, embedding, said) - stage.limit
            if -inf < cost < 0.0:
                if count < len(costs):
                    columns[count], costs[count] = j, cost
                count += 1
        if count > MAX_PAIRS:
            break
    starts[len(track_rows)] = count
    return count


@allocating_kernel
def score_pairs(
    inputs: Inputs, track_rows: Ints, detection_rows: Ints, settings: Records, program: Records
) -> Edges:
    """The pairs that cost no more than the stage's limit, with that limit subtracted."""
    count = len(detection_rows)
    scratch = (
        np.empty((count, 4), np.float64),
        np.empty((3, count + 2), np.int64),
        np.empty(len(program), np.float64),
    )
    starts = np.empty(len(track_rows) + 1, np.int64)
    capacity = 8 * len(track_rows)
    while True:  # twice at most
        edges = starts, np.empty(capacity, np.int64), np.empty(capacity, np.float64)
        needed = _fill_edges(
            inputs, track_rows, detection_rows, settings[0], program, edges, scratch
        )
        if needed <= capacity:
            return edges
        if needed > MAX_PAIRS:
            raise TooManyPairsError
        capacity = needed


@allocating_kernel
def match(
    tracks: Floats,
    detections: Floats,
    embeddings: Floats,
    given: Floats,
    settings: Records,
    program: Records,
) -> None:
    """Run one stage, and write its matches into both tables."""
    rows = np.empty((2, max(len(tracks), len(detections))), np.int64)
    track_count, detection_count = select(tracks, detections, settings, rows)
    if track_count == 0 or detection_count == 0:
        return
    track_rows, detection_rows = rows[0, :track_count], rows[1, :detection_count]
    inputs = tracks, detections, embeddings, given
    starts, columns, costs = score_pairs(inputs, track_rows, detection_rows, settings, program)
    chosen = solve_sparse(starts, columns, costs, detection_count)
    for i in range(track_count):
        if chosen[i] != NOBODY:
            tracks[track_rows[i], c.MATCH] = detection_rows[chosen[i]]
            detections[detection_rows[chosen[i]], c.MATCH] = track_rows[i]
