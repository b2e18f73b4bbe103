"""Giving tracklets the detections that no track took: before, after and between their boxes."""

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import inline, kernel
from trackkit.data.trajectories import Trajectories
from trackkit.geometry.boxes import box_at, iou
from trackkit.linking.tracklets import Tracklets, local_lines, states_of

VELOCITY_FRAMES = 2.0


def extended(
    tracklets: Tracklets,
    unmatched: Trajectories,
    min_iou: float,
    max_steps: int,
    max_misses: int,
    sides: tuple[int, ...] = (-1, 1),
) -> Tracklets:
    """Walk from each gap's two sides and each end along overlapping unmatched boxes.

    The walk keeps the tracklet's velocity. Of the `sides`, -1 is back in time.
    """
    rows, labels = tracklets.rows, tracklets.labels
    unmatched = unmatched[np.argsort(unmatched.frames, kind="stable")]
    owners = np.full(len(unmatched), -1)
    for side in sides:
        taken = owners >= 0
        whole = Tracklets.of(
            rows.stacked([rows, unmatched[taken]]), np.append(labels, owners[taken])
        )
        frames, neighbour = whole.rows.frames, np.roll(np.arange(len(whole.rows)), -side)
        is_end = (whole.labels[neighbour] != whole.labels) | (
            (frames[neighbour] - frames) * side <= 0
        )
        room = np.where(is_end, max_steps, np.abs(frames[neighbour] - frames) - 1).clip(
            0, max_steps
        )
        edges = np.flatnonzero(room)
        seeds = np.column_stack(
            [frames[edges], room[edges], whole.labels[edges], whole.rows.class_ids[edges]]
        )
        limits = side, max_misses
        centres = states_of(whole.rows)[:, :2]
        velocities = local_lines(whole, centres, edges, np.array(VELOCITY_FRAMES), -side)[1]
        _walk(
            seeds,
            np.hstack([whole.rows.xyxy[edges], side * velocities]),
            unmatched.frames,
            unmatched.xyxy,
            unmatched.class_ids,
            owners,
            limits,
            min_iou,
        )
    taken = owners >= 0
    found = unmatched[taken].replace(ids=rows.ids[tracklets.first[owners[taken]]])
    return Tracklets.of(rows.stacked([rows, found]), np.append(labels, owners[taken]))


@kernel
def _walk(
    seeds: Ints,
    boxes: Floats,
    frames: Ints,
    unmatched: Floats,
    classes: Ints,
    owners: Ints,
    limits: tuple[int, int],
    min_iou: float,
) -> None:
    """Write into `owners` the tracklet that takes each of the `unmatched` boxes.

    A seed is a frame, the most steps from it, a tracklet and its class; `boxes` has their boxes,
    and then their steps in x and y.
    """
    side, max_misses = limits
    for n in range(len(seeds)):
        box, misses = box_at(boxes[n], 0), 0
        start, room, label, class_id = seeds[n, 0], seeds[n, 1], seeds[n, 2], seeds[n, 3]
        for frame in range(start + side, start + side * (room + 1), side):
            best, overlap, dx, dy = -1, min_iou, boxes[n, 4], boxes[n, 5]
            box = box[0] + dx, box[1] + dy, box[2] + dx, box[3] + dy
            for k in range(_first_row(frames, frame), _first_row(frames, frame + 1)):
                if (
                    owners[k] < 0
                    and classes[k] == class_id
                    and iou(box, box_at(unmatched[k], 0)) >= overlap
                ):
                    best, overlap = k, iou(box, box_at(unmatched[k], 0))
            misses = 0 if best >= 0 else misses + 1
            if misses > max_misses:
                break
            if best >= 0:
                box, owners[best] = box_at(unmatched[best], 0), label


@inline
def _first_row(frames: Ints, frame: int) -> int:
    low, high = 0, len(frames)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if frames[middle] < frame else (low, middle)
    return low
