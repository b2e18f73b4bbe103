"""A plain function as a cost: keep a child and an adult apart by their heights."""

import numpy as np

from trackkit import Tracker
from trackkit.parts import CentreDistance, Kalman, Stage, Table


def height_change(tracks: Table, detections: Table) -> np.ndarray:
    """The log ratio of heights, with a row for each track and a column for each detection."""
    track_heights = tracks.xyxy[:, 3] - tracks.xyxy[:, 1]
    detection_heights = detections.xyxy[:, 3] - detections.xyxy[:, 1]
    return np.abs(np.log(track_heights[:, None] / detection_heights))


distance = CentreDistance(relative=True)
for name, cost in [("distance", distance), ("distance and height", distance + height_change)]:
    tracker = Tracker(motion=Kalman("xywh"), stages=[Stage(cost, max_cost=2)])
    tracker.update([[0, 0, 40, 180, 0.9], [15, 45, 55, 135, 0.9]])  # adult, child
    tracks = tracker.update([[15, 0, 55, 180, 0.9], [0, 45, 40, 135, 0.9]])  # they swap places
    print(f"By {name}, the adult and the child are", tracks.detection_ids.tolist())
