"""`trackkit train` on half of a data set's sequences, scored on the other half."""

import argparse
import time
from pathlib import Path

from printing import print_header, print_row

import trackkit

FOLDERS = {"dance": "DanceTrack", "sports": "SportsMOT"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with DanceTrack/ and SportsMOT/ in it")
    data = parser.parse_args().data
    print_header("suite", "split", "held-out HOTA", "fine-tuned", "seconds")
    for suite, folder in FOLDERS.items():
        sequences = sorted(file.parent.parent for file in (data / folder).rglob("det/det.txt"))
        for seed in range(3):
            started = time.perf_counter()
            held = trackkit.train(sequences, hold_out=0.5, seed=seed).held_out
            seconds = round(time.perf_counter() - started)
            print_row(suite, seed, held.before["HOTA"], held.after["HOTA"], seconds)
