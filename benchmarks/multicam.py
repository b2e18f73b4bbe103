"""Tracking across cameras: accuracy on CMC, Terrace and Wildtrack, and speed."""

import argparse
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from printing import print_header, print_row

from trackkit import Camera, Detections, MultiCameraTracker, Paths
from trackkit.appearance import hsv_signatures
from trackkit.evaluation import GroundScores, score_paths
from trackkit.io import read_dataset
from trackkit.multicam.refining import refine_paths
from trackkit.pipeline.site_job import SiteJob
from trackkit.simulation import site as simulated_site

NOISE_LEVELS = [(0.01, 0.05, 0.02), (0.03, 0.2, 0.1), (0.05, 0.3, 0.2), (0.08, 0.4, 0.3)]
VARIANTS = {
    "default": {},
    "no appearance": {"appearance": False},
    "matching by the coordinate constraint": {"matching": "constraint"},
    "fusion by the auxiliary line": {"fusion": "auxiliary_line"},
    "fusion by the mean": {"fusion": "mean"},
}


@dataclass
class Recording:
    name: str
    cameras: dict[str, Camera]
    area: tuple
    steps: list[tuple[int, float, dict]]  # frame, seconds, and detections by camera
    truth: Paths

    def track(self, refine: bool = False, **settings) -> Paths:
        tracker = MultiCameraTracker(self.cameras, area=self.area, **settings)
        frames, times, _ = zip(*self.steps, strict=True)
        paths = Paths.from_people((k, tracker.update(found, t)) for k, t, found in self.steps)
        return refine_paths(paths, 1 / np.diff(times).mean(), frames) if refine else paths

    def score(self, **options) -> GroundScores:
        return score_paths(self.truth, self.track(**options))


def recorded(folder: Path, **detection) -> Recording:
    """A data set with its own detections, or else with a detector's and HSV signatures."""
    dataset, job, steps = read_dataset(folder), SiteJob(folder, **detection), []
    for step in job.steps():
        for name, image in step.images.items():
            if image is not None:
                found = step.detections[name]
                found.embeddings = hsv_signatures(image, found.xyxy, found.scores >= 0.4)
        steps.append((step.number, step.time, step.detections))
    return Recording(dataset.name, job.feeds.cameras, dataset.site.area, steps, dataset.truth)


def real_recordings(data: Path) -> list[Recording]:
    rooms = [recorded(folder) for folder in sorted(data.glob("CMC/CMC*"))]
    return [
        *rooms,
        recorded(data / "Terrace", detector="yolox", weights=data / "models/yolox_nano.onnx"),
    ]


def simulated(folder: Path, noise: float, missed: float, false: float) -> Recording:
    """A data set's annotated boxes, spoilt."""
    dataset, detect = read_dataset(folder), simulated_site.SimulatedDetector(noise, missed, false)
    views, truth = dataset.site.views, dataset.truth
    fps, steps = next(iter(views.values())).fps, []
    for frame in np.unique(truth.frames).tolist():
        boxes = dataset.boxes[truth.frames == frame]
        steps.append(
            (frame, frame / fps, {name: detect(boxes[:, k]) for k, name in enumerate(views)})
        )
    return Recording(
        dataset.name, {k: v.camera for k, v in views.items()}, dataset.site.area, steps, truth
    )


def milliseconds(
    cameras: dict[str, Camera], people: int, side: float, with_embeddings: bool
) -> tuple[float, int, float]:
    """The mean time of a step at 10 fps, the boxes in a step, and IDF1. All is simulated."""
    random, detect = np.random.default_rng(0), simulated_site.SimulatedDetector(false=0, missed=0)
    embeddings, tracker = random.normal(size=(people, 128)), MultiCameraTracker(cameras, fps=10)
    seconds, boxes, results, truth = [], [], [], []
    for frame, xy in enumerate(islice(simulated_site.strolls(people, side, 10), 20, 80)):
        found = {}
        for name, camera in cameras.items():
            true = simulated_site.boxes_of(camera, xy)
            seen = np.isfinite(true[:, 0]) & (random.random(people) > 0.1)
            rows, embedding = (
                detect(true[seen]),
                embeddings[seen] + random.normal(0, 0.5, (seen.sum(), 128)),
            )
            found[name] = (
                Detections(rows[:, :4], rows[:, 4], None, embedding) if with_embeddings else rows
            )
        started = time.perf_counter()
        results.append((frame, tracker.update(found)))
        seconds.append(time.perf_counter() - started)
        boxes.append(sum(map(len, found.values())))
        truth += [(frame, k, *place) for k, place in enumerate(xy)] * (frame % 20 == 19)
    scores = score_paths(Paths.from_rows(truth), Paths.from_people(results))
    return 1e3 * np.mean(seconds[10:]), round(np.mean(boxes)), scores["IDF1"]


def grid_of_cameras(per_side: int, spacing: float = 10.0) -> dict[str, Camera]:
    middles = spacing * (np.argwhere(np.ones((per_side, per_side))) + 0.5)
    turns = 2.4 * np.arange(len(middles))
    spots = middles + 8 * np.column_stack([np.cos(turns), np.sin(turns)])
    return {str(k): simulated_site.camera_at(*spots[k], middles[k]) for k in range(len(middles))}


def print_speed() -> None:
    print_header(
        "cameras",
        "people",
        "boxes a step",
        "ms a step",
        "with embeddings",
        "IDF1",
        "with embeddings",
    )
    sites = [(simulated_site.ring(7, 12), 25, 12)] + [
        (grid_of_cameras(n), 20 * n * n, 10 * n) for n in (3, 10)
    ]
    for cameras, people, side in sites:
        (plain, boxes, idf1), (embeddings, _, better) = (
            milliseconds(cameras, people, side, k) for k in (False, True)
        )
        print_row(len(cameras), people, boxes, plain, embeddings, idf1, better)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with CMC/, Terrace/, Wildtrack/, MultiviewX/ and models/"
    )
    parser.add_argument("table", choices=["real", "simulated", "speed"])
    arguments = parser.parse_args()
    if arguments.table == "real":
        recordings = real_recordings(arguments.data)
        print_header("MOTA / IDF1 / RMSE in m / IDs a person", *(each.name for each in recordings))
        for name, options in (VARIANTS | {"refined": {"refine": True}}).items():
            cell = "{0[MOTA]:.1f} / {0[IDF1]:.1f} / {0[RMSE]:.3f} / {0[IDs/GT]:.2f}"
            print_row(name, *(cell.format(each.score(**options)) for each in recordings))
    elif arguments.table == "simulated":
        print_header("data", "noise", "missed", "false", "MOTA", "IDF1", "IDSW", "RMSE in m")
        for folder, levels in (("Wildtrack", NOISE_LEVELS), ("MultiviewX", NOISE_LEVELS[1:2])):
            for level in levels:
                scores = simulated(arguments.data / folder, *level).score()
                print_row(folder, *level, *(scores[m] for m in ("MOTA", "IDF1", "IDSW", "RMSE")))
    else:
        print_speed()


if __name__ == "__main__":
    main()
