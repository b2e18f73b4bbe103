"""Rows for the frames that the detector skipped."""

from typing import Any

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.data.shapes import moved
from trackkit.data.trajectories import Rows
from trackkit.linking.extension import extended
from trackkit.linking.gaps import filled
from trackkit.linking.timeline import Timeline
from trackkit.linking.tracklets import Tracklets, local_lines

RESTORING_IOU, RESTORED_DETECTIONS = 0.4, 3
ONWARD_SECONDS = 0.3  # over which the velocity is taken that carries a track to the last frame


def with_first_boxes(rows: Rows, spare: Any, detected: Ints) -> Rows:
    """Give the tracks the `spare` boxes that they had before they got their IDs."""
    steps = Timeline(detected, np.arange(1, len(detected) + 1), None)
    tracklets = Tracklets.of(steps.to_ticks(rows))
    longer = extended(
        tracklets, steps.to_ticks(spare), RESTORING_IOU, RESTORED_DETECTIONS, 0, (-1,)
    )
    return steps.to_frames(longer.rows)


def interpolated(rows: Rows, detected: Ints) -> Tracklets:
    """Filled in between each two detected frames in a row."""
    gaps = np.zeros(detected[-1] + 1, np.int64)
    gaps[detected[:-1]] = np.diff(detected) - 1
    return filled(Tracklets.of(rows), gaps, with_embeddings=True)


def carried_on(tracklets: Tracklets, start: int, end: int, fps: float) -> Tracklets:
    """Those that reach the frame `start` go on at their velocity until `end`."""
    rows = tracklets.rows
    last = tracklets.last[rows.frames[tracklets.last] == start]
    slopes = local_lines(tracklets, rows.places, last, np.array(ONWARD_SECONDS * fps + 1), -1)[1]
    shifts = np.tile(slopes.reshape(len(last), rows.places.shape[1] // 2, 2).mean(axis=1), 2)
    places = rows.places[last] + (end - start) * shifts[:, : rows.places.shape[1]]
    ends = rows[last].replace(frames=np.full(len(last), end)).with_places(places)
    ends = ends.replace(data=moved(ends.data, (end - start) * shifts[:, :2]))
    labels = np.append(tracklets.labels, tracklets.labels[last])
    gaps = (np.arange(end + 1) == start) * (end - start)
    return filled(Tracklets.of(rows.stacked([rows, ends]), labels), gaps)
