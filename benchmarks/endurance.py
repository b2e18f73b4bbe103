"""A million frames of steady arrivals through each online tracker: does its memory stay flat?"""

import argparse
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from printing import print_header, print_row

import trackkit
from trackkit.recipes import RECIPES
from trackkit.simulation.site import boxes_of, ring

CAMERAS = ring(2, 8.0)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


def scene() -> list[np.ndarray]:
    """A loop in which four people cross a floor, and one is replaced every second."""
    progress = (np.arange(120)[:, None] / 120 + np.arange(4) / 4) % 1
    return list(np.stack([1 + 6 * progress, 1 + 2 * np.arange(4) + 0 * progress], axis=-1))


def entrants():
    views = [
        {k: np.c_[boxes_of(c, xy), np.full(4, 0.9)] for k, c in CAMERAS.items()} for xy in scene()
    ]
    for name in RECIPES:
        yield name, trackkit.create_tracker(name), [each["camera1"] for each in views]
    yield (
        "points",
        trackkit.create_tracker("points"),
        list(map(trackkit.Detections.from_points, scene())),
    )
    yield "MultiCameraTracker", trackkit.MultiCameraTracker(CAMERAS), views


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    frames = parser.parse_args().frames
    print_header("tracker", "last ID", "MB gained after the first tenth")
    for name, tracker, loop in entrants():
        for k, detections in enumerate(islice(cycle(loop), frames)):
            result = tracker.update(detections)
            if k == frames // 10:
                before = resident_megabytes()
        print_row(name, result.ids.max(), resident_megabytes() - before)
