"""The block filters against filterpy's full matrices, built from the papers' equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import box

from trackkit import Detections, Tracker
from trackkit.parts import CentreDistance, GroundDistance, Kalman, Lifecycle, Mahalanobis, Stage

FPS = 20
PATIENT = Lifecycle(confirm_hits=1, max_lost_seconds=1e6)


def encode(form, xyxy):
    (x, y), (w, h) = (xyxy[:2] + xyxy[2:]) / 2, xyxy[2:] - xyxy[:2]
    return np.array([x, y, *{"xyah": (w / h, h), "xywh": (w, h), "xysr": (w * h, w / h)}[form]])


def published_noise(form, x):
    """Initial, process and measurement variances."""
    if form == "xysr":
        return [10] * 4 + [1e4] * 3 + [0], [1] * 4 + [1e-2, 1e-2, 1e-4, 0], [1, 1, 10, 10]
    size = np.array([x[2], x[3], x[2], x[3]] if form == "xywh" else [x[3]] * 4)
    initial, process = np.r_[size / 10, size / 16], np.r_[size / 20, size / 160]
    measurement = size / 20
    if form == "xyah":
        initial[[2, 6]] = process[[2, 6]] = 1e-2, 1e-5
        measurement[2] = 1e-1
    return initial**2, process**2, measurement**2


class Reference:
    def __init__(self, filterpy, form, xyxy):
        self.form, self.filter = form, filterpy.KalmanFilter(8, 4)
        self.filter.x, self.filter.H = np.r_[encode(form, xyxy), np.zeros(4)], np.eye(4, 8)
        self.filter.P = np.diag(published_noise(form, self.filter.x)[0]).astype(float)

    def predict(self, steps):
        noise = steps * np.diag(published_noise(self.form, self.filter.x)[1])
        self.filter.predict(F=np.eye(8) + steps * np.eye(8, k=4), Q=noise)
        self.filter.R = np.diag(published_noise(self.form, self.filter.x)[2]).astype(float)

    def turn(self, warp):
        linear = np.kron(np.diag([1, 0, 1, 0]), warp[:, :2]) + np.diag([0, 0, 1, 1] * 2)
        self.filter.x = linear @ self.filter.x + np.r_[warp[:, 2], np.zeros(6)]
        self.filter.P = linear @ self.filter.P @ linear.T

    def update(self, xyxy):
        self.filter.update(encode(self.form, xyxy))


def noisy_box(random, frame):
    return np.array(box(100 + 3 * frame, 50)[:4]) + random.normal(0, 1, 4)


@pytest.mark.parametrize("form", ["xyah", "xywh", "xysr"])
@given(seed=st.integers(0, 2**32))
def test_agrees_with_filterpy_over_uneven_steps_gaps_and_turns(extra, form, seed):
    random, time = np.random.default_rng(seed), 0.0
    motion = Kalman(form, hold_lost_size=False)
    tracker = Tracker(motion, [Stage(CentreDistance(), max_cost=1e6)], PATIENT, fps=FPS)
    first = noisy_box(random, 0)
    tracker.update([[*first, 1]], timestamp=time)
    reference = Reference(extra("filterpy.kalman"), form, first)
    for frame in range(1, 15):
        steps, angle = random.uniform(0.5, 1.5), random.normal(0, 0.05)
        warp = np.array([[np.cos(angle), -np.sin(angle), 2], [np.sin(angle), np.cos(angle), -1]])
        time += steps / FPS
        reference.predict(steps)
        reference.turn(warp)
        if frame > 3 and random.random() < 0.3:
            tracks = tracker.update([], timestamp=time, warp=warp).lost
        else:
            seen = noisy_box(random, frame)
            reference.update(seen)
            tracks = tracker.update([[*seen, 1]], timestamp=time, warp=warp)
        assert encode(form, tracks.xyxy[0]) == pytest.approx(reference.filter.x[:4], rel=1e-8)


@given(seed=st.integers(0, 2**32))
def test_the_ground_filter_agrees_with_filterpy(extra, seed):
    random, time = np.random.default_rng(seed), 0.0
    tracker = Tracker(Kalman("ground"), [Stage(GroundDistance(), max_cost=1e6)], PATIENT)
    tracker.update(Detections.from_points([[0, 0]]), timestamp=time)
    reference = extra("filterpy.kalman").KalmanFilter(4, 2)
    reference.x, reference.H = np.zeros(4), np.eye(2, 4)
    reference.P = np.diag([0.15**2, 0.15**2, 1, 1])
    for _ in range(10):
        dt, point, root = random.uniform(0.1, 1), random.normal(time, 0.3, 2), random.random((2, 2))
        time += dt
        noise = extra("filterpy.common").Q_continuous_white_noise(2, dt, 0.25, 2, False)
        reference.predict(F=np.eye(4) + dt * np.eye(4, k=2), Q=noise)
        reference.update(point, R=0.15**2 * np.eye(2) + root @ root.T)
        found = Detections.from_points([point], xy_covariance=[root @ root.T])
        assert tracker.update(found, timestamp=time).xy[0] == pytest.approx(reference.x[:2])


def test_mahalanobis_agrees_with_filterpy(extra):
    costs = []

    def record(matrix, max_cost):
        costs.append(matrix[0, 0])
        return [0], [0]

    random = np.random.default_rng(0)
    tracker = Tracker(Kalman("xyah"), [Stage(Mahalanobis(), max_cost=99)], PATIENT, solver=record)
    first = noisy_box(random, 0)
    tracker.update([[*first, 1]])
    reference = Reference(extra("filterpy.kalman"), "xyah", first)
    for frame in range(1, 10):
        seen = noisy_box(random, frame)
        tracker.update([[*seen, 1]])
        reference.predict(1)
        reference.update(seen)
        assert costs[-1] == pytest.approx(reference.filter.mahalanobis**2)


def test_replay_equals_having_seen_the_straight_line():
    def last_box(hidden):
        motion = Kalman("xysr", replay=True)
        tracker = Tracker(motion, [Stage(CentreDistance(), max_cost=500)], PATIENT)
        path = [0, 5, 10, 15, 13, 11, 9, 7]
        return [tracker.update([] if k in hidden else [box(x)]) for k, x in enumerate(path)][
            -1
        ].xyxy

    assert last_box(hidden={4, 5, 6}) == pytest.approx(last_box(hidden=()))


@pytest.mark.parametrize("form", ["xyah", "xywh", "xysr"])
def test_a_shrinking_box_coasts_with_a_positive_size_and_covariance(form, tmp_path):
    motion = Kalman(form, hold_lost_size=False)
    tracker = Tracker(motion, [Stage(CentreDistance(), max_cost=500)], PATIENT)
    for size in range(200, 60, -20):
        tracker.update([box(width=size / 2, height=size)])
    for _ in range(1000):
        x1, y1, x2, y2 = tracker.update([]).lost.xyxy[0]
        assert x2 > x1 and y2 > y1
    tracker.save(tmp_path / "state")
    for state in np.load(tmp_path / "state")["column/_box_filter"][0]:
        pp, pv, vv = state[[4, 5, 5, 6]], state[7:11], state[[11, 12, 12, 13]]
        pp, pv, vv = (block.reshape(2, 2) for block in (pp, pv, vv))
        assert np.linalg.eigvalsh(np.block([[pp, pv], [pv.T, vv]])).min() >= 0
