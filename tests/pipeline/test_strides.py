import csv
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import texture

import trackkit
from trackkit import InputError
from trackkit.counting import Counter, Line
from trackkit.io import VideoWriter, open_source, read_detections, read_tracks, video
from trackkit.pipeline.camera_job import CameraJob


def filmed(path, frames, places):
    """`places(frame)` gives the top left corners of red boxes of 20 x 40 pixels."""
    background, random = (
        cv2.cvtColor(texture()[..., 0] // 2, cv2.COLOR_GRAY2BGR),
        np.random.default_rng(0),
    )
    noise = random.integers(0, 12, (5, *background.shape), np.uint8)
    with VideoWriter(path, 30) as writer:
        for frame in range(1, frames + 1):
            image = background + noise[frame % 5]
            for x, y in places(frame):
                image[y : y + 40, max(x, 0) : max(x + 20, 0)] = (0, 0, 255)
            writer.write(image)
    return path


def red_boxes(image):
    red_boxes.calls += 1
    stats = cv2.connectedComponentsWithStats((image[..., 2] > 200).astype(np.uint8))[2]
    return [[x, y, x + w, y + h, 0.9] for x, y, w, h, area in stats[1:] if area > 100]


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    red_boxes.calls = 0
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def walkers(tmp_path_factory):
    def places(k):
        return [(2 * k, 20)] * (k < 140) + [(400 - 3 * k, 150)] * (40 < k < 120)

    return filmed(tmp_path_factory.mktemp("video") / "walkers.mp4", 180, places)


@pytest.mark.parametrize("options", [{}, {"refine": True}, {"lag": 0.3}])
def test_every_frame_gets_rows_from_a_fraction_of_the_calls(walkers, options):
    counter = Counter({"gate": Line([(160, 0), (160, 240)])})
    trackkit.track(
        walkers, detector=red_boxes, stride="auto", out="t.csv", zones=counter, **options
    )
    rows = read_tracks("t.csv")
    first = rows.of(1)
    assert red_boxes.calls < 180 / 3.5 and set(rows.ids) == {1, 2}
    assert first.frames[:133].tolist() == list(range(1, 134))
    np.testing.assert_allclose(first.xyxy[:, 0], 2 * first.frames, atol=2.5)
    assert (counter.count("gate").ins, counter.count("gate").outs) == (1, 1)
    with Path("t.csv").open() as file:
        measured = {row["frame"] for row in csv.DictReader(file) if row["interpolated"] == "0"}
    assert 15 < len(measured) <= red_boxes.calls


@pytest.mark.parametrize("seed", range(6))
def test_an_empty_scene_is_hardly_detected_and_a_brief_object_is_kept(seed):
    random = np.random.default_rng(seed)
    start, speed = random.integers(200, 400), [0, 5, 15][seed % 3]
    visit = range(start, start + 6)
    path = filmed("v.mp4", 600, lambda k: [(100 + speed * (k - start), 90)] * (k in visit))
    trackkit.track(path, detector=red_boxes, stride="auto", out="t.csv")
    rows = read_tracks("t.csv")
    assert red_boxes.calls < 600 / 25 and set(rows.ids) == {1}
    assert len(rows) >= 5 and set(rows.frames) <= set(visit)


def test_a_fast_object_brings_back_every_frame():
    path = filmed("v.mp4", 60, lambda k: [(16 * (k - 30), 90)] * (30 < k < 49))
    frames = list(trackkit.iter_tracks(path, detector=red_boxes, stride="auto"))
    assert all(frame.detections is not None for frame in frames[30:48])
    assert [frame.tracks.ids.tolist() for frame in frames[30:48]] == [[1]] * 18
    assert all(frame.image.shape == (240, 320, 3) for frame in frames)


def test_a_parked_object_has_rows_throughout():
    path = filmed("v.mp4", 300, lambda k: [(100, 90)])
    summary = trackkit.track(path, detector=red_boxes, stride="auto", lag=0.2, out="t.csv")
    assert (summary.tracks, summary.boxes) == (1, 300) and red_boxes.calls < 20


@pytest.mark.parametrize("stride", [4, "auto"])
def test_saved_detections_replay_without_the_option(walkers, stride):
    trackkit.track(walkers, detector=red_boxes, stride=stride, save_detections="d.csv", out="a.csv")
    trackkit.track(walkers, detections="d.csv", out="b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert (np.diff(read_detections("d.csv").xyxy[:, ::2]) > 0).all()
    with pytest.raises(InputError, match=f"saved with --stride {stride}"):
        trackkit.track(walkers, detections="d.csv", stride=3)


@pytest.mark.parametrize(
    "options",
    [{"lag": 0.5}, {"stride": "auto"}, {"stride": 3, "lag": 1}, {"stride": "auto", "tiles": 200}],
    ids=str,
)
def test_a_run_resumes_exactly_wherever_it_stops(walkers, options, monkeypatch):
    def run(name):
        files = {key: f"{name}-{key}.csv" for key in ("out", "events", "save_detections")}
        files |= {"checkpoint": f"{name}.npz", "render": f"{name}.mp4"}
        zones = Counter({"gate": Line([(160, 0), (160, 240)])})
        trackkit.track(walkers, detector=red_boxes, zones=zones, **files, **options)

    def stopping(job, moment, found):
        if moment.number in (2, 43, 44, 61, 100, 137):
            signal.raise_signal(signal.SIGINT)
        return track(job, moment, found)

    run("whole")
    track = CameraJob.track
    monkeypatch.setattr(CameraJob, "track", stopping)
    for _ in range(6):
        with pytest.raises(KeyboardInterrupt):
            run("broken")
    with pytest.raises(InputError, match="differed"):
        trackkit.track(walkers, detector=red_boxes, checkpoint="broken.npz", lag=2)
    run("broken")
    for key in ("out", "events", "save_detections"):
        assert Path(f"broken-{key}.csv").read_text() == Path(f"whole-{key}.csv").read_text()
    last = max(Path().glob("broken-from-*.mp4"), key=lambda path: int(path.stem[12:]))
    ours, theirs = ([image for _, image in open_source(p).frames] for p in (last, "whole.mp4"))
    assert len(ours) == 181 - int(last.stem[12:])
    assert np.array_equal(*(np.abs(red_boxes(each)) // 8 for each in (ours[0], theirs[-len(ours)])))


def test_only_the_frames_that_are_used_are_converted(walkers, monkeypatch):
    converted, pixels = [], video._pixels
    monkeypatch.setattr(video, "_pixels", lambda frame: converted.append(1) or pixels(frame))
    trackkit.track(walkers, detector=red_boxes, stride=10, out="t.txt")
    assert len(converted) <= 18 + 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--stride", "often"], "1 or more, or auto"),
        (["--lag", "-1"], "above 0"),
        (["--lag", "1", "--refine"], "cannot go with --refine"),
        (["--tiles"], "each image alone"),
    ],
)
def test_bad_options_are_refused(cli, walkers, flags, cause):
    status, _, said = cli("track", walkers, "--detector", "motion", "--out", "t.txt", *flags)
    assert status != 0 and cause in said and not Path("t.txt").exists()


def test_a_replay_takes_the_frames_that_were_saved_whatever_their_phase(walkers):
    rows = "".join(f"{k},{2 * k},20,20,40,0.9,3\n" for k in range(2, 60, 3))
    Path("d.csv").write_text("frame,left,top,width,height,score,stride\n" + rows)
    frames = trackkit.iter_tracks(walkers, detections="d.csv", lag=1)
    assert [f.number for f in frames if len(f.tracks)] == list(range(2, 60))
