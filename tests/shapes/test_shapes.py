"""Rotated boxes, masks, keypoints and points, from `update` to files and scores."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapes as benchmark
from scenes import square_video

import trackkit
from trackkit import Detections, LaggedTracker, Tracker, Trajectories, create_tracker, interop
from trackkit.appearance import hsv_signatures
from trackkit.counting import Counter, Line
from trackkit.evaluation import score_paths
from trackkit.geometry.rotated import corners_of, rotated_ious
from trackkit.io import open_source, read_tracks
from trackkit.parts import OKS, Kalman, MaskIoU, Stage

KINDS = ["xywhr", "masks", "keypoints", "point"]
JOINTS = np.array([[-15.0, -25], [15, -25], [0, 0], [0, 25]])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found_in(kind, frame, is_missed=False):
    """Two objects that go right, by 3 pixels a frame."""
    centres = np.array([[30.0 + 3 * frame, 60], [40.0 + 3 * frame, 170]])[: 2 - is_missed]
    boxes, scores = np.hstack([centres - (20, 30), centres + (20, 30)]), [0.9] * len(centres)  # noqa: RUF005
    if kind == "xywhr":
        return Detections.from_rotated([[*xy, 70, 20, 0.02 * frame] for xy in centres], scores)
    if kind == "keypoints":
        return Detections(boxes, scores, keypoints=centres[:, None] + JOINTS)
    if kind == "point":
        return Detections.from_points(centres)
    images = np.zeros((len(centres), 240, 320), np.uint8)
    for image, centre in zip(images, centres.astype(int).tolist(), strict=True):
        cv2.ellipse(image, centre, (19, 29), 0, 0, 360, 1, cv2.FILLED)
    return Detections(boxes, scores, masks=images)


def numbers_of(kind, rows):
    if kind == "masks":
        return np.array([[*mask.xyxy, mask.area / 100] for mask in rows.masks])
    if kind == "xywhr":
        return corners_of(rows.xywhr)
    return rows.keypoints if kind == "keypoints" else rows.data["point"]


def truth_of(kind, frames):
    parts = [found_in(kind, k) for k in range(frames)]
    shapes = np.concatenate([p.xy if kind == "point" else p.data[kind] for p in parts])
    boxes, numbers = np.vstack([p.xyxy for p in parts]), np.arange(2 * frames)
    return Trajectories(numbers // 2 + 1, numbers % 2 + 1, boxes, data={kind: shapes})


@pytest.mark.parametrize("name", ["adaptive", "bytetrack", "botsort", "ocsort"])
@pytest.mark.parametrize("seed", range(3))
def test_ships_moored_at_a_slant_keep_an_id_each(name, seed):
    random, tracker = np.random.default_rng(seed), create_tracker(name)
    angle = random.uniform(0.6, 1)
    ships = np.array([[300 + 22 * k / np.sin(angle), 300, 200, 18, angle] for k in range(6)])
    for frame in range(40):
        boxes = ships + random.normal(0, (0.5, 0.5, 1, 0.3, 0.005), ships.shape)
        boxes[::2, 4] += np.pi * (frame % 3)  # the same boxes, written in other ways
        boxes[1::2] = (
            boxes[1::2][:, [0, 1, 3, 2, 4]] + (0, 0, 0, 0, np.pi / 2) if frame % 2 else boxes[1::2]
        )
        order = random.permutation(6)
        tracks = tracker.update(Detections.from_rotated(boxes[order], np.full(6, 0.9)))
        if frame == 5:
            ids = tracks.detection_ids[order.argsort()].tolist()
        if frame >= 5:
            assert tracks.detection_ids[order.argsort()].tolist() == ids and sorted(ids) == [
                *range(1, 7)
            ]
            assert rotated_ious(tracks.xywhr, ships[order[tracks.detection_index]]).min() > 0.75


def test_a_true_duplicate_of_a_rotated_box_is_suppressed():
    twins = Detections.from_rotated(
        [[300, 300, 200, 18, 0.8], [301, 301, 198, 18, 0.8]], [0.9, 0.8]
    )
    assert len(create_tracker().update(twins)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_lag_fills_in_the_shapes(kind):
    tracker = LaggedTracker(create_tracker(), 1)
    results = [r for k in range(60) for r in tracker.update(found_in(kind, k, 30 <= k < 35))]
    rows = Trajectories.from_tracks(results + tracker.finish())
    np.testing.assert_allclose(numbers_of(kind, rows), numbers_of(kind, truth_of(kind, 60)), atol=3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_checkpoint_carries_on_exactly(kind):
    frames, results = [found_in(kind, k, 18 <= k < 23) for k in range(50)], []
    for is_broken in (False, True):
        tracker, pairs = LaggedTracker(create_tracker(), 0.5), []
        for k, frame in enumerate(frames):
            if is_broken and k == 20:
                tracker.save("state.npz")
                tracker = LaggedTracker(create_tracker(), 0.5)
                tracker.load_state("state.npz")
                assert Tracker.load("state.npz").update(frame).ids[0] == 1
            pairs += tracker.update(frame)
        results.append(numbers_of(kind, Trajectories.from_tracks(pairs + tracker.finish())))
    np.testing.assert_array_equal(*results)


def test_a_predicted_row_takes_its_shapes_along():
    for kind in KINDS[:3]:
        tracker = create_tracker()
        for k in range(30):
            tracker.update(found_in(kind, k))
        rows = Trajectories.from_tracks([(1, tracker.predict(34 / 30))])
        np.testing.assert_allclose(
            numbers_of(kind, rows), numbers_of(kind, found_in(kind, 34)), atol=4
        )


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet", "t.json"])
def test_files_keep_the_shapes(kind, name):
    rows = truth_of(kind, 20)
    rows.save(name, fps=30)
    np.testing.assert_allclose(
        numbers_of(kind, read_tracks(name)), numbers_of(kind, rows), atol=0.02
    )
    scores = trackkit.evaluate(rows, name)
    assert scores["HOTA"] > 99 and "were compared, by their" in scores.notes[0]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_run_saves_replays_draws_and_counts(kind):
    video, frames = square_video("v.mp4"), iter(range(40))
    gate = Counter({"gate": Line([(100, 0), (100, 240)])})
    options = {"out": "a.csv", "save_detections": "d.csv", "render": "r.mp4", "zones": gate}
    trackkit.track(video, detector=lambda _: found_in(kind, next(frames)), **options)
    trackkit.track(video, detections="d.csv", out="b.csv")
    ours, again = (numbers_of(kind, read_tracks(name)) for name in ("a.csv", "b.csv"))
    np.testing.assert_allclose(ours, again, atol=0.02)
    assert gate.count("gate").outs == 2 and open_source("r.mp4").length == 40


def test_rotated_boxes_are_read_from_centres_and_an_angle():
    Path("d.csv").write_text("frame,id,cx,cy,w,h,angle\n1,1,50,50,40,10,90\n1,2,90,50,40,10,0\n")
    np.testing.assert_allclose(read_tracks("d.csv").xyxy, [[45, 30, 55, 70], [70, 45, 110, 55]])


def test_the_costs_by_shape_tell_apart_what_boxes_cannot():
    """Two triangles in one box, and two poses in one box."""
    halves = np.array([np.tri(50, k=-1), np.tri(50, k=-1).T], bool)
    poses = np.array([[[0, 0], [50, 50], [np.nan, 0]], [[50, 0], [0, 50], [9, 9]]])
    for cost, name, values in ((MaskIoU(), "masks", halves), (OKS(), "keypoints", poses)):
        tracker = Tracker(Kalman(), [Stage(cost, max_cost=0.5)])
        for order in ([0, 1], [1, 0], [0, 1], [1, 0]):
            found = Detections([[0, 0, 50, 50]] * 2, [0.9] * 2, **{name: values[order]})
            assert (tracker.update(found).detection_ids - 1).tolist() == order


def test_keypoints_are_smoothed_and_an_unseen_one_keeps_its_place():
    random, tracker, errors = np.random.default_rng(0), create_tracker(), []
    for k in range(80):
        found = found_in("keypoints", k)
        true = found.keypoints[..., :2].copy()
        found.keypoints[..., :2] += random.normal(0, 1, true.shape)
        found.keypoints[:, 0] *= k % 5 != 4
        errors.append(tracker.update(found).keypoints[..., :2] - true)
    assert np.std(errors[10:]) < 0.8


def test_a_signature_has_only_the_colours_within_the_mask():
    (mask, _), image = found_in("masks", 0).masks, np.zeros((2, 240, 320, 3), np.uint8)
    image[1, 30:90, 10:50] = (0, 255, 0)
    image[:, mask.full()] = (0, 0, 255)
    plain, green = (hsv_signatures(each, [[10, 30, 50, 90]], masks=[mask]) for each in image)
    np.testing.assert_allclose(plain, green)


@pytest.mark.parametrize("unit", [1e-7, 1, 1e4])
def test_points_track_alike_in_any_unit(unit):
    random, tracker = np.random.default_rng(0), create_tracker()
    places = np.indices((6, 6)).reshape(2, -1).T * 30 + random.normal(0, 1.5, (40, 36, 2)).cumsum(0)
    ids = [tracker.update(Detections.from_points(unit * xy)).detection_ids for xy in places]
    assert np.mean(ids == ids[0]) > 0.97 and len(set(ids[0])) == 36
    tracker.reset()
    assert tracker.update([[0, 0, 9, 9, 1]]).ids.tolist() == [1]


@pytest.mark.parametrize("step", [0, 0.001, 500])
def test_a_lone_point_keeps_its_id(step):
    tracker = create_tracker()
    results = [tracker.update(Detections.from_points([[7 + step * k, 3]])) for k in range(20)]
    assert [tracks.ids.tolist() for tracks in results] == [[1]] * 20
    assert results[-1].xy.tolist() == [[7 + step * 19, 3]]


@pytest.mark.parametrize("header", ["frame,x,y\n", ""])
def test_a_file_of_points_is_tracked_counted_and_drawn(cli, header):
    rows = (f"{k},{x},{y}\n" for k in range(40) for x, y in found_in("point", k).xy)
    Path("p.csv").write_text(header + "".join(rows))
    Path("z.toml").write_text(
        "[lines.a]\npoints = [[0, 60.5], [0.1, 60.5]]\n[lines.b]\npoints = [[100, 0], [100, 240]]"
    )
    assert cli("track", "--detections", "p.csv", "--fps", 20, "--out", "t.csv")[0] == 0
    with Path("t.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    assert [last[k] for k in ("frame", "id", "x", "y")] == ["40", "2", "157", "170"]
    assert "b: 0 in, 2 out" in cli("render", "t.csv", square_video("v.mp4"), "--zones", "z.toml")[2]


@pytest.mark.parametrize(("name", "least"), [("particles", 93), ("cells", 83), ("flies", 97)])
def test_real_points_hold_their_scores(data, name, least):
    truth, rows = benchmark.thinned_points(data, name)
    assert score_paths(truth, benchmark.linked_by_us(rows)[0], 2)["IDF1"] > least


def test_masks_give_fewer_switches_than_their_boxes(data):
    clips = [
        (rows, benchmark.degraded(rows, k)) for k, rows in enumerate(benchmark.kitti_masks(data))
    ]
    plain, masked = (
        sum(benchmark.switches(*c, 10, 2, use)["IDSW"] for c in clips) for use in (0, 1)
    )
    assert masked < plain


def test_mask_hota_is_trackevals(data, extra):
    trackeval, truth = extra("trackeval"), data / "KITTI-MOTS" / "0014.txt"
    rows = benchmark.degraded(read_tracks(truth).without_regions(), 0)
    Path("ours/data").mkdir(parents=True)
    rows.replace(ids=rows.ids + 50 * (rows.frames > 40)).save("ours/data/0014.txt", format="mots")
    settings = {
        "GT_FOLDER": str(truth.parent),
        "TRACKERS_FOLDER": ".",
        "TRACKERS_TO_EVAL": ["ours"],
    }
    settings |= {
        "SEQ_INFO": {"0014": 106},
        "GT_LOC_FORMAT": "{gt_folder}/{seq}.txt",
        "PRINT_CONFIG": False,
    }
    dataset, scores = (
        trackeval.datasets.KittiMOTS(settings),
        trackkit.evaluate(truth, "ours/data/0014.txt"),
    )
    for name in ("car", "pedestrian"):
        prepared = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "0014"), name)
        theirs = 100 * trackeval.metrics.HOTA().eval_sequence(prepared)["HOTA"].mean()
        assert scores.classes[name]["HOTA"] == pytest.approx(theirs, abs=1e-9) and 10 < theirs < 90


def test_supervisions_shapes_go_in_and_come_out(extra):
    sv, rotated, masked = extra("supervision"), found_in("xywhr", 9), found_in("masks", 9)
    corners, images = corners_of(rotated.xywhr), np.array([mask.full() for mask in masked.masks])
    given = sv.Detections(rotated.xyxy, data={"xyxyxyxy": corners})
    np.testing.assert_allclose(
        interop.to_supervision(create_tracker().update(given))["xyxyxyxy"], corners
    )
    given = sv.Detections(masked.xyxy, mask=images)
    assert np.array_equal(interop.to_supervision(create_tracker().update(given)).mask, images)
    joints = found_in("keypoints", 9).keypoints[..., :2]
    tracks = create_tracker().update(sv.KeyPoints(joints.astype(np.float32)))
    np.testing.assert_allclose(tracks.keypoints[..., :2], joints)
