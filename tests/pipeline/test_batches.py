import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from scenes import square_video
from servers import until

import trackkit
from trackkit import InputError
from trackkit.pipeline.workers import Processes, executor_for


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [square_video(tmp_path / "in" / f"clip {k}.mp4", 20 + k) for k in range(4)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_bad_file_fails_alone_and_finished_ones_are_skipped(cli, clips, tmp_path):
    clips[1].write_text("junk")
    command = "track", "in/*.mp4", "--detector", "motion", "--out", "out", "--workers", 2
    status, _, said = cli(*command)
    assert (
        status == 1
        and "clip 1.mp4 is not a video" in said
        and "3 tracked, 0 done before, 1 failed" in said
    )
    square_video(clips[1])
    assert "1 tracked, 3 done before, 0 failed" in cli(*command)[2]
    trackkit.track(clips[2], detector="motion", out="alone.txt")
    assert contents(tmp_path / "out")["clip 2.txt"] == (tmp_path / "alone.txt").read_bytes() != b""


def test_changed_options_and_sources_are_not_skipped(clips):
    def done(**options):
        return len(
            trackkit.track_many(clips, "out", detector="motion", executor=threads, **options).done
        )

    with ThreadPoolExecutor(2) as threads:
        assert [done(), done(), done(tracker="sort")] == [4, 0, 4]
        square_video(clips[0], 30)
        assert [done(tracker="sort"), done(tracker="sort", render="films")] == [1, 4]


def test_clashing_names_get_their_folders(tmp_path):
    clips = [square_video(tmp_path / day / "door.mp4", 5) for day in ("monday", "tuesday")]
    with ThreadPoolExecutor(1) as threads:
        trackkit.track_many(
            clips, tmp_path / "out", format="csv", detector="motion", executor=threads
        )
    assert sorted(contents(tmp_path / "out")) == ["monday-door.mp4.csv", "tuesday-door.mp4.csv"]


def test_sources_are_never_overwritten(clips):
    with pytest.raises(InputError, match="overwrite a source"):
        trackkit.track_many(clips, "out", render="in")
    with pytest.raises(InputError, match="Nothing matches"):
        trackkit.track_many("in/*.avi", "out")


def test_a_crashed_process_takes_no_other_job_with_it():
    with Processes(1) as pool:
        futures = [pool.submit(os._exit, 1), pool.submit(abs, -2)]
    assert futures[0].exception() and futures[1].result() == 2


def test_dask_gives_the_serial_files_when_a_worker_is_killed(extra, cli, clips, tmp_path):
    extra("distributed")
    square_video(clips[0], 600)
    with ExitStack() as stack:

        def start(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--scheduler-file",
                "s.json",
            ]
            quiet = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            process = stack.enter_context(
                subprocess.Popen([*command, *quiet], stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        until(lambda: (tmp_path / "s.json").exists() and (tmp_path / "s.json").stat().st_size)
        address = json.loads((tmp_path / "s.json").read_text())["address"]
        doomed = start("worker", "--no-nanny", "--nthreads", "1")
        with executor_for(scheduler=address) as cluster, ThreadPoolExecutor(1) as waiter:
            run = waiter.submit(
                trackkit.track_many, clips, "dask", detector="motion", executor=cluster
            )
            until(lambda: any(tmp_path.glob("dask/.clip 0.*")))
            doomed.kill()
            start("worker", "--no-nanny", "--nthreads", "1")
            assert len(run.result(120).done) == 4
        assert (
            "4 tracked"
            in cli(
                "track", *clips, "--detector", "motion", "--out", "again", "--scheduler", address
            )[2]
        )
    for clip in clips:
        trackkit.track(clip, detector="motion", out=f"serial/{clip.stem}.txt")
    assert (
        contents(tmp_path / "dask") == contents(tmp_path / "again") == contents(tmp_path / "serial")
    )


def test_another_videos_results_are_not_replaced_nor_stale_ones_kept(tmp_path):
    monday, tuesday = (
        square_video(tmp_path / "mon" / "door.mp4", 5),
        square_video(tmp_path / "tue" / "door.mp4", 6),
    )
    with ThreadPoolExecutor(1) as threads:
        run = partial(trackkit.track_many, out=tmp_path / "out", executor=threads)
        assert (
            run([monday], detector=lambda _: []).done and run([monday], detector=lambda _: []).done
        )
        assert "holds the results of" in run([tuesday], detector="motion").failed[tuesday]
