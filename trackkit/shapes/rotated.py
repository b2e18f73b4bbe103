"""Following rotated boxes: their sizes and angles, and their true overlaps."""

from math import atan2, isnan

import numpy as np
from pydantic import PositiveFloat

from trackkit.association import listing
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, allocating_kernel, helper, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.data.shapes import ROTATED
from trackkit.geometry import grid
from trackkit.geometry.boxes import box_at, centre_of, size_of, stretch_of
from trackkit.geometry.rotated import aligned, rotated_at, rotated_iou

WIDTH, HEIGHT, ANGLE, TURN_RATE = range(4)  # of the column c.ROTATION
_NO_BOXES = np.empty((0, 5))


class RotatedBoxes(Component):
    """Filters each track's width, height and angle, while the motion model follows its centre.

    With it, `IoU`, the networks, duplicates and cover go by the rotated shapes. Every tracker gets
    one with its first rotated box; list it only to change its settings.
    """

    uses_images = False
    shape = ROTATED

    # The time constants of the filters.
    angle_seconds: PositiveFloat = 0.1
    size_seconds: PositiveFloat = 0.1
    turn_seconds: PositiveFloat = 1.0  # for which a lost track goes on turning

    def columns(self) -> Shapes:
        return {c.ROTATION: (4,), c.ROTATED_OVERLAPS: listing.TRACK_SHAPE}

    def detection_columns(self) -> Shapes:
        return {c.ROTATION: (3,), c.ROTATED_OVERLAPS: listing.DETECTION_SHAPE}

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        found, column = frame.detections, tracks.layout[c.ROTATION].start
        boxes = (found.user_data or {}).get(ROTATED, _NO_BOXES)
        _turn.call(tracks.data, column, self._settings, frame.dt)
        _take.call(found.data, found.layout[c.ROTATION].start, np.ascontiguousarray(boxes))

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        _warp.call(tracks.data, tracks.layout[c.ROTATION].start, warp)

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        ours, theirs = tracks.layout, frame.detections.layout
        _list_overlaps.call(
            tracks.data,
            frame.detections.data,
            (ours[c.ROTATION].start, theirs[c.ROTATION].start),
            (ours[c.ROTATED_OVERLAPS].start, theirs[c.ROTATED_OVERLAPS].start),
        )

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        found, boxes = frame.detections, np.empty((len(tracks.data), 5))
        columns = tracks.layout[c.ROTATION].start, found.layout[c.ROTATION].start
        _update.call(tracks.data, found.data, columns, self._settings, boxes)
        tracks.user_data = (tracks.user_data or {}) | {ROTATED: boxes}


@inline
def _set_upright(row: Floats, column: int) -> None:
    row[column + WIDTH], row[column + HEIGHT] = size_of(box_at(row, c.X1))
    row[column + ANGLE] = 0.0


@Direct
@kernel
def _turn(tracks: Floats, column: int, settings: Records, dt: float) -> None:
    for track in tracks:
        if track[column + WIDTH] == 0.0:  # it is older than the first rotated box
            _set_upright(track, column)
        seconds = min(dt, max(settings[0].turn_seconds - track[c.UNSEEN_SECONDS], 0.0))
        track[column + ANGLE] += track[column + TURN_RATE] * seconds


@Direct
@kernel
def _take(detections: Floats, column: int, boxes: Floats) -> None:
    """Copy the (N, 5) boxes to `column`. A detection without one is upright."""
    for k in range(len(detections)):
        _set_upright(detections[k], column)
        if k < len(boxes) and boxes[k, 2] > 0.0 and boxes[k, 3] > 0.0 and not isnan(boxes[k, 4]):
            for part in range(3):
                detections[k, column + part] = boxes[k, 2 + part]


@Direct
@kernel
def _warp(tracks: Floats, column: int, warp: Floats) -> None:
    x, y = stretch_of(warp)
    for track in tracks:
        track[column + WIDTH] *= (x * y) ** 0.5
        track[column + HEIGHT] *= (x * y) ** 0.5
        track[column + ANGLE] += atan2(warp[1, 0] - warp[0, 1], warp[0, 0] + warp[1, 1])


@helper
def _list(
    tables: tuple[Floats, Floats],
    columns: tuple[int, int],
    lists: listing.Lists,
    in_cells: Floats,
    indices: Ints,
) -> None:
    tracks, detections = tables
    order, starts, nearby = indices[0], indices[1], indices[2]
    cells = grid.build(detections, len(tracks), in_cells, order, starts)
    for track in tracks:
        ours = rotated_at(track, columns[0])
        for k in range(grid.touching(cells, in_cells, order, starts, box_at(track, c.X1), nearby)):
            detection = detections[nearby[k]]
            overlap = rotated_iou(ours, rotated_at(detection, columns[1]))
            if overlap > 1e-9:
                listing.put(track, detection, lists, -overlap)


@Direct
@allocating_kernel
def _list_overlaps(
    tracks: Floats, detections: Floats, columns: tuple[int, int], lists: listing.Lists
) -> None:
    """List minus the IoU of the pairs that overlap. `columns` are the two tables' rotations."""
    listing.clear(tracks, detections, lists)
    indices = np.empty((3, len(detections) + 2), np.int64)
    _list((tracks, detections), columns, lists, np.empty((len(detections), 4)), indices)


@inline
def _correct(own: Floats, seen: Floats, hits: float, seconds: float, rules: Record) -> None:
    """An alpha-beta filter of the angle, and a fading mean of the size."""
    measured = seen[WIDTH], seen[HEIGHT], seen[ANGLE]
    width, height, angle = aligned(measured, (own[WIDTH], own[HEIGHT], own[ANGLE]))
    gain = max(seconds / (seconds + rules.size_seconds), 1.0 / hits)
    own[WIDTH] += gain * (width - own[WIDTH])
    own[HEIGHT] += gain * (height - own[HEIGHT])
    gain, error = max(seconds / (seconds + rules.angle_seconds), 1.0 / hits), angle - own[ANGLE]
    own[ANGLE] += gain * error
    own[TURN_RATE] += gain * error / (seconds + 3.0 * rules.angle_seconds)


@Direct
@kernel
def _update(
    tracks: Floats, detections: Floats, columns: tuple[int, int], settings: Records, boxes: Floats
) -> None:
    """Filter the matched tracks, and fill (N, 5) `boxes` for all."""
    for k in range(len(tracks)):
        track, own = tracks[k], tracks[k, columns[0] :]
        if track[c.MATCH] >= 0:
            seen = detections[int(track[c.MATCH]), columns[1] :]
            if track[c.HITS] == 1:
                own[WIDTH], own[HEIGHT], own[ANGLE] = seen[WIDTH], seen[HEIGHT], seen[ANGLE]
            else:
                _correct(own, seen, track[c.HITS], track[c.UNSEEN_SECONDS], settings[0])
        boxes[k, 0], boxes[k, 1] = centre_of(box_at(track, c.X1))
        boxes[k, 2], boxes[k, 3], boxes[k, 4] = own[WIDTH], own[HEIGHT], own[ANGLE]
