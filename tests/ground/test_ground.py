"""Tracking with a camera."""

import csv
import json

import numpy as np
import pytest
import rlm as ablation
import wildtrack
from scenes import SIZE, box, ids_over, people_boxes, person, street
from suites import SUITES

from trackkit import InputError, Tracker, create_tracker
from trackkit.io import VideoWriter, open_source, read_tracks
from trackkit.parts import Component, IoU, Kalman, RegionDensity, Stage
from trackkit.recipes import bytetrack, rlm
from trackkit.recipes.ground import with_camera


def test_tracks_carry_position_and_speed_in_metres(recipe):
    camera = street()
    tracker = create_tracker(recipe, fps=10, camera=camera)
    for k in range(40):
        tracks = tracker.update([person(camera, -2 + 0.12 * k, 7 + 0.05 * k)])
    np.testing.assert_allclose(tracks.xy, [[2.68, 8.95]], atol=0.02)
    np.testing.assert_allclose(tracks.velocity, [[1.2, 0.5]], atol=0.03)
    assert tracks.speed == pytest.approx([1.3], abs=0.03)


def test_without_a_camera_they_are_nan():
    tracks = create_tracker().update([box()])
    assert np.isnan([tracks.xy, tracks.velocity]).all()


@pytest.mark.parametrize("name", ["rlm", "adaptive"])
def test_the_horizon_and_the_border_lose_no_tracks(name):
    tracker = create_tracker(name, camera=street(tilt=0))
    placed = []
    for k in range(150):
        crossing = box(300, 400 + abs(k - 75))  # its feet cross the horizon, and come back
        leaving = box(900, 900 + k)
        leaving[3] = min(leaving[3], 1080)
        tracks = tracker.update([box(100 + k, 200), crossing, leaving])
        assert sorted(tracks.ids) == [1, 2, 3]
        placed.append(np.isfinite(tracks.xy[np.argsort(tracks.detection_index), 0]).tolist())
    assert placed[0] == placed[-1] == [False, True, True] and placed[75] == [False, False, True]


def test_a_given_warp_does_not_count_as_walking():
    camera, tracker = street(), create_tracker("rlm", fps=10, camera=street())
    for k in range(30):
        seen = np.add(person(camera, -2, 8), [10 * k, 0, 10 * k, 0, 0])
        tracks = tracker.update([seen], warp=[[1, 0, 10], [0, 1, 0]])
    assert tracks.speed[0] < 0.05


def test_rlm_calibrates_itself_and_checkpoints_it(tmp_path):
    frames = [np.c_[rows, np.ones(30)] for rows in np.split(people_boxes(street(), (6, 40)), 20)]
    tracker, image = create_tracker("rlm", fps=5, fov=50), np.zeros((*SIZE[::-1], 3), np.uint8)
    assert np.isnan(tracker.update(frames[0], image).xy).all() and tracker.camera is None
    for rows in frames[1:]:
        tracker.update(rows, image)
    assert tracker.camera.tilt == pytest.approx(25, abs=2)
    tracker.save(tmp_path / "state")
    loaded = Tracker.load(tmp_path / "state")
    ours, theirs = (each.update(frames[-1]).xy for each in (tracker, loaded))
    assert len(ours) and np.array_equal(ours, theirs)


def test_a_recipe_keeps_its_camera_in_toml(tmp_path):
    create_tracker("rlm", camera=street()).recipe.save(tmp_path / "r.toml")
    assert create_tracker(tmp_path / "r.toml").camera == street()


def test_frames_of_another_size_are_refused():
    with pytest.raises(InputError, match="960 x 540 but the calibration is for 1920 x 1080"):
        create_tracker(camera=street()).update([], np.zeros((540, 960, 3), np.uint8))


@pytest.mark.parametrize(
    ("where", "expected"), [("sparse", [0.1, 0.2, 0.3]), ("dense", [0.3, 0.1, 0.1])]
)
def test_density_sets_the_threshold_and_the_gain(where, expected):
    seen = {}

    class Spy(Component):
        def observe(self, tracks, frame):
            seen.update({k: frame.detections[k][2:] for k in ("density", "low_threshold", "noise")})

    density = RegionDensity(strict_where=where, crowd_noise=2, image_size=(900, 900))
    tracker = Tracker(Kalman(), [Stage(IoU(), max_cost=0.5)], components=[density, Spy()])
    tracker.update([box(0), box(50), box(100), box(400), box(700, 700, score=0.2)])
    assert seen["density"] == pytest.approx([1, 1 / 3, 0])
    assert seen["low_threshold"] == pytest.approx(expected)
    assert seen["noise"] == pytest.approx([3, 5 / 3, 1])


def test_footprints_tell_depths_apart_where_image_boxes_cannot():
    def follows(name):
        tracker = create_tracker(name, camera=street(tilt=10))
        ids_over(tracker, [[box(900, 400, width=120, height=300)]] * 10)
        same_feet = box(900, 490, width=120, height=210)
        same_head = box(900, 400, width=120, height=230)
        return tracker.update([same_head, same_feet]).detection_index.tolist()

    assert (follows("bytetrack"), follows("rlm")) == ([0], [1])


def test_the_command_writes_metres_and_a_plan(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    camera = street(tilt=10).rescaled((320, 180))
    camera.save("camera.toml")
    with VideoWriter("v.mp4", 10) as video:
        for _ in range(20):
            video.write(np.zeros((180, 320, 3), np.uint8))
    rows = [
        [k + 1, -1, *b[:2], b[2] - b[0], b[3] - b[1], 1]
        for k in range(20)
        for b in (person(camera, 0.1 * k, 10), box(0, 0, height=20))
    ]
    np.savetxt("det.txt", rows)
    common = (
        "track",
        "v.mp4",
        "--detections",
        "det.txt",
        "--tracker",
        "rlm",
        "--camera",
        "camera.toml",
    )
    assert (
        cli(*common, "--out", "t.csv", "--render", "t.mp4")[0]
        == cli(*common, "--out", "t.jsonl")[0]
        == 0
    )
    *_, walker, flying = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert [float(walker[k]) for k in ("x", "y", "speed")] == pytest.approx([1.9, 10, 1], abs=0.05)
    assert (
        flying["x"] == ""
        and json.loads((tmp_path / "t.jsonl").read_text().splitlines()[-1])["x"] is None
    )
    assert len(read_tracks("t.csv")) == 40
    assert next(iter(open_source("t.mp4").frames))[1].shape == (180, 500, 3)


@pytest.mark.parametrize("suite", ["mot17", "mot20"])
def test_rlm_is_ahead_of_bytetrack(data, suite):
    clips = SUITES[suite].load(data)
    baseline = ablation.hota(clips, lambda camera: bytetrack())
    assert ablation.hota(clips, lambda camera: with_camera(rlm(), camera)) >= baseline + 0.8


def test_wildtracks_ground_points(data):
    scores = wildtrack.score(data / "Wildtrack")
    assert scores["MOTA"] >= 90 and scores["IDF1"] >= 93
