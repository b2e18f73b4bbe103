"""`eval` on results that need --columns or --size."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from trackkit import Trajectories

CORNERS = ["--columns", "id,frame,x1,y1,x2,y2"]
FRAMES, IDS = np.repeat(np.arange(1, 6), 2), np.tile([1, 2], 5)
XYXY = np.c_[200 * IDS + FRAMES, 100 * IDS, 200 * IDS + FRAMES + 40, 100 * IDS + 90].astype(float)
TRUTH = Trajectories(FRAMES, IDS, XYXY)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRUTH.save("walk/gt/gt.txt")
    np.savetxt("corners.txt", np.c_[IDS, FRAMES, XYXY], "%g", ",")
    Path("run/labels").mkdir(parents=True)
    fractions = np.c_[(XYXY[:, :2] + XYXY[:, 2:]) / 2, XYXY[:, 2:] - XYXY[:, :2]] / ([640, 480] * 2)
    for frame in range(1, 6):
        rows = np.c_[0 * IDS, fractions, IDS][frame == FRAMES]
        np.savetxt(f"run/labels/walk_{frame}.txt", rows, "%g")


def scored(cli, *arguments):
    status, out, said = cli("eval", *arguments, "--json")
    assert status == 0, said
    return json.loads(out)


def refusal(cli, *arguments):
    status, out, said = cli("eval", *arguments)
    assert (status, out) == (1, "")
    return said


def test_columns_name_the_results_and_not_the_truth(cli):
    assert scored(cli, "walk", "corners.txt", *CORNERS)["combined"]["HOTA"] == 100


def test_columns_of_ground_positions(cli):
    np.savetxt("truth.csv", np.c_[FRAMES, IDS, XYXY[:, :2]], "%g", ",")
    np.savetxt("found.csv", np.c_[XYXY[:, :2], IDS, FRAMES], "%g", ",")
    columns = ["--columns", "x,y,id,frame"]
    assert scored(cli, "truth.csv", "found.csv", *columns)["HOTA"] == 100
    assert "positions, not boxes" in refusal(cli, "walk", "found.csv", *columns)


def test_compared_files_must_share_the_columns(cli):
    Path("again.txt").write_text(Path("corners.txt").read_text())
    compared = scored(cli, "walk", "corners.txt", "again.txt", *CORNERS)
    assert [each["combined"]["HOTA"] for each in compared["results"].values()] == [100, 100]
    TRUTH.save("mot.txt")
    assert "different columns" in refusal(cli, "walk", "mot.txt", "corners.txt", *CORNERS)


@pytest.mark.parametrize("labels", ["run", "run/labels"])
def test_ultralytics_labels_on_either_side(cli, labels):
    for sides in (["walk", labels], [labels, "walk/gt/gt.txt"]):
        assert "--size" in refusal(cli, *sides)
        assert scored(cli, *sides, "--size", "640x480")["combined"]["HOTA"] == 100


@pytest.mark.parametrize("size", [[], ["--size", "320x240"]])
def test_the_truths_own_size_comes_first(cli, size):
    Path("walk/seqinfo.ini").write_text("[Sequence]\nimWidth=640\nimHeight=480\n")
    assert scored(cli, "walk", "run", *size)["combined"]["HOTA"] == 100


def test_results_in_two_formats_are_refused(cli):
    for suffix in ("txt", "csv"):
        TRUTH.save(f"results/walk.{suffix}")
    assert "both walk.txt and walk.csv" in refusal(cli, "walk", "results")


def test_a_submission_is_scored_by_its_folder(cli):
    shutil.make_archive("submission", "zip", "run")
    assert "give the folder" in refusal(cli, "walk", "submission.zip")
