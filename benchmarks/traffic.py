"""Simulated detections of cars, seen from a car at 10 fps: wide boxes, fast and growing."""

import numpy as np

from trackkit.io import Trajectories

FPS, FOCAL, IMAGE = 10, 720.0, np.array([1242.0, 375.0])
CAMERA_HEIGHT = 1.65
CORNERS = np.array([[x, y, z] for x in (-0.9, 0.9) for y in (0, -1.5) for z in (-2.1, 2.1)])


def drive(seed: int, frames: int = 400) -> tuple[list[np.ndarray], Trajectories]:
    """Each frame's detections, and the ground truth."""
    random = np.random.default_rng(seed)
    speed, quality = random.uniform(5, 14), random.uniform(0.75, 0.98)
    positions, speeds = _cars(random, speed, length=speed * frames / FPS + 80)
    error = np.zeros((len(speeds), 5))  # a detector's errors persist for a while
    yaw = turn = pitch = 0.0
    detections, truth = [], []
    for frame in range(1, frames + 1):
        positions[:, 2] += (speeds - speed * (1 + 0.4 * np.sin(frame / 40))) / FPS
        turn = 0.9 * turn - 0.01 * yaw + random.normal(0, 0.003)
        yaw, pitch = yaw + turn, 0.7 * pitch + random.normal(0, 0.002)
        error = 0.6 * error + 0.8 * random.normal(size=error.shape)
        ids, boxes, visible = _film(positions, yaw, pitch)
        truth += [
            (frame, k, *box)
            for k, box in zip(ids[visible > 0.25], boxes[visible > 0.25], strict=True)
        ]
        sizes = boxes[:, 2:] - boxes[:, :2]
        ease = visible**0.7 * np.minimum(sizes[:, 1] / 40, 1)
        noisy = boxes + error[ids, :4] * (0.7 + np.tile(sizes, 2) * (0.08 - 0.06 * ease[:, None]))
        scores = (quality * ease + 0.08 * error[ids, 4]).clip(0, 0.99)
        found = (scores > 0.1) & (random.random(len(ids)) < 0.6 + 0.38 * ease)
        rows = np.vstack([np.column_stack([noisy, scores])[found], _false_boxes(random)])
        detections.append(np.column_stack([rows, np.zeros(len(rows))]))
    rows = np.array(truth)
    frame_numbers, ids = rows[:, :2].astype(np.int64).T
    return detections, Trajectories(frame_numbers, ids, rows[:, 2:], np.ones(len(ids)), 0 * ids)


def _cars(random: np.random.Generator, speed: float, length: float):
    """Parked cars on both sides, an oncoming lane, and one that overtakes."""
    lanes = [(3.5, 0, 14), (-10, 0, 25), (-6.5, -11, 35), (-3.2, 1.2 * speed, 30)]
    positions, speeds = [], []
    for x, lane_speed, spacing in lanes:
        gaps = 5.5 + random.exponential(spacing - 5.5, int(3 * length / spacing))
        positions += [(x + random.normal(0, 0.2), CAMERA_HEIGHT, z) for z in gaps.cumsum() - 100]
        speeds += [lane_speed] * len(gaps)
    return np.array(positions), np.array(speeds)


def _film(positions: np.ndarray, yaw: float, pitch: float):
    """The cars in view, nearest first, with their boxes and the share of each that shows."""
    ids = np.flatnonzero((positions[:, 2] > 4) & (positions[:, 2] < 55))
    ids = ids[np.argsort(positions[ids, 2])]
    x, y, z = (positions[ids, None] + CORNERS).transpose(2, 0, 1)
    x, z = x * np.cos(yaw) - z * np.sin(yaw), np.maximum(x * np.sin(yaw) + z * np.cos(yaw), 0.5)
    pixels = FOCAL * np.stack([x / z, y / z + pitch], axis=-1) + IMAGE / 2
    boxes = np.hstack([pixels.min(axis=1).clip(0, IMAGE), pixels.max(axis=1).clip(0, IMAGE)])
    inside = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 18
    ids, boxes = ids[inside], boxes[inside]
    covered, visible = np.zeros(IMAGE[::-1].astype(int) // 3 + 1, bool), []
    for x1, y1, x2, y2 in (boxes // 3).astype(int):
        visible.append(1 - covered[y1:y2, x1:x2].mean())
        covered[y1:y2, x1:x2] = True
    return ids, boxes, np.array(visible)


def _false_boxes(random: np.random.Generator) -> np.ndarray:
    count = random.poisson(0.7)
    corners = random.uniform((0, 150), (IMAGE[0], 220), (count, 2))
    sizes = random.uniform(20, 60, (count, 1)) * random.uniform((1, 0.8), (2, 1.2), (count, 2))
    return np.column_stack([corners, corners + sizes, 0.1 + random.exponential(0.12, count)])
