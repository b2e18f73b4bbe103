"""A network's decisions on each track: whether it gets an ID, is reported, and at which box."""

from collections.abc import Iterator
from functools import cached_property
from math import nan
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, allocating_kernel, helper, inline
from trackkit.core.table import TrackTable
from trackkit.geometry import covering as cover
from trackkit.geometry.boxes import (
    Box,
    area_of,
    box_around,
    box_at,
    centre_of,
    hull,
    intersection,
    put_box,
    size_of,
)
from trackkit.learnt import columns as s
from trackkit.learnt.candidates import Columns
from trackkit.learnt.features import STATUS_FEATURES, slow_box, status_features
from trackkit.learnt.network import SHIPPED, Layers, Singles, decode, forward
from trackkit.learnt.statistics import Statistics
from trackkit.motion.kalman import BOX_FILTER

# The outputs: two log odds, then for the centre's x and y, the width and the height, how far to
# move from the filter's box to the last detection's, and to the slow filter's.
CONFIRM, REPORT, TO_SEEN, TO_SLOW, OUTPUTS = 0, 1, 2, 6, 10
LEAST_GAIN, MOST_GAIN = -0.5, 1.25
OVERLAP_SECONDS = 0.3
WITHIN, MERGED = 0.9, 0.7  # of a box's area


class LearntStatus(Component):
    """Gives IDs to the tracks that `Lifecycle(propose_only=True)` proposes, decides which tracks
    are reported, and sets their boxes."""

    uses_images = False

    weights: str = Field(default=SHIPPED, kw_only=False, repr=False)
    confirm_odds: float = 0.0  # log odds from which a track gets an ID; higher gives fewer
    report_odds: float = -0.3  # and from which it is reported; lower reports more
    sure_score: float = 0.85  # a detection of this confidence is always reported, once it has an ID
    doubtful_hits: PositiveInt = 4  # in a row, before a less sure one gets an ID in mid-stream
    steady_seconds: PositiveFloat = 1.0  # a track that is seen for so long without a miss,
    steady_score: float = 0.5  # at this confidence, is taken as real whatever the network says
    min_probability: float = 0.25  # a track whose boxes average less gets no ID, in any class
    part_probability: float = 0.35  # under this, a track within one of its class is not reported
    max_coast_seconds: NonNegativeFloat = 1.0  # a track is not reported after longer unseen
    max_coast_iou: float = Field(default=0.85, ge=0, le=1)  # or under a box that has replaced it
    tentative_seconds: NonNegativeFloat = 0.2  # one without an ID ends after longer, and two misses
    # A box that is just two tracks together gets no ID, until they have been unseen for so long.
    merged_seconds: NonNegativeFloat = 0.0
    adjust_boxes: bool = True

    @model_validator(mode="after")
    def _has_sound_weights(self) -> Self:
        decode(self.weights, "status", STATUS_FEATURES, OUTPUTS)
        return self

    @cached_property
    def layers(self) -> Layers:
        return decode(self.weights, "status", STATUS_FEATURES, OUTPUTS)

    def needs(self) -> Iterator[Component]:
        yield Statistics()

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        self._decide(tracks, frame, False)

    def _decide(
        self, tracks: TrackTable, frame: Frame, keep: bool
    ) -> tuple[Ints, Singles, Floats] | None:
        ours, theirs = tracks.layout, frame.detections.layout
        rotation = tracks.rotation
        tracks.last_id, kept = (_decide.rotated if rotation else _decide.call)(
            tracks.data,
            frame.detections.data,
            (ours[BOX_FILTER][0], ours[s.STATISTICS][0], 0, theirs[s.STATISTICS][0]),
            tracks.memory[s.CLASS_STATISTICS],
            tracks.memory[s.VIEW_MEMORY],
            self.layers,
            self._settings,
            tracks.last_id,
            frame.dt,
            keep,
            rotation,
        )
        return kept


@helper
def _select(tracks: Floats, is_blank: bool, rules: Record, rows: Ints, covered: Floats) -> int:
    """List the tracks that there is something to decide about, and rank those that were seen."""
    count = 0
    for i in range(len(tracks)):
        track, is_seen = tracks[i], tracks[i, c.MATCH] >= 0
        is_stale = track[c.MISSES] > 0 and track[c.UNSEEN_SECONDS] > rules.tentative_seconds
        if track[c.ID] == 0 and not is_seen and is_stale:
            track[c.STATUS] = c.ENDED
        may_coast = track[c.UNSEEN_SECONDS] <= rules.max_coast_seconds and not is_blank
        is_open = track[c.STATUS] != c.ENDED and (is_seen or (track[c.ID] > 0 and may_coast))
        # Older tracks outrank newer ones, and seen tracks the unseen.
        rank = (len(tracks) - i) * (1.0 if track[c.ID] > 0 else 1e-7) if is_seen else 0.0
        covered[i, cover.RANK], covered[i, cover.ASKED] = rank if is_open else nan, is_open
        rows[count] = i
        count += is_open
    return count


@helper
def _describe(
    tables: tuple[Floats, Floats],
    columns: Columns,
    memory: tuple[Floats, Floats],
    rows: Ints,
    covered: Floats,
    unseen: Floats,
    features: Singles,
    boxes: Floats,
    dt: float,
) -> None:
    """Fill `features`, and (N, 3, 4) `boxes`: the filter's, the last seen and the slow one."""
    for k in range(len(features)):
        track, answer = tables[0][rows[k]], covered[rows[k]]
        own, seen, box = track[columns[1] :], unseen, box_at(track, c.SEEN_X1)
        if track[c.MATCH] >= 0:
            detection = tables[1][int(track[c.MATCH])]
            seen, box = detection[columns[3] :], box_at(detection, c.X1)
            own[s.COVER] = answer[cover.COVERED]
            gain = max(dt / (dt + OVERLAP_SECONDS), 1.0 / track[c.HITS])
            own[s.MEAN_OVERLAP] += gain * (answer[cover.OVERLAP] - own[s.MEAN_OVERLAP])
        slow = slow_box(own, 0.0 if track[c.MATCH] >= 0 else track[c.UNSEEN_SECONDS])
        status_features(
            features[k], track, seen, (box, slow), columns, memory[0], memory[1], answer, dt
        )
        # For `part_probability`, a surer box counts too, even if its track is newer.
        answer[cover.COVERED_IN_CLASS] = max(answer[cover.COVERED_IN_CLASS], seen[s.ITS_COVER])
        for which, each in enumerate((box_at(track, c.X1), box, slow)):
            put_box(boxes[k, which], 0, each)


@inline
def _blend(boxes: Floats, outputs: Singles, k: int) -> float:
    filtered, seen, slow = (
        _coordinate(boxes[0], k),
        _coordinate(boxes[1], k),
        _coordinate(boxes[2], k),
    )
    to_seen = min(max(float(outputs[TO_SEEN + k]), LEAST_GAIN), MOST_GAIN)
    to_slow = min(max(float(outputs[TO_SLOW + k]), LEAST_GAIN), MOST_GAIN)
    value = filtered + to_seen * (seen - filtered) + to_slow * (slow - filtered)
    return value if k < 2 else max(value, 0.5 * min(filtered, seen))


@inline
def _coordinate(row: Floats, k: int) -> float:
    return centre_of(box_at(row, 0))[k] if k < 2 else size_of(box_at(row, 0))[k - 2]


@inline
def _adjusted(boxes: Floats, outputs: Singles) -> Box:
    centre = _blend(boxes, outputs, 0), _blend(boxes, outputs, 1)
    return box_around(centre, (_blend(boxes, outputs, 2), _blend(boxes, outputs, 3)))


@helper
def _is_two_merged(track: Floats, tracks: Floats, rules: Record) -> bool:
    """Whether its box holds two missed tracks of its class, and is about the box around those."""
    box, count = box_at(track, c.X1), 0
    around = box
    for other in tracks:
        is_missed = other[c.MATCH] < 0 and other[c.UNSEEN_SECONDS] <= rules.merged_seconds
        if is_missed and other[c.ID] > 0 and other[c.CLASS] == track[c.CLASS]:
            part = box_at(other, c.X1)
            if area_of(intersection(box, part)) >= MERGED * area_of(part):
                around, count = hull(around, part) if count else part, count + 1
    return count > 1 and area_of(intersection(box, around)) >= MERGED * area_of(box)


@helper
def _apply(
    tracks: Floats,
    column: int,
    rows: Ints,
    covered: Floats,
    boxes: Floats,
    outputs: Singles,
    rules: Record,
    last_id: int,
    is_first: bool,
    dt: float,
) -> int:
    steady_hits = max(rules.steady_seconds / dt, 2 * rules.doubtful_hits)
    for k in range(len(outputs)):
        track, over = tracks[rows[k]], covered[rows[k]]
        probability, is_sure = (
            track[column + s.PROBABILITY],
            track[c.CONFIDENCE] >= rules.sure_score,
        )
        is_steady = track[c.STREAK] >= steady_hits and track[c.CONFIDENCE] >= rules.steady_score
        is_faint = probability < rules.part_probability and not is_sure
        is_likely = is_steady or outputs[k, REPORT] >= rules.report_odds
        has_waited = is_sure or is_first or track[c.STREAK] >= rules.doubtful_hits
        is_due = track[c.REPORTED] and has_waited and probability >= rules.min_probability
        is_real = is_steady or outputs[k, CONFIRM] >= rules.confirm_odds
        if is_faint and over[cover.COVERED_IN_CLASS] >= WITHIN:  # such as a car's bonnet
            track[c.REPORTED] = 0
        elif track[c.MATCH] < 0:
            track[c.REPORTED] = is_likely and over[cover.OVERLAP] <= rules.max_coast_iou
        elif track[c.ID] > 0:
            track[c.REPORTED] = is_likely or is_sure
        elif is_due and is_real and not _is_two_merged(track, tracks, rules):
            last_id += 1
            track[c.ID], track[c.STATUS] = last_id, c.ACTIVE
        else:
            track[c.REPORTED] = 0
        if track[c.REPORTED] and rules.adjust_boxes:
            put_box(track, c.X1, _adjusted(boxes[k], outputs[k]))
    return last_id


@Direct
@allocating_kernel
def _decide(
    tracks: Floats,
    detections: Floats,
    columns: Columns,
    table: Floats,
    view: Floats,
    layers: Layers,
    settings: Records,
    last_id: int,
    dt: float,
    keep: bool,
    rotation: int | None,
) -> tuple[int, tuple[Ints, Singles, Floats] | None]:
    """Set the tracks' IDs, "reported" and boxes. Returns the last ID given and, with `keep`, the
    rows that the network judged, their features and their three boxes."""
    rows, covered = np.empty(len(tracks) + 1, np.int64), np.empty((len(tracks), cover.WIDTH))
    count = _select(tracks, len(detections) == 0, settings[0], rows, covered)
    cover.covering(tracks, covered, rotation)
    features, boxes = np.empty((count, STATUS_FEATURES), np.float32), np.empty((count, 3, 4))
    unseen = np.zeros(s.DETECTION_WIDTH)
    _describe(
        (tracks, detections), columns, (table, view), rows, covered, unseen, features, boxes, dt
    )
    outputs, is_first = forward(features, layers), view[s.SECONDS] <= dt
    last_id = _apply(
        tracks, columns[1], rows, covered, boxes, outputs, settings[0], last_id, is_first, dt
    )
    return last_id, (rows[:count], features, boxes) if keep else None
