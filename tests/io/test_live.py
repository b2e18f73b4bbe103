"""Live sources on loopback: their times, and which frames are kept."""

import socket
import threading
import time
import traceback
from itertools import islice

import cv2
import numpy as np
import pytest
from servers import (
    PASSWORD,
    Sensor,
    camera,
    files_in,
    h264_camera,
    mjpeg_camera,
    number_of,
    publishing,
    read,
    recording,
    self_signed,
    serving,
    time_errors,
    until,
)

import trackkit
from trackkit import InputError
from trackkit.core.errors import without_secrets
from trackkit.io import live, network, open_source, read_tracks
from trackkit.io.urls import name_of
from trackkit.simulation.site import camera_at


@pytest.mark.parametrize(
    ("kind", "options"),
    [(mjpeg_camera, {}), (mjpeg_camera, {"multipart": False}), (h264_camera, {"format": "h264"})],
)
def test_a_stream_without_timestamps_is_timed_by_arrival(kind, options):
    with camera(kind, fps=5, **options) as server:
        source = open_source(server.url)
        time.sleep(0.5)  # a detector is loading
        frames = read(islice(source.frames, 7))
    assert source.fps == pytest.approx(5, rel=0.3) and time_errors(frames, 5).max() < 0.5


def test_reordered_frames_keep_their_timestamps():
    with camera(coding={"tune": "psnr", "bf": "2", "x264-params": "b-adapt=0"}) as server:
        source = open_source(server.url)
        frames = read(islice(source.frames, 20))
    assert source.fps == 20 and time_errors(frames, 20).max() < 0.002


def test_fragmented_mp4_is_live():
    with camera(format="mp4", movflags="frag_keyframe+empty_moov") as server:
        assert open_source(server.url).live


def test_joining_3_seconds_before_a_keyframe(tmp_path):
    data = recording(tmp_path / "a.ts", length=200, gop=80).read_bytes()
    size = len(data) // 188 // 200 * 188  # about a frame

    def respond(handler):
        handler.begin()
        for start in range(20 * size, len(data), size):
            handler.wfile.write(data[start : start + size])
            time.sleep(0.05)

    with serving(respond) as server:
        source = open_source(server.url)
        assert source.live and read(islice(source.frames, 1))[0][1] in range(80, 100)


def test_a_stream_that_never_has_a_keyframe(monkeypatch):
    monkeypatch.setattr(live, "KEYFRAME_TIMEOUT", 0.2)

    def without_the_first_frame(sensor):
        def respond(handler):
            write, writes = handler.wfile.write, iter(range(10**6))
            handler.wfile.write = lambda data: len(data) if next(writes) == 1 else write(data)
            h264_camera(sensor, gop=10**4)(handler)

        return respond

    with camera(without_the_first_frame) as server, pytest.raises(InputError, match="no frames"):
        open_source(server.url)


@pytest.mark.parametrize("is_secure", [False, True])
def test_live_hls_loses_no_frames_and_ends_with_its_playlist(tmp_path, monkeypatch, is_secure):
    certificate = self_signed(tmp_path / "a.pem") if is_secure else None
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate or ""))
    sensor, playlist, frames = Sensor(40), tmp_path / "a.m3u8", []
    with (
        publishing(str(playlist), "hls", sensor, hls_time="1"),
        serving(files_in(tmp_path), certificate=certificate) as server,
    ):
        until(playlist.exists)
        source = open_source(f"{server.root}/a.m3u8")
        for seconds, image in source.frames:
            frames.append((seconds, number_of(image)))
            time.sleep(0.01)  # a segment takes longer than a frame may be overdue
            if len(frames) == 90:
                sensor.stopped.set()
    assert source.live and source.fps == 40 and len(frames) >= 90
    assert set(np.diff([number for _, number in frames])) == {1}
    assert time_errors(frames, 40).max() < 0.002


def test_a_playlist_that_stands_still_is_not_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "HLS_READ_TIMEOUT", 0.5)
    playlist, numbers = recording(tmp_path / "a.m3u8", hls_time="1"), []
    playlist.write_text(playlist.read_text().replace("#EXT-X-ENDLIST", ""))
    with serving(files_in(tmp_path)) as server, pytest.raises(InputError, match="Gave up"):
        frames = open_source(f"{server.root}/a.m3u8", 0.2).frames
        numbers.extend(number_of(image) for _, image in frames)
    assert len(numbers) > 15 and numbers == sorted(set(numbers))


def test_a_slow_detector_gets_fresh_frames():
    with camera(fps=60) as server:
        for _, image in islice(open_source(server.url).frames, 3):
            age = (server.sensor.now() - number_of(image)) / 60
            time.sleep(1.2)  # longer than the buffer lasts
    assert age < 1


def test_a_stream_that_is_never_read_is_closed():
    before = set(threading.enumerate())
    with camera() as server:
        source = open_source(server.url)
        (reader,) = (t for t in set(threading.enumerate()) - before if t.name == "trackkit-stream")
        del source
        reader.join(30)
        assert not reader.is_alive()


def test_a_stream_that_stays_away_ends_the_run_and_keeps_the_rows(tmp_path):
    with camera() as server, pytest.raises(InputError, match="Gave up") as caught:

        def cutting(image):
            server.unplug()
            return [[0, 0, 9, 9, 0.9]]

        trackkit.track(server.url, detector=cutting, out=tmp_path / "t.txt", patience=0.2)
    assert len(read_tracks(tmp_path / "t.txt")) > 0 and PASSWORD not in str(caught.value)


def test_refusals_and_silence_hide_the_password(cli, monkeypatch):
    monkeypatch.setattr(network, "OPEN_TIMEOUT", 0.3)
    with camera() as server, socket.create_server(("127.0.0.1", 0)) as silent:
        wrong = server.url.replace("me:", "you:")
        quiet = f"rtsp://me:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/1"
        for url in (wrong, quiet, quiet.replace("rtsp", "srt")):
            status, _, said = cli("track", url, "--detector", "motion")
            assert status == 1 and "Cannot open" in said and PASSWORD not in said
        assert "a URL starts with rtsp" in said
        with pytest.raises(InputError) as caught:
            open_source(wrong)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert not caught.value.__context__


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
    assert "ss" not in without_secrets(f"No {url}.") and "ss" not in name_of(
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


def test_a_camera_by_its_index(monkeypatch):
    class Capture:
        def __init__(self, index):
            self.isOpened, self.release = lambda: index == 1, lambda: None

        def read(self):
            time.sleep(0.02)
            return True, np.zeros((24, 32, 3), np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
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

    with camera() as steady:
        with camera() as flaky:
            entries = (
                f'[cameras.{k}]\nsource = "{s.url}"\ncalibration = "c.toml"\n'
                for k, s in (("a", steady), ("b", flaky))
            )
            (tmp_path / "rig.toml").write_text("".join(entries))
            steps = trackkit.iter_site(tmp_path / "rig.toml", detector=lambda image: [])
            wait_for({"a", "b"})
        assert [set(step.images) for step in islice(steps, 20)][-10:] == [{"a"}] * 10
        with camera(port=flaky.port):
            wait_for({"a", "b"})
            steps.close()
