"""Small made-up inputs."""

import cv2
import numpy as np

import trackkit
from trackkit import Camera, Detections, Trajectories
from trackkit.io.video import VideoWriter
from trackkit.simulation.site import boxes_of, ring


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
    noise = np.random.default_rng(seed).integers(0, 255, (size[0] // 8, size[1] // 8, 3), np.uint8)
    return cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)


def moving_square(count=40):
    for k in range(count):
        image = texture() // 2
        if k >= 5:
            image[100:150, 4 * k : 4 * k + 30] = 255
        yield image


def square_video(path, count=40):
    with VideoWriter(path, 20) as writer:
        for image in moving_square(count):
            writer.write(image)
    return path


SIZE = (1920, 1080)


def street(**changes):
    return Camera.from_angles(**{"fov": 50, "tilt": 25, "height": 4, "image_size": SIZE} | changes)


def people_boxes(camera, depths, seed=0):
    random = np.random.default_rng(seed)
    ground = random.uniform((-4, depths[0]), (4, depths[1]), (600, 2))
    feet = camera.to_image(ground)
    tops = camera.to_image(np.column_stack([ground, random.normal(1.7, 0.08, 600)]))[:, 1]
    half = 0.2 * (feet[:, 1] - tops)
    return np.column_stack([feet[:, 0] - half, tops, feet[:, 0] + half, feet[:, 1]])


def person(camera, x, y):
    (u, v), (_, top) = camera.to_image([[x, y, 0], [x, y, 1.7]])
    return [u - 0.2 * (v - top), top, u + 0.2 * (v - top), v, 0.9]


RED, BLUE, GREEN = (30, 30, 220), (220, 60, 30), (40, 160, 40)


def picture(*people, background=120):
    """People as (x, colour), or (x, shirt, trousers), drawn in order."""
    image = np.full((160, 900, 3), background, np.uint8)
    for x, *colours in people:
        image[0:50, x + 5 : x + 35], image[50:100, x + 5 : x + 35] = colours[0], colours[-1]
    return image


RING = ring(4, 8.0)


def seen(xy, cameras=RING, embeddings=None):
    """Each camera's exact detections of people at these places."""
    views = {}
    for name, camera in cameras.items():
        boxes = boxes_of(camera, np.reshape(xy, (-1, 2)).astype(float))
        shown = np.isfinite(boxes[:, 0])
        own = None if embeddings is None else np.array(embeddings)[shown]
        views[name] = Detections(boxes[shown], np.full(shown.sum(), 0.9), None, own)
    return views


def two_walkers(folder):
    """walk.mp4, 640 x 360 at 10 fps, and tracks.csv, in which ID 1 breaks into 3 at frame 41.

    Walker 1 goes right along y = 200, and walker 2 goes left along y = 320.
    """
    rows = [
        (k, track, x - 20, y - 100, x + 20, y)
        for k in range(1, 81)
        for track, x, y in ((1 if k <= 40 else 3, 40 + 7 * k, 200), (2, 620 - 7 * k, 320))
    ]
    rows = np.array(rows)
    with VideoWriter(folder / "walk.mp4", 10) as video:
        for pair in rows.reshape(80, 2, 6):
            image = np.full((360, 640, 3), 60, np.uint8)
            for _, _, x1, y1, x2, y2 in pair:
                image[y1:y2, x1:x2] = 220
            video.write(image)
    tracks = Trajectories(rows[:, 0], rows[:, 1], 1.0 * rows[:, 2:], class_names=["person"])
    tracks.save(folder / "tracks.csv", fps=10)
    return tracks
