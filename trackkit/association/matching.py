"""Stages, compiled: select rows, score the pairs within reach, solve, and record the matches."""

from math import inf

import numpy as np

from trackkit.association.program import evaluate
from trackkit.association.reach import detection_extent, track_extent
from trackkit.association.solver import LINK_ROWS, NOBODY, VALUE_ROWS, solve_sparse
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.jit import Direct, allocating_kernel, helper, inline, kernel
from trackkit.geometry import grid
from trackkit.geometry.boxes import put_box

MAX_PAIRS = 25_000_000  # within the limit of one stage: 400 MB
NO_COLUMN = -1
ANY_MISSES = -1

# Rows of the two work arrays, after the solver's. Each has an entry for a track or a detection.
TRACK_ROWS, DETECTION_ROWS, EDGE_STARTS, CHOSEN = range(LINK_ROWS, LINK_ROWS + 4)
CELL_ORDER, CELL_STARTS, NEARBY, INDEX_ROWS = range(CHOSEN + 1, CHOSEN + 5)
STACK, NUMBER_ROWS = VALUE_ROWS, VALUE_ROWS + 1

# Tracks, detections, their embeddings, the users' matrices, and the costs' program.
Inputs = tuple[Floats, Floats, Floats, Floats, Records]
Work = tuple[Ints, Floats, Floats]  # indices, numbers, and two lists of the detections' extents
Edges = tuple[Ints, Floats]  # columns, and costs less the limit


class TooManyPairsError(Exception):
    """More than MAX_PAIRS."""


@inline
def passes(detection: Floats, threshold: float, column: int) -> bool:
    """Whether the confidence reaches a threshold, or the detection's own one in `column`."""
    if column != NO_COLUMN:
        threshold = detection[column]
    # Detectors score in float32, whose 0.7 is a little under float64's.
    return bool(np.float32(detection[c.CONFIDENCE]) >= np.float32(threshold))


@kernel
def select(
    tracks: Floats, detections: Floats, stages: Records, index: int, indices: Ints
) -> tuple[int, int]:
    """Write a stage's TRACK_ROWS and DETECTION_ROWS into `indices`, and count both."""
    stage = stages[index]
    track_count = detection_count = 0
    for k in range(len(tracks)):
        track = tracks[k]
        indices[TRACK_ROWS, track_count] = k
        track_count += (
            (track[c.MATCH] == c.FREE)
            & (stage.statuses >> int(track[c.STATUS]) & 1)
            & (track[c.HITS] <= stage.max_hits)
            & ((stage.misses == ANY_MISSES) | (stage.misses == track[c.MISSES]))
        )
    for k in range(len(detections) if track_count else 0):
        detection = detections[k]
        indices[DETECTION_ROWS, detection_count] = k
        detection_count += (
            (detection[c.MATCH] == c.FREE)
            & passes(detection, stage.min_score, stage.min_score_column)
            & (not passes(detection, stage.below_score, stage.below_score_column))
        )
    return track_count, detection_count


@helper
def _score(inputs: Inputs, stage: Record, shape: tuple[int, int], work: Work, edges: Edges) -> int:
    """Write the pairs within the stage's limit as edges. Returns their number, even if too many."""
    tracks, detections, embeddings, given, program = inputs
    indices, numbers, boxes = work
    columns, costs = edges
    track_rows, detection_rows = indices[TRACK_ROWS], indices[DETECTION_ROWS]
    order, cell_starts, nearby = indices[CELL_ORDER], indices[CELL_STARTS], indices[NEARBY]
    extents, in_cells = boxes[0, : shape[1]], boxes[1]
    stack, program = numbers[STACK], program[stage.first : stage.last]
    noise = 0.0
    for j in range(shape[1]):
        detection = detections[detection_rows[j]]
        put_box(extents[j], 0, detection_extent(detection, stage))
        noise = max(noise, detection[c.NOISE])
    cells = grid.build(extents, shape[0], in_cells, order, cell_starts)

    count = 0
    for i in range(shape[0]):
        indices[EDGE_STARTS, i] = count
        track = tracks[track_rows[i]]
        extent = track_extent(track, stage, noise)
        for k in range(grid.touching(cells, in_cells, order, cell_starts, extent, nearby)):
            j = nearby[k]
            detection = detections[detection_rows[j]]
            if detection[c.GROUP] != track[c.GROUP] and not stage.across_classes:
                continue
            # Where there are no embeddings or user matrices, one empty entry stands for all.
            embedding = embeddings[min(detection_rows[j], len(embeddings) - 1)]
            said = given[min(i, given.shape[0] - 1), min(j, given.shape[1] - 1)]
            cost = evaluate(program, stack, track, detection, embedding, said) - stage.limit
            if count < len(costs):
                columns[count], costs[count] = j, cost
            count += (cost > -inf) & (cost < 0.0)
        if count > MAX_PAIRS:
            break
    indices[EDGE_STARTS, shape[0]] = count
    return count


@inline
def _commit(tracks: Floats, detections: Floats, chosen: Ints, indices: Ints) -> None:
    for i in range(len(chosen)):
        if chosen[i] != NOBODY:
            track, detection = indices[TRACK_ROWS, i], indices[DETECTION_ROWS, chosen[i]]
            tracks[track, c.MATCH], detections[detection, c.MATCH] = detection, track


@Direct
@allocating_kernel
def match(
    tracks: Floats,
    detections: Floats,
    embeddings: Floats,
    given: Floats,
    program: Records,
    stages: Records,
    solve: bool,
) -> tuple[Ints, Ints, Floats] | None:
    """Run stages in order, writing their matches into both tables.

    Without `solve`, returns the first stage's edge starts, columns and costs instead.
    """
    size = max(len(tracks), len(detections), len(program)) + 2
    indices, numbers = np.empty((INDEX_ROWS, size), np.int64), np.empty((NUMBER_ROWS, size))
    work = indices, numbers, np.empty((2, size, 4))
    columns, costs = np.empty(8 * size, np.int64), np.empty(8 * size)
    inputs = tracks, detections, embeddings, given, program
    for index in range(len(stages)):
        shape = select(tracks, detections, stages, index, indices)
        if shape[0] == 0 or shape[1] == 0:
            continue
        while True:  # twice at most
            count = _score(inputs, stages[index], shape, work, (columns, costs))
            if count <= len(costs):
                break
            if count > MAX_PAIRS:
                raise TooManyPairsError
            columns, costs = np.empty(count, np.int64), np.empty(count)
        if not solve:
            return indices[EDGE_STARTS, : shape[0] + 1], columns[:count], costs[:count]
        chosen = indices[CHOSEN, : shape[0]]
        solve_sparse(indices[EDGE_STARTS], columns, costs, chosen, indices, numbers)
        _commit(tracks, detections, chosen, indices)
    return None
