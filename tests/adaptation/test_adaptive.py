"""The default tracker: what it must do with no tuning, and what must not matter to it."""

import numpy as np
import pytest
from scenes import box, ids_over
from suites import crowd

from trackkit import DetectionStatus, InputError, Tracker, create_tracker
from trackkit.parts import BoxFlow, IoU, MotionModel, ScoreScale, Stage
from trackkit.recipes import adaptive, bytetrack
from trackkit.simulation import simulate


def test_it_is_the_default():
    assert create_tracker().recipe == adaptive()


@pytest.mark.parametrize("score", [0.2, 0.4, 0.55, 0.65])
@pytest.mark.parametrize("seed", range(10))
def test_doubtful_one_frame_boxes_use_up_no_ids(score, seed):
    random = np.random.default_rng(seed)
    frames = [[box(2 * k), box(300 + k)] for k in range(51)]
    for frame in frames[1:]:
        frame.append(box(*random.uniform(0, 900, 2), score=score))
    ids = ids_over("adaptive", frames + [[*frames[-1][:2], box(2000)]] * 3)
    assert ids[:51] == [[1, 2]] * 51 and ids[-1] == [1, 2, 3]


@pytest.mark.parametrize(
    ("fps", "step", "size"), [(2, 45, (40, 100)), (2, 100, (40, 100)), (30, 25, (10, 10))]
)
def test_a_fast_mover_keeps_its_id(fps, step, size):
    frames = [[box(step * k, width=size[0], height=size[1])] for k in range(30)]
    assert ids_over(create_tracker(fps=fps), frames) == [[1]] * 30


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("size", [(20, 20), (40, 100)])
def test_uneven_timestamps(fps, size):
    tracker = create_tracker(fps=fps)
    for time in (0, 0.1, 0.2, 0.3, 0.3, 1.0):
        tracks = tracker.update([box(100 * time, width=size[0], height=size[1])], timestamp=time)
        assert tracks.ids.tolist() == [1]


@pytest.mark.parametrize("jump", [5, 12])
def test_a_jerk_after_a_long_calm_keeps_the_id(jump):
    assert ids_over("adaptive", [[box()]] * 300 + [[box(jump)]] * 5) == [[1]] * 305


def test_a_walker_hidden_for_a_second_comes_back():
    frames = [[] if 20 < k < 50 else [box(3 * k)] for k in range(55)]
    assert ids_over("adaptive", frames)[50:] == [[1]] * 5


def test_a_newcomer_with_a_lower_score_is_confirmed():
    frames = [[box(k, score=0.95)] + [box(300 + k, score=0.65)] * (k > 100) for k in range(112)]
    assert ids_over("adaptive", frames)[-1] == [1, 2]


def results(frames, fps=10):
    tracker = create_tracker(fps=fps)
    return [tracker.update(frame) for frame in frames]


@pytest.fixture(scope="module")
def drive():
    return simulate(1, "driving", fps=10, frames=150, scores="probability").detections


@pytest.mark.parametrize("scale", [1 / 1024, 0.25, 8])
def test_pixel_size_does_not_matter(drive, scale):
    scaled = [rows * [*[scale] * 4, 1, 1] for rows in drive]
    for ours, theirs in zip(results(drive), results(scaled), strict=True):
        np.testing.assert_array_equal(ours.ids, theirs.ids)
        np.testing.assert_allclose(ours.xyxy, theirs.xyxy / scale, atol=1e-6)


def test_row_order_does_not_matter(drive):
    random = np.random.default_rng(0)
    for ours, theirs in zip(results(drive), results(map(random.permutation, drive)), strict=True):
        np.testing.assert_array_equal(ours.ids, theirs.ids)
        np.testing.assert_allclose(ours.xyxy, theirs.xyxy)


@pytest.mark.parametrize("scale", [0.4, 1, 100])
def test_any_score_scale_gives_the_same_crowd(scale):
    frames = [rows * [1, 1, 1, 1, scale, 1] for rows in crowd(40).detections]
    tracks = results(frames, fps=30)[-1]
    assert len(tracks) >= 35 and tracks.ids.max() <= 43
    assert tracks.scores.max() == frames[-1][:, 4].max()  # results keep the detector's


def test_one_wild_score_does_not_blind_it():
    frames = [[box()]] * 30 + [[box(score=1e9)]] + [[box(), box(300)]] * 5
    assert ids_over("adaptive", frames)[-1] == [1, 2]


def test_the_score_scale_serves_other_recipes():
    recipe = bytetrack().replace(components=[ScoreScale()])
    assert ids_over(Tracker.from_recipe(recipe), [[box(score=0.5)]] * 2) == [[1], [1]]
    assert ids_over("bytetrack", [[box(score=0.5)]] * 2) == [[], []]


def test_a_lost_track_follows_a_shaking_camera():
    random, tracker = np.random.default_rng(0), create_tracker()
    shake = random.normal(0, 4, 60).cumsum()
    for k, x in enumerate(shake):
        tracks = tracker.update([box(x + 100 * person) for person in range(9 if k < 45 else 8)])
    assert tracks.lost.ids.tolist() == [9]
    assert abs(shake[-1] - shake[44]) > 10
    assert tracks.lost.xyxy[0, 0] == pytest.approx(shake[-1] + 800, abs=4)


@pytest.mark.parametrize("x", [50, 200])
def test_a_missed_track_is_reported_as_predicted_for_under_a_second(x):
    large = box(0, width=80, height=200)
    tracks = results([[large, box(x)]] * 30 + [[large]] * 35, fps=30)
    assert tracks[30].detection_index.tolist() == [0, -1]
    assert tracks[-1].detection_index.tolist() == [0]


def test_a_duplicate_box_is_suppressed():
    tracks = results([[box()], [box(), box(4, score=0.85)]])[-1]
    assert tracks.detection_status.tolist() == [DetectionStatus.TRACKED, DetectionStatus.SUPPRESSED]


def test_parts_say_what_they_need():
    with pytest.raises(InputError, match="BoxFlow needs"):
        Tracker(MotionModel(), [Stage(IoU(), max_cost=0.5), BoxFlow()])


@pytest.mark.parametrize(("seconds", "jitter"), [(10, 2), (30, 0.5), (30, 0)])
@pytest.mark.parametrize("fps", [10, 25])
@pytest.mark.parametrize("seed", range(3))
def test_standing_then_walking_then_stopping(seconds, jitter, fps, seed):
    time = np.arange(0, seconds + 6, 1 / fps)
    speed = 100 * np.minimum(2 * (time - seconds), 2 * (seconds + 4 - time)).clip(0, 1)
    noise = np.random.default_rng(seed).normal(0, jitter, (len(time), 6)) * [1, 1, 1, 1, 0, 0]
    frames = (np.array([box(x) for x in speed.cumsum() / fps]) + noise)[:, None]
    assert ids_over(create_tracker(fps=fps), frames) == [[1]] * len(time)


def test_a_wild_score_in_the_first_frame_is_forgotten():
    frames = [[box(), box(300), box(900, score=10)]] + [[box(), box(300)]] * 5
    assert len(ids_over("adaptive", frames)[-1]) == 2


@pytest.mark.parametrize(("strict", "ids"), [(True, [2]), (False, [1])])
def test_a_change_of_class_leaves_no_ghost(strict, ids):
    tracker = create_tracker(strict_classes=strict)
    assert ids_over(tracker, [[box()]] * 50 + [[box(label=16)]] * 3)[-3:] == [ids] * 3
