"""The simulator's statistics beside those of real detections: medians over scenes, and ranges."""

import argparse
from pathlib import Path

import numpy as np
from printing import print_header, print_row
from suites import available

from trackkit.simulation import Scene, simulate
from trackkit.training.labelling import scene_of

# Each kind of scene at a frame rate, and the suites that are like it.
LIKE = {
    ("people", 30): ["mot17", "mot20", "mot17-frcnn", "videos-yolox"],
    ("people", 7): ["pets"],
    ("dance", 20): ["dance"],
    ("sport", 25): ["sports"],
    ("driving", 10): ["kitti-car"],
    ("vehicles", 10): ["city"],
    ("drones", 30): ["drone"],
    ("insects", 25): ["bees"],
}
COLUMNS = (
    "objects a frame",
    "frames an object",
    "step, % of size",
    "its 95th percentile",
    "size change, %",
    "found, %",
    "box error, %",
    "its lag-1 correlation",
    "false boxes, % of true",
)


def statistics(scene: Scene) -> list[float]:
    truth, rows = scene.truth, np.vstack(scene.detections)
    truth = truth[np.lexsort((truth.frames, truth.ids))]
    follows = (np.diff(truth.ids) == 0) & (np.diff(truth.frames) == 1)
    sizes = np.tile(truth.xyxy[:, 2:] - truth.xyxy[:, :2], 2)
    moves = (np.diff(truth.xyxy, axis=0) / sizes[1:])[follows]
    steps = np.hypot(*(moves[:, :2] + moves[:, 2:]).T) / 2

    objects = np.concatenate(scene.objects)
    frames = np.repeat(np.arange(1, len(scene.times) + 1), list(map(len, scene.objects)))
    keys = (
        ids * (len(scene.times) + 1) + at
        for ids, at in [(truth.ids, truth.frames), (objects, frames)]
    )
    _, real, found = np.intersect1d(*keys, return_indices=True)
    errors = np.full((len(truth), 4), np.nan)
    errors[real] = (rows[found, :4] - truth.xyxy[real]) / sizes[real]
    products = (np.sign(errors[1:]) * np.sign(errors[:-1]))[follows]
    return [
        len(truth) / len(scene.times),
        np.median(np.unique(truth.ids, return_counts=True)[1]),
        100 * np.median(steps),
        100 * np.percentile(steps, 95),
        100 * np.abs(moves[:, 2:] - moves[:, :2]).mean(),
        100 * len(real) / len(truth),
        100 * np.nanmean(np.abs(errors)),
        np.sin(np.pi / 2 * np.nanmean(products)),  # from the signs, which outliers cannot sway
        100 * (len(rows) - len(real)) / len(truth),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--scenes", type=int, default=40, help="of each kind")
    arguments = parser.parse_args()
    print_header("", *COLUMNS)
    for (kind, fps), names in LIKE.items():
        scenes = (simulate(seed, kind, fps=fps, frames=300) for seed in range(arguments.scenes))
        table = [statistics(scene) for scene in scenes if len(scene.truth) > 100]
        ranges = np.nanpercentile(table, [10, 90], axis=0).T
        print_row(f"simulated {kind}, {fps} fps", *(f"{short(a)} to {short(b)}" for a, b in ranges))
        for name, clips in available(arguments.data, names):
            print_row(
                name, *map(short, np.median([statistics(scene_of(c)) for c in clips], axis=0))
            )


def short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 10 else f"{value:.1f}"


if __name__ == "__main__":
    main()
