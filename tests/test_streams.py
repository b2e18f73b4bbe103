"""Live sources on loopback, stops, kills and resuming."""

import base64
import json
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import numpy as np
import pytest
from test_pipeline import film, moving_square

import trackkit
from trackkit import InputError
from trackkit.counting import Counter, Zone
from trackkit.errors import without_secrets
from trackkit.io import live, open_source, read_tracks
from trackkit.pipeline.courtyard import camera_at

PASSWORD = "hunter2"


class Camera(BaseHTTPRequestHandler):
    """Serves MPEG-TS at 20 fps to those who know the password, until the server is cut."""

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:hunter2").decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return self.end_headers()
        self.send_response(200)
        if self.server.file:
            self.send_header("Content-Length", len(self.server.file))
        self.end_headers()
        with suppress(OSError, av.FFmpegError):
            return self.wfile.write(self.server.file) if self.server.file else self.stream()

    def stream(self):
        with av.open(self.wfile, "w", "mpegts", container_options={"flush_packets": "1"}) as muxer:
            stream = muxer.add_stream(
                "libx264", 20, {"tune": "zerolatency", "g": "5"}, width=320, height=240
            )
            for k, image in enumerate(list(moving_square(70)) * 100):
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                frame.pts = k
                muxer.mux(stream.encode(frame))
                if self.server.cut.wait(0.05):
                    break

    def log_message(self, *_):
        pass


@contextmanager
def serving(port=0, file=None):
    with ThreadingHTTPServer(("127.0.0.1", port), Camera) as server:
        server.cut, server.file, server.port = threading.Event(), file, server.server_address[1]
        server.url = f"http://me:{PASSWORD}@127.0.0.1:{server.port}/{PASSWORD}?key={PASSWORD}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.cut.set()
            server.shutdown()


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(*arguments, folder):
    command = [sys.executable, "-m", "trackkit", *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def rows_in(path):
    return path.read_text().count("\n") if path.exists() else 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stream_is_cut_restarted_and_stopped(tmp_path, stop):
    out = tmp_path / "t.jsonl"
    with ExitStack() as stack:
        with serving() as first:
            files = "--out", out, "--render", "t.mp4", "--checkpoint", "state.npz"
            process = stack.enter_context(
                running("track", first.url, "--detector", "motion", *files, folder=tmp_path)
            )
            until(lambda: rows_in(out) > 10)
        time.sleep(1)
        before = rows_in(out)
        with serving(first.port):
            until(lambda: rows_in(out) > before + 10)
            process.send_signal(stop)
            _, said = process.communicate(timeout=60)
    times = [json.loads(line)["time"] for line in out.read_text().splitlines()]
    assert process.returncode == 0 and "Reconnecting" in said and PASSWORD not in said
    assert times == sorted(times) and max(np.diff(times)) > 0.9
    assert len(list(open_source(tmp_path / "t.mp4").frames)) > 20
    assert not any(PASSWORD.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert PASSWORD not in str(np.load(tmp_path / "state.npz")["header"])


def test_a_slow_detector_gets_fresh_frames():
    def slow(image):
        time.sleep(0.3)
        return []

    with serving() as server:
        times = [frame.time for frame in islice(trackkit.iter_tracks(server.url, detector=slow), 5)]
    assert times[-1] > 0.8  # the first five frames end at 0.2 s


def test_a_stream_that_stays_away_ends_the_run_and_keeps_the_rows(tmp_path):
    with serving() as server, pytest.raises(InputError, match="Gave up") as caught:

        def cutting(image):
            server.cut.set()
            server.file = b"gone"
            return [[0, 0, 9, 9, 0.9]]

        trackkit.track(server.url, detector=cutting, out=tmp_path / "t.txt", patience=0.2)
    assert len(read_tracks(tmp_path / "t.txt")) > 0 and PASSWORD not in str(caught.value)


def test_refusals_and_silence_hide_the_password(cli, monkeypatch):
    monkeypatch.setattr(live, "TIMEOUT", 0.3)
    with serving() as server, socket.create_server(("127.0.0.1", 0)) as silent:
        wrong = server.url.replace("me:", "you:")
        quiet = f"rtsp://me:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/1"
        for url in (wrong, quiet):
            status, _, said = cli("track", url, "--detector", "motion")
            assert status == 1 and "Cannot open" in said and PASSWORD not in said
        with pytest.raises(InputError) as caught:
            open_source(wrong)
    assert (
        PASSWORD not in "".join(traceback.format_exception(caught.value))
        and not caught.value.__context__
    )


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://a:p@ss/w#rd@cam/1",
        "rtsp:/a:p@ss@cam",
        "http://cam/a?user=a&pwd=p@ss",
        "a:p@ss@cam/1",
    ],
)
def test_secrets_are_blanked(url):
    assert "ss" not in without_secrets(f"No {url}.") and "ss" not in live.name_of(
        "rtsp://" + url.split(":/")[-1].lstrip("/")
    )


@pytest.mark.parametrize(
    "command",
    [
        ["eval", "a", "b"],
        ["track", "a.mp4"],
        ["track", "--fps"],
        ["refine", "--fps", 1, "--out", "o"],
    ],
)
def test_a_url_in_the_wrong_place_is_not_echoed(cli, command):
    status, printed, said = cli(*command, f"rtsp://me:{PASSWORD}@127.0.0.1:9/1")
    assert status and said and PASSWORD not in said + printed


def test_a_recording_behind_a_url_loses_no_frames(tmp_path):
    with serving(file=film(tmp_path / "a.mkv").read_bytes()) as server:
        assert trackkit.track(server.url, detector="motion").frames == 40


def test_a_camera_by_its_index(monkeypatch):
    class Capture:
        def __init__(self, index):
            self.isOpened, self.release = lambda: index == 1, lambda: None

        def read(self):
            time.sleep(0.02)
            return True, np.zeros((24, 32, 3), np.uint8)

    monkeypatch.setattr(live.cv2, "VideoCapture", Capture)
    frames = islice(trackkit.iter_tracks(1, detector=lambda image: [[1, 1, 9, 9, 0.9]]), 3)
    assert [(f.number, f.image.shape, *f.tracks.ids) for f in frames] == [
        (k, (24, 32, 3), 1) for k in (1, 2, 3)
    ]
    with pytest.raises(InputError, match="Cannot open camera 0"):
        open_source("0")


def test_a_live_rig_goes_on_without_a_camera_and_takes_it_back(tmp_path):
    camera_at(0, 0, (5, 0), (320, 240)).save(tmp_path / "c.toml")

    def wait_for(names):
        assert any(set(step.images) == names for step in islice(steps, 400))

    with serving() as steady:
        with serving() as flaky:
            entries = (
                f'[cameras.{k}]\nsource = "{s.url}"\ncalibration = "c.toml"\n'
                for k, s in (("a", steady), ("b", flaky))
            )
            (tmp_path / "rig.toml").write_text("".join(entries))
            steps = trackkit.iter_site(tmp_path / "rig.toml", detector=lambda image: [])
            wait_for({"a", "b"})
        assert [set(step.images) for step in islice(steps, 20)][-10:] == [{"a"}] * 10
        with serving(flaky.port):
            wait_for({"a", "b"})
            steps.close()


SLOW_RUN = """
import sys, time, trackkit
from trackkit.detectors import MotionDetector
from trackkit.pipeline import resuming
resuming.SECONDS = 0.1
class Slow(MotionDetector):
    def detect(self, images):
        time.sleep(float(sys.argv[1]))
        return super().detect(images)
trackkit.track("../v.mp4", detector=Slow(), out="t.csv", render="t.mp4", zones="../z.toml",
               counts="c.csv", events="e.csv", checkpoint="state.npz")
"""


def test_after_a_kill_a_run_resumes_with_the_same_ids_and_counts(tmp_path):
    film(tmp_path / "v.mp4", 70)
    (tmp_path / "z.toml").write_text(
        "[lines.a]\npoints = [[60, 0], [60, 240]]\n"
        "[zones.b]\npoints = [[90, 0], [220, 0], [150, 900]]"
    )
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir(), broken.mkdir()
    subprocess.run([sys.executable, "-c", SLOW_RUN, "0"], cwd=whole, check=True)
    with subprocess.Popen([sys.executable, "-c", SLOW_RUN, "0.05"], cwd=broken) as process:
        until(lambda: rows_in(broken / "e.csv") > 2)
        process.kill()
    with pytest.raises(InputError, match=r"whose .* differed"):
        trackkit.track(tmp_path / "v.mp4", detector="motion", checkpoint=broken / "state.npz")
    subprocess.run([sys.executable, "-c", SLOW_RUN, "0"], cwd=broken, check=True)
    for name in ("t.csv", "c.csv", "e.csv"):
        assert (broken / name).read_text() == (whole / name).read_text()
    assert rows_in(whole / "e.csv") == 4 and not (broken / "state.npz").exists()
    assert len(list(broken.glob("t-from-*.mp4"))) == 1


@pytest.mark.parametrize("refine", [False, True])
def test_ctrl_c_keeps_what_is_done_and_spares_earlier_files(tmp_path, refine):
    calls = iter(range(99))

    def detector(image):
        if next(calls) == 15:
            signal.raise_signal(signal.SIGINT)
        return [[0, 0, 9, 9, 0.9]]

    (tmp_path / "t.txt").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        trackkit.track(
            film(tmp_path / "v.mp4"),
            detector=detector,
            refine=refine,
            out=tmp_path / "t.txt",
            render=tmp_path / "t.mp4",
        )
    assert (tmp_path / "t.txt").read_text() == "earlier"
    assert (
        len(read_tracks(tmp_path / "t.partial.txt"))
        == len(list(open_source(tmp_path / "t.mp4").frames))
        == 16
    )


def test_a_checkpoint_is_for_one_video_and_one_output(tmp_path):
    def interrupting(image):
        signal.raise_signal(signal.SIGINT)
        return []

    first, second = film(tmp_path / "a" / "cam.mp4"), film(tmp_path / "b" / "cam.mp4", 41)
    options = {
        "detector": interrupting,
        "checkpoint": tmp_path / "k.npz",
        "out": tmp_path / "t.csv",
    }
    with pytest.raises(KeyboardInterrupt):
        trackkit.track(first, **options)
    for source, change, cause in (
        (second, {}, "source"),
        (first, {"out": tmp_path / "a" / "t.csv"}, "out"),
        (first, {"detector": "motion"}, "detector"),
    ):
        with pytest.raises(InputError, match=f"whose {cause} differed"):
            trackkit.track(source, **options | change)


def test_a_live_run_spares_the_last_log_and_keeps_its_totals(tmp_path):
    (tmp_path / "t.txt").write_text("yesterday")
    zones, calls = Counter({"all": Zone([[0, 0], [99, 0], [0, 99]])}), iter(range(10**6))
    with serving() as server, pytest.raises(InputError, match="Gave up"):

        def cutting(image):
            if next(calls) == 5:
                server.file = b"gone"
                server.cut.set()
            return [[0, 0, 9, 9, 0.9]]

        trackkit.track(
            server.url,
            detector=cutting,
            out=tmp_path / "t.txt",
            zones=zones,
            counts=tmp_path / "c.csv",
            patience=0.2,
        )
    assert (tmp_path / "t.1.txt").read_text() == "yesterday" and "all,zone,all,1,0" in (
        tmp_path / "c.csv"
    ).read_text()
