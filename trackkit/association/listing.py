"""Costs that a component works out ahead: each detection lists its few best tracks and costs.

A track is known by a key, its row + 1. So such a cost takes no matrix, and adds to any other.
"""

from math import inf

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import helper, inline, kernel
from trackkit.geometry.boxes import box_around, box_at, centre_of, hull, put_box

LISTED = 5
# A track's column has the hull of the centres of the detections that list it, and then its key.
KEY, TRACK_SHAPE, DETECTION_SHAPE = 4, (5,), (LISTED, 2)
NO_BOX = (inf, inf, -inf, -inf)
Lists = tuple[int, int]  # where the tracks' and the detections' columns start


@helper
def clear(tracks: Floats, detections: Floats, lists: Lists) -> None:
    for i in range(len(tracks)):
        put_box(tracks[i], lists[0], NO_BOX)
        tracks[i, lists[0] + KEY] = i + 1
    for detection in detections:
        listed = detection[lists[1] : lists[1] + 2 * LISTED]
        for k in range(len(listed)):  # a fixed count would compile to slow scattered stores
            listed[k] = inf if k % 2 else 0.0


@inline
def put(track: Floats, detection: Floats, lists: Lists, cost: float) -> None:
    """Put a pair in the detection's list, in place of its worst."""
    region, listed, worst = lists[0], detection[lists[1] :], 0
    for k in range(1, LISTED):
        worst = k if listed[2 * k + 1] > listed[2 * worst + 1] else worst
    if cost < listed[2 * worst + 1]:
        listed[2 * worst], listed[2 * worst + 1] = track[region + KEY], cost
        point = box_around(centre_of(box_at(detection, c.X1)), (0.0, 0.0))
        put_box(track, region, hull(box_at(track, region), point))


@inline
def cost_of(
    track: Floats, detection: Floats, lists: Lists, unlisted: float, count: int = LISTED
) -> float:
    for k in range(count):
        if detection[lists[1] + 2 * k] == track[lists[0] + KEY]:
            return float(detection[lists[1] + 2 * k + 1])
    return unlisted


@kernel
def put_all(tracks: Floats, detections: Floats, lists: Lists, pairs: Ints, costs: Floats) -> None:
    """List these (2, N) rows of a track and a detection, and no others."""
    clear(tracks, detections, lists)
    for k in range(len(costs)):
        put(tracks[pairs[0, k]], detections[pairs[1, k]], lists, costs[k])
