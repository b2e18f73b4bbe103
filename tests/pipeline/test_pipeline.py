"""Videos and folders in, files out."""

import json
import os
import subprocess
import sys
from fractions import Fraction
from importlib.metadata import version

import av
import cv2
import numpy as np
import pytest
from scenes import box, moving_square, square_video, texture

import trackkit
from trackkit.drawing import Annotator, colour_of
from trackkit.io import VideoWriter, open_source, read_tracks
from trackkit.pipeline.threads import prefetched, spread


@pytest.fixture
def video(tmp_path):
    return square_video(tmp_path / "my vidéo.mp4")


def test_a_video_is_tracked_and_rendered(cli, video, tmp_path):
    out, render = tmp_path / "new" / "tracks.txt", tmp_path / "tracks.mp4"
    status, _, said = cli(
        "track",
        video,
        "--detector",
        "motion",
        "--tracker",
        "botsort",
        "--out",
        out,
        "--render",
        render,
    )
    assert status == 0 and "1 tracks in 40 frames of 20 fps" in said
    centre = read_tracks(out).xyxy[-1].reshape(2, 2).mean(axis=0)  # the codec blurs the edges
    np.testing.assert_allclose(centre, [171, 125], atol=6)
    rendered = open_source(render)
    assert (rendered.fps, len(list(rendered.frames))) == (20, 40)


def test_an_image_folder_is_read_in_natural_order(tmp_path):
    for k, image in enumerate(moving_square(12), 1):
        cv2.imwrite(str(tmp_path / f"cam1.{k}.PNG"), image)
    (tmp_path / "gt").mkdir()
    (tmp_path / "._frame1.PNG").touch()
    frames = list(trackkit.iter_tracks(tmp_path, detector=lambda image: [], fps=4))
    assert [frame.time for frame in frames] == [k / 4 for k in range(12)]
    np.testing.assert_array_equal([frame.image for frame in frames], list(moving_square(12)))


def test_timestamps_come_from_the_video_unless_fps_is_given(tmp_path):
    with av.open(str(tmp_path / "uneven.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=320, height=240)
        for tick in (0, 1, 2, 7, 8):
            frame = av.VideoFrame.from_ndarray(texture(), format="bgr24")
            frame.pts, frame.time_base = tick, Fraction(1, 10)
            container.mux(stream.encode(frame))

    def times(**options):
        frames = trackkit.iter_tracks(tmp_path / "uneven.mkv", detector="motion", **options)
        return [frame.time for frame in frames]

    assert times() == pytest.approx([0, 0.1, 0.2, 0.7, 0.8])
    assert times(fps=2) == [0, 0.5, 1, 1.5, 2]


def test_a_sequence_without_frames_with_options_and_warps(cli, tmp_path):
    (tmp_path / "det").mkdir()
    (tmp_path / "det" / "det.txt").write_text("1,-1,0,0,40,100,0.4\n3,-1,90,0,40,100,0.4\n")
    (tmp_path / "gmc.txt").write_text("2 1 0 90 0 1 0\n")
    options = "--set", "birth_score=0.3", "--set", "high_score=0.3", "--warps", tmp_path / "gmc.txt"
    assert (
        cli("track", tmp_path, "--tracker", "bytetrack", *options, "--out", tmp_path / "o")[0] == 0
    )
    rows = read_tracks(tmp_path / "o")
    assert (rows.frames.tolist(), rows.ids.tolist()) == ([1, 3], [1, 1])


def test_classes_are_chosen_and_grouped_by_name(video):
    labels = iter([0, 0, 1] * 20)

    def detector(image):
        return [box(label=next(labels)), box(200, label=2)]

    detector.class_names = ["Car", "truck", "dog"]
    options = {"classes": "car, TRUCK", "class_groups": [["car", "truck"]]}
    frames = trackkit.iter_tracks(video, detector=detector, **options)
    assert [frame.tracks.ids.tolist() for frame in frames] == [[1]] * 40


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


def written(path, content):
    path.write_bytes(content)
    return path


BAD_SOURCES = {
    "missing": (lambda d: d / "nothing.mp4", "does not exist"),
    "empty": (lambda d: written(d / "a.mp4", b""), "not a video"),
    "text": (lambda d: written(d / "a.txt", b"some notes\n" * 999), "not a video"),
    "text as mp4": (lambda d: written(d / "a.mp4", b"some notes\n" * 999), "not a video"),
    "cut mp4": (lambda d: cut(square_video(d / "a.mp4")), "truncated"),
    "cut avi": (lambda d: cut(square_video(d / "a.avi", 70)), "truncated"),
    "cut mkv": (lambda d: cut(square_video(d / "a.mkv", 70)), "truncated"),
    "empty folder": (lambda d: d, "no images"),
    "broken image": (lambda d: written(d / "1.jpg", b"oops").parent, "not an image"),
    "url": (lambda d: "ftp://me:secret@nowhere/1", "URL"),
}


@pytest.mark.parametrize("case", BAD_SOURCES)
def test_a_bad_source_gives_one_line_and_spares_earlier_output(cli, tmp_path, case):
    make, cause = BAD_SOURCES[case]
    (tmp_path / "in").mkdir()
    source = make(tmp_path / "in")
    out, render = written(tmp_path / "o.txt", b"earlier"), written(tmp_path / "o.mp4", b"earlier")
    status, _, said = cli("track", source, "--detector", "motion", "--out", out, "--render", render)
    assert status == 1 and cause in said and "\n" not in said and "secret" not in said
    assert out.read_bytes() == render.read_bytes() == b"earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "o.mp4", "o.txt"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--detector", "yolov8"], "--weights"),
        (["--detector", "motion", "--stride", "0"], "--stride must be"),
        (["--detector", "motion", "--counts", "c.csv"], "needs --zones"),
        (["--detector", "yolo"], "Did you mean 'yolox'"),
        (["--detector", "motion", "--classes", "person"], "Unknown class"),
        (["--detector", "motion", "--fps", "-1"], "fps must be"),
        (["--detector", "motion", "--tracker", "none.toml"], "none.toml: No such file"),
        (["--detector", "motion", "--render", "a.gif"], ".mp4"),
        (["--detector", "motion", "--out", "a.mp4"], "Cannot write a.mp4"),
        (["--detector", "motion", "--set", "optical_flow=maybe"], "valid boolean"),
        (["--detections", "none.txt"], "none.txt: No such file"),
    ],
)
def test_bad_options_give_one_line(cli, video, tmp_path, options, cause):
    status, _, said = cli("track", video, "--out", tmp_path / "o.txt", *options)
    assert status == 1 and cause in said and "\n" not in said


def test_an_input_is_never_overwritten(cli, video, tmp_path):
    before, out = video.read_bytes(), tmp_path / "o.txt"
    status, _, said = cli("track", video, "--detector", "motion", "--out", out, "--render", video)
    assert status == 1 and "already used" in said and video.read_bytes() == before


def test_odd_sizes_are_written(tmp_path):
    with VideoWriter(tmp_path / "odd.mp4", 7) as writer:
        writer.write(texture()[:101, :55])
    assert [image.shape for _, image in open_source(tmp_path / "odd.mp4").frames] == [(102, 56, 3)]


def test_boxes_and_trails_are_drawn_on_a_copy():
    tracker, annotate = trackkit.create_tracker("ocsort"), Annotator()
    image = np.zeros((240, 320, 3), np.uint8)
    for x in range(20, 120, 10):
        drawn = annotate(image, tracker.update([box(x, 50), box(-1e8, 1e8)]))
    assert not image.any()
    assert tuple(drawn[100, 110]) == tuple(drawn[150, 60]) == colour_of(1)  # an edge; the trail


def test_the_demo(cli, tmp_path):
    status, printed, _ = cli("demo", "--out", tmp_path)
    assert status == 0 and "simulated" in printed
    mota, _, switches = map(float, printed.splitlines()[1].split()[4:7])
    assert mota > 90 and switches == 0  # though people merge into one blob as they pass
    assert open_source(tmp_path / "demo.mp4").length == 300


def test_importing_and_tracking_load_no_extras():
    script = """
import sys, trackkit.cli
assert "numba" not in sys.modules
trackkit.create_tracker().update([])
print(*{"onnxruntime", "torch", "matplotlib", "av", "optuna"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("tracker", ["adaptive", "bytetrack", "ocsort"])
def test_a_stride_predicts_the_boxes_between(tmp_path, video, tracker, batch):
    calls = iter(range(0, 40, 3))
    options = {"stride": 3, "batch": batch, "tracker": tracker}
    frames = list(trackkit.iter_tracks(video, detector=lambda _: [box(2 * next(calls))], **options))
    assert [frame.tracks.is_predicted.tolist() for frame in frames] == [
        [k % 3 > 0] for k in range(40)
    ]
    np.testing.assert_allclose(
        [f.tracks.xyxy[0, 0] for f in frames[20:]], 2 * np.arange(20, 40), atol=1.2
    )


def test_a_refined_stride_fills_every_frame(tmp_path, video):
    trackkit.track(video, detector=lambda _: [box()], stride=3, refine=True, out=tmp_path / "t.txt")
    assert read_tracks(tmp_path / "t.txt").frames.tolist() == list(range(1, 41))


def test_saved_detections_give_the_same_tracks(tmp_path, video):
    random = np.random.default_rng(0)
    first, second, saved = (tmp_path / f"{k}.csv" for k in "abd")
    trackkit.track(
        video,
        detector=lambda _: [box(random.normal()), box(99, label=7)],
        out=first,
        save_detections=saved,
    )
    trackkit.track(video, detections=saved, out=second)
    assert first.read_text() == second.read_text()
    assert trackkit.track(video, detections=saved, classes="7").boxes == 40


def test_saved_detections_keep_their_class_names(video, tmp_path):
    def detect(_):
        return [box(0), box(99, label=1), box(199, label=1)]

    detect.class_names, saved = ["person", "sign,=1+1"], tmp_path / "d.csv"
    trackkit.track(video, detector=detect, save_detections=saved)
    first, rest = saved.read_text().split("\n", 1)
    assert "," not in first
    for text in (f"{first}\n{rest}", f'\ufeff"{first}";;;\r\n{rest.replace(",", ";")}'):
        saved.write_text(text)
        assert trackkit.track(video, detections=saved, classes="person").tracks == 1
        assert trackkit.track(video, detections=saved, classes="1").tracks == 2


def test_choosing_among_no_classes_is_refused(tmp_path):
    (tmp_path / "d.txt").write_text("1,-1,0,0,40,100,0.9\n")
    with pytest.raises(trackkit.InputError, match="no classes to choose from"):
        trackkit.track(detections=tmp_path / "d.txt", classes="2")


def test_the_version(cli):
    assert cli("--version")[:2] == (0, f"trackkit {version('trackkit')}\n")


def test_refining_a_file_with_a_camera_adds_metres(cli, tmp_path):
    camera = trackkit.Camera.from_angles(fov=50, tilt=30, height=4, image_size=(640, 480))
    camera.save(saved := tmp_path / "c.toml")
    (tracks := tmp_path / "t.txt").write_text(
        "".join(f"{k},1,300,140,40,100,1\n" for k in range(1, 40))
    )
    assert (
        cli("refine", tracks, "--fps", 10, "--camera", saved, "--out", tmp_path / "o.csv")[0] == 0
    )
    rows = np.genfromtxt(tmp_path / "o.csv", delimiter=",", names=True)
    assert rows["y"] == pytest.approx(4 / np.tan(np.radians(30)), abs=0.05)


def test_rows_stream_to_standard_output(cli, video):
    printed = cli("track", video, "--detector", "motion", "--out", "-")[1]
    assert json.loads(printed.splitlines()[-1])["frame"] == 40
    assert cli("track", video, "--detector", "motion", "--out", "-", "--format", "csv")[
        1
    ].startswith("frame,id")


def test_a_phone_video_is_turned_upright(tmp_path):
    with av.open(str(tmp_path / "phone.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=32)
        image = np.zeros((32, 64, 3), np.uint8)
        stream.set_display_rotation(-90)  # shown a quarter turn clockwise
        image[:16, :16] = 255
        container.mux(
            [*stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")), *stream.encode()]
        )
    ((_, upright),) = open_source(tmp_path / "phone.mp4").frames
    assert upright.shape == (64, 32, 3) and upright[8, 24].min() > 200
    assert (
        np.abs(cv2.VideoCapture(str(tmp_path / "phone.mp4")).read()[1] - upright.astype(int)).mean()
        < 3
    )


def test_the_pipeline_reads_only_a_little_ahead():
    made = []
    items = prefetched(made.append(k) for k in range(1000))
    next(items), items.close()
    assert len(made) < 10


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_frames_under_way_survive_a_source_that_breaks(threads):
    def breaking():
        yield from range(20)
        raise trackkit.InputError("damaged")

    done = []
    with pytest.raises(trackkit.InputError, match="damaged"):
        done.extend(spread(str, breaking(), threads))
    assert done == list(map(str, range(20)))


def test_detections_can_come_through_a_pipe():
    rows = (
        "# classes: car|person\nframe,id,left,top,width,height,score,class_id\n1,-1,0,0,40,99,1,1\n"
    )
    reading, writing = os.pipe()
    os.write(writing, rows.encode()), os.close(writing)
    assert trackkit.track(detections=f"/dev/fd/{reading}", classes="person").boxes == 1
    os.close(reading)
