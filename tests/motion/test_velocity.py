"""A speed is right or absent."""

import numpy as np
import pytest
from scenes import RING, seen
from support import STORED

import trackkit
from trackkit import Camera, Detections

ROAD = Camera.from_angles(fov=40, tilt=20, height=9, image_size=(1280, 720))


def car(x, y, random):
    (u, v), (_, top), (right, _) = ROAD.to_image([[x, y, 0], [x, y, 1.5], [x + 0.9, y, 0]])
    size = np.array([2 * (right - u), v - top] * 2)
    box = np.array([2 * u - right, top, right, v]) + random.normal(0, 0.02, 4) * size
    return [*box.clip(0, (1280, 720) * 2), 0.9]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("start, way", [((2, 12), (0, 1)), ((2, 70), (0, -1)), ((-17, 25), (1, 0))])
def test_a_steady_car_never_ramps(seed, start, way):
    random = np.random.default_rng(seed)
    speed, fps = random.uniform(12, 30), random.choice([25, 30, 50])
    tracker = trackkit.create_tracker(fps=fps, camera=ROAD)
    places = start + np.outer(np.arange(0, 34, speed / fps), way)
    results = [(k, tracker.update([car(*xy, random)])) for k, xy in enumerate(places, 1)]
    whole = trackkit.refine(trackkit.Trajectories.from_tracks(results), fps)
    for tracks in ([t for _, t in results], whole.by_frame(range(len(places)), fps, ROAD)):
        speeds = np.concatenate([each.speed for each in tracks])
        known = speeds[np.isfinite(speeds)]
        assert len(known) > len(places) / 3 and np.abs(known / speed - 1).max() < 0.2
        assert known.mean() == pytest.approx(speed, rel=0.05)


def test_points_and_sites_have_no_ramp_either():
    points, site = trackkit.create_tracker("points", fps=10), trackkit.MultiCameraTracker(RING, 10)
    path = [[1 + 0.15 * k, 4] for k in range(30)]
    for speeds in (
        [points.update(Detections.from_points([xy])).speed[0] for xy in path],
        [site.update(seen(xy)).speed[0] for xy in path],
    ):
        assert np.isnan(speeds[0]) and np.isfinite(speeds[10:]).all()
        assert np.nanmax(np.abs(np.array(speeds) - 1.5)) < 0.05


def test_a_version_1_checkpoint_on_the_ground_carries_on():
    tracker = trackkit.Tracker.load(STORED / "ground-1.npz")  # after ten frames of this walker
    for k in range(10, 40):
        tracks = tracker.update([[600 + 2 * k, 300, 640 + 2 * k, 400, 0.9]])
    step = np.diff(ROAD.to_ground([[620, 400], [622, 400]]), axis=0)
    assert tracks.ids.tolist() == [1] and tracks["hits"].tolist() == [40]
    np.testing.assert_allclose(tracks.velocity, 25 * step, atol=0.02)
