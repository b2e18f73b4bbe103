"""The time and memory that `trackkit count` takes, with every output."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from printing import print_header, print_row

ZONES = """
[lines.a]
points = [[700, -500], [700, 2500]]
[lines.b]
points = [[-500, 800], [2500, 800]]
[zones.c]
points = [[200, 200], [900, 200], [900, 700], [200, 700]]
"""
WRITE = "import offline, sys; offline.simulated_hour(50, int(sys.argv[1])).save(sys.argv[2], 30)"


def measured(*arguments: object) -> tuple[float, int]:
    """Seconds and peak MB of a process."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, cwd=Path(__file__).parent, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_header("simulated minutes, 50 in view", "rows", "seconds", "peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "zones.toml").write_text(ZONES)
        files = [f"--{k}={folder / k}.csv" for k in ("counts", "events", "movements", "objects")]
        files += [f"--report={folder}/study.html", f"--zones={folder}/zones.toml", "--interval=5m"]
        for k, minutes in enumerate((1, 1, 6, 60)):  # the first compiles
            measured("-c", WRITE, 1800 * minutes, tracks := folder / "tracks.csv")
            seconds, peak = measured("-m", "trackkit", "count", tracks, *files)
            if k:
                with tracks.open() as file:
                    print_row(minutes, f"{sum(1 for _ in file) - 1:,}", f"{seconds:.1f}", peak)
