"""The multi-view transformer beside MultiCameraTracker on Terrace, or at its paper size."""

import argparse
import os
import resource
import time
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from printing import print_header, print_row

import trackkit
from trackkit import Paths, mvtrack
from trackkit.evaluation import score_paths
from trackkit.io import read_dataset
from trackkit.mvtrack.examples import Examples, Labelled, compressed
from trackkit.mvtrack.labels import read_labelled
from trackkit.mvtrack.network import Network
from trackkit.mvtrack.objective import Objective
from trackkit.mvtrack.scene import Scene
from trackkit.mvtrack.validation import validate
from trackkit.pipeline.synchronizing import SiteFeeds

VARIANTS = {
    f"interaction {interaction}, seed {seed}": {"interaction": interaction, "seed": seed}
    for seed in range(3)
    for interaction in ("cross", "none")
}


def scored(update, dataset, steps) -> list[float]:
    update(*steps[0][1:])  # to warm up
    started = time.perf_counter()
    paths = Paths.from_people(
        (number, update(images, seconds)) for number, images, seconds in steps
    )
    rate = len(steps) / (time.perf_counter() - started)
    scores = score_paths(
        dataset.truth[dataset.truth.frames >= dataset.test_from], paths.within(dataset.site.area)
    )
    return [scores["MOTA"], scores["IDF1"], scores["IDSW"], scores["mean"], rate]


def terrace(data: Path, models: Path, epochs: int) -> None:
    dataset, errors = read_dataset(data / "Terrace"), {}
    feeds, test = SiteFeeds(dataset.site), range(dataset.test_from, 10**6)
    steps = [
        (m.number, {k: s.image for k, s in m.shots.items()}, m.time)
        for m in feeds
        if m.number in test
    ]
    print_header(
        "tracker", "minutes to train", "MOTA", "IDF1", "IDSW", "mean error in m", "steps a second"
    )
    for name, settings in VARIANTS.items():
        folder = models / f"{name}, {epochs} epochs".replace(", ", "-").replace(" ", "-")
        minutes = (
            sum(
                row["seconds"]
                for row in mvtrack.train(data / "Terrace", folder, epochs=epochs, **settings)
            )
            / 60
        )
        tracker = mvtrack.MultiViewTracker.load(folder)
        print_row(f"MVTrackTrans, {name}", minutes, *scored(tracker.update, dataset, steps))
        errors[name] = validate(
            tracker.network, read_labelled(data / "Terrace", None, test, tracker.scene.settings)[1]
        )
    detect = trackkit.create_detector("yolox", data / "models/yolox_nano.onnx", classes="person")
    rig = trackkit.MultiCameraTracker(feeds.cameras, area=dataset.site.area)

    def update(images, seconds):
        return rig.update({name: detect(image) for name, image in images.items()}, seconds, images)

    print_row("MultiCameraTracker, YOLOX-Nano", "none", *scored(update, dataset, steps))
    print()
    print_header(
        "mean error of the next step, m", "predicted offset", "zero motion", "constant velocity"
    )
    for name, row in errors.items():
        print_row(name, *(f"{value:.3f}" for key, value in row.items() if key.endswith("error")))


def paper_step(data: Path) -> None:
    """On Wildtrack's cameras and people, with blank images."""
    dataset = read_dataset(data / "Wildtrack")
    cameras = {name: view.camera for name, view in dataset.site.views.items()}
    scene = Scene.of(cameras, dataset.site.area, 0.5, mvtrack.PRESETS["paper"])
    blank = compressed(np.zeros((len(cameras), *scene.input_size[::-1], 3), np.uint8))
    frames = [
        Labelled(k, k / 10, blank, (rows := dataset.truth[dataset.truth.frames == k]).ids, rows.xy)
        for k in (0, 5)
    ]
    objective = Objective(Network(scene))
    optimizer, started = torch.optim.AdamW(objective.parameters()), time.perf_counter()
    objective(Examples(frames, scene)[0])["total"].backward()
    optimizer.step()
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_header("preset", "views", "frames", "cells", "seconds a step, in float32", "peak GB")
    print_row("paper", len(cameras), len(frames), "{} x {}".format(*scene.cells), seconds, peak)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with Terrace/, Wildtrack/ and models/")
    parser.add_argument(
        "--models",
        type=Path,
        default=user_cache_path("trackkit") / "benchmarks",
        help="to train into",
    )
    parser.add_argument(
        "--paper", action="store_true", help="time one training step of the paper's size"
    )
    parser.add_argument("--epochs", type=int, default=mvtrack.PRESETS["small"].epochs)
    arguments = parser.parse_args()
    os.environ["TRACKKIT_CORES"] = "1"
    torch.set_num_threads(1)
    if arguments.paper:
        paper_step(arguments.data)
    else:
        terrace(arguments.data, arguments.models, arguments.epochs)
