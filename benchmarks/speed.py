"""Time `update` for our recipes and the installed peers, side by side in one run."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

from entrants import Entrant, entrant, everyone
from printing import print_header, print_row
from suites import Clip, available, crowd

SUITES = ["mot17", "mot20", "crowd20", "crowd200", "crowd2000"]


def one_pass(contender: Entrant, clips: list[Clip]) -> float:
    """Seconds spent in `update` over all the clips."""
    seconds = 0.0
    for clip in clips:
        update = contender.start(clip.fps)
        inputs = [contender.convert(rows) for rows in clip.detections]
        started = time.perf_counter()
        for detections in inputs:
            update(detections)
        seconds += time.perf_counter() - started
    return seconds


def microseconds(
    contenders: dict[str, Entrant], clips: list[Clip], passes: int
) -> dict[str, float]:
    """The best pass of each, a frame. Taking turns spreads the machine's noise over all alike."""
    times = defaultdict(list)
    for _ in range(passes):
        for name, contender in contenders.items():
            if sum(times[name]) < 3:  # the slow ones get fewer passes
                times[name].append(one_pass(contender, clips))
    frames = sum(len(clip.frames) for clip in clips)
    return {name: 1e6 * min(seconds) / frames for name, seconds in times.items()}


def plot(results: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    crowds = {int(suite[5:]): row for suite, row in results.items() if suite.startswith("crowd")}
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name in next(iter(crowds.values())):
        if name.endswith(("bytetrack", "ocsort", "adaptive")):
            style = "--" if ":" in name else "-"
            times = [row[name] for row in crowds.values()]
            label = name if ":" in name else f"trackkit:{name}"
            axes.loglog(list(crowds), times, style, marker="o", markersize=3, label=label)
    axes.set(xlabel="objects a frame (simulated)", ylabel="microseconds an update")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=SUITES, help="crowdN is N simulated people")
    parser.add_argument("--trackers", nargs="+", default=everyone())
    parser.add_argument("--passes", type=int, default=9)
    parser.add_argument("--plot", type=Path, help="write time against crowd size to this image")
    arguments = parser.parse_args()

    contenders = {name: entrant(name) for name in arguments.trackers}
    for contender in contenders.values():  # compile and import before the clock runs
        one_pass(contender, [crowd(5)])
    results = {
        suite: microseconds(contenders, clips, arguments.passes)
        for suite, clips in available(arguments.data, arguments.suites)
    }
    print_header("microseconds a frame", *results)
    for name in contenders:
        times = [row[name] for row in results.values()]
        print_row(name, *(f"{t:.1f}" if t < 100 else f"{t:,.0f}" for t in times))
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
