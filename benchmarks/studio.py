"""How long the studio takes to open, seek, count and edit, on an hour of simulated tracks."""

import argparse
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import av
import numpy as np
from printing import print_header, print_row

from trackkit import Trajectories

FPS, SIZE, LIFE = 30, (1920, 1080), 600  # an object stays for so many frames


def looped(source: Path, out: Path, frames: int) -> None:
    """A long video from a short one's packets."""
    with av.open(str(source)) as short, av.open(str(out), "w") as long:
        video = short.streams.video[0]
        stream, packets = long.add_stream_from_template(video), list(short.demux(video))[:-1]
        tick = round(1 / (video.time_base * video.average_rate))
        stamps = [(packet.pts // tick, packet.dts // tick) for packet in packets]
        for turn in range(-(-frames // len(packets))):
            for packet, (pts, dts) in zip(packets, stamps, strict=True):
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = pts + turn * len(packets), dts + turn * len(packets)
                copy.time_base, copy.is_keyframe = Fraction(1, FPS), packet.is_keyframe
                copy.stream = stream
                long.mux(copy)


def tracks(frames: int, at_once: int) -> Trajectories:
    numbers, lanes = np.arange(frames).repeat(at_once), np.tile(np.arange(at_once), frames)
    turn, age = np.divmod(numbers + lanes * LIFE // at_once, LIFE)
    ids = turn * at_once + lanes + 1
    start, end = np.random.default_rng(0).uniform(0, SIZE, (2, ids.max() + 1, 2))[:, ids]
    feet = start + (end - start) * age[:, None] / LIFE
    return Trajectories(numbers + 1, ids, np.tile(feet, 2) + np.array([-25, -130, 25, 0]))


def row(folder: Path, frames: int) -> list[float]:
    command = [sys.executable, "-m", "trackkit", "studio", "long.mp4", "--tracks", "tracks.csv"]
    started = time.perf_counter()
    with ExitStack() as stack:
        studio = subprocess.Popen([*command, "--no-browser"], cwd=folder, stdout=subprocess.PIPE)
        stack.enter_context(studio), stack.callback(studio.terminate)
        link = studio.stdout.readline().decode().strip()

        def seconds(path: str, **values) -> float:
            before, posts = time.perf_counter(), "/" in path
            urlopen(link + path, json.dumps(values).encode() if posts else None).read()
            return time.perf_counter() - before

        seconds("state"), seconds("image?surface=0&frame=1")
        opening = time.perf_counter() - started
        paths = seconds("tracks/paths", surface=0)
        seeks = [
            seconds(f"image?surface=0&frame={k}") + seconds("tracks/at", surface=0, frame=k)
            for k in np.random.default_rng(0).integers(1, frames, 20).tolist()
        ]
        corners = [[500, 300], [1200, 300], [1200, 800], [500, 800]]
        seconds("zones/add", kind="zone", surface=0, pixels=corners)
        first = seconds("zones/counts")
        seconds("zones/move", name="zone 1", surface=0, pixels=[[400, 200], 1, 2, 3])
        again, doubts = seconds("zones/counts"), seconds("tracks/doubts")
        edit, saving = (
            seconds("tracks/merge", kept=1, other=50),
            seconds("tracks/save", replace=True),
        )
    return [opening, paths, np.median(seeks), max(seeks), first, again, doubts, edit, saving]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MOT17/MOT17-09/video.mp4")
    source = parser.parse_args().data / "MOT17/MOT17-09/video.mp4"
    print_header(
        "minutes", "rows", "open", "paths", "seek", "worst seek", "first count", "recount",
        "doubts", "edit", "save",
    )  # fmt: skip
    for minutes, at_once in (6, 10), (60, 10), (60, 50):
        with TemporaryDirectory() as folder:
            frames = minutes * 60 * FPS
            looped(source, Path(folder, "long.mp4"), frames)
            tracks(frames, at_once).save(Path(folder, "tracks.csv"), FPS)
            print_row(minutes, f"{frames * at_once:,}", *row(Path(folder), frames))
