import numpy as np
import pytest
from scenes import RING, box, seen

from trackkit import (
    Detections,
    InputError,
    LaggedTracker,
    MultiCameraTracker,
    Paths,
    Tracker,
    Trajectories,
    create_tracker,
)
from trackkit.evaluation import RULES, score_sequence
from trackkit.parts import IoU, Kalman, Stage
from trackkit.simulation import simulate


def lagged(frames, tracker=None, lag=1.0):
    tracker = LaggedTracker(tracker or create_tracker(), lag)
    results = [pair for frame in frames for pair in tracker.update(frame)] + tracker.finish()
    assert [number for number, _ in results] == list(range(1, len(frames) + 1))
    return results


def test_gaps_are_filled_first_frames_restored_and_specks_dropped():
    frames = [[box(3 * k)] if 30 <= k < 150 and not 80 <= k < 88 else [] for k in range(400)]
    frames[200:203] = [[box(700)]] * 3
    results = lagged(frames, create_tracker("sort"))
    rows = Trajectories.from_tracks(results)
    assert rows.frames.tolist() == list(range(31, 151)) and set(rows.ids) == {1}
    np.testing.assert_allclose(rows.xyxy[:, 0], 3 * (rows.frames - 1), atol=2)
    assert [k for k, tracks in results if tracks.is_predicted.any()] == list(range(81, 89))
    assert [k for _, tracks in results for k in tracks.ended_ids] == [1]


@pytest.mark.parametrize("lag", [0.1, 0.5, 2])
def test_results_come_between_half_the_lag_and_the_lag(lag):
    tracker = LaggedTracker(create_tracker(fps=20), lag)
    delays = [(k - n) / 20 for k in range(1, 200) for n, _ in tracker.update([box(k)])]
    assert (min(delays), max(delays)) == pytest.approx((lag / 2, lag))


def test_a_brief_swap_is_undone():
    """Two meet and turn back. Overlap alone carries each ID straight on."""
    online = Tracker(Kalman("xywh"), [Stage(IoU(), max_cost=0.9)])
    random, frames = np.random.default_rng(0), []
    for k in range(240):
        gap = 2 * abs(k - 120)
        looks = np.eye(2, 8) + random.normal(0, 0.05, (2, 8))
        frames.append(Detections([box(400 - gap)[:4], box(400 + gap)[:4]], [0.9] * 2, None, looks))
    results = lagged(frames, online, lag=2)
    first, last = (tracks for _, tracks in (results[5], results[-1]))
    assert first.detection_ids.tolist() == last.detection_ids.tolist() == [1, 2]
    assert first["online_id"].tolist() == last["online_id"].tolist()[::-1]


def test_rows_point_at_their_detections_and_keep_their_data():
    frames = [
        Detections([box(500)[:4], box(k)[:4]], [0.9] * 2, data={"team": ["red", "blue"]})
        for k in range(60)
    ]
    for _, tracks in lagged(frames):
        assert tracks["team"].tolist() == [["red", "blue"][k] for k in tracks.detection_index]
        assert (
            tracks.detection_ids[tracks.detection_index].tolist() == tracks.ids.tolist() == [1, 2]
        )


@pytest.mark.parametrize("seed", range(12))
def test_ids_are_unique_in_a_frame_and_never_return_after_their_end(seed):
    scene = simulate(seed, frames=150, fps=[2, 10, 30][seed % 3])
    ended = set()
    for _, tracks in lagged(scene.detections, create_tracker(fps=scene.fps), [0.3, 1][seed % 2]):
        ended |= set(tracks.ended_ids)
        assert len(set(tracks.ids) - ended) == len(tracks) and (tracks.ids > 0).all()
        assert np.isfinite(tracks.xyxy).all()


def test_it_scores_above_the_tracker_alone():
    gains = []
    for seed in range(4):
        scene = simulate(seed, "people", fps=15, frames=150)
        online = enumerate(map(create_tracker("bytetrack", fps=15).update, scene.detections), 1)
        both = online, lagged(scene.detections, create_tracker("bytetrack", fps=15))
        rows = map(Trajectories.from_tracks, both)
        before, after = (score_sequence(scene.truth, r, RULES["mot15"])["HOTA"] for r in rows)
        gains.append(after - before)
    assert np.mean(gains) > 1


def test_its_state_does_not_grow(tmp_path):
    tracker, sizes = LaggedTracker(create_tracker(fps=5), 2), []
    for k in range(1, 2001):
        tracker.update([box(10 * (k % 20), 300 * (k // 20 % 3))])
        if k in (200, 2000):
            tracker.save(tmp_path / "state.npz")
            sizes.append((tmp_path / "state.npz").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_a_checkpoint_carries_on_exactly(tmp_path):
    frames = simulate(1, "people", fps=15, frames=120).detections
    results = []
    for k, frame in enumerate(frames):
        if k % 11 == 0:
            tracker = LaggedTracker(create_tracker(fps=15), 1)
            if k:
                tracker.load_state(tmp_path / "state.npz")
        results += tracker.update(frame)
        tracker.save(tmp_path / "state.npz")
    broken = Trajectories.from_tracks(results + tracker.finish())
    whole = Trajectories.from_tracks(lagged(frames, create_tracker(fps=15)))
    assert len(whole) > 100 and broken.ids.tolist() == whole.ids.tolist()
    assert broken.xyxy.tolist() == whole.xyxy.tolist()


def test_skipped_frames_are_interpolated_to_the_very_end():
    tracker, results = LaggedTracker(create_tracker(), 0.1), []
    for k in range(60):
        time = k / 30
        results += tracker.skip(time) if k % 7 else tracker.update([box(2 * k)], timestamp=time)
    rows = Trajectories.from_tracks(results + tracker.finish())
    np.testing.assert_allclose(rows.xyxy[:, 0], 2 * np.arange(60), atol=3)
    with pytest.raises(InputError, match="backwards"):
        tracker.skip(0)


def test_across_cameras():
    steps = [seen([] if 20 <= k < 23 else [(2 + 0.05 * k, 4)]) for k in range(50)]
    results = lagged(steps, MultiCameraTracker(RING, fps=10))
    paths = Paths.from_people(results)
    np.testing.assert_allclose(paths.xy[:, 0], 2 + 0.05 * np.arange(50), atol=0.1)
    assert {k for ids in results[30][1].detection_ids.values() for k in ids} == {1}


def test_ground_points():
    frames = [Detections.from_points([(0.1 * k, 1)]) for k in range(40)]
    paths = Paths.from_people(lagged(frames, create_tracker("points", fps=10)))
    assert len(paths) > 36 and np.allclose(paths.xy[:, 1], 1)


@pytest.mark.parametrize("lag", [0, -1, np.nan, 31, "1"])
def test_a_bad_lag_is_refused(lag):
    with pytest.raises(InputError, match="lag must be"):
        LaggedTracker(create_tracker(), lag)


def test_a_track_is_not_carried_on_through_a_long_silence():
    tracker = LaggedTracker(create_tracker(fps=10), 0.5)
    results = [pair for k in range(10) for pair in tracker.update([box(k)], timestamp=k / 10)]
    results += [pair for k in range(10, 300) for pair in tracker.skip(k / 10)]
    assert len(results) > 290
    assert len(Trajectories.from_tracks(results + tracker.finish())) == 10
