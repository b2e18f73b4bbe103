"""A filterpy filter as the motion model: constant acceleration, for things that are thrown.

Each filter's mean and covariance are columns of the track table, so checkpoints include them.
"""

import numpy as np
from filterpy.common import Q_discrete_white_noise, kinematic_kf

from trackkit import Tracker
from trackkit.parts import CentreDistance, Frame, Lifecycle, MotionModel, Stage, TrackTable


class ConstantAcceleration(MotionModel):
    detector_noise: float = 1.0  # pixels
    jerk: float = 10.0

    def columns(self):
        return {"state": (6,), "_covariance": (6, 6)}  # x, vx, ax, y, vy, ay

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        for row in range(len(tracks)):
            kalman = self._load(tracks, row, frame.dt)
            kalman.predict()
            self._store(tracks, row, kalman)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        boxes = frame.detections.xyxy
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        for row, detection in zip(*tracks.born(), strict=True):
            tracks["state"][row, [0, 3]] = centres[detection]
            tracks["_covariance"][row] = np.diag([1, 1e6, 1e6] * 2)
        for row, detection in zip(*tracks.matched(), strict=True):
            kalman = self._load(tracks, row, frame.dt)
            kalman.update(centres[detection])
            tracks.xyxy[row] = boxes[detection]  # the size is the detector's
            self._store(tracks, row, kalman)

    def _load(self, tracks: TrackTable, row: int, dt: float):
        kalman = kinematic_kf(dim=2, order=2, dt=dt, dim_z=2)
        kalman.H = np.eye(6)[[0, 3]]
        kalman.Q = Q_discrete_white_noise(3, dt, self.jerk**2, block_size=2)
        kalman.R *= self.detector_noise**2
        kalman.x, kalman.P = tracks["state"][row].copy(), tracks["_covariance"][row].copy()
        return kalman

    def _store(self, tracks: TrackTable, row: int, kalman) -> None:
        tracks["state"][row], tracks["_covariance"][row] = kalman.x, kalman.P
        centre, half = kalman.x[[0, 3]], (tracks.xyxy[row, 2:] - tracks.xyxy[row, :2]) / 2
        tracks.xyxy[row] = *(centre - half), *(centre + half)


tracker = Tracker(
    motion=ConstantAcceleration(),
    stages=[Stage(CentreDistance(), max_cost=30)],
    lifecycle=Lifecycle(max_lost_seconds=1),
    fps=30,
)

for frame in range(45):  # a ball that is hidden at the top of its arc
    t = frame / 30
    x, y = 200 * t, 500 - 600 * t + 400 * t**2
    tracks = tracker.update([] if 15 <= frame < 30 else [[x, y, x + 12, y + 12, 0.9]])

print(f"IDs: {tracks.ids.tolist()}, falling at {tracks['state'][0, 5]:.0f} px/s^2")
