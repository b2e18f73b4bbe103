"""Shapes as other tools write them, and rows that lack one."""

from pathlib import Path

import numpy as np
import pytest

import trackkit
from trackkit import Detections, InputError, Mask, Trajectories, create_tracker
from trackkit.geometry.masks import as_column
from trackkit.io import convert, read_detections, read_paths, read_tracks
from trackkit.io.writers import DetectionWriter


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def masked(frames, **columns):
    masks = [Mask.of_crop(np.tri(20, dtype=bool), 2 * k, 10, (200, 50)) for k in frames]
    boxes, data = np.array([m.xyxy for m in masks], float), {"masks": as_column(masks)}
    return Trajectories(np.array(frames), np.ones(len(masks), int), boxes, data=data, **columns)


def test_tiny_positions_survive_convert_and_refine(cli):
    rows = (f"{k},{n},{1e-5 * k},{13.40002 + n * 1e-4}\n" for k in range(1, 60) for n in (1, 2))
    Path("p.csv").write_text("frame,id,x,y\n" + "".join(rows))
    convert("p.csv", "c.csv")
    assert cli("refine", "p.csv", "--fps", 10, "--out", "r.csv")[0] == 0
    for name in ("c.csv", "r.csv"):
        np.testing.assert_allclose(read_paths(name).xy, read_paths("p.csv").xy, atol=1e-7)


@pytest.mark.parametrize("stride", [1, 2])
def test_points_are_saved_as_detections(stride):
    with DetectionWriter("d.csv", stride=stride) as writer:
        for frame, xy in ((1, np.empty((0, 2))), (3, [[1e-7, 2], [3, 4]])):
            writer.write(frame, Detections.from_points(xy))
    rows = read_detections("d.csv")
    assert rows.frames.tolist() == [3, 3] and rows.data["point"].tolist() == [[1e-7, 2], [3, 4]]


def test_mots_text_keeps_late_frames_and_other_classes_apart():
    rows = masked([5, 6, 7], class_ids=np.arange(3), class_names=("car", "dog", "person"))
    rows.save("m.txt", format="mots")
    again = read_tracks("m.txt")
    assert again.frames.tolist() == [5, 6, 7] and again.class_ids.tolist() == [1, 101, 2]


def test_a_row_without_its_shape_is_scored_by_its_box():
    rows = masked(range(1, 21))
    rows.masks[::2] = None
    assert trackkit.evaluate(rows, rows)["HOTA"] == 100


def test_a_gap_takes_the_nearer_mask():
    rows = masked([*range(1, 20), *range(25, 44)])
    rows.masks[19:] = [Mask.of_crop(~m.crop(), *m.corner, m.image_size) for m in rows.masks[19:]]
    areas = [mask.area for mask in trackkit.refine(rows, fps=30).masks[19:24]]
    assert areas == [210, 210, 210, 190, 190]


@pytest.mark.parametrize(
    "mask",
    [
        {"size": [200, 300], "counts": [10, 5]},
        {"size": [2, 3], "counts": [10, 5]},
        {"counts": [6]},
        [[10, 20, 50, 20, 50, 120, 10, 120]],
        np.ones((8, 8)),
    ],
)
def test_what_is_no_mask_of_the_image_is_refused(mask):
    with pytest.raises(InputError, match="mask"):
        Detections([[10, 20, 50, 120]], [0.9], masks=[mask])


def test_an_angle_is_taken_only_where_it_is_plain():
    Path("d.csv").write_text("frame,cx,cy,w,h,r,g,b\n1,50,50,40,10,200,0,0\n")
    assert read_detections("d.csv").xywhr is None
    Path("d.csv").write_text("frame,x,y,w,h,angle\n1,50,50,40,10,1\n")
    with pytest.raises(InputError, match="a centre or a corner"):
        read_detections("d.csv")
    rows = read_detections("d.csv", "frame,cx,cy,w,h,angle")
    assert rows.xywhr.tolist() == [[50, 50, 40, 10, 1]]


def test_joints_without_a_confidence():
    row = '"frame": 1, "x1": 0, "y1": 0, "x2": 9, "y2": 9, "keypoints": [[1, 2], [3, 4], [5, 6]]'
    Path("d.jsonl").write_text("{" + row + "}")
    assert read_detections("d.jsonl").keypoints.tolist() == [[[1, 2, 1], [3, 4, 1], [5, 6, 1]]]
    found = Detections([[0, 0, 9, 9]], [1], keypoints=[[[1, 2], [np.nan, np.nan]]])
    assert found.keypoints[0, :, 2].tolist() == [1, 0]


def test_supervisions_empty_and_straight_keypoints(extra):
    sv, tracker = extra("supervision"), create_tracker()
    upright = sv.KeyPoints(np.array([[[50, 10], [50, 90]]], np.float32))
    assert len(tracker.update(upright)) == 1
    assert tracker.update(sv.KeyPoints.empty()).detection_ids.tolist() == []


def test_a_tracker_of_boxes_refuses_points():
    with pytest.raises(InputError, match="These are points"):
        create_tracker("bytetrack").update(Detections.from_points([[1, 2]]))


def test_a_steady_point_is_found_after_several_frames():
    tracker = create_tracker()
    for k in range(28):
        xy = [[k, 0], [k, 50], [k, 100]][: 3 - (20 <= k < 27)]
        ids = tracker.update(Detections.from_points(xy)).detection_ids
    assert ids.tolist() == [1, 2, 3]


def test_a_person_is_scored_against_a_pedestrian():
    rows = masked(range(1, 21), class_ids=np.zeros(20, int), class_names=("person",))
    rows.save("m.txt", format="mots")
    assert (
        trackkit.evaluate(rows, "m.txt")["HOTA"] == trackkit.evaluate("m.txt", rows)["HOTA"] == 100
    )


@pytest.mark.parametrize("angle", ["Angle (deg)", "angle [°]", "Rotation Degrees"])
def test_shapes_columns_in_other_spellings(angle):
    header = f"frame,left,top,w,h,Rotated Width (px),rotated-height,{angle}"
    Path("d.csv").write_text(f"{header}\n1,0,0,40,10,40,10,3\n", encoding="utf-8")
    np.testing.assert_allclose(read_detections("d.csv").xywhr, [[20, 5, 40, 10, np.radians(3)]])
