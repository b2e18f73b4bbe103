"""Who gets which ID."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import box, ids_over
from suites import crowd

from trackkit import Detections, InputError, create_tracker

LOW_SCORE_RECIPES = ["bytetrack", "botsort", "adaptive"]


def test_trackers_do_not_share_ids(recipe):
    first, second = create_tracker(recipe), create_tracker(recipe)
    assert first.update([box(), box(200)]).ids.tolist() == [1, 2]
    assert second.update([box(500)]).ids.tolist() == [1]
    second.reset()
    assert ids_over(first, [[box(), box(200), box(400)]] * 5)[-1] == [1, 2, 3]
    assert second.update([box(900)]).ids.tolist() == [1]


def test_threads_are_independent(recipe):
    clips = [crowd(30, seed=seed).detections for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda clip: ids_over(recipe, clip), clips))
    assert together == [ids_over(recipe, clip) for clip in clips]


@pytest.mark.parametrize(
    "nothing", [[], np.empty(0), np.empty((0, 4)), np.empty((0, 6)), Detections([], [])]
)
def test_empty_frames_age_the_tracks(recipe, nothing):
    tracker = create_tracker(recipe, fps=10)
    tracker.update([box()])
    results = [tracker.update(nothing) for _ in range(100)]
    assert {result.xyxy.shape for result in results} == {(0, 4)}
    assert [ended for result in results for ended in result.ended_ids] == [1]


def test_a_dog_does_not_continue_a_person(recipe):
    gap = 20 * (recipe == "adaptive")  # which takes a sudden change of class for a wrong label
    ids = ids_over(recipe, [[box(label=0)]] * 5 + [[]] * gap + [[box(label=16)]] * 5)
    assert (ids[4], ids[-1]) == ([1], [2])


def test_a_group_keeps_one_id_and_the_majority_label(recipe):
    car, truck = 2, 7
    tracker = create_tracker(recipe, class_groups=[[car, truck]])
    results = [tracker.update([box(label=label)]) for label in (car, car, truck, car)]
    assert [(r.ids.tolist(), r.class_ids.tolist()) for r in results] == [([1], [car])] * 4
    for _ in range(4):
        tracks = tracker.update([box(label=truck)])
    assert (tracks.ids.tolist(), tracks.class_ids.tolist()) == ([1], [truck])


@pytest.mark.parametrize("name", LOW_SCORE_RECIPES)
def test_low_scores_continue_a_track_but_start_none(name):
    assert ids_over(name, [[box(score=s)] for s in (0.9, 0.9, 0.15, 0.15, 0.9)]) == [[1]] * 5
    assert ids_over(name, [[box(score=0.15)]] * 5) == [[]] * 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_equal_to_a_threshold_passes(dtype):
    frames = [np.array([box(score=score)], dtype) for score in (0.7, 0.6, 0.1)]
    assert ids_over("bytetrack", frames) == [[1]] * 3


@pytest.mark.parametrize("name", ["sort", "deepsort", "bytetrack", "ocsort", "botsort"])
@pytest.mark.parametrize(("min_iou", "kept"), [(0.4, True), (0.5, True), (0.6, False)])
def test_min_iou_means_what_it_says(name, min_iou, kept):
    frames = [[box(width=60)], [box(20, width=60)]]  # an overlap of 0.5
    assert (ids_over(create_tracker(name, min_iou=min_iou), frames)[1] == [1]) == kept


def test_a_track_is_kept_for_max_lost_seconds():
    def returns_as(gap):
        tracker = create_tracker("bytetrack", fps=10, max_lost_seconds=1)
        return ids_over(tracker, [[box()]] + [[]] * gap + [[box()]] * 2)[-1]

    assert (returns_as(10), returns_as(11)) == ([1], [2])


def test_timestamps_set_the_step():
    tracker = create_tracker("bytetrack", fps=10)
    for time in [*np.arange(10) / 10, 1.6]:
        tracks = tracker.update([box(100 * time)], timestamp=1.7e9 + time)
    assert tracks.ids.tolist() == [1]


def test_a_pause_ends_tracks_but_a_slow_rate_does_not():
    paused, slow = create_tracker("bytetrack"), create_tracker("bytetrack")
    results = [paused.update([box()], timestamp=time) for time in (0, 0.03, 0.06, 3600)]
    assert (results[-1].ids.tolist(), results[-1].ended_ids.tolist()) == ([], [1])
    assert [slow.update([box()], timestamp=5 * k).ids.tolist() for k in range(5)] == [[1]] * 5


def test_time_going_backwards_changes_nothing(recipe):
    tracker, twin = create_tracker(recipe), create_tracker(recipe)
    for each in (tracker, twin):
        each.update([box()], timestamp=1.0)
    with pytest.raises(InputError, match="backwards"):
        tracker.update([box(5)], timestamp=0.5)
    ours, theirs = (each.update([box(3)], timestamp=1.1) for each in (tracker, twin))
    np.testing.assert_array_equal(ours.data, theirs.data)


def test_deepsort_takes_a_lost_track_back_by_its_looks():
    def returns_as(embedding):
        before = Detections([box()[:4]], [0.9], embeddings=[[1, 0]])
        after = Detections([box()[:4]], [0.9], embeddings=[embedding])
        return ids_over("deepsort", [before] * 5 + [[]] * 10 + [after] * 3)[-1]

    assert (returns_as([1, 0.1]), returns_as([0, 1])) == ([1], [2])


def test_a_track_born_under_the_high_score_can_be_confirmed():
    tracker = create_tracker("bytetrack", birth_score=0.3)
    assert ids_over(tracker, [[], [box(score=0.5)], [box(score=0.5)]]) == [[], [], [1]]
