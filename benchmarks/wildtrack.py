"""Track a ground-plane detector's points on Wildtrack's test split (Chavdarova et al., 2018)."""

import argparse
from pathlib import Path

import numpy as np
from printing import print_header, print_row

import trackkit
from trackkit.evaluation import GroundScores, score_paths
from trackkit.geometry.overlap import feet_of
from trackkit.io import Paths, read_dataset

METRICS = "MOTA", "IDF1", "IDSW", "FP", "FN"
TEST_FRAMES = range(1800, 2000, 5)


def foot_errors(folder: Path) -> list[float]:
    """For each view, the median metres between a box's mapped feet and its annotated position."""
    dataset, medians = read_dataset(folder), []
    for k, view in enumerate(dataset.site.views.values()):
        places = view.camera.to_ground(feet_of(dataset.boxes[:, k]))
        medians.append(np.nanmedian(np.linalg.norm(places - dataset.truth.xy, axis=1)))
    return medians


def score(folder: Path) -> GroundScores:
    detections = np.loadtxt(folder / "detections" / "mvdet_ground.txt")
    tracker, results = trackkit.create_tracker("points", fps=2), []
    for frame in TEST_FRAMES:
        metres = (-3, -9) + 0.025 * detections[detections[:, 0] == frame, 1:]
        results.append((frame, tracker.update(trackkit.Detections.from_points(metres))))
    truth = read_dataset(folder).truth
    return score_paths(truth[truth.frames >= TEST_FRAMES[0]], Paths.from_people(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with Wildtrack/ in it")
    folder = parser.parse_args().data / "Wildtrack"
    scores = score(folder)
    print_header(*METRICS)
    print_row(*(scores[name] for name in METRICS))
    print("\nMedian foot error in each view, m:", *(f"{m:.3f}" for m in foot_errors(folder)))
