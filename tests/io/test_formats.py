"""Other tools' formats: each round-trips, and is read by its own tool where there is one."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from scenes import square_video

import trackkit
from trackkit import InputError, Paths, Trajectories
from trackkit.io import convert, read_detections, read_paths, read_tracks

SIZE = (640, 480)
NAMES = ["Car", "=Pedestrian & <banana>", "Cyclist"]
OUTPUTS = {"a.csv": None, "a.jsonl": None, "a.parquet": None, "a.xml": None, "a.json": None}
OUTPUTS |= {"a.txt": "kitti", "labels": "ultralytics"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_tracks(seed, names=NAMES):
    random = np.random.default_rng(seed)
    frames, ids = np.nonzero(random.random((12, 6)) < 0.6)
    corners = random.uniform(0, 300, (len(ids), 2))
    xyxy = np.hstack([corners, corners + random.uniform(30, 150, corners.shape)]).round(2)
    scores = random.uniform(0.1, 1, len(ids)).round(3)
    return Trajectories(frames + 1 + 3 * seed, ids, xyxy, scores, ids % 3, class_names=names)


def in_order(rows):
    return rows[np.lexsort((rows.ids, rows.frames))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "form"), OUTPUTS.items())
def test_round_trips(cli, name, form, seed):
    rows = random_tracks(seed)
    rows.save("in.csv")
    for _ in range(2):  # the second replaces the first
        assert (
            cli("convert", "in.csv", name, "--size", "640x480", *["--format", form] * bool(form))[0]
            == 0
        )
    back = in_order(read_tracks(name, image_size=SIZE))
    assert (back.frames.tolist(), back.ids.tolist()) == (rows.frames.tolist(), rows.ids.tolist())
    np.testing.assert_allclose(
        np.c_[back.xyxy, back.scores], np.c_[rows.xyxy, rows.scores], atol=0.011
    )
    names = [back.class_names[k].replace("_", " ") for k in back.class_ids]
    assert names == [NAMES[k] for k in rows.class_ids]


@pytest.mark.parametrize(("name", "form"), OUTPUTS.items())
def test_every_command_takes_them(cli, name, form):
    video, chosen = square_video(Path("v.mp4")), ["--format", form] * bool(form)
    for out in (["t.csv"], [name, *chosen]):
        assert cli("track", video, "--detector", "motion", "--out", *out)[0] == 0
    ours, theirs = read_tracks("t.csv"), read_tracks(name, image_size=(320, 240))
    np.testing.assert_allclose(theirs.xyxy, ours.xyxy, atol=0.02)
    assert "1 tracks" in cli("track", video, "--detections", name, "--out", "again.txt")[2]
    assert "1 tracks" in cli("refine", name, "--fps", 20, "--size", "320x240", "--out", "r.xml")[2]
    assert len(ours) > 20 and not list(Path().glob(".*"))


@pytest.mark.parametrize(("name", "form"), OUTPUTS.items())
def test_no_rows_and_no_ids(name, form):
    rows = random_tracks(0)
    rows[:0].save(name, format=form, image_size=SIZE)
    assert len(read_tracks(name)) == 0
    rows.replace(ids=0 * rows.ids - 1).save(name, format=form, image_size=SIZE)
    assert read_detections(name, image_size=SIZE).frames.tolist() == rows.frames.tolist()


def test_ground_positions_as_parquet(extra):
    paths = Paths(np.arange(9), np.ones(9, int), np.arange(18.0).reshape(9, 2) / 10)
    paths.save("g.parquet", fps=10)
    assert read_paths("g.parquet").xy.tolist() == paths.xy.tolist()
    table = extra("pyarrow.parquet").read_table("g.parquet")
    assert table["vx"].to_pylist() == pytest.approx([2] * 9)
    with pytest.raises(InputError, match="Ground positions are written as"):
        paths.save("g.xml")


def test_pandas_parquet_with_text_and_gaps(extra):
    extra("pyarrow")
    table = random_tracks(0).to_dataframe().drop(columns="class_id").assign(note=None)
    table.to_parquet("it's [1].parquet")
    rows = read_tracks("it's [1].parquet")
    assert rows.xyxy.tolist() == random_tracks(0).xyxy.tolist() and set(rows.class_names) == set(
        NAMES
    )


def test_pycocotools_reads_our_coco(extra):
    rows = random_tracks(1)
    rows.save("a.json", image_size=SIZE)
    coco = extra("pycocotools.coco").COCO("a.json")
    cyclists = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["Cyclist"])))
    ours = rows[rows.class_ids == 2]
    assert [(a["image_id"], a["track_id"]) for a in cyclists] == list(
        zip(ours.frames, ours.ids, strict=True)
    )
    assert len(coco.loadRes(json.loads(Path("a.json").read_text())["annotations"]).anns) == len(
        rows
    )


def test_trackeval_reads_our_kitti(extra):
    rows = random_tracks(0, ["car", "person", "Cyclist"])
    for path in ("gt/label_02/0000.txt", "results/t/data/0000.txt"):
        rows.save(path, format="kitti")
    Path("gt/evaluate_tracking.seqmap.training").write_text("0000 empty 000000 000012\n")
    data = extra("trackeval").datasets.Kitti2DBox({"GT_FOLDER": "gt", "TRACKERS_FOLDER": "results"})
    raw = data.get_raw_seq_data("t", "0000")
    np.testing.assert_allclose(raw["tracker_dets"][0], rows.xyxy[rows.frames == 1])
    walkers = data.get_preprocessed_seq_data(raw, "pedestrian")
    assert walkers["num_tracker_dets"] == np.count_nonzero(rows.class_ids == 1)


@pytest.mark.parametrize("save_conf", [False, True])
def test_ultralytics_own_labels(extra, save_conf):
    results, rows = extra("ultralytics.engine.results"), random_tracks(1)
    for frame in np.unique(rows.frames):
        own = rows[rows.frames == frame]
        boxes = extra("torch").tensor(np.c_[own.xyxy, own.ids, own.scores, own.class_ids])
        found = results.Results(np.zeros((480, 640, 3)), "", dict(enumerate(NAMES)), boxes)
        found.save_txt(f"run/labels/cam_2_{frame}.txt", save_conf)
    back = read_tracks("run", image_size=SIZE)
    assert (back.frames.tolist(), back.ids.tolist()) == (rows.frames.tolist(), rows.ids.tolist())
    np.testing.assert_allclose(back.xyxy, rows.xyxy, atol=0.01)
    np.testing.assert_allclose(back.scores, rows.scores if save_conf else 1, atol=1e-5)
    with pytest.raises(InputError, match="not an empty folder"):
        rows.save("run/labels", format="ultralytics", image_size=SIZE)


def test_cvat_interpolates_between_keyframes_until_outside():
    box = '<box frame="{}" xtl="{}" ytl="0" xbr="99" ybr="9" outside="{}"/>'.format
    track = f'<track id="0" label="car">{box(0, 0, 0)}{box(2, 20, 0)}{box(3, 20, 1)}{box(7, 5, 0)}'
    Path("a.xml").write_text(f"<annotations>{track}</track></annotations>")
    rows = read_tracks("a.xml")
    assert (rows.frames.tolist(), rows.xyxy[:, 0].tolist()) == ([1, 2, 3, 8], [0, 10, 20, 5])


def test_visdrone_has_named_classes_and_ignore_regions(caplog):
    Path("uav.txt").write_text(
        "1,0,5,5,90,40,0,0,0,0\n1,0,200,5,90,40,0,0,0,0\n1,3,9,90,30,20,1,4,0,2\n"
    )
    rows = read_tracks("uav.txt")
    assert rows.data["is_ignore_region"].tolist() == [True, True, False]
    assert rows.class_names[rows.class_ids[2]] == "car"
    convert("uav.txt", "a.json"), convert("uav.txt", "a.csv")
    assert (
        len(read_tracks("a.json")),
        len(read_detections("a.json")),
        len(read_tracks("a.csv")),
    ) == (3, 1, 1)
    assert "cannot hold the 2 ignore regions" in caplog.text


def test_files_from_other_tools(data):
    """The counts come from the files' own text."""
    cvat, kitti, detrac = (
        data / "files" / n for n in ("cvat-video.xml", "kitti-labels.txt", "detrac.xml")
    )
    rows = read_tracks(cvat)
    assert len(rows) == cvat.read_text().count('outside="0"') and rows.class_names == [
        "car",
        "bike",
    ]
    assert (rows.of(9).frames[0], rows.of(9).xyxy[0].tolist()) == (
        87,
        [536.35, 41.15, 591.37, 81.14],
    )
    rows = read_tracks(kitti)
    assert len(rows) - len(rows.without_regions()) == kitti.read_text().count("DontCare")
    assert (rows.frames[0], rows.class_names[rows.of(3).class_ids[0]]) == (1, "Van")
    rows = read_tracks(detrac)
    assert (len(rows), len(rows.without_regions()), rows.of(1).xyxy[0, 2]) == (16, 4, 745.6 + 148.2)
    rows = read_detections(data / "files" / "pandas-corners.csv")
    assert (rows.frames[0], rows.class_ids[7], rows.xyxy[0, 2].round()) == (1, 5, 194)
    assert read_tracks(data / "files" / "frames-from-0.txt").frames[[0, 10]].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "t.yaml"], "use one of .txt, .csv"),
        (["--out", "t.xml", "--checkpoint", "c.npz"], "cvat is written whole"),
        (["--out", "labels", "--format", "ultralytics"], "give its size"),
        (["--save-detections", "d.json"], "should end in .csv"),
    ],
)
def test_outputs_that_cannot_be_written_fail_at_once(cli, options, cause):
    random_tracks(0).save("in.csv")
    status, _, said = cli("track", "--detections", "in.csv", *options)
    assert status == 1 and cause in said and [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize(("prefix", "inside"), [("MOT17-0", ""), ("dancetrack000", "tracker/")])
def test_a_benchmarks_root_becomes_a_submission(cli, prefix, inside):
    for k in (1, 2):
        Path(f"root/{prefix}{k}/det").mkdir(parents=True)
        text = "".join(f"{frame},1,{9 * k + frame},20,40,100,1\n" for frame in range(1, 9))
        Path(f"root/{prefix}{k}/det/yolo.txt").write_text(text)
        Path(f"root/{prefix}{k}/gt").mkdir()
        shutil.copy(f"root/{prefix}{k}/det/yolo.txt", f"root/{prefix}{k}/gt/gt.txt")
    command = "track", "root", "--detections", "yolo.txt", "--fps", 30, "--workers", 1
    assert cli(*command, "--out", "sub.zip")[0] == 0
    assert ZipFile("sub.zip").namelist() == [f"{inside}{prefix}{k}.txt" for k in (1, 2)]
    assert trackkit.evaluate("root", "sub", benchmark="mot15")["IDF1"] == 100


def label_folder(**files):
    Path("labels").mkdir()
    for stem, text in files.items():
        Path(f"labels/{stem}.txt").write_text(text)
    return "labels"


def test_ultralytics_ids_beside_untracked_boxes():
    folder = label_folder(v_1="0 .5 .5 .1 .1\n", v_2="0 .5 .5 .1 .1 7\n0 .2 .2 .1 .1 8\n")
    rows = convert(folder, "a.csv", image_size=SIZE)
    assert (rows.ids.tolist(), rows.scores.tolist()) == ([-1, 7, 8], [1, 1, 1])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"v_1": "0 .5 .5 .1 .1 7\n" * 2}, "appears twice"),  # save_txt appends on a second run
        ({"v_1": "0 50 50 10 10 .9\n"}, "in pixels"),
        ({"v_1": "0 .5 .5 .1 .1\n", "v_01": "0 .5 .5 .1 .1\n"}, "two files for frame 1"),
    ],
)
def test_doubtful_ultralytics_labels_are_refused(files, cause):
    with pytest.raises(InputError, match=cause):
        convert(label_folder(**files), "a.csv", image_size=SIZE)


def test_our_scores_of_one_do_not_come_back_as_ids():
    Path("a.csv").write_text("frame,x1,y1,x2,y2\n1,1,1,9,9\n2,1,1,9,9\n")
    convert("a.csv", "labels", format="ultralytics", image_size=SIZE)
    assert convert("labels", "b.csv", image_size=SIZE).ids.tolist() == [-1, -1]


def coco_of(names, **extra):
    images = [{"id": k, "file_name": name} for k, name in enumerate(names, 1)]
    boxes = [{"image_id": i["id"], "bbox": [1, 2, 30, 40], "track_id": i["id"]} for i in images]
    stored = {"images": images, "annotations": [box | extra for box in boxes]}
    Path("a.json").write_text(json.dumps(stored))
    return "a.json"


def table_of(names):
    rows = "".join(f"{name},{k},1,2,30,40\n" for k, name in enumerate(names, 1))
    Path("a.csv").write_text("image,id,x1,y1,x2,y2\n" + rows)
    return "a.csv"


@pytest.mark.parametrize("file_of", [coco_of, table_of])
@pytest.mark.parametrize(
    "names",
    [
        ["v_mp4-10_jpg.rf.a3f9c1.jpg", "v_mp4-2_jpg.rf.77ab42.jpg"],
        ["0010_cam2.jpg", "0002_cam2.jpg"],
        ["MOT17-02/img1/000010.jp2", "MOT17-02/img1/000002.jp2"],
    ],
)
def test_the_frame_is_the_number_that_changes_in_the_names(file_of, names):
    rows = read_tracks(file_of(names))
    assert (rows.frames.tolist(), rows.ids.tolist()) == ([2, 10], [2, 1])


@pytest.mark.parametrize("file_of", [coco_of, table_of])
def test_images_of_two_videos_are_refused(file_of):
    with pytest.raises(InputError, match="a file for each video"):
        read_detections(file_of(["a/1.jpg", "a/2.jpg", "b/1.jpg"]))


def test_coco_with_a_list_of_attributes_or_an_unlisted_image():
    assert read_tracks(coco_of(["1.jpg"], attributes=[])).ids.tolist() == [1]
    with pytest.raises(InputError, match="image 9, which is not among"):
        read_tracks(coco_of(["1.jpg"], image_id=9))


def test_a_cvat_project_of_several_tasks_is_refused():
    box = '<box frame="0" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    tracks = "".join(f'<track id="{k}" label="a" task_id="{k}">{box}</track>' for k in (1, 2))
    Path("a.xml").write_text(f"<annotations>{tracks}</annotations>")
    with pytest.raises(InputError, match=r"^a\.xml holds 2 of a project's tasks"):
        read_tracks("a.xml")


def test_kittis_seated_people_survive_a_table():
    names = ["Car", "Pedestrian", "Person"]
    random_tracks(0, names).save("a.csv")
    convert("a.csv", "a.txt", format="kitti")
    assert list(read_tracks("a.txt").class_names) == names


def test_a_score_of_nan_is_not_converted():
    Path("a.csv").write_text("frame,id,x1,y1,x2,y2,score\n3,1,10,10,20,20,nan\n")
    with pytest.raises(InputError, match="frame 3: a score is not finite"):
        convert("a.csv", "a.json")


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("frame,x1,y1,x2,y2\n1,100,100,20,40\n", None, "end before they begin"),
        ("Video ID,frame,x1,y1,x2,y2\na,1,1,1,9,9\nb,1,1,1,9,9\n", None, "2 values of Video ID"),
        ("frame,x1,y1,x2,y2\n1,.1,.1,.2,.2\n1,nan,nan,nan,nan\n", None, "fractions of the image"),
        ("1,1,10,10,20,20,.9\n", "frame,id,left,top,-,-,score", "names neither a box"),
    ],
)
def test_tables_that_would_be_misread_are_refused(text, columns, cause):
    Path("a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_detections("a.csv", columns)


@pytest.mark.parametrize(
    ("header", "cells", "ids", "names"),
    [
        ("class", ["car", ""], [0, -1], ["car"]),
        ("class", ["2.0", ""], [2, -1], []),
        ("class", ["", ""], [-1, -1], []),
        ("class,name", ["0,Ann", "0,Bob"], [0, 0], []),
    ],
)
def test_classes_that_are_empty_or_have_two_names(header, cells, ids, names):
    lines = [f"1,{k},1,1,9,9,{cell}\n" for k, cell in enumerate(cells)]
    Path("a.csv").write_text(f"frame,id,x1,y1,x2,y2,{header}\n" + "".join(lines))
    rows = read_tracks("a.csv")
    assert (rows.class_ids.tolist(), list(rows.class_names)) == (ids, names)


def test_a_label_file_of_the_source_is_not_written_over():
    folder = label_folder(v_1="0 .5 .5 .1 .1\n")
    with pytest.raises(InputError, match="already used"):
        convert(folder, "labels/v_1.txt", image_size=SIZE)
