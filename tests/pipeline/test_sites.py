import csv
import json
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

import trackkit
from trackkit import InputError, Paths
from trackkit.evaluation import evaluate_ground, score_paths
from trackkit.io import open_source, read_dataset, read_paths
from trackkit.io.images import write_image
from trackkit.io.site import read_rig
from trackkit.pipeline.demo import render_site
from trackkit.pipeline.site_job import SiteJob
from trackkit.pipeline.synchronizing import SiteFeeds
from trackkit.simulation.site import camera_at


@pytest.fixture(scope="module")
def rendered_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    render_site(folder, cameras=3, people=4, frames=40)
    return folder


@pytest.fixture
def site(rendered_site, tmp_path, monkeypatch):
    shutil.copytree(rendered_site, tmp_path / "my sité")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my sité"


def edit(site, old, new):
    text = (site / "rig.toml").read_text()
    assert old in text
    (site / "rig.toml").write_text(text.replace(old, new))


@pytest.mark.parametrize("flags", [[], ["--refine"], ["--lag", "1"], ["--stride", "auto"]])
def test_a_rig_is_tracked_rendered_and_scored(cli, site, flags):
    status, _, said = cli(
        "multicam", site / "rig.toml", "--out", "g.csv", "--render", "g.mp4", *flags
    )
    assert status == 0 and "4 IDs in 40 steps" in said and "camera1 and camera2 place" in said
    assert "Warning" not in said and open_source("g.mp4").length == 40
    assert json.loads(cli("eval", site / "truth.csv", "g.csv", "--json")[1])["IDF1"] > 97


def test_each_person_is_counted_once_across_cameras(cli, site):
    (site / "z.toml").write_text(
        "[zones.all]\nground = true\npoints = [[-1, -1], [9, -1], [9, 9], [-1, 9]]"
    )
    options = "--zones", site / "z.toml", "--counts", "c.csv", "--render", "g.mp4"
    assert cli("multicam", site / "rig.toml", "--out", "g.csv", *options)[0] == 0
    (row,) = csv.DictReader((site.parent / "c.csv").read_text().splitlines())
    assert (row["in"], row["occupancy"]) == ("4", "4")


def test_a_bad_calibration_is_named(cli, site):
    edit(site, 'calibration = "camera2.toml"', 'calibration = "camera3.toml"')
    assert (
        "Warning: camera2 agrees with no other"
        in cli("multicam", site / "rig.toml", "--out", "g.csv")[2]
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('calibration = "camera2.toml"', "", "Camera 'camera2': it needs either a calibration"),
        ("camera2.toml", "none.toml", "none.toml does not exist"),
        ("camera2.mp4", "none.mp4", "Camera 'camera2':"),
        ("calibration =", "calibraton =", "Did you mean 'calibration'"),
        ('source = "camera1.mp4"', "", "needs `fps`"),
        ("version = 1", "version = 2", "newer trackkit"),
        ("version = 1", 'tracker = {fusion = "best"}', "fusion"),
    ],
)
def test_a_bad_rig_gives_one_line(cli, site, old, new, cause):
    edit(site, old, new)
    status, _, said = cli("multicam", site / "rig.toml", "--out", "g.csv")
    assert status == 1 and cause in said and "\n" not in said


def test_another_frame_size_must_be_declared(site):
    camera = trackkit.Camera.load(site / "camera1.toml")
    camera.rescaled((1280, 720)).save(site / "camera1.toml")
    with pytest.raises(InputError, match=r"640 x 360 .* 1280 x 720.*rescale = true"):
        trackkit.track_site(site / "rig.toml")
    edit(site, '"camera1.toml"', '"camera1.toml"\nrescale = true')
    assert trackkit.track_site(site / "rig.toml").people == 4


def test_rates_offsets_and_file_numbers_set_the_steps(site):
    (site / "frames").mkdir()
    for number in (1, 3, 8):
        cv2.imwrite(str(site / "frames" / f"f{number}.png"), np.zeros((360, 640, 3), np.uint8))
    edit(
        site,
        'source = "camera1.mp4"\ndetections = "camera1.csv"',
        'source = "frames"\nfps = 5\ntiming = "file_numbers"',
    )
    edit(site, '"camera2.toml"', '"camera2.toml"\noffset = 0.52')
    moments = list(SiteFeeds(read_rig(site / "rig.toml")))
    assert [m.number for m in moments if "camera1" in m.shots] == [1, 5, 15]
    assert [m.number for m in moments if "camera2" in m.shots] == list(range(6, 46))


def test_the_demo_across_cameras(cli, tmp_path):
    status, printed, _ = cli("demo", "--cameras", 3, "--out", tmp_path)
    assert status == 0 and "simulated" in printed and float(printed.split()[12]) > 95


def test_ground_scores_agree_with_motmetrics(extra):
    motmetrics, random = extra("motmetrics"), np.random.default_rng(0)
    truth = np.array([(f, k, 3 * k + 0.1 * f, 0) for f in range(30) for k in range(4)])
    results = truth + np.column_stack(
        [0 * truth[:, 0], 4 * (truth[:, 0] > 20), random.normal(0, 0.45, (120, 2))]
    )
    results, events = results[random.random(120) > 0.1], motmetrics.MOTAccumulator(auto_id=True)
    for frame in range(30):
        real, found = truth[truth[:, 0] == frame], results[results[:, 0] == frame]
        gaps = np.linalg.norm(real[:, None, 2:] - found[:, 2:], axis=-1)
        events.update(real[:, 1], found[:, 1], np.where(gaps > 1, np.nan, gaps))
    theirs = motmetrics.metrics.create().compute(events, ["mota", "idf1", "motp"]).iloc[0]
    ours = score_paths(Paths.from_rows(truth), Paths.from_rows(results))
    errors = events.mot_events.query("Type in ['MATCH', 'SWITCH']").D
    assert [ours["MOTA"] / 100, ours["IDF1"] / 100, ours["MOTP"]] == pytest.approx(
        [theirs.mota, theirs.idf1, theirs.motp]
    )
    assert [ours["RMSE"], ours["max"]] == pytest.approx([np.sqrt(np.mean(errors**2)), errors.max()])


@pytest.mark.parametrize(
    "text",
    [
        "1,7,0.5,2\n",
        "ID;Frame;y;x\n7;1;2;0,5\n",
        "1 7 -1 -1 -1 -1 -1 0.5 2 0\n",
        "\ufeffframe,id,x_m,y_m,more\r\n1,7,0.5,2,9\r\n",
    ],
)
def test_ground_positions_in_each_form(tmp_path, text):
    (tmp_path / "g.csv").write_text(text, encoding="utf-8")
    paths = read_paths(tmp_path / "g.csv")
    assert (paths.frames.tolist(), paths.ids.tolist(), paths.xy.tolist()) == ([1], [7], [[0.5, 2]])


@pytest.mark.parametrize(
    ("name", "views", "units", "size", "place", "position"),
    [
        ("MVCrowdTrack", 7, 100, (5312, 2988), 30 * 800 + 20, (3, 2)),
        ("CityTrack", 3, 1000, (2704, 1520), 300 * 768 + 400, (1.403, -1.342)),
    ],
)
def test_the_large_sets_layouts(tmp_path, name, views, units, size, place, position):
    """Made-up files, as the authors' code describes them. Up is negative z."""
    pose = camera_at(-4, 0, (3, 0), size)
    matrix = np.array(pose.lens.matrix)
    turn, shift = np.hsplit(np.linalg.solve(matrix, pose.projection), [3])
    files = {
        "intr": {"camera_matrix": matrix},
        "extr": {"rvec": cv2.Rodrigues(turn * (1, -1, -1))[0], "tvec": units * shift},
    }
    for kind, values in files.items():
        (tmp_path / "calibrations" / f"{kind}insic").mkdir(parents=True)
        for k in range(views):
            storage = cv2.FileStorage(
                str(tmp_path / "calibrations" / f"{kind}insic/{kind}_{k}.xml"), 1
            )
            for key, value in values.items():
                storage.write(key, value)
            storage.release()
    (tmp_path / "annotations_positions").mkdir()
    person = {
        "personID": 4,
        "positionID": place,
        "views": [dict.fromkeys(["xmin", "ymin", "xmax", "ymax"], -1)] * views,
    }
    (tmp_path / "annotations_positions" / "0005.json").write_text(json.dumps([person]))
    dataset = read_dataset(tmp_path)
    assert (dataset.name, dataset.gate, len(dataset.site.views)) == (name, 2, views)
    assert dataset.truth.xy[0] == pytest.approx(position) and np.isnan(dataset.boxes).all()
    assert dataset.site.views["C1"].camera.position == pytest.approx([-4, 0, -4.5])


def test_terrace_from_pixels(cli, data, extra, tmp_path):
    extra("onnxruntime")
    detector = "--detector", "yolox", "--weights", data / "models" / "yolox_nano.onnx"
    assert cli("multicam", data / "Terrace", *detector, "--out", tmp_path / "g.csv")[0] == 0
    scores = evaluate_ground(data / "Terrace", tmp_path / "g.csv")
    assert scores["MOTA"] >= 92 and scores["IDF1"] >= 80


@pytest.mark.parametrize("frames", [(600, 610, 615), (1, 2, 3)])
def test_detections_of_numbered_files_count_either_way(site, frames):
    for number in (600, 610, 615):
        write_image(site / "frames" / f"{number}.png", np.zeros((360, 640, 3), np.uint8))
    (site / "camera1.csv").write_text(
        "".join(f"{k},-1,{n},0,9,9,1\n" for n, k in enumerate(frames))
    )
    edit(site, 'source = "camera1.mp4"', 'source = "frames"\nfps = 25\ntiming = "file_numbers"')
    shots = SiteFeeds(read_rig(site / "rig.toml")).feeds["camera1"].shots()
    assert [shot.detections[0, 0] for shot in shots] == [0, 1, 2]


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.parametrize("stride", [1, 3])
def test_a_stopped_site_carries_on_exactly(site, stride, monkeypatch):
    options = {"stride": stride, "out": "g.csv", "save_detections": "boxes"}
    trackkit.track_site(site / "rig.toml", **options)
    whole = rows_of("g.csv"), rows_of("boxes/camera2.csv")
    track = SiteJob.track

    def interrupting(job, moment, found):
        if moment.number == 17:
            signal.raise_signal(signal.SIGINT)
        return track(job, moment, found)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SiteJob, "track", interrupting)
        trackkit.track_site(site / "rig.toml", checkpoint="c.npz", **options)
    assert rows_of("g.csv")[-1]["frame"] == "17"
    with pytest.raises(InputError, match="tracker differed"):
        changed = {"tracker_options": {"max_speed": 9}}
        trackkit.track_site(site / "rig.toml", checkpoint="c.npz", **options, **changed)
    assert trackkit.track_site(site / "rig.toml", checkpoint="c.npz", **options).steps == 40
    assert (rows_of("g.csv"), rows_of("boxes/camera2.csv")) == whole


@pytest.mark.parametrize("flags", [[], ["--refine"], ["--lag", "1"], ["--stride", "auto"]])
def test_a_stride_gives_rows_for_every_step(cli, site, flags):
    options = "--out", "g.csv", "--render", "g.mp4", "--stride", 3, "--set", "max_speed=3", *flags
    assert cli("multicam", site / "rig.toml", *options)[0] == 0
    assert evaluate_ground(site / "truth.csv", "g.csv")["IDF1"] > 95


def test_a_detector_in_batches_with_embeddings_replays_from_saved_files(cli, site):
    for k in (1, 2, 3):
        edit(site, f'detections = "camera{k}.csv"\n', "")
    crops = []

    def embed(image, xyxy):
        crops.append(len(xyxy))
        return np.zeros((len(xyxy), 4))

    options = {"detector": "motion", "batch": 4, "reid": embed, "save_detections": site / "boxes"}
    trackkit.track_site(site / "rig.toml", out="a.csv", **options)
    for k in (1, 2, 3):
        edit(site, f'"camera{k}.mp4"', f'"camera{k}.mp4"\ndetections = "boxes/camera{k}.csv"')
    cli("multicam", site / "rig.toml", "--out", "b.csv", "--set", "appearance=false")
    assert len(crops) == 120 and len(rows_of("a.csv")) > 40 and rows_of("a.csv") == rows_of("b.csv")


def test_a_site_is_tuned_and_its_result_refined(cli, site, extra):
    extra("optuna")
    rig, truth = site / "rig.toml", site / "truth.csv"
    status, printed, _ = cli("tune", rig, "--truth", truth, "--trials", 4, "--out", site / "r.toml")
    assert status == 0 and "Held out rig.toml (frames 29-40)" in printed
    edit(site, "version = 1", 'tracker = {recipe = "r.toml"}')
    assert (
        cli("multicam", rig, "--out", "g.csv")[0]
        == cli("refine", "g.csv", "--out", "r.csv")[0]
        == 0
    )
    assert evaluate_ground(truth, "r.csv")["IDF1"] > 97 and rows_of("r.csv")[-1]["time"] == "3.9000"


def test_cameras_with_offsets_are_detected_in_the_same_steps(site):
    edit(site, '"camera2.toml"', '"camera2.toml"\noffset = 0.1')
    steps = list(trackkit.iter_site(site / "rig.toml", stride=3))[3:39]
    assert [len(step.detections) for step in steps] == [3, 0, 0] * 12


@pytest.mark.parametrize("name", ["rig.toml", "camera1.toml"])
def test_tuning_spares_its_own_inputs(cli, site, name):
    command = "tune", site / "rig.toml", "--truth", site / "truth.csv", "--out", site / name
    assert "already used by this run" in cli(*command)[2]
