"""No command replaces a file that could not be made again."""

import os
import shutil
import threading
from pathlib import Path

import pytest
from scenes import square_video

import trackkit
from trackkit import InputError
from trackkit.core.files import portable_path
from trackkit.pipeline.demo import demo, render_site

MOTION = "--detector", "motion"
ROWS = "1,1,10,10,40,100,1\n2,1,12,10,40,100,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    square_video("1.mp4", 10), square_video("2.mp4", 12)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".mov"])
def test_only_our_own_renders_are_replaced(cli, suffix):
    theirs = square_video(Path(f"theirs{suffix}"), 5)
    before = theirs.read_bytes()
    status, _, said = cli("track", *MOTION, "--render", theirs, "2.mp4")
    assert status == 1 and "did not render" in said and theirs.read_bytes() == before
    assert cli("track", *MOTION, "--render", theirs, "2.mp4", "--overwrite")[0] == 0
    assert cli("track", *MOTION, "--render", theirs, "2.mp4")[0] == 0
    assert theirs.read_bytes() != before


@pytest.mark.parametrize(
    "name", ["s/gt/gt.txt", "s/det/det.txt", "s/DET/yolo.txt", "gt.txt", "film"]
)
@pytest.mark.parametrize(
    "command",
    [
        ("track", "2.mp4", *MOTION, "--out"),
        ("track", "2.mp4", *MOTION, "--save-detections"),
        ("refine", "rows.txt", "--fps", 10, "--out"),
    ],
)
def test_labels_and_videos_survive_every_output(cli, name, command):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path("rows.txt").write_text(ROWS)
    before = Path(shutil.copy("1.mp4" if name == "film" else "rows.txt", name)).read_bytes()
    status, _, said = cli(*command, name)
    assert status == 1 and "--overwrite" in said and Path(name).read_bytes() == before


def test_saved_detections_batches_and_sites(cli):
    for _ in range(2):
        assert cli("track", "2.mp4", *MOTION, "--save-detections", "s/det/mine.csv")[0] == 0
    square_video("renders/1.mp4", 3)
    status, _, said = cli("track", "1.mp4", "2.mp4", *MOTION, "--render", "renders", "--workers", 1)
    assert status == 1 and "1 tracked" in said and "did not render" in said
    render_site(Path("site"), cameras=2, people=2, frames=5)
    assert (
        "did not render" in cli("multicam", "site/rig.toml", "--out", "-", "--render", "1.mp4")[2]
    )


def test_the_demo_replaces_only_its_own_scene_and_its_truth_passes_trackeval(extra):
    square_video("other/simulated-street/video.mp4", 3)
    with pytest.raises(InputError, match="did not render"):
        demo("other")
    ours, trackeval = [demo("out") for _ in range(2)][-1], extra("trackeval")
    Path("results/t/data").mkdir(parents=True)
    shutil.copy("out/demo-tracks.txt", "results/t/data/simulated-street.txt")
    length = trackkit.io.open_source("out/simulated-street").length
    folders = {"GT_FOLDER": "out", "TRACKERS_FOLDER": "results", "SKIP_SPLIT_FOL": True}
    data = trackeval.datasets.MotChallenge2DBox(
        folders | {"SEQ_INFO": {"simulated-street": length}}
    )
    raw = data.get_raw_seq_data("t", "simulated-street")
    theirs = trackeval.metrics.CLEAR().eval_sequence(
        data.get_preprocessed_seq_data(raw, "pedestrian")
    )
    assert ours["MOTA"] == pytest.approx(100 * theirs["MOTA"])


@pytest.mark.parametrize("second", [("a.npz", "b.csv"), ("b.npz", "a.csv")])
def test_a_second_run_on_the_same_files_is_refused(cli, second):
    began, may_end = threading.Event(), threading.Event()

    def detector(image):
        began.set(), may_end.wait(60)
        return [[0, 0, 40, 100, 0.9]]

    options = {"detector": detector, "checkpoint": "a.npz", "out": "a.csv"}
    first = threading.Thread(target=trackkit.track, args=["1.mp4"], kwargs=options)
    first.start(), began.wait(60)
    status, _, said = cli("track", "1.mp4", *MOTION, "--checkpoint", second[0], "--out", second[1])
    may_end.set(), first.join()
    assert status == 1 and "in use by another run" in said
    assert trackkit.io.read_tracks("a.csv").frames.tolist() == list(range(1, 11))
    assert sorted(os.listdir()) == ["1.mp4", "2.mp4", "a.csv"]  # noqa: PTH208


def test_a_path_on_another_drive_stays_absolute(monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", across_drives)
    assert portable_path("a.csv", "elsewhere") == str(Path("a.csv").absolute())
    options = {"detector": "motion", "checkpoint": "a.npz", "out": "a.csv"}
    assert trackkit.track("1.mp4", **options).frames == 10
