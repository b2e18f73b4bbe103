"""A simulated site: people who stroll about a floor, under any number of cameras."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from trackkit.core.arrays import Floats, Image
from trackkit.drawing import colour_of, draw_grid
from trackkit.geometry.camera import Camera, looking_down
from trackkit.geometry.lens import Lens
from trackkit.simulation.street import draw_person

STATURE, PACE, ELBOW_ROOM = 1.75, 1.1, 0.9  # metres, metres a second, metres
IMAGE_SIZE = 640, 360


def camera_at(
    x: float, y: float, towards: tuple[float, float], size: tuple[int, int] = IMAGE_SIZE
) -> Camera:
    """One that hangs 4.5 m up and looks at a place on the floor."""
    (dx, dy), height = np.subtract(towards, (x, y)), 4.5
    reach = np.hypot(dx, dy)
    turn = np.array([[dy, -dx, 0], [dx, dy, 0], [0, 0, reach]]) / reach
    rotation = looking_down(np.degrees(np.arctan2(height, reach))) @ turn
    return Camera.from_pose(Lens.from_fov(50, size), rotation, rotation @ (-x, -y, -height))


def ring(count: int, side: float, size: tuple[int, int] = IMAGE_SIZE) -> dict[str, Camera]:
    """Cameras around a square floor that starts at the origin."""
    angles, middle = 0.4 + 2 * np.pi * np.arange(count) / count, side / 2
    spots = middle + 0.9 * side * np.column_stack([np.cos(angles), np.sin(angles)])
    return {
        f"camera{k}": camera_at(x, y, (middle, middle), size) for k, (x, y) in enumerate(spots, 1)
    }


def strolls(people: int, side: float, fps: float, seed: int = 0) -> Iterator[Floats]:
    """Everyone's position in each frame, without end. They keep out of each other's way."""
    random = np.random.default_rng(seed)
    xy, goals = random.uniform(0.3, side - 0.3, (2, people, 2))
    velocity = np.zeros((people, 2))
    while True:
        arrived = np.linalg.norm(goals - xy, axis=1) < 0.6
        goals[arrived] = random.uniform(0.3, side - 0.3, (arrived.sum(), 2))
        wish = PACE * (goals - xy) / np.linalg.norm(goals - xy, axis=1, keepdims=True)
        pairs = KDTree(xy).query_pairs(ELBOW_ROOM, output_type="ndarray")
        apart = xy[pairs[:, 0]] - xy[pairs[:, 1]]
        repulsion = 0.7 * apart / np.maximum((apart**2).sum(axis=1, keepdims=True), 0.2)
        np.add.at(wish, pairs[:, 0], repulsion)
        np.add.at(wish, pairs[:, 1], -repulsion)
        velocity += (wish - velocity) * min(2.5 / fps, 1)
        xy = (xy + velocity / fps).clip(0.05, side - 0.05)
        yield xy


def boxes_of(camera: Camera, xy: Floats) -> Floats:
    """People's true boxes; NaN where their feet are out of view, or they are too far to find."""
    feet = camera.to_image(xy)
    top = camera.to_image(np.column_stack([xy, np.full(len(xy), STATURE)]))[:, 1]
    half = 0.2 * (feet[:, 1] - top)
    boxes = np.column_stack([feet[:, 0] - half, top, feet[:, 0] + half, feet[:, 1]])
    boxes[~(camera.sees(xy) & (half > 0.02 * camera.image_size[1]))] = np.nan
    return boxes


@dataclass
class SimulatedDetector:
    """Spoils true boxes. `noise` is a share of a box's height; the others are rates a box."""

    noise: float = 0.02
    missed: float = 0.1
    false: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)

    def __call__(self, boxes: Floats) -> Floats:
        """Rows of x1, y1, x2, y2, score. A false box is a true one, moved."""
        random, boxes = self._random, boxes[np.isfinite(boxes[:, 0])]
        real, false = (boxes[random.random(len(boxes)) < p] for p in (1 - self.missed, self.false))
        false = false + np.tile(random.normal(0, (1.5, 0.3), (len(false), 2)), 2) * _heights(false)
        found = np.vstack([real, false])
        found += random.normal(0, self.noise, found.shape) * _heights(found)
        scores = np.r_[random.uniform(0.5, 1, len(real)), random.uniform(0.1, 0.7, len(false))]
        return np.column_stack([found, scores])


def floors(cameras: Mapping[str, Camera]) -> dict[str, Image]:
    """Each view with nobody in it."""
    views = {}
    for name, camera in cameras.items():
        grey = np.full((*camera.image_size[::-1], 3), 110, np.uint8)
        lines = cv2.cvtColor(draw_grid(grey, camera), cv2.COLOR_BGR2GRAY)
        lines[:20] = 110  # its legend
        views[name] = np.repeat((lines // 4 + 82)[..., None], 3, axis=2).astype(np.uint8)
    return views


def rendered(floor: Image, boxes: Floats, frame: int) -> Image:
    image = floor.copy()
    for person in np.argsort(boxes[:, 3])[: np.isfinite(boxes[:, 3]).sum()].tolist():
        draw_person(image, boxes[person], colour_of(3 * person + 3), np.sin(frame + person))
    return image


def _heights(boxes: Floats) -> Floats:
    return boxes[:, 3:] - boxes[:, 1:2]
