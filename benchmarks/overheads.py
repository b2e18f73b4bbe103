"""Start-up time, memory in a very large crowd, and what composing a tracker costs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from entrants import ours
from printing import print_header, print_row
from speed import microseconds
from suites import SUITES

from trackkit import Recipe
from trackkit.parts import Function, IoU, Kalman, ScoreDifference, Stage

FIRST_UPDATE = """
import time
started = time.perf_counter()
import trackkit
trackkit.create_tracker().update([[0, 0, 40, 100, 0.9]])
print(time.perf_counter() - started)
"""
CROWD_MEMORY = """
import resource, trackkit
from suites import crowd
tracker = trackkit.create_tracker()
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for detections in crowd(20_000, frames=40).detections:
    tracker.update(detections)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""


def in_new_process(code: str, cache: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent, env=environment))


def score_difference(tracks, detections):
    return np.abs(tracks.scores[:, None] - detections.scores)


def composition_times(data: Path) -> dict[str, float]:
    def recipe(term):
        stages = [
            Stage(IoU(min_iou=0.1) + 0.5 * term, min_score=0.6, max_cost=0.9),
            Stage(IoU(buffer=0.2), tracks="active", min_score=0.1, max_cost=0.5),
        ]
        return ours(Recipe(motion=Kalman("xywh"), stages=stages))

    contenders = {
        "the bytetrack recipe": ours("bytetrack"),
        "a mix of built-in parts": recipe(ScoreDifference()),
        "the same with one term in Python": recipe(Function(score_difference)),
    }
    return microseconds(contenders, SUITES["mot17"].load(data), passes=9)


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "trackkit", "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MOT17 somewhere in it")
    data = parser.parse_args().data
    print_header("what", "measured")
    with tempfile.TemporaryDirectory() as cache:
        print_row("import and first update, compiling, s", in_new_process(FIRST_UPDATE, cache))
        print_row("the same, cached, s", min(in_new_process(FIRST_UPDATE, cache) for _ in range(5)))
        print_row("20,000 objects, MB above the imports", in_new_process(CROWD_MEMORY, cache))
    print_row("`trackkit --help`, s", min(help_seconds() for _ in range(5)))
    for name, taken in composition_times(data).items():
        print_row(f"mot17, {name}, microseconds a frame", taken)


if __name__ == "__main__":
    main()
