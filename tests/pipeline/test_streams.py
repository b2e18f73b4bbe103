"""Stops, kills and resuming."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from scenes import moving_square, square_video
from servers import PASSWORD, camera, until

import trackkit
from trackkit import InputError
from trackkit.counting import Counter, Zone
from trackkit.io import open_source, read_tracks

SQUARES = list(moving_square(70))


def square(number):
    return SQUARES[number % len(SQUARES)]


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
        with camera(draw=square) as first:
            files = "--out", out, "--render", "t.mp4", "--checkpoint", "state.npz"
            process = stack.enter_context(
                running("track", first.url, "--detector", "motion", *files, folder=tmp_path)
            )
            until(lambda: rows_in(out) > 10)
        time.sleep(1)
        before = rows_in(out)
        with camera(port=first.port, draw=square):
            until(lambda: rows_in(out) > before + 10)
            process.send_signal(stop)
            _, said = process.communicate(timeout=60)
    times = [json.loads(line)["time"] for line in out.read_text().splitlines()]
    assert process.returncode == 0 and "Reconnecting" in said and PASSWORD not in said
    assert times == sorted(times) and max(np.diff(times)) > 0.9
    assert len(list(open_source(tmp_path / "t.mp4").frames)) >= len(set(times)) > 5
    assert not any(PASSWORD.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert PASSWORD not in str(np.load(tmp_path / "state.npz")["header"])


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
    square_video(tmp_path / "v.mp4", 70)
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
            square_video(tmp_path / "v.mp4"),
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

    first, second = (
        square_video(tmp_path / "a" / "cam.mp4"),
        square_video(tmp_path / "b" / "cam.mp4", 41),
    )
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
    with camera(draw=square) as server, pytest.raises(InputError, match="Gave up"):

        def cutting(image):
            if next(calls) == 5:
                server.unplug()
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
