"""Track a ground-plane detector's points on Wildtrack's test split (Chavdarova et al., 2018)."""

import argparse
import json
from pathlib import Path

import numpy as np

import trackkit
from trackkit.evaluation import Scores, score_points
from trackkit.io import read_camera

VIEWS = ("CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3")
TEST_FRAMES = range(1800, 2000, 5)


def metres(column, row) -> np.ndarray:
    return np.stack([-3 + 0.025 * np.asarray(column), -9 + 0.025 * np.asarray(row)], axis=-1)


def people(folder: Path, frame: int) -> list[dict]:
    """A frame's annotations, each with its position added as "xy"."""
    found = json.loads((folder / "annotations_positions" / f"{frame:08}.json").read_text())
    return [p | {"xy": metres(p["positionID"] % 480, p["positionID"] // 480)} for p in found]


def foot_errors(folder: Path, view: int) -> np.ndarray:
    """Metres between each annotated box's mapped feet and its annotated position."""
    files = f"intrinsic_zero/intr_{VIEWS[view]}.xml", f"extrinsic/extr_{VIEWS[view]}.xml"
    paths = (folder / "calibrations" / name for name in files)
    camera = read_camera(*paths, units="cm", image_size=(1920, 1080))
    feet, places = [], []
    for person in (p for frame in range(0, 2000, 5) for p in people(folder, frame)):
        box = person["views"][view]
        if any(box[side] != -1 for side in ("xmin", "ymin", "xmax", "ymax")):
            feet.append([(box["xmin"] + box["xmax"]) / 2, box["ymax"]])
            places.append(person["xy"])
    return np.linalg.norm(camera.to_ground(feet) - places, axis=1)


def score(folder: Path, recipe: str | trackkit.Recipe = "points") -> Scores:
    detections = np.loadtxt(folder / "detections" / "mvdet_ground.txt")
    tracker, truth, results = trackkit.create_tracker(recipe, fps=2), [], []
    for frame in TEST_FRAMES:
        cells = detections[detections[:, 0] == frame, 1:]
        tracks = tracker.update(trackkit.Detections.from_points(metres(*cells.T)))
        results += [(frame, *row) for row in zip(tracks.ids, *tracks.xy.T, strict=True)]
        truth += [(frame, p["personID"], *p["xy"]) for p in people(folder, frame)]
    return score_points(np.array(truth), np.array(results), gate=1.0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Wildtrack, with detections/mvdet_ground.txt")
    folder = parser.parse_args().folder
    scores = score(folder)
    print(", ".join(f"{name} {scores[name]:.4g}" for name in ("MOTA", "IDF1", "IDSW", "FP", "FN")))
    medians = (np.nanmedian(foot_errors(folder, view)) for view in range(len(VIEWS)))
    print("Median foot error in each view, m:", *(f"{median:.3f}" for median in medians))
