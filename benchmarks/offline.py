"""What refining is worth on each suite, and its time and memory on a simulated hour."""

import argparse
import resource
import time
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np
from printing import print_header, print_row
from suites import SUITES, Clip, available

import trackkit
from trackkit import Trajectories
from trackkit.linking.hindsight import Hindsight
from trackkit.recipes import adaptive
from trackkit.training.clips import pooled


def refined(clip: Clip, lag: float = inf, tracker: str | None = None) -> Trajectories:
    update, hindsight = trackkit.create_tracker(tracker, fps=clip.fps).update, Hindsight(lag)
    steps = enumerate(zip(clip.frames, map(update, clip.detections), strict=True))
    late = [
        each for k, (frame, tracks) in steps for each in hindsight.add(frame, k / clip.fps, tracks)
    ]
    return Trajectories.from_tracks((r.number, r.tracks) for r in chain(late, hindsight.finish()))


def simulated_hour(people: int = 50, frames: int = 108_000) -> Trajectories:
    """Walkers who each stay 20 s, and whose IDs break twice."""
    random = np.random.default_rng(0)
    numbers, seats = np.divmod(np.arange(people * frames), people)
    visits, ages = np.divmod(numbers + 12 * seats, 600)
    walkers = visits * people + seats
    starts = random.uniform(0, 1500, (walkers.max() + 1, 2))
    speeds = random.normal(0, 1, (walkers.max() + 1, 2))
    xyxy = np.tile(starts[walkers] + speeds[walkers] * ages[:, None], 2) + np.array([0, 0, 40, 100])
    xyxy += random.normal(0, 1, xyxy.shape)
    ids = 3 * walkers + ages // 200
    return Trajectories(numbers + 1, ids, xyxy, np.ones(len(ids)), 0 * ids)[ages % 200 > 3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=list(SUITES), choices=SUITES)
    parser.add_argument("--hour", action="store_true", help="time the simulated hour instead")
    arguments = parser.parse_args()
    if arguments.hour:
        rows = simulated_hour()
        started = time.perf_counter()
        result = trackkit.refine(rows, fps=30)
        seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print_header("boxes", "tracks", "seconds", "peak GB")
        print_row(f"{len(result):,}", f"{result.ids.max():,}", seconds, peak)
        return
    print_header(
        "suite", "HOTA online", "with `--lag 1`", "refined", "MOTA refined", "IDF1 refined"
    )
    table = []
    for name, clips in available(arguments.data, arguments.suites):
        online = pooled(clip.score(clip.track(adaptive())) for clip in clips)
        offline = pooled(clip.score(refined(clip)) for clip in clips)
        lagged = pooled(clip.score(refined(clip, lag=1)) for clip in clips)
        table.append(
            [online["HOTA"], lagged["HOTA"], *(offline[k] for k in ("HOTA", "MOTA", "IDF1"))]
        )
        print_row(name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))


if __name__ == "__main__":
    main()
