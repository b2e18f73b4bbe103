"""Rotated boxes, masks, keypoints and points: scores and times, beside the peers'."""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from printing import print_header, print_row

import trackkit
from trackkit import Detections, Mask, Paths, Trajectories
from trackkit.evaluation import RULES, score_paths, score_sequence
from trackkit.geometry.keypoints import boxes_around
from trackkit.geometry.masks import as_column
from trackkit.geometry.rotated import hulls_of
from trackkit.io import read_tracks
from trackkit.training.clips import pooled

POINTS = {  # each file, and the gate in pixels at which it is scored
    "particles": ("isbi_receptors.csv", 2),
    "cells": ("ctc_DIC-C2DH-HeLa_01.csv", 2),
    "flies": ("sleap_animals.csv", 2),
}
SEARCH_RANGES = (2, 3, 5, 8, 12, 20, 30, 50, 80)


def timed(update: Callable, inputs: list) -> tuple[list, float]:
    """The results, and microseconds for each."""
    started = time.perf_counter()
    results = list(map(update, inputs))
    return results, 1e6 * (time.perf_counter() - started) / len(inputs)


def rotated_rows(frames, ids, xywhr) -> Trajectories:
    xywhr, order = np.reshape(xywhr, (-1, 5)).astype(float), np.argsort(frames, kind="stable")
    whole = (np.array(column, np.int64) for column in (frames, ids))
    return Trajectories(*whole, hulls_of(xywhr), data={"xywhr": xywhr})[order]


def moored(seed: int, size: tuple[float, float], gap: float, speed: float) -> Trajectories:
    """Rows of long objects at a slant, some of which pull out and turn, under a drifting camera."""
    random, rows = np.random.default_rng(seed), []
    drift = random.normal(0, 0.05, (300, 2)).cumsum(axis=0).cumsum(axis=0) * 0.3
    for k in range(36):
        angle = 0.8 + 0.5 * (k // 12) + random.normal(0, 0.02)
        place = np.array([200, 200 + 1.8 * size[0] * (k // 12)], float)
        place[0] += k % 12 * gap * size[1] / np.sin(angle)
        own, start = np.array(size) * random.uniform(0.85, 1), random.integers(0, 900)
        turn = random.normal(0, 0.015)
        for frame in range(300):
            step = speed * np.clip((frame - start) / 20, 0, 1)
            angle += turn * (step * (frame - start) > 1.5 * size[0])
            place += step * np.array([np.cos(angle), np.sin(angle)])
            rows.append((frame + 1, k + 1, *place + drift[frame], *own, angle))
    table = np.array(rows)
    return rotated_rows(table[:, 0], table[:, 1], table[:, 2:])


def kitti_masks(data: Path) -> list[Trajectories]:
    return [read_tracks(file).without_regions() for file in sorted((data / "KITTI-MOTS").glob("*"))]


def fitted(rows: Trajectories) -> Trajectories:
    def fit(mask: Mask) -> list[float]:
        points = np.argwhere(mask.crop())[:, ::-1] + mask.corner
        (x, y), (width, height), degrees = cv2.minAreaRect(points.astype(np.float32))
        return [x + 0.5, y + 0.5, width + 1, height + 1, np.radians(degrees)]

    return rotated_rows(rows.frames, rows.ids, list(map(fit, rows.masks)))


def detected(truth: Trajectories, seed: int) -> list[np.ndarray]:
    """Rows of a rotated box, a score and a class: jittered, thinned, and swapped at random."""
    random = np.random.default_rng(seed)
    boxes = truth.xywhr.copy()
    boxes[:, :2] += random.normal(0, 0.04, (len(boxes), 2)) * boxes[:, 2:4].min(1, keepdims=True)
    boxes[:, 2:4] *= random.lognormal(0, 0.03, (len(boxes), 2))
    quarters = random.integers(0, 2, len(boxes))
    boxes[:, 4] = (boxes[:, 4] + random.normal(0, 0.02, len(boxes)) + quarters * np.pi / 2) % np.pi
    boxes[quarters == 1, 2:4] = boxes[quarters == 1, 3:1:-1]
    table = np.column_stack([boxes, random.beta(9, 2, len(boxes)), np.zeros(len(boxes))])
    is_seen = random.random(len(boxes)) > 0.08
    return [table[rows][is_seen[rows]] for rows in truth.slices(range(1, truth.frames[-1] + 1))]


def rotated_entrants() -> Iterator[tuple[str, Callable, Callable, Callable]]:
    """Each one's name, how it starts, its input, and its result's IDs and boxes."""
    for name in ("adaptive", "bytetrack", "botsort", "ocsort"):
        yield (
            name,
            lambda name=name: trackkit.create_tracker(name, fps=10).update,
            lambda rows: Detections.from_rotated(rows[:, :5], rows[:, 5]),
            lambda tracks: (tracks.ids, tracks.xywhr),
        )

    def read(rows):
        return rows[:, 5], rows[:, :5]

    if find_spec("boxmot"):
        import boxmot

        logging.disable(logging.INFO)
        blind = {"use_cmc": False, "use_embeddings": False}
        for name, start in {
            "bytetrack": lambda: boxmot.ByteTrack(frame_rate=10, is_obb=True).update,
            "botsort": lambda: boxmot.BotSort(frame_rate=10, is_obb=True, **blind).update,
            "ocsort": lambda: boxmot.OcSort(is_obb=True).update,
        }.items():
            yield f"boxmot:{name}", start, np.float32, read
    if find_spec("ultralytics"):
        from ultralytics.engine.results import OBB
        from ultralytics.trackers.track import TRACKER_MAP
        from ultralytics.utils import ROOT, YAML

        for name in ("bytetrack", "botsort"):
            own = YAML.load(ROOT / "cfg" / "trackers" / f"{name}.yaml") | {"gmc_method": None}
            yield (
                f"ultralytics:{name}",
                lambda name=name, own=own: TRACKER_MAP[name](SimpleNamespace(**own)).update,
                lambda rows: OBB(rows.astype(np.float32), (1080, 1920)),
                read,
            )


def rotated(data: Path) -> None:
    scenes = {
        "harbour": [moored(seed, (160, 24), 1.2, 3) for seed in range(2)],
        "car park": [moored(seed, (46, 19), 1.3, 5) for seed in range(2, 4)],
        "KITTI-MOTS": list(map(fitted, kitti_masks(data))),
    }
    print_header("HOTA / microseconds a frame", *scenes)
    for name, start, convert, read in rotated_entrants():
        warm_up = 5 if ":" in name else None  # a whole scene of ours, to compile every kernel
        list(map(start(), map(convert, detected(scenes["harbour"][0], 0)[:warm_up])))
        cells = []
        for truths in scenes.values():
            scores, times = [], []
            for seed, truth in enumerate(truths):
                results, spent = timed(start(), list(map(convert, detected(truth, seed))))
                found = [(k, *read(r)) for k, r in enumerate(results, 1) if len(r)]
                frames = np.concatenate([np.full(len(ids), k) for k, ids, _ in found])
                rows = rotated_rows(
                    frames, *(np.concatenate([f[n] for f in found]) for n in (1, 2))
                )
                scores.append(score_sequence(truth, rows, RULES["mot15"]))
                times.append(spent)
            cells.append(f"{pooled(scores)['HOTA']:.1f} / {np.mean(times):,.0f}")
        print_row(name, *cells)


def degraded(rows: Trajectories, seed: int) -> Trajectories:
    """Masks that are shifted, grown or shrunk, with one in ten left out."""
    random, masks = np.random.default_rng(seed), []
    for mask in rows.masks:
        crop = np.pad(mask.crop(), 3).view(np.uint8)
        change = cv2.dilate if random.random() < 0.5 or mask.area < 300 else cv2.erode
        crop = change(crop, np.ones(random.integers(1, 5, 2), np.uint8)).view(bool)
        shift = (random.normal(0, 0.02, 2) * (mask.width, mask.height)).round() - 3
        masks.append(Mask.of_crop(crop, *(shift + mask.corner).astype(int), mask.image_size))
    boxes = np.array([mask.xyxy for mask in masks], float)
    rows = rows.replace(
        xyxy=boxes, scores=random.beta(9, 2, len(rows)), data={"masks": as_column(masks)}
    )
    return rows[(random.random(len(rows)) > 0.1) & (boxes[:, 2] > boxes[:, 0])]


def flies(data: Path, seed: int) -> tuple[Trajectories, Trajectories]:
    """The truth, and detections with jittered keypoints, some unseen, less one row in twenty."""
    table = np.genfromtxt(data / "points" / POINTS["flies"][0], delimiter=",")
    random, xy = np.random.default_rng(seed), table[:, 2:].reshape(len(table), -1, 2)

    def rows(xy, is_seen):
        joints = np.dstack([xy, is_seen & np.isfinite(xy[..., 0])])
        whole = table[:, :2].astype(np.int64).T
        return Trajectories(*whole, boxes_around(joints), data={"keypoints": joints})

    found = rows(xy + random.normal(0, 1.5, xy.shape), random.random(xy.shape[:2]) > 0.1)
    return rows(xy, True), found[random.random(len(table)) > 0.05]


def switches(truth, found, fps: float, step: int, with_shapes: bool):
    """On every `step`th frame. The detections' own boxes are scored, so only IDs differ."""
    scores = []
    for first in range(1, min(step, 4) + 1):
        frames, parts = range(first, truth.frames[-1] + 1, step), []
        update = trackkit.create_tracker(fps=fps / step).update
        given = (found if with_shapes else found.replace(data={})).detections(frames)
        for rows, boxes in zip(found.slices(frames), given, strict=True):
            parts.append(found[rows].replace(ids=update(boxes).detection_ids, data={}))
        rows, real = Trajectories.stacked(parts), truth[np.isin(truth.frames, frames)]
        scores.append(score_sequence(real.replace(data={}), rows[rows.ids > 0], RULES["mot15"]))
    return pooled(scores)


def masks(data: Path) -> None:
    print_header(
        "data", "one frame in", "IDSW by boxes", "with shapes", "IDF1 by boxes", "with shapes"
    )
    kitti = [(rows, degraded(rows, k)) for k, rows in enumerate(kitti_masks(data))]
    for name, clips, fps, steps in (
        ("KITTI-MOTS masks", kitti, 10, (1, 2, 4)),
        ("flies' keypoints", [flies(data, 0)], 25, (1, 10, 25)),
    ):
        for step in steps:
            both = [pooled(switches(*clip, fps, step, use) for clip in clips) for use in (0, 1)]
            print_row(name, step, *(each[metric] for metric in ("IDSW", "IDF1") for each in both))

    random = np.random.default_rng(0)
    corners, images = random.integers(0, (1800, 860), (50, 2)), np.zeros((50, 1080, 1920), np.uint8)
    for image, (x, y) in zip(images, corners.tolist(), strict=True):
        cv2.ellipse(image, (x + 40, y + 100), (39, 99), 0, 0, 360, 1, cv2.FILLED)
    boxes, update = (
        np.hstack([corners, corners + np.array([80, 200])]),
        trackkit.create_tracker().update,
    )
    spent = min(
        timed(
            lambda _: update(Detections(boxes, np.full(50, 0.9), masks=images.view(bool))), [0] * 50
        )[1]
        for _ in range(5)
    )
    print(f"\nFifty 1080p masks of 80 x 200, cropped and tracked: {spent / 1000:.2f} ms a frame")


def linked_by_us(rows: np.ndarray) -> tuple[Paths, float]:
    frames = np.split(rows[:, 2:4], np.flatnonzero(np.diff(rows[:, 0])) + 1)
    update = trackkit.create_tracker().update
    results, spent = timed(lambda xy: update(Detections.from_points(xy)), frames)
    return Paths.from_tracks(zip(np.unique(rows[:, 0]).astype(int), results, strict=True)), spent


def linked_by_trackpy(rows: np.ndarray, search_range: float, memory: int) -> tuple[Paths, float]:
    import trackpy

    frames = np.split(rows[:, 2:4], np.flatnonzero(np.diff(rows[:, 0])) + 1)
    linking = trackpy.link_iter(frames, search_range, memory=memory)
    results, spent = timed(lambda _: next(linking)[1], frames)
    return Paths.from_rows(
        np.column_stack([rows[:, 0], np.concatenate(results), rows[:, 2:4]])
    ), spent


def thinned_points(data: Path, name: str, seed: int = 0) -> tuple[Paths, np.ndarray]:
    rows = np.genfromtxt(data / "points" / POINTS[name][0], delimiter=",")[:, :4]
    rows = rows[np.isfinite(rows).all(axis=1)]
    return Paths.from_rows(rows), rows[np.random.default_rng(seed).random(len(rows)) > 0.05]


def points(data: Path) -> None:
    import trackpy

    trackpy.quiet()
    print_header("IDF1", "no setting", "trackpy at its best", "search range", "memory")
    for name, (_, gate) in POINTS.items():
        (truth, rows), tried = thinned_points(data, name), []
        for search_range in SEARCH_RANGES:
            try:
                for memory in (1, 3):
                    paths, _ = linked_by_trackpy(rows, search_range, memory)
                    tried.append((score_paths(truth, paths, gate)["IDF1"], search_range, memory))
            except trackpy.SubnetOversizeException:
                break
        print_row(name, score_paths(truth, linked_by_us(rows)[0], gate)["IDF1"], *max(tried))

    random = np.random.default_rng(0)
    xy = random.uniform(0, 3000, (10_000, 2)) + random.normal(0, 1.5, (20, 10_000, 2)).cumsum(
        axis=0
    )
    numbers = np.indices(xy.shape[:2]).reshape(2, -1).T + 1
    rows = np.hstack([numbers, xy.reshape(-1, 2)])
    truth, rows = Paths.from_rows(rows), rows[random.random(len(rows)) > 0.05]
    print()
    print_header("10,000 simulated points", "IDF1", "ms a frame")
    for name, link in ("ours", linked_by_us), ("trackpy", lambda r: linked_by_trackpy(r, 7, 3)):
        paths, spent = min((link(rows) for _ in range(2)), key=lambda pair: pair[1])
        print_row(name, score_paths(truth, paths, 0.5)["IDF1"], spent / 1000)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (rotated, masks, points)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with KITTI-MOTS/ and points/")
    parser.add_argument("table", choices=tables)
    arguments = parser.parse_args()
    tables[arguments.table](arguments.data)
