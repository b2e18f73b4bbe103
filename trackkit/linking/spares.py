"""Giving tracklets the detections that no track took: before, after and between their boxes."""

import numpy as np

from trackkit.arrays import Floats, Ints
from trackkit.geometry.boxes import box_at, iou
from trackkit.io.trajectories import Trajectories
from trackkit.jit import inline, kernel
from trackkit.linking.tracklets import Tracklets


def extended(
    tracklets: Tracklets, spare: Trajectories, min_iou: float, max_steps: int, max_misses: int
) -> Tracklets:
    """Walk from each gap's two sides and each end along overlapping spare boxes."""
    rows, labels = tracklets.rows, tracklets.labels
    spare = spare[np.argsort(spare.frames, kind="stable")]
    owners = np.full(len(spare), -1)
    for side in (-1, 1):
        taken = owners >= 0
        whole = Tracklets.of(
            Trajectories.stacked([rows, spare[taken]]), np.append(labels, owners[taken])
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
        _walk(
            seeds,
            whole.rows.xyxy[edges],
            spare.frames,
            spare.xyxy,
            spare.class_ids,
            owners,
            limits,
            min_iou,
        )
    taken = owners >= 0
    found = spare[taken].replace(ids=rows.ids[tracklets.first[owners[taken]]])
    return Tracklets.of(Trajectories.stacked([rows, found]), np.append(labels, owners[taken]))


@kernel
def _walk(
    seeds: Ints,
    boxes: Floats,
    frames: Ints,
    spare: Floats,
    classes: Ints,
    owners: Ints,
    limits: tuple[int, int],
    min_iou: float,
) -> None:
    side, max_misses = limits
    for n in range(len(seeds)):
        box, misses = box_at(boxes[n], 0), 0
        start, room, label, class_id = seeds[n, 0], seeds[n, 1], seeds[n, 2], seeds[n, 3]
        for frame in range(start + side, start + side * (room + 1), side):
            best, overlap = -1, min_iou
            for k in range(_first_row(frames, frame), _first_row(frames, frame + 1)):
                if (
                    owners[k] < 0
                    and classes[k] == class_id
                    and iou(box, box_at(spare[k], 0)) >= overlap
                ):
                    best, overlap = k, iou(box, box_at(spare[k], 0))
            misses = 0 if best >= 0 else misses + 1
            if misses > max_misses:
                break
            if best >= 0:
                box, owners[best] = box_at(spare[best], 0), label


@inline
def _first_row(frames: Ints, frame: int) -> int:
    low, high = 0, len(frames)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if frames[middle] < frame else (low, middle)
    return low
