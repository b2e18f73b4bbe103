"""RLM-Tracking's ablation on MOT17 and MOT20, with each sequence's cam_para.txt."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from printing import print_header, print_row
from suites import Clip, available
from variants import stage_for, with_stage

from trackkit import Camera, Recipe, Tracker
from trackkit.geometry.camera import looking_down
from trackkit.io import SequenceFolder, read_camera
from trackkit.parts import BoxFlow, Footprints, GroundMapping, Kalman, Mahalanobis, RegionDensity
from trackkit.recipes import adaptive, botsort, bytetrack, rlm
from trackkit.recipes.ground import with_camera, with_image_size
from trackkit.training.clips import pooled

BLIND = 1000.0  # a foot's noise that leaves its direction without information
TILT_ERRORS = (-10, -5, -2, 0, 2, 5, 10)


def camera_of(clip: Clip) -> Camera:
    size = SequenceFolder.find(clip.folder).image_size
    return read_camera(clip.folder / "cam_para.txt", image_size=size)


def tilted(camera: Camera, degrees: float) -> Camera:
    """Turned about its own centre, further down."""
    turn = looking_down(degrees) @ looking_down(0).T
    lens = np.array(camera.lens.matrix)
    return camera.replace(projection=lens @ turn @ np.linalg.inv(lens) @ camera.projection)


def hota(clips: list[Clip], build: Callable[[Camera], Recipe]) -> float:
    return pooled(clip.score(clip.track(build(camera_of(clip)))) for clip in clips)["HOTA"]


def extended(base: Recipe, steps: int, **mapping) -> Recipe:
    """`base` plus a ground distance (1), standardized boxes in its place (2), and density (3)."""
    components = [*base.components, Kalman("ground"), GroundMapping(**mapping)]
    first = stage_for(base, "confirmed")
    if steps == 1:
        cost = first.cost + 0.01 * Mahalanobis("ground", cap=14)
    else:
        cost = (0.5 * first.cost + 0.5 * Footprints(weigh_by_score=True)).gated(
            first.cost, max_cost=1
        )
    if steps == 3:
        components.append(RegionDensity())
        base = with_stage(base, stage_for(base, "active"), min_score="low_threshold")
    return with_stage(base, first, cost=cost).replace(components=components)


def variants() -> Iterator[tuple[str, Recipe]]:
    for base in (bytetrack, botsort):
        yield base.__name__, base()
        for steps, name in enumerate(["mapping", "standardized boxes", "density"], 1):
            yield f"+ {name}", extended(base(), steps)
    whole = rlm()
    yield "rlm", whole
    yield "without stabilisation", whole.without(BoxFlow)
    yield "horizontal mapping only", whole.changed(GroundMapping, foot_noise=(0.08, BLIND))
    yield "vertical mapping only", whole.changed(GroundMapping, foot_noise=(BLIND, 0.04))
    other = {"sparse": "dense", "dense": "sparse"}[RegionDensity().strict_where]
    yield f"threshold strict where {other}", whole.changed(RegionDensity, strict_where=other)
    yield "without the density's gain", whole.changed(RegionDensity, crowd_noise=0)
    ours = adaptive(signatures=False)
    yield "adaptive", ours
    main = stage_for(ours, "all")
    yield "+ standardized boxes", with_stage(ours, main, cost=main.cost + 2 * Footprints())
    yield "+ the density's gain", ours.replace(components=[*ours.components, RegionDensity()])


def microseconds(clips: list[Clip], recipe: Callable[[Clip], Recipe]) -> float:
    updates = [Tracker.from_recipe(recipe(clip), clip.fps).update for clip in clips]
    started = time.perf_counter()
    for update, clip in zip(updates, clips, strict=True):
        for detections in clip.detections:
            update(detections)
    return 1e6 * (time.perf_counter() - started) / sum(len(clip.frames) for clip in clips)


def plot(suites: dict[str, list[Clip]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, (name, clips) in zip(figure.subplots(1, 2), suites.items(), strict=False):
        scores = [hota(clips, lambda c, e=e: with_camera(rlm(), tilted(c, e))) for e in TILT_ERRORS]
        axes.plot(TILT_ERRORS, scores, marker="o", label="rlm")
        axes.axhline(hota(clips, lambda _: bytetrack()), color="grey", ls="--", label="bytetrack")
        axes.set(title=name, xlabel="tilt error, degrees", ylabel="HOTA")
        axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--plot", type=Path, help="write HOTA against tilt error to this image")
    arguments = parser.parse_args()
    suites = dict(available(arguments.data, ["mot17", "mot20"]))

    print_header("HOTA", *suites)
    for name, recipe in variants():
        print_row(name, *(hota(s, lambda c, r=recipe: with_camera(r, c)) for s in suites.values()))
    blind = (hota(s, lambda c: with_image_size(rlm(), c.image_size)) for s in suites.values())
    print_row("rlm, self-calibrated", *blind)
    clips = next(iter(suites.values()))
    timed = lambda clip: bytetrack(), lambda clip: with_camera(rlm(), camera_of(clip))
    best = np.min([[microseconds(clips, recipe) for recipe in timed] for _ in range(9)], axis=0)
    print("\nMicroseconds a frame: bytetrack {:.1f}, rlm {:.1f}".format(*best))
    if arguments.plot:
        plot(suites, arguments.plot)


if __name__ == "__main__":
    main()
