"""How many of the default tracker's ID switches the studio's list of doubts leads to."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from printing import print_header, print_row
from scipy.optimize import linear_sum_assignment
from suites import available

from trackkit.geometry.overlap import iou_matrix
from trackkit.linking.doubts import SAME_MOMENT, find_doubts
from trackkit.recipes import create_tracker

NAMES = ["mot17", "mot20", "pets", "dance", "kitti-car", "city", "sports"]
A_MINUTE = 10  # doubts that are looked at


def switches(truth, results):
    """The frame and the two IDs, wherever an object's ID changes for good."""
    frames, owners = np.unique(truth.frames), {}
    for frame, a, b in zip(frames, truth.slices(frames), results.slices(frames), strict=True):
        overlaps = iou_matrix(truth.xyxy[a], results.xyxy[b])
        for row, column in zip(*linear_sum_assignment(-overlaps), strict=True):
            if overlaps[row, column] >= 0.5:
                owners.setdefault(truth.ids[a][row], []).append((frame, results.ids[b][column]))
    for pairs in map(np.array, owners.values()):
        runs = [r for r in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 1])) + 1) if len(r) > 2]
        yield from ((b[0, 0], {a[0, 1], b[0, 1]}) for a, b in pairwise(runs) if a[0, 1] != b[0, 1])


def is_at(doubt, frame, ids, fps):
    return abs(doubt.frame - frame) <= SAME_MOMENT * fps and not ids.isdisjoint(doubt.ids)


def row(clips):
    counts = np.zeros(4)
    for clip in clips:
        results = clip.track(create_tracker().recipe)
        errors = list(switches(clip.truth[clip.rules.scored(clip.truth)], results))
        doubts = find_doubts(
            results, clip.fps, max(round(A_MINUTE * len(clip.frames) / clip.fps / 60), 1)
        )
        hits = np.array([[is_at(doubt, *error, clip.fps) for error in errors] for doubt in doubts])
        hits = hits.reshape(len(doubts), len(errors))
        counts += len(errors), len(doubts), hits.any(axis=1).sum(), hits.any(axis=0).sum()
    errors, doubts, right, found = counts
    return int(errors), int(doubts), f"{right / doubts:.0%}", f"{found / errors:.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print_header("suite", "switches", "doubts", "doubts at a switch", "switches with a doubt")
    for name, clips in available(data, NAMES):
        print_row(name, *row(clips))
