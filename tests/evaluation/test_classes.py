"""Scores by class, KITTI's rules, and ignore regions."""

import numpy as np
import oracle
import pytest

from trackkit import InputError, evaluate
from trackkit.cli.scores import print_scores
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories

KITTI = ["Car", "Van", "Pedestrian", "Person", "Cyclist", "DontCare"]


def standing(classes, names=()):
    """An object of each of these classes, apart, for two frames."""
    ids = np.tile(np.arange(len(classes)), 2)
    xyxy = np.c_[100.0 * ids, 0 * ids, 100 * ids + 50, 0 * ids + 50]
    frames = np.repeat([1, 2], len(classes))
    return Trajectories(frames, ids, xyxy, class_ids=np.tile(classes, 2), class_names=names)


def test_wrong_classes_lower_the_score(capsys):
    truth = standing([0, 0, 0, 1], ["Car", "Bus"])
    assert evaluate(truth, standing([1, 1, 1, 0], ["bus", "CAR"]))["HOTA"] == 100
    wrong = standing([1, 1, 1, 2], ["bus", "car", "truck"])
    scores = evaluate(truth, wrong)
    assert {k: v["IDF1"] for k, v in scores.classes.items()} == {"car": 100, "bus": 0, "truck": 0}
    assert (scores["IDF1"], scores.class_averaged["IDF1"], scores["FP"]) == (75, 50, 2)
    assert evaluate(truth, wrong, by_class=False)["IDF1"] == 100
    print_scores(scores)
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("class-averaged", "pooled", "matched by name"))


@pytest.mark.parametrize(
    ("truth", "results", "idf1", "said"),
    [
        (([1, 2],), ([2, 1],), 0, "matched by number"),
        (([2, 2, 2, 2],), ([2, 2, 2, 7],), 75, "matched by number"),
        (([1, 1],), ([0, 0],), 100, "number them differently"),
        (([1, 1, 1],), ([0, 0, 1],), 100, "number them differently"),
        (([-1, -1],), ([0, 1],), 100, "ground truth has none"),
        (([0, 1],), ([-1, -1],), 100, "results have none"),
        (([0, 1], "ab"), ([1, 0],), 100, "ground truth's have names, and the results' only"),
        (([0, 1],), ([1, 0], "ab"), 100, "results' have names, and the ground truth's only"),
        (([0], ["car"]), ([0], ["vehicle"]), 0, "none is in both"),
        (([0], ["pedestrian"]), ([0], ["person"]), 100, "taken for one"),
    ],
)
def test_the_output_says_whether_classes_were_used(truth, results, idf1, said):
    scores = evaluate(standing(*truth), standing(*results))
    assert scores["IDF1"] == idf1
    assert said in scores.to_dict()["sequences"]["sequence"]["classes_note"]


def test_insisting_on_classes():
    assert evaluate(standing([1, 1]), standing([0, 0]), by_class=True)["IDF1"] == 0
    with pytest.raises(InputError, match="the results have none"):
        evaluate(standing([1, 2]), standing([-1, -1]), by_class=True)
    with pytest.raises(InputError, match="KITTI's format"):
        evaluate(standing([1]), standing([1]), benchmark="kitti")


def test_an_ignore_region_excuses_only_unmatched_boxes_mostly_in_it():
    boxes = np.array([[0.0, 0, 10, 10], [0, 0, 100, 100]])
    flags = {"scores": np.array([1.0, 0]), "data": {IS_IGNORE_REGION: np.array([False, True])}}
    truth = Trajectories(np.ones(2, int), np.ones(2, int), boxes, **flags)
    found = np.array([boxes[0], [50, 50, 60, 60], [95, 0, 105, 10], [200, 0, 210, 10]])
    scores = evaluate(truth, Trajectories(np.ones(4, int), np.arange(4), found))
    assert (scores["Recall"], scores["FP"], scores["GT"]) == (100, 2, 1)
    assert "ignore region" in scores.notes[0] and evaluate(truth, truth)["HOTA"] == 100


def kitti_scene(seed):
    random, count = np.random.default_rng(seed), 30
    frames, ids = np.nonzero(random.random((20, count)) < 0.8)
    classes = random.choice([0, 0, 0, 1, 2, 2, 3, 4, 5], count)[ids]
    corner = random.integers(0, 200, (count, 2))[ids] + frames[:, None]
    xyxy = np.hstack([corner, corner + random.integers(20, 70, (count, 2))[ids]]).astype(float)
    data = {
        "truncated": random.choice([0, 0, 0, 0, 0.5, 1, 2], len(ids)),
        "occluded": random.integers(0, 4, len(ids)),
        IS_IGNORE_REGION: classes == 5,
    }
    truth = Trajectories(
        frames + 1, ids, xyxy, 1.0 * (classes != 5), classes, data=data, class_names=KITTI
    )
    given = np.where(random.random(count) < 0.5, random.choice([0, 2], count), -1)[ids]
    results = truth.replace(
        ids=ids + 100 * (frames > 10) * (ids % 3 == 0),
        xyxy=xyxy + random.integers(-5, 6, xyxy.shape),
        class_ids=np.where(given < 0, classes % 5, given),
        data={},
    )
    return truth, results[random.random(len(ids)) < 0.9]


def write_kitti(path, rows):
    path.parent.mkdir(parents=True)
    levels = (rows.data.get(name, 0 * rows.ids) for name in ("truncated", "occluded"))
    columns = zip(rows.frames, rows.ids, rows.class_ids, *levels, rows.xyxy, strict=True)
    path.write_text(
        "".join(
            f"{frame - 1} {track} {KITTI[kind]} {cut} {hidden} 0 {' '.join(map(str, box))}"
            " 1 1 1 0 0 0 0\n"
            for frame, track, kind, cut, hidden, box in columns
        )
    )


@pytest.mark.parametrize("seed", range(10))
def test_kitti_scores_as_in_trackeval(extra, tmp_path, seed):
    truth, results = kitti_scene(seed)
    write_kitti(tmp_path / "label_02/0000.txt", truth)
    write_kitti(tmp_path / "trackers/ours/data/0000.txt", results)
    (tmp_path / "evaluate_tracking.seqmap.training").write_text("0000 empty 000000 000020\n")
    folders = {"GT_FOLDER": str(tmp_path), "TRACKERS_FOLDER": str(tmp_path / "trackers")}
    dataset = extra("trackeval").datasets.Kitti2DBox(folders)
    raw, ours = dataset.get_raw_seq_data("ours", "0000"), evaluate(truth, results)
    assert list(ours.classes) == ["car", "pedestrian"]
    each = [dataset.get_preprocessed_seq_data(raw, name) for name in ours.classes]
    for scores, data in zip(ours.classes.values(), each, strict=True):
        assert oracle.gap(scores, oracle.scores_of([data])) < 1e-9
    assert oracle.gap(ours, oracle.scores_of(each)) < 1e-9


def test_kitti_with_other_results():
    truth, results = kitti_scene(0)
    as_coco = results.replace(class_names=["car", "a", "person", "b", "c"])
    assert evaluate(truth, as_coco)["HOTA"] == evaluate(truth, results)["HOTA"]
    unnamed = evaluate(truth, results.replace(class_names=()))
    assert not unnamed.classes and unnamed["GT"] == evaluate(truth, results)["GT"]
    renamed = truth.replace(class_names=[*KITTI[:3], "Person_sitting", *KITTI[4:]])
    assert evaluate(renamed, results)["HOTA"] == evaluate(truth, results)["HOTA"]
