"""Our reading, distractor rules and pooling against TrackEval's own, on the same files."""

import json

import numpy as np
import oracle
import pytest

import trackkit
from trackkit import InputError
from trackkit.evaluation.files import pair_files


def assert_equals_trackeval(truth, results, benchmark, names):
    ours = trackkit.evaluate(truth if len(names) > 1 else truth / names[0], results)
    assert oracle.gap(ours, oracle.from_files(truth, results, benchmark, names)) < 1e-9


def made_up(folder, name, seed):
    """A tight crowd with every kind of distractor, and a sloppy result."""
    random, truth, results = np.random.default_rng(seed), [], []
    for person in range(1, 25):
        label, start = random.choice([1, 1, 1, 1, 2, 3, 6, 7, 8, 12]), random.uniform(0, 120, 2)
        velocity, track = random.normal(0, 1.5, 2), 100 * person
        for frame in range(random.integers(1, 20), random.integers(25, 41)):
            xywh = np.r_[start + velocity * frame, 40, 100]
            truth.append([frame, person, *xywh, label == 1, label, 1])
            track += random.random() < 0.05
            if random.random() < 0.8:
                results.append([frame, track, *(xywh + random.normal(0, 4, 4)), 1, -1, -1, -1])
    (folder / "truth" / name / "gt").mkdir(parents=True)
    (folder / "results").mkdir(exist_ok=True)
    (folder / "truth" / name / "seqinfo.ini").write_text("[Sequence]\nseqLength=40\n")
    np.savetxt(folder / "truth" / name / "gt" / "gt.txt", truth, "%g", ",")
    np.savetxt(folder / "results" / f"{name}.txt", results, "%g", ",")
    return folder / "truth" / name, folder / "results" / f"{name}.txt"


@pytest.mark.parametrize("benchmark", ["MOT15", "MOT17", "MOT20"])
@pytest.mark.parametrize("seed", range(3))
def test_made_up_sequences(extra, tmp_path, benchmark, seed):
    names = [f"{benchmark}-01", f"{benchmark}-02"]
    for k, name in enumerate(names):
        made_up(tmp_path, name, 10 * seed + k)
    folders = tmp_path / "truth", tmp_path / "results"
    extra("trackeval")
    assert_equals_trackeval(*folders, benchmark, names)


@pytest.mark.parametrize(
    ("folder", "name", "benchmark"),
    [
        ("MOT17", "MOT17-02", "MOT17"),
        ("MOT20", "MOT20-01", "MOT20"),
        ("PETS09", "PETS09-S2L1", "MOT15"),
    ],
)
def test_our_files_pass_trackeval_unchanged(extra, data, tmp_path, folder, name, benchmark):
    trackkit.track(data / folder / name, out=tmp_path / "ours" / f"{name}.txt", tracker="bytetrack")
    extra("trackeval")
    assert_equals_trackeval(data / folder, tmp_path / "ours", benchmark, [name])


def test_the_output_says_which_rules_were_used(cli, tmp_path):
    truth, results = made_up(tmp_path, "MOT20-09", seed=0)
    assert "MOT20 rules (distractor classes 2, 6, 7, 8, 12)" in cli("eval", truth, results)[1]
    reports = [
        json.loads(cli("eval", truth / "gt" / "gt.txt", results, "--json", *more)[1])
        for more in ([], ["--benchmark", "MOT17"], ["--frames", "10-20"])
    ]
    assert [r["sequences"]["MOT20-09"]["rules"] for r in reports] == ["MOT20", "MOT17", "MOT20"]
    assert reports[0]["combined"]["MOTA"] > reports[1]["combined"]["MOTA"] + 1
    assert reports[0]["combined"]["GT"] > reports[2]["combined"]["GT"]


def test_unclear_rules_are_asked_for(tmp_path):
    with pytest.raises(InputError, match="--benchmark mot17 or mot20"):
        trackkit.evaluate(*made_up(tmp_path, "mine", seed=0))


def test_perfect_empty_and_foreign_results(tmp_path):
    truth, results = made_up(tmp_path, "MOT17-01", seed=0)
    own = tmp_path / "own.txt"
    own.write_text("1,1,0,0,10,10,1,3,1\n1,2,50,0,10,10,1,7,1\n")  # a user's own classes all count
    assert trackkit.evaluate(own, own)["GT"] == 2
    assert trackkit.evaluate(own, own)["HOTA"] == pytest.approx(100)
    results.write_text("")
    assert trackkit.evaluate(truth, results)["HOTA"] == 0
    results.write_text("41,1,0,0,10,10\n")
    with pytest.raises(InputError, match="has 40 frames"):
        trackkit.evaluate(truth, results)


@pytest.mark.parametrize("suffix", [".txt", ".CSV"])
def test_a_plain_folder_has_a_file_for_each_sequence(tmp_path, suffix):
    for folder in ("truth/label_02", "results"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "truth/label_02/README.txt").write_text("Labels.")
    for name, left in (("0000", 0), ("0001", 500)):
        (tmp_path / f"truth/label_02/{name}.txt").write_text("1,1,0,0,10,10,1\n")
        (tmp_path / f"results/{name}{suffix}").write_text(f"1,1,{left},0,10,10,1\n")
    for truth in ("truth", "truth/label_02"):
        scores = trackkit.evaluate(tmp_path / truth, tmp_path / "results").sequences
        assert {name: each["IDF1"] for name, each in scores.items()} == {"0000": 100, "0001": 0}


def test_a_folder_of_frame_labels_is_one_sequence(tmp_path):
    for folder in ("truth", "run/labels"):
        (tmp_path / folder).mkdir(parents=True)
        for frame in (1, 2):
            (tmp_path / folder / f"clip_{frame}.txt").write_text("0 0.5 0.5 0.1 0.2 7\n")
    ((labelled, files),) = pair_files(tmp_path / "truth", [tmp_path / "run"])
    assert (labelled.file, files) == (tmp_path / "truth", [tmp_path / "run"])
