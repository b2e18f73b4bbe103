"""RTSP from a real server, which is stalled and killed."""

import signal
import threading
import time
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest
from servers import (
    PASSWORD,
    RtspServer,
    Sensor,
    number_of,
    publishing,
    read,
    self_signed,
    time_errors,
    until,
)

import trackkit
from trackkit import InputError
from trackkit.io import network, open_source

FPS, STALL = 20, 3.0


@contextmanager
def rtsp_camera(folder, certificate=None, **options):
    sensor = Sensor(FPS)
    with (
        RtspServer(folder, certificate) as server,
        publishing(server.url, "rtsp", sensor, rtsp_transport="tcp", **options),
    ):
        until(server.is_publishing)
        yield server, sensor


def freeze_server(server, sensor):
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(STALL)
    server.process.send_signal(signal.SIGCONT)


def pause_camera(server, sensor):
    sensor.pause(STALL)


def restart_server(server, sensor):
    server.kill()
    time.sleep(1)
    server.start()


@pytest.mark.parametrize(
    ("fault", "read_timeout"),
    [
        (freeze_server, 10),
        (freeze_server, 1),
        (pause_camera, 2.5),
        (restart_server, 10),
    ],
)
def test_times_stay_true_over_a_break(tmp_path, monkeypatch, caplog, capfd, fault, read_timeout):
    monkeypatch.setattr(network, "READ_TIMEOUT", read_timeout)
    with rtsp_camera(tmp_path, stamps_skip_pauses=True) as (server, sensor):
        source = open_source(server.url)
        stream = iter(source.frames)
        frames, end = read(islice(stream, 5)), sensor.now() + (STALL + 1) * FPS
        breaking = threading.Thread(target=fault, args=(server, sensor))
        breaking.start()
        while frames[-1][1] < end:
            frames += read(islice(stream, 10))
        breaking.join()
        stream.close()
    assert source.fps == FPS and time_errors(frames, FPS).max() < 0.75
    if read_timeout == 1 or fault is restart_server:
        assert "Reconnecting" in caplog.text
    elif fault is freeze_server:  # the frames came late, but all came
        assert set(np.diff([number for _, number in frames[4:]])) == {1}
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr())


def test_an_id_does_not_join_two_objects_across_a_stall(tmp_path):
    with rtsp_camera(tmp_path, stamps_skip_pauses=True) as (server, sensor):
        ids, pause = {True: [], False: []}, None
        options = {"detector": lambda image: [[0, 0, 40, 99, 0.9]], "tracker": "bytetrack"}
        for frame in trackkit.iter_tracks(server.url, **options):
            if frame.number == 5:
                pause = sensor.now()
                sensor.pause(STALL)
            is_after = pause is not None and number_of(frame.image) > pause + FPS
            ids[is_after] += frame.tracks.ids.tolist()
            if len(ids[True]) > 5:
                break
    assert (set(ids[False]), set(ids[True])) == ({1}, {2})


def test_capitals_tls_and_a_wrong_password(tmp_path, monkeypatch, cli):
    certificate = self_signed(tmp_path / "camera.pem")
    with rtsp_camera(tmp_path, certificate) as (server, _):
        assert open_source(server.url.replace("rtsp", "RTSP")).image_size() == (320, 240)
        status, printed, said = cli("track", server.url.replace("me:", "you:"))
        assert status == 1 and "401" in said and PASSWORD not in printed + said
        with pytest.raises(InputError, match="certificate is not trusted"):
            open_source(server.secure_url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert open_source(server.secure_url).image_size() == (320, 240)
