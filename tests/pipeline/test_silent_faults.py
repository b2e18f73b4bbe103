"""Times that are unknown, frames that change size, and runs that track nothing."""

import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import street
from support import STORED

import trackkit
from trackkit import InputError
from trackkit.counting import Counter, Line
from trackkit.io.images import write_image
from trackkit.pipeline.demo import render_site

ZONES = "[zones.all]\npoints = [[0, 0], [1900, 0], [1900, 1000], [0, 1000]]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def walker(path, times=None, frames=range(1, 41), track=-1):
    header = "frame,id,left,top,width,height,score,class_id,time\n" * (times is not None)
    ends = {k: "" if times is None else f",0,{times(k):.4f}" for k in frames}
    Path(path).write_text(
        header
        + "".join(f"{k},{track},{900 + 5 * k},600,40,100,0.9{end}\n" for k, end in ends.items())
    )


def test_without_a_rate_times_dwell_and_speeds_stay_empty(cli, caplog):
    walker("d.txt", frames=[*range(1, 41), 200])
    Path("z.toml").write_text(ZONES), street().save("c.toml")
    files = "--out", "t.csv", "--zones", "z.toml", "--counts", "n.csv", "--events", "e.csv"
    command = "track", "--detections", "d.txt", "--camera", "c.toml", *files
    _, _, said = cli(*command)
    assert "30 fps was assumed" in caplog.text and "fps video" not in said and "a visit" not in said
    cells = ("t.csv", "time"), ("t.csv", "speed"), ("e.csv", "time"), ("n.csv", "mean_dwell")
    assert {row[column] for name, column in cells for row in table(name)} == {""}
    assert trackkit.io.read_tracks("t.csv").times is None
    assert cli("refine", "t.csv", "--out", "r.csv")[0] == 0 and table("r.csv")[5]["time"] == ""
    cli(*command, "--fps", 10)
    assert (table("t.csv")[39]["time"], table("n.csv")[0]["mean_dwell"]) == ("3.9000", "3.90")


def test_a_files_own_times_are_used_and_saved():
    walker("d.csv", lambda k: (k - 1) / 7 + 0.5 * (k > 20))
    summary = trackkit.track(detections="d.csv", out="t.csv", save_detections="again.csv")
    assert (summary.fps, summary.is_fps_assumed) == (7, False)
    assert [row["time"] for row in table("t.csv")] == [row["time"] for row in table("d.csv")]
    trackkit.track(detections="again.csv", out="t2.csv")
    assert table("t2.csv") == table("t.csv")


@pytest.mark.parametrize("rate", [(), ("--fps", 10)])
def test_refine_keeps_a_files_times_and_times_what_it_fills(cli, rate):
    walker("t.csv", lambda k: (k - 1) / 7, [*range(1, 20), *range(22, 41)], track=1)
    assert cli("refine", "t.csv", "--out", "r.csv", *rate)[0] == 0
    times = [float(row["time"]) for row in table("r.csv")]
    assert times == pytest.approx(np.arange(40) / 7, abs=1e-3)


def test_refine_does_not_link_across_a_stall():
    frames = np.arange(1, 61)
    xyxy = np.array([0.0, 0, 40, 100]) + 2 * frames[:, None] * (1, 0, 1, 0)
    rows = trackkit.Trajectories(frames, 1 + (frames > 30), xyxy, times=frames / 10)
    assert trackkit.refine(rows).ids.max() == 1
    assert trackkit.refine(rows.replace(times=rows.times + 13 * (frames > 30))).ids.max() == 2


def frames_that_change(size):
    for k in range(30):
        image = np.zeros((240, 320, 3), np.uint8)
        image[100:160, 8 * k : 8 * k + 30] = 255
        write_image(f"frames/{k}.png", image if k < 10 else cv2.resize(image, size))


def bright(image):
    x, y, width, height = cv2.boundingRect((image[..., 0] > 127).astype(np.uint8))
    return [[x, y, x + width, y + height, 0.9]]


@pytest.mark.parametrize("size", [(160, 120), (640, 480), (427, 320)])
def test_lines_stay_in_place_at_another_size(size):
    frames_that_change(size)
    counter = Counter({"door": Line([[200, 240], [200, 0]])})
    summary = trackkit.track("frames", detector=bright, fps=10, zones=counter, out="t.csv")
    assert (summary.tracks, counter.count("door").ins) == (1, 1)
    assert float(table("t.csv")[-1]["left"]) == pytest.approx(8 * 29, abs=2)


def test_another_aspect_stops_the_camera_and_keeps_what_came_before():
    frames_that_change((320, 180))
    counter = Counter({"door": Line([[200, 240], [200, 0]])})
    with pytest.raises(InputError, match=r"from 320 x 240 to 320 x 180.*the 10 frames"):
        trackkit.track("frames", detector=bright, fps=10, zones=counter, out="t.csv")
    assert len(table("t.csv")) == 10
    assert trackkit.track("frames", detector=bright, fps=10).frames == 30


@pytest.mark.parametrize(("size", "frames"), [((320, 180), 20), ((320, 320), 8)])
def test_a_rig_goes_on(size, frames, caplog):
    render_site(Path(), cameras=3, people=2, frames=20)
    for k, (_, image) in enumerate(trackkit.io.open_source("camera1.mp4").frames):
        write_image(f"frames/{k}.png", image if k < 8 else cv2.resize(image, size))
    rig = Path("rig.toml")
    rig.write_text(rig.read_text().replace('"camera1.mp4"', '"frames"\nfps = 10'))
    steps = list(trackkit.iter_site(rig))
    assert sum("camera1" in step.images for step in steps) == frames
    assert len(steps) == 20 and steps[-1].people.ids.tolist() == [1, 2]
    assert ("'camera1' is left out" in caplog.text) == (frames < 20)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("", {}, "d.txt has no detections"),
        ("{k},-1,10,10,40,100,0.02\n", {}, "too low to start a track (the best is 0.02)"),
        ("{k},-1,10,10,-40,100,0.9\n", {}, "empty, inverted or not finite"),
        ("{k},-1,{k}000,10,40,100,0.9\n", {"tracker": "bytetrack"}, "followed for long enough"),
    ],
)
def test_a_run_that_tracks_nothing_says_why(rows, options, cause, caplog):
    Path("d.txt").write_text("".join(rows.format(k=k) for k in range(5, 20)))
    assert trackkit.track(detections="d.txt", fps=10, **options).tracks == 0
    assert cause in caplog.text


def test_a_run_that_the_first_release_stopped_carries_on():
    """It stopped after 10 of these frames, with a visitor in the zone."""
    shutil.copytree(STORED / "run-1", ".", dirs_exist_ok=True)
    options = {"detections": "d.txt", "fps": 10, "camera": "c.toml", "zones": "z.toml"}
    files = {"out": "t.csv", "save_detections": "s.csv", "checkpoint": "run.npz"}
    (total,) = trackkit.track(**options, **files).counts
    assert [(row["frame"], row["id"]) for row in table("t.csv")] == [
        (str(k), "1") for k in range(1, 41)
    ]
    assert (total["in"], total["occupancy"], len(trackkit.io.read_detections("s.csv"))) == (
        1,
        1,
        40,
    )
