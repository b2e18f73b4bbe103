"""Shapes for the rows that refining makes or moves."""

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.data.shapes import KEYPOINTS, MASKS, POINT, ROTATED, SHAPES, moved
from trackkit.data.trajectories import Rows
from trackkit.geometry.keypoints import are_seen
from trackkit.geometry.rotated import hulls_of, made_continuous
from trackkit.linking.tracklets import Tracklets, local_lines, states_of


def between(made: Rows, rows: Rows, before: Ints, share: Floats) -> Rows:
    """For rows that were `made` so far from those `before` to the next, with the former's data."""
    if not made.data.keys() & SHAPES:
        return made
    start, end = rows[before], rows[before + 1]
    centres = states_of(made)[:, :2]
    data = moved(made.data, centres - states_of(start)[:, :2])
    later = moved(end.data, centres - states_of(end)[:, :2])
    if MASKS in data:
        data[MASKS] = np.where(share[:, 0] > 0.5, later[MASKS], data[MASKS])
    if KEYPOINTS in data:
        target = later[KEYPOINTS]
        both = (are_seen(data[KEYPOINTS]) & are_seen(target))[..., None]
        data[KEYPOINTS] += np.where(both, share[..., None] * (target - data[KEYPOINTS]), 0)
    if ROTATED in data:
        pairs = np.stack([start.xywhr, end.xywhr], axis=1).reshape(-1, 5)
        pairs = made_continuous(pairs, np.arange(len(pairs)) % 2 == 1)
        data[ROTATED][:, 2:] += share * (pairs[1::2] - pairs[::2])[:, 2:]
    return made.replace(data=data)


def smoothed_shapes(tracklets: Tracklets, spans: Floats) -> Tracklets:
    """For boxes that were just smoothed, over these `spans` of frames for each coordinate.

    Masks and keypoints stay where they were seen.
    """
    rows = tracklets.rows
    if POINT in rows.data:
        rows = rows.replace(data=rows.data | {POINT: states_of(rows)[:, :2]})
    if ROTATED in rows.data and np.isfinite(rows.xywhr).all():
        boxes = made_continuous(rows.xywhr, np.diff(tracklets.labels, prepend=-1) == 0)
        rest = local_lines(tracklets, boxes[:, 2:].copy(), np.arange(len(rows)), spans[2:].min())[0]
        rest[:, :2] = np.maximum(rest[:, :2], boxes[:, 2:4] / 2)
        boxes = np.hstack([states_of(rows)[:, :2], rest])
        rows = rows.replace(xyxy=hulls_of(boxes), data=rows.data | {ROTATED: boxes})
    return Tracklets(rows, tracklets.bounds)
