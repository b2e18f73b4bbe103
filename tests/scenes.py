"""Small made-up inputs."""

import numpy as np

import trackkit


def box(x=0.0, y=0.0, score=0.9, label=0, width=40, height=100):
    return [x, y, x + width, y + height, score, label]


def ids_over(tracker, frames):
    if isinstance(tracker, str):
        tracker = trackkit.create_tracker(tracker)
    return [tracker.update(frame).ids.tolist() for frame in frames]


def random_boxes(random, count, spread=300):
    corners = random.uniform(0, spread, (count, 2))
    sizes = random.uniform(10, 120, (count, 2))
    return np.column_stack([corners, corners + sizes, random.uniform(0.05, 1, count)])


def texture(seed=0, size=(240, 320)):
    import cv2

    noise = np.random.default_rng(seed).integers(0, 255, (size[0] // 8, size[1] // 8, 3), np.uint8)
    return cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)
