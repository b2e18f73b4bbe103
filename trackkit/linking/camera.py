"""How the whole picture moves, so that objects' own motion can be judged without it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.geometry.camera import Camera
from trackkit.geometry.overlap import feet_of
from trackkit.linking.tracklets import Tracklets, states_of

MIN_BOXES = 8  # boxes in a frame; the median of fewer is mostly their own noise


def camera_drift(tracklets: Tracklets, last_frame: int, warps: Mapping[int, Floats]) -> Floats:
    """The picture's shift so far, by frame: from its warp, or else the boxes' median step."""
    frames, centres = tracklets.rows.frames, states_of(tracklets.rows)[:, :2]
    rows = np.flatnonzero((np.diff(tracklets.labels) == 0) & (np.diff(frames) == 1)) + 1
    steps, when = centres[rows] - centres[rows - 1], frames[rows]
    counts = np.bincount(when, minlength=last_frame + 1)
    firsts, enough = counts.cumsum() - counts, counts >= MIN_BOXES
    middles = firsts[enough] + (counts[enough] - 1) // 2, firsts[enough] + counts[enough] // 2
    shifts = np.zeros((len(counts), 2))
    for axis in range(2):
        ordered = steps[np.lexsort((steps[:, axis], when)), axis]
        shifts[enough, axis] = (ordered[middles[0]] + ordered[middles[1]]) / 2
    middle = centres.mean(axis=0)
    for frame, warp in warps.items():
        if frame <= last_frame:
            shifts[frame] = warp[:2, :2] @ middle + warp[:2, 2] - middle
    return np.asarray(shifts.cumsum(axis=0))


def steadied(tracklets: Tracklets, drift: Floats) -> Floats:
    """Each row's centre, less the drift, and its size if it is a box."""
    boxes = states_of(tracklets.rows)
    boxes[:, :2] -= drift[tracklets.rows.frames]
    return boxes


def on_ground(camera: Camera, xyxy: Floats) -> tuple[Floats, Floats]:
    """The boxes' ground positions, and the standard deviation of each, in metres."""
    feet, sizes = feet_of(xyxy), xyxy[:, 2:] - xyxy[:, :2]
    variances = np.trace(camera.ground_covariance(feet, 0.08 * sizes), axis1=1, axis2=2)
    return camera.to_ground(feet), np.sqrt(variances)


def keep_still(tracklets: Tracklets, drift: Floats) -> Any:
    """Which ones stay put in the picture while it seems to drift: the others moved, not it."""
    rows, labels = tracklets.rows, tracklets.labels
    same = np.flatnonzero((np.diff(labels) == 0) & (np.diff(rows.frames) == 1))[::3]
    steps = rows.places[same + 1, :2] - rows.places[same, :2]
    against = steps - drift[rows.frames[same + 1]] + drift[rows.frames[same]]
    plain, steadied = (
        np.bincount(labels[same], np.abs(a).sum(axis=1), len(tracklets)) for a in (steps, against)
    )
    return plain < 0.5 * steadied
