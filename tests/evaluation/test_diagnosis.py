"""Comparisons, the error report, and results that are one frame off."""

import csv
import json
from collections import Counter

import cv2
import numpy as np
import pytest

from trackkit import InputError, evaluate
from trackkit.data.trajectories import Paths, Trajectories
from trackkit.evaluation import compare, compare_ground, evaluate_ground


def walkers(count=20, frames=40):
    frame, ids = np.divmod(np.arange(count * frames), count)
    corner = np.c_[4.0 * frame, 50 * ids]
    return Trajectories(frame + 1, ids + 1, np.hstack([corner, corner + 40]))


def sloppy(truth, seed, missed=0.1):
    random = np.random.default_rng(seed)
    switch_at = random.integers(1, 120, truth.ids.max() + 1)[truth.ids]
    ids, xyxy = truth.ids + 100 * (truth.frames > switch_at), random.normal(truth.xyxy, 1)
    return truth.replace(ids=ids, xyxy=xyxy)[random.random(len(truth)) > missed]


def on_ground(rows):
    return Paths(rows.frames, rows.ids, rows.xyxy[:, :2] / 20)


def listed(folder):
    with (folder / "errors.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_gain_is_clear_and_noise_is_not():
    truth = walkers()
    results = {
        "base": sloppy(truth, 0, 0.4),
        "same": sloppy(truth, 0, 0.4),
        "new": sloppy(truth, 1),
    }
    found = compare(truth, results)
    same, new = (found.differences[label]["HOTA"] for label in ("same", "new"))
    assert (same.low, same.value, same.high, same.is_clear) == (0, 0, 0, False)
    assert 0 < new.low < new.value < new.high and (found.resampled, found.units) == (
        "true tracks",
        20,
    )
    assert new.value == pytest.approx(found.scores["new"]["HOTA"] - found.scores["base"]["HOTA"])
    noise = [compare(truth, [sloppy(truth, k), sloppy(truth, 100 + k)]) for k in range(40)]
    assert sum(each.differences["result 2"]["HOTA"].is_clear for each in noise) <= 2
    grounds = compare_ground(on_ground(truth), {k: on_ground(v) for k, v in results.items()})
    assert grounds.differences["new"]["MOTA"].is_clear


def test_several_results_on_the_command_line(cli, tmp_path):
    truth = walkers(3)
    for k in range(5):
        truth.save(tmp_path / "truth" / f"{k}.txt")
        sloppy(truth, k, 0.5).save(tmp_path / "old" / "out" / f"{k}.txt")
        sloppy(truth, k).save(tmp_path / "new" / "out" / f"{k}.txt")
    folders = [tmp_path / name for name in ("truth", "old/out", "new/out")]
    status, printed, _ = cli("eval", *folders, "--errors", tmp_path / "errors")
    assert status == 0 and "new - old" in printed and "over 5 sequences" in printed
    assert len(listed(tmp_path / "errors/old")) > len(listed(tmp_path / "errors/new"))
    assert json.loads(cli("eval", *folders, "--json")[1])["differences"]["new"]["FN"]["high"] < 0
    assert "3 true tracks are too few" in cli("eval", *(f / "0.txt" for f in folders))[1]
    assert "given twice" in cli("eval", *folders, folders[1])[2]


def test_all_results_are_scored_with_classes_or_none_is():
    truth = walkers()
    unclassed = truth.replace(class_ids=truth.class_ids - 1)
    found = compare(truth, {"classed": truth, "unclassed": unclassed})
    assert found.scores["classed"].class_use["sequence"].by is None


def test_each_kind_of_error_is_listed_and_drawn(tmp_path):
    truth = walkers(3).replace(times=np.repeat(np.arange(40) / 10, 3))
    found = truth[(truth.ids == 2) | (truth.frames < 11) | (truth.frames > 15)]
    found = found.replace(
        ids=np.where((found.ids == 1) & (found.frames > 15), 9, found.ids),
        xyxy=found.xyxy + 150 * (found.ids == 2)[:, None],
    )
    (tmp_path / "frames").mkdir()
    for k in range(1, 41):
        cv2.imwrite(str(tmp_path / f"frames/{k}.png"), np.full((300, 400, 3), 5 * k, np.uint8))
    evaluate(truth, found, errors=tmp_path / "out", video=tmp_path / "frames")
    keys = "kind", "frame", "true_id", "previous_id", "found_id", "left", "unseen_seconds", "length"
    assert [[row[key] for key in keys] for row in listed(tmp_path / "out")] == [
        ["missed object", "1", "2", "", "", "0.0", "", "40"],
        ["false track", "1", "", "", "2", "150.0", "", "40"],
        ["switch", "16", "1", "1", "9", "60.0", "0.500", "10"],
        ["break", "16", "1", "1", "9", "60.0", "0.500", "5"],
        ["break", "16", "3", "3", "3", "60.0", "0.500", "5"],
    ]
    strips = cv2.imread(str(tmp_path / "out/sequence-worst.png"))
    switch_centres = strips[42 + 2 * 286 + 42 + 120, 124::244, 0]
    assert (switch_centres / 5).tolist() == [5, 10, 13, 16, 21]  # the frames that it shows
    assert cv2.imread(str(tmp_path / "out/sequence-timeline.png")).std() > 0
    (tmp_path / "frames/40.png").unlink()
    with pytest.raises(InputError, match="has 39 frames"):
        evaluate(truth, found, errors=tmp_path / "out", video=tmp_path / "frames")
    with pytest.raises(InputError, match="--errors"):
        evaluate(truth, found, video=tmp_path / "frames")


@pytest.mark.parametrize("missed", [0, 0.3, 0.8, 1])
@pytest.mark.parametrize("ground", [False, True])
def test_the_list_adds_up_to_the_scores(tmp_path, missed, ground):
    truth = walkers()
    found = sloppy(truth, 0, missed)
    if ground:
        scores = evaluate_ground(on_ground(truth), on_ground(found), errors=tmp_path)
    else:  # with a class that only the results have
        scores = evaluate(truth, found.replace(class_ids=1 * (found.ids == 3)), errors=tmp_path)
    kinds = Counter(row["kind"] for row in listed(tmp_path))
    counts = [kinds[kind] for kind in ("switch", "break", "missed object")]
    assert counts == [scores[metric] for metric in ("IDSW", "Frag", "ML")]


def test_overlap_is_the_share_that_is_covered(tmp_path):
    boxes = np.array([[0.0, 0, 100, 100], [10, 10, 20, 20]])
    truth = Trajectories(np.ones(2, int), np.array([1, 2]), boxes)
    evaluate(truth, truth[:0], errors=tmp_path)
    assert [row["overlap"] for row in listed(tmp_path)] == ["0.010", "1.000"]


@pytest.mark.parametrize("off", [-1, 1])
@pytest.mark.parametrize("step", [1, 5])
def test_results_one_frame_off_are_refused(off, step):
    truth = walkers()
    truth = truth.replace(frames=truth.frames * step + 1)
    found = sloppy(truth, 0)
    moved = found.replace(frames=found.frames + off)
    for score, kind in ((evaluate, lambda rows: rows), (evaluate_ground, on_ground)):
        with pytest.raises(InputError, match=f"--shift {-off} to move"):
            score(kind(truth), kind(moved))
        right = score(kind(truth), kind(found))
        assert score(kind(truth), kind(moved), shift=-off)["HOTA"] == right["HOTA"]
        assert score(kind(truth), kind(moved), shift=0)["HOTA"] < right["HOTA"]
        assert right.notes == []


def test_the_shift_option(cli, tmp_path):
    truth = walkers()
    (tmp_path / "s").mkdir()
    (tmp_path / "s/seqinfo.ini").write_text("[Sequence]\nseqLength=40\n")
    truth.save(tmp_path / "s/gt/gt.txt")
    truth.replace(frames=truth.frames + 1).save(tmp_path / "late.txt")
    command = "eval", tmp_path / "s", tmp_path / "late.txt"
    assert "--shift -1" in cli(*command)[2]
    assert json.loads(cli(*command, "--shift", "-1", "--json")[1])["combined"]["HOTA"] == 100


def test_skipped_frames_are_no_shift():
    truth = walkers(frames=41)
    assert evaluate(truth, truth[truth.frames % 2 == 0]).notes == []
