"""Seconds for each feature, in Python and as a command, at three simulated sizes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from offline import simulated_hour
from printing import print_header, print_row, seconds

import trackkit
from trackkit.counting import Counter, Line, Zone
from trackkit.drawing import Annotator
from trackkit.io import read_tracks
from trackkit.pipeline.demo import render_site
from trackkit.simulation.site import boxes_of, camera_at

SIZES = (10_000, 100_000, 1_000_000)  # boxes, of 50 people in view
SHAPES = {"line": Line([[700, 0], [700, 1500]]), "zone": Zone([[0, 0], [700, 0], [0, 700]])}


def command(*arguments) -> None:
    subprocess.run(
        [sys.executable, "-m", "trackkit", *map(str, arguments)], check=True, capture_output=True
    )


def jobs(boxes: int, folder: Path) -> dict:
    rows, file, out = simulated_hour(frames=boxes // 49), folder / "in.txt", folder / "out.txt"
    rows.save(file)
    frames = list(rows.by_frame(range(1, rows.frames[-1] + 1), 30))
    camera = camera_at(0, 0, (10, 0))
    counter, annotate, image = Counter(SHAPES), Annotator(), np.zeros((1080, 1920, 3), np.uint8)
    people = boxes_of(camera, np.random.default_rng(0).uniform((7, -2), (16, 2), (boxes, 2)))
    render_site(folder, cameras=3, people=10, frames=boxes // 300, size=(320, 180))
    rig = folder / "rig.toml"
    return {
        "write": lambda: rows.save(out),
        "read": lambda: read_tracks(file),
        "track a file": lambda: trackkit.track(detections=file, out=out),
        "`trackkit track`": lambda: command("track", "--detections", file, "--out", out),
        "evaluate": lambda: trackkit.evaluate(file, out),
        "`trackkit eval`": lambda: command("eval", file, out),
        "refine": lambda: trackkit.refine(rows, 30),
        "`trackkit refine`": lambda: command("refine", file, "--fps", 30, "--out", out),
        "count at a line and a zone": lambda: [counter.update(tracks) for tracks in frames],
        "draw a tenth of them at 1080p": lambda: [
            len(annotate(image, t)) for t in frames[: len(frames) // 10]
        ],
        "self-calibrate": lambda: trackkit.self_calibrate(people, camera.image_size),
        "track a tenth of them in 3 videos": lambda: trackkit.track_site(rig, out=folder / "g.csv"),
        "`trackkit multicam` on those": lambda: command("multicam", rig, "--out", folder / "g.csv"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MOT17 somewhere in it")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        _, *columns = [  # the first is to warm up
            {name: seconds(job) for name, job in jobs(size, Path(scratch)).items()}
            for size in (SIZES[0], *SIZES)
        ]
    print_header("seconds", *(f"{size:,} boxes" for size in SIZES))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))
    script = [
        sys.executable,
        Path(__file__).with_name("mot17.py"),
        data,
        "--trackers",
        "adaptive",
        "--suites",
        "mot17",
    ]
    taken = seconds(lambda: subprocess.run(script, check=True, capture_output=True))
    print(f"\nThe mot17 suite takes {taken:.1f} s from files to table, start-up included.")
