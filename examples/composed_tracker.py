"""A tracker composed from built-in parts, for small objects that move fast."""

import numpy as np

from trackkit import Tracker
from trackkit.parts import CentreDistance, Heading, IoU, Kalman, Lifecycle, Stage

tracker = Tracker(
    motion=Kalman("xywh"),
    stages=[
        # Overlap is the best evidence there is, so it goes first.
        Stage(IoU(buffer=0.3, min_iou=0.1) + 0.2 * Heading(), min_score=0.5, max_cost=0.9),
        # A new track has no velocity yet. Let it look three box sizes away.
        Stage(CentreDistance(relative=True), tracks="recent", min_score=0.5, max_cost=3),
    ],
    lifecycle=Lifecycle(birth_score=0.5, max_lost_seconds=0.5),
    fps=30,
)

for frame in range(20):  # two 10 px balls, at 25 px a frame
    x = 25 * frame
    detections = np.array([[x, 0, x + 10, 10, 0.9], [500 - x, 100, 510 - x, 110, 0.9]])
    tracks = tracker.update(detections)

print("IDs after 20 frames:", tracks.ids.tolist())
