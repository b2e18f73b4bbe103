"""The metrics against TrackEval's, ties and thresholds included, and the two for counting."""

import numpy as np
import oracle
import pytest
from entrants import entrant
from suites import SUITES

from trackkit import InputError
from trackkit.data.trajectories import Paths, Trajectories
from trackkit.evaluation import RULES, score_paths, score_sequence
from trackkit.evaluation.shift import check_shift, shifted
from trackkit.geometry import overlap

PLAIN = RULES["mot15"]


def scene(kind, seed):
    """Whole-pixel boxes land on thresholds and tie; so do copies, on one side or both."""
    random = np.random.default_rng(seed)
    frames, objects = random.integers(1, 15), random.integers(1, 12)
    sizes, path = random.uniform(20, 40, (objects, 2)), random.uniform(0, 50, (frames, objects, 2))

    def side(count, path):
        frame, ids = np.nonzero(random.random((frames, count)) < random.uniform(0.3, 1))
        corner, size = path[frame, ids % objects], sizes[ids % objects]
        if kind == "pixels":
            corner, size = random.integers(0, 5, (2, len(ids), 2)).astype(float)
        if kind == "noisy":
            corner = corner + random.normal(0, 3, corner.shape)
        classes = random.choice([1, 1, 1, 2, 3], count)[ids]
        rows = Trajectories(frame + 1, ids, np.hstack([corner, corner + size]), class_ids=classes)
        return rows[np.lexsort((random.random(len(ids)), frame))]

    if kind == "found copies":
        return side(objects, path), side(24, path + random.normal(0, 2, path.shape))
    return side(random.integers(1, 25), path), side(random.integers(1, 25), path)


@pytest.mark.parametrize("kind", ["noisy", "pixels", "copies", "found copies"])
def test_boxes_score_as_in_trackeval(extra, kind):
    extra("trackeval")
    for seed in range(150):
        truth, results = scene(kind, seed)
        rules = RULES["mot17" if seed % 2 else "mot15"]
        theirs = oracle.scores_of([oracle.prepared(truth, results, rules)])
        assert oracle.gap(score_sequence(truth, results, rules), theirs) < 1e-9, seed


@pytest.mark.parametrize("kind", ["noisy", "pixels"])
def test_positions_score_as_in_trackeval(extra, kind):
    nearness = extra("trackeval").datasets.MotChallenge2DBox._calculate_euclidean_similarity
    for seed in range(60):
        truth, found = scene(kind, seed)
        found, gate = found[np.isin(found.frames, truth.frames)], 8 if kind == "noisy" else 1
        data = oracle.prepared(truth, found, PLAIN)
        boxes = zip(data["gt_dets"], data["tracker_dets"], strict=True)
        data["similarity_scores"] = [nearness(a[:, :2], b[:, :2], 2 * gate) for a, b in boxes]
        paths = (Paths(rows.frames, rows.ids, rows.xyxy[:, :2]) for rows in (truth, found))
        assert oracle.gap(score_paths(*paths, gate).counts, oracle.scores_of([data])) < 1e-9, seed


@pytest.mark.parametrize(
    ("suite", "hota"),
    [("kitti-car", 74.0), ("city", 48.4), ("sports", 78.2), ("drone", 92.5), ("bees", 84.3)],
)
def test_suites(extra, data, suite, hota):
    extra("trackeval")
    clips, tracker = SUITES[suite].load(data), entrant("adaptive")
    assert tracker.score(clips)["HOTA"] > hota - 0.3
    clip = clips[0][:300]
    found = tracker.run(clip)
    theirs = oracle.scores_of([oracle.prepared(clip.truth, found, clip.rules)])
    assert oracle.gap(clip.score(found), theirs) < 1e-9
    with pytest.raises(InputError, match="--shift 1 "):
        for each in clips:  # where nearly everything stands still, one clip may not show it
            check_shift(each.truth, shifted(tracker.run(each), -1), suite)


def test_a_tracker_that_lags_is_not_refused(data):
    clip = SUITES["dance"].load(data)[0]
    assert "--shift -1" in check_shift(clip.truth, entrant("sort").run(clip), "sort")


def test_many_ids_need_no_matrix():
    ids = np.arange(200_000)
    rows = Trajectories(ids + 1, ids, np.tile([0.0, 0, 40, 100], (len(ids), 1)))
    assert score_sequence(rows, rows, PLAIN)["IDF1"] == 100


def test_too_many_overlaps_are_refused_before_the_memory_is_taken():
    ids = np.arange(int(overlap.MAX_PAIRS**0.5) + 1)
    rows = Trajectories(0 * ids + 1, ids, np.tile([0.0, 0, 40, 100], (len(ids), 1)))
    with pytest.raises(InputError, match="100,000,000 pairs"):
        score_sequence(rows, rows, PLAIN)


def walk(xs, ids=1):
    xs, frames = np.asarray(xs, float), np.arange(len(xs)) + 1
    return Trajectories(frames, 0 * frames + ids, np.c_[xs, 0 * xs, xs + 10, 0 * xs + 10])


def test_ids_and_crossings():
    xs = np.arange(591.0)  # with its width the box covers 0 to 600, so lines are 100 apart
    whole = score_sequence(walk(xs), walk(xs + np.resize([-1, 1], len(xs))), PLAIN)
    assert (whole["Crossings"], whole["CrossErr"], whole["IDs/GT"]) == (5, 0, 1)
    at_a_line, between = (
        score_sequence(walk(xs), walk(xs, 1 + (xs > x)), PLAIN) for x in (295, 250)
    )
    assert (at_a_line["CrossErr"], between["CrossErr"], between["IDs/GT"]) == (20, 0, 2)
    assert score_sequence(walk(xs), walk(xs[::-1]), PLAIN)["CrossErr"] == 200
    assert (whole + at_a_line)["CrossErr"] == 10 and (whole + at_a_line)["IDs/GT"] == 1.5
