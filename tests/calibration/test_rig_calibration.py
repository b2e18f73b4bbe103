from dataclasses import replace

import numpy as np
import pytest
import rig as benchmark

import trackkit
from trackkit import Camera, InputError, Lens, calibrate_rig
from trackkit.calibration import KnownHeight, KnownLength
from trackkit.calibration.model import CAMERA_SPREADS, CameraModel
from trackkit.geometry.camera import looking_down
from trackkit.io import read_dataset
from trackkit.io.site import Site, View, read_rig, write_rig
from trackkit.simulation import rigs


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    true = rigs.room(7, cameras=3, seconds=60)
    return true, true.saved(tmp_path_factory.mktemp("room"))


def with_view(site, name, **changes):
    return replace(site, views=site.views | {name: replace(site.views[name], **changes)})


def misses(placed, true):
    """Metres between where the two cameras put the people that it saw."""
    there = true.to_ground(placed.camera.to_image(placed.paths.xy))
    return np.linalg.norm(there - placed.paths.xy, axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_model_projects_as_the_camera_that_it_makes(seed):
    random, model = np.random.default_rng(seed), CameraModel((720, 576))
    spreads = np.minimum(list(CAMERA_SPREADS.values()), 1)
    unknowns = model.usual() + random.normal(0, spreads) + [0, 0, 70 * seed, 1, 30, *[0] * 8]
    camera = model.camera(unknowns)
    ground = camera.ground_in_view()[::50]
    points = np.column_stack([ground, random.uniform(0, 0.1, len(ground))])
    ours = model.pixels(unknowns[None], points[None])[0]
    np.testing.assert_allclose(ours, camera.to_image(points), atol=0.01)


def test_simulated_rooms_are_found_within_their_intervals():
    row = benchmark.simulated_row(rigs.room(seed, seconds=60) for seed in (31, 32, 33))
    placed, tilts, heights, error, clock, _ = row
    assert placed == "12 of 12" and error < 0.15 and clock < 1 / rigs.FPS
    assert min(int(tilts[:-1]), int(heights[:-1])) >= 90


def test_a_corridor_is_chained():
    placed, _, _, error, clock, _ = benchmark.simulated_row([rigs.corridor(3, 5, seconds=120)])
    assert placed == "5 of 5" and error < 0.3 and clock < 1 / rigs.FPS


def test_a_camera_of_another_site_and_an_empty_one_are_left_out(room, tmp_path):
    stranger = rigs.room(8, cameras=1, seconds=60).saved(tmp_path).views["camera1"]
    (tmp_path / "none.txt").write_text("1,-1,10,10,20,60,0.9\n")
    empty = replace(stranger, detections=tmp_path / "none.txt")
    site = replace(room[1], views={"stranger": stranger, "empty": empty} | room[1].views)
    found = calibrate_rig(site, tmp_path / "out")
    assert "too little" in found.left_out["stranger"] and "Nobody" in found.left_out["empty"]
    assert list(read_rig(tmp_path / "out/rig.toml").views) == list(room[1].views)
    with pytest.raises(InputError, match="No two cameras"):
        calibrate_rig(replace(site, views={k: site.views[k] for k in ("stranger", "camera1")}))


@pytest.mark.parametrize("signs", [(1, 1, 1, 1), (1, -1, 1, 1), (1, -1, -1, 1)])
@pytest.mark.parametrize("knows_heights", [True, False])
def test_an_anchor_gives_its_floor_to_the_rest(room, signs, knows_heights):
    true = {
        k: c.replace(projection=np.multiply(c.projection, signs))
        for k, c in room[0].cameras.items()
    }
    anchor = true["camera2"]
    given = anchor if knows_heights else anchor.replace(projection=anchor.homography)
    found = calibrate_rig(with_view(room[1], "camera2", camera=given)).cameras
    assert (found["camera2"].camera == anchor) == knows_heights
    for name, placed in found.items():
        assert placed.camera.knows_heights and np.median(misses(placed, true[name])) < 0.25


def test_an_anchor_that_sees_nobody_stays_as_it_is(room, tmp_path):
    (tmp_path / "none.txt").write_text("1,-1,10,10,20,60,0.9\n")
    (one, two, _), empty = room[0].cameras.values(), tmp_path / "none.txt"
    site = with_view(room[1], "camera1", camera=one, detections=empty)
    with pytest.raises(InputError, match="cannot anchor"):
        calibrate_rig(site)
    found = calibrate_rig(with_view(site, "camera2", camera=two), tmp_path / "out")
    assert len(found.cameras) == 3 and found.cameras["camera1"].camera == one


@pytest.mark.parametrize("kind", ["height", "length"])
def test_one_measure_sets_the_scale_whatever_the_stature(room, kind):
    true, ends = room[0].cameras["camera3"], np.array([[400, 500], [900, 450]])
    metres = np.linalg.norm(np.diff(true.to_ground(ends), axis=0))
    known = {
        "height": KnownHeight(camera="camera3", metres=true.position[2]),
        "length": KnownLength(camera="camera3", start=(400, 500), end=(900, 450), metres=metres),
    }
    found = calibrate_rig(room[1], stature=1.3, known=[known[kind]]).cameras["camera1"]
    there = room[0].cameras["camera1"].to_ground(found.camera.to_image(found.paths.xy))
    scale = abs(benchmark.similarity(found.paths.xy @ (1, 1j), there @ (1, 1j))[0])
    assert scale == pytest.approx(1, abs=0.05)


def test_from_videos_to_one_id_each(cli, tmp_path, monkeypatch):
    from trackkit.pipeline.demo import render_site

    monkeypatch.chdir(tmp_path)
    render_site(tmp_path, 3, people=4, frames=200, fps=5, size=(320, 180))
    lines = (tmp_path / "rig.toml").read_text().splitlines()
    (tmp_path / "rig.toml").write_text("\n".join(k for k in lines if "calibration" not in k))
    assert cli("calibrate", "rig", "rig.toml", "--out", "my site")[0] == 0
    assert trackkit.track_site("my site/rig.toml", out="ground.csv").people == 4
    assert Camera.load("my site/camera2.toml").position[2] == pytest.approx(4.5, rel=0.12)
    assert len(list(tmp_path.glob("my site/*.jpg"))) == 4
    for arguments, cause in [
        (["rig.toml", "--out", "my site"], "exists"),
        (["rig.toml", "--out", ".", "--overwrite"], "already used"),
        (["camera1.mp4", "--out", "x"], "2 to 100 cameras"),
        (["rig.toml", "--out", "x", "--height", "camera9,3"], "Did you mean"),
        (["rig.toml", "--out", "x", "--length", "camera1,3"], "takes the form"),
        (["rig.toml", "--out", "x", "--length", "camera1,1,1,9999,1,3"], "two different pixels"),
    ]:
        status, _, said = cli("calibrate", "rig", *arguments)
        assert status == 1 and cause in said
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "url", ["me:hunter2@door.test/a", "door.test/a?p=hunter2", "door.test/hunter2"]
)
def test_a_written_rig_holds_no_password(url, tmp_path, caplog):
    (tmp_path / "mine.toml").write_text(f'[cameras.door]\nsource = "rtsp://{url}"')
    write_rig(tmp_path / "a/rig.toml", read_rig(tmp_path / "mine.toml"))
    write_rig(tmp_path / "b/rig.toml", read_rig(tmp_path / "a/rig.toml"))
    write_rig(tmp_path / "c/rig.toml", Site({"door": View(None, f"rtsp://{url}")}))
    assert read_rig(tmp_path / "b/rig.toml").views["door"].source == f"rtsp://{url}"
    written = "".join(path.read_text() for path in tmp_path.glob("*/rig.toml"))
    assert "hunter2" not in written + caplog.text and "door" in caplog.text


def test_a_mirrored_view_is_left_out(room, tmp_path):
    rows = room[0].detections("camera2")
    rows.replace(xyxy=rows.xyxy[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1280, 0, 1280, 0]).save(
        tmp_path / "m.txt"
    )
    found = calibrate_rig(with_view(room[1], "camera2", detections=tmp_path / "m.txt"))
    assert list(found.left_out) == ["camera2"]


def test_a_view_from_straight_above_is_left_out(tmp_path):
    true, down = rigs.room(3, cameras=3), looking_down(89)
    lens, middle = Lens.from_fov(70, rigs.IMAGE_SIZE), true.xy.mean(axis=(0, 1))
    true.cameras["camera3"] = Camera.from_pose(lens, down, -down @ (*middle, 7))
    assert list(calibrate_rig(true.saved(tmp_path)).left_out) == ["camera3"]


def test_measures_and_anchors_that_cannot_be_right_are_refused(room):
    (one, two, _), site = room[0].cameras.values(), room[1]
    for heights, cause in (
        ([100 * one.position[2]], "tall"),
        ([4.3, two.position[2] * 1.3], "disagree"),
    ):
        known = [KnownHeight(camera=f"camera{k}", metres=m) for k, m in enumerate(heights, 1)]
        with pytest.raises(InputError, match=cause):
            calibrate_rig(site, known=known)
    shift = np.eye(4) + np.diag([3], 3)
    site = with_view(site, "camera2", camera=two.replace(projection=two.projection @ shift))
    with pytest.raises(InputError, match="does not fit"):
        calibrate_rig(with_view(site, "camera1", camera=one))


def test_a_real_crowded_room(data, tmp_path):
    _, error, scale, found, surveyed, clock, _ = benchmark.real_row(
        read_dataset(data / "CMC/CMC3"), tmp_path
    )
    assert error < 0.3 and abs(float(scale[:-1])) < 7 and float(clock) < 0.25
    assert float(found.split()[0]) > float(surveyed.split()[0]) - 3
