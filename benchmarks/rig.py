"""Calibrating a rig from its people: real sites against their surveys, and simulated ones."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from printing import print_header, print_row
from scipy.optimize import linear_sum_assignment

import trackkit
from trackkit import Paths
from trackkit.evaluation import score_paths
from trackkit.geometry.overlap import feet_of
from trackkit.io import read_dataset, read_detections, read_paths
from trackkit.io.site import Site
from trackkit.simulation import rigs

SHIFTS = 0, 7.3, -9.6, 3.1  # seconds by which the clocks are put wrong


def uncalibrated(site: Site, shifts=()) -> Site:
    views = {
        name: replace(view, camera=None, image_size=view.camera.image_size, offset=shift)
        for (name, view), shift in zip(site.views.items(), [*shifts, *[0] * 100], strict=False)
    }
    return replace(site, views=views, area=None)


def similarity(ours, theirs) -> np.ndarray:
    """a and b of the best a z + b between complex points, without the worst tenth."""
    design, kept = np.column_stack([ours, np.ones(len(ours))]), np.isfinite(ours + theirs)
    for _ in range(3):
        fit = np.linalg.lstsq(design[kept], theirs[kept])[0]
        misses = np.abs(design @ fit - theirs)
        kept = misses <= np.nanpercentile(misses, 90)
    return fit


def onto_truth(paths: Paths, truth: Paths, first_guess: np.ndarray) -> tuple[Paths, float, float]:
    """After one similarity: the paths, their scale before it, and the median error."""
    ours, theirs, fit = paths.xy @ (1, 1j), truth.xy @ (1, 1j), first_guess
    frames = np.unique(truth.frames)
    for _ in range(3):
        pairs = []
        for a, b in zip(paths.slices(frames), truth.slices(frames), strict=True):
            gaps = np.minimum(np.abs((fit[0] * ours[a] + fit[1])[:, None] - theirs[b]), 1)
            rows, columns = linear_sum_assignment(gaps)
            pairs.append(np.array([ours[a][rows], theirs[b][columns]])[:, gaps[rows, columns] < 1])
        fit = similarity(*np.hstack(pairs))
    found, true = np.hstack(pairs)
    moved = fit[0] * ours + fit[1]
    error = np.median(np.abs(fit[0] * found + fit[1] - true))
    return paths.replace(xy=np.column_stack([moved.real, moved.imag])), 1 / abs(fit[0]), error


def real_row(dataset, scratch: Path, **detection) -> list:
    trackkit.track_site(
        dataset.site, out=scratch / "true.csv", save_detections=scratch, **detection
    )
    surveyed = score_paths(dataset.truth, read_paths(scratch / "true.csv"))
    views = {k: replace(v, detections=scratch / f"{k}.csv") for k, v in dataset.site.views.items()}
    site = replace(dataset.site, views=views)
    shifted = trackkit.calibrate_rig(uncalibrated(site, SHIFTS)).cameras  # it compiles, too
    started = time.perf_counter()
    rig = trackkit.calibrate_rig(uncalibrated(site), scratch / "site")
    seconds = time.perf_counter() - started
    trackkit.track_site(scratch / "site/rig.toml", out=scratch / "found.csv")
    name, placed = next(iter(rig.cameras.items()))
    feet = feet_of(read_detections(scratch / f"{name}.csv").xyxy)
    guess = similarity(*(c.to_ground(feet) @ (1, 1j) for c in (placed.camera, views[name].camera)))
    paths, scale, error = onto_truth(read_paths(scratch / "found.csv"), dataset.truth, guess)
    scores = score_paths(dataset.truth, paths.within(dataset.site.area))
    shifts = dict(zip(views, SHIFTS, strict=True))
    clock = np.ptp([each.offset.value + shifts[name] for name, each in shifted.items()])
    clock = f"{clock:.2f}" + f", of {len(shifted)} cameras" * (len(shifted) < len(views))
    both = (f"{each['MOTA']:.1f} / {each['IDF1']:.1f}" for each in (scores, surveyed))
    return [dataset.name, error, f"{scale - 1:+.1%}", *both, clock, seconds]


def real(data: Path) -> None:
    print_header(
        "site", "median error, m", "scale", "MOTA / IDF1", "surveyed", "worst clock, s", "seconds"
    )
    nano = {"detector": "yolox", "weights": data / "models/yolox_nano.onnx"}
    for folder, detection in ("Terrace", nano), ("CMC/CMC3", {}), ("CMC/CMC1", {}):
        with TemporaryDirectory() as scratch:
            print_row(*real_row(read_dataset(data / folder), Path(scratch), **detection))


def simulated_row(sites) -> list:
    inside, errors, clocks, seconds, count = [], [], [], [], 0
    for true in sites:
        with TemporaryDirectory() as scratch:
            site, started = true.saved(Path(scratch)), time.perf_counter()
            rig = trackkit.calibrate_rig(site)
            seconds.append(time.perf_counter() - started)
        count += len(true.cameras)
        ours, theirs, first = [], [], next(iter(rig.cameras))
        for name, placed in rig.cameras.items():
            camera, found = true.cameras[name], placed.mounting
            pairs = (found.tilt, camera.tilt), (found.height, camera.position[2])
            inside.append([abs(each.value - value) <= each.error for each, value in pairs])
            clocks.append(abs(placed.offset.value - true.offsets[name] + true.offsets[first]))
            ours.append(placed.paths.xy @ (1, 1j))
            theirs.append(camera.to_ground(placed.camera.to_image(placed.paths.xy)) @ (1, 1j))
        ours, theirs = np.concatenate(ours), np.concatenate(theirs)
        errors.append(np.nanmedian(np.abs(np.polyval(similarity(ours, theirs), ours) - theirs)))
    shares = (f"{share:.0%}" for share in np.mean(inside, axis=0))
    return [f"{len(inside)} of {count}", *shares, max(errors), max(clocks), np.mean(seconds)]


def simulated(first_seed: int) -> None:
    print_header(
        "sites", "cameras placed", "tilt inside", "height inside", "worst median error, m",
        "worst clock, s", "seconds",
    )  # fmt: skip
    seeds = range(first_seed, first_seed + 20)
    print_row("20 rooms of 4 cameras", *simulated_row(map(rigs.room, seeds)))
    print_row("3 corridors of 20", *simulated_row(map(rigs.corridor, seeds[:3])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with CMC/, Terrace/ and models/")
    parser.add_argument("table", choices=["real", "simulated"])
    parser.add_argument("--seed", type=int, default=100, help="the first simulated site's")
    arguments = parser.parse_args()
    real(arguments.data) if arguments.table == "real" else simulated(arguments.seed)
