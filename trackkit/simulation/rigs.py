"""Simulated rigs of unknown cameras and clocks, to calibrate."""

from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.data.trajectories import Trajectories
from trackkit.geometry.camera import Camera, looking_down
from trackkit.geometry.lens import Lens
from trackkit.io.site import Site, View
from trackkit.simulation.site import SimulatedDetector, strolls

FPS, IMAGE_SIZE, MAX_OFFSET = 10, (1280, 720), 10.0
TRUTH_RATE = 30  # a second
HEIGHTS, RADII = np.array([0, 0.5, 0.82, 1]), np.array([0.12, 0.22, 0.25, 0.05])  # of a body
MIN_BOX, HIDDEN = 0.06, 0.7  # of the image's height; of a box that a nearer one covers


@dataclass(frozen=True)
class SimulatedRig:
    cameras: dict[str, Camera]
    offsets: dict[str, float]  # seconds to add to each one's times
    xy: Floats  # (steps, people, 2) at TRUTH_RATE, from MAX_OFFSET before time zero
    statures: Floats
    seed: int

    def detections(self, name: str) -> Trajectories:
        """Through a simulated detector, which misses who is hidden."""
        detect = SimulatedDetector(seed=self.seed * 1000 + list(self.cameras).index(name))
        first = round((MAX_OFFSET + self.offsets[name]) * TRUTH_RATE)
        steps = self.xy[first :: TRUTH_RATE // FPS][
            : round(len(self.xy) * FPS / TRUTH_RATE - 2 * MAX_OFFSET * FPS)
        ]
        found = [detect(_visible(each)) for each in self._boxes(self.cameras[name], steps)]
        found = [
            np.column_stack([each[:, :4].clip(0, 2 * IMAGE_SIZE), each[:, 4]]) for each in found
        ]
        found = [each[(each[:, :2] < each[:, 2:4]).all(axis=1)] for each in found]
        frames, rows = np.arange(1, len(found) + 1).repeat(list(map(len, found))), np.vstack(found)
        return Trajectories(frames, np.full(len(frames), -1), rows[:, :4], rows[:, 4])

    def saved(self, folder: Path) -> Site:
        """A site of detection files, with no calibrations."""
        for name in self.cameras:
            self.detections(name).save(folder / f"{name}.txt")
        return Site(
            {
                k: View(None, None, folder / f"{k}.txt", FPS, image_size=IMAGE_SIZE)
                for k in self.cameras
            }
        )

    def _boxes(self, camera: Camera, xy: Floats) -> Floats:
        """(steps, people, 4), around a stack of discs."""
        outline = []
        for (height, radius), angle in product(
            zip(HEIGHTS, RADII, strict=True), np.arange(8) * np.pi / 4
        ):
            z = np.broadcast_to(height * self.statures[:, None], (*xy.shape[:2], 1))
            points = np.concatenate([xy + radius * np.array([np.cos(angle), np.sin(angle)]), z], -1)
            outline.append(camera.to_image(points.reshape(-1, 3)).reshape(xy.shape))
        return np.concatenate([np.min(outline, axis=0), np.max(outline, axis=0)], axis=-1)


def room(seed: int, cameras: int = 4, people: int = 8, seconds: float = 90) -> SimulatedRig:
    """Cameras around a square floor, on which people stroll."""
    random = np.random.default_rng(seed)
    side = random.uniform(7, 14)
    angles = 2 * np.pi * (np.arange(cameras) + random.uniform(0, 0.7, cameras)) / cameras
    reach = side * random.uniform(0.7, 1.0, (cameras, 1))
    spots = side / 2 + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    targets = side * random.uniform(0.4, 0.6, (cameras, 2))
    xy = np.array(list(islice(strolls(people, side, TRUTH_RATE, seed), len(_times(seconds)))))
    return _rig(spots, targets, random.uniform(2.2, 7, cameras), xy, seed)


def corridor(
    seed: int, cameras: int = 20, spacing: float = 6, seconds: float = 180
) -> SimulatedRig:
    """Cameras along alternate walls, each of which overlaps its neighbours. People go both ways."""
    random, times = np.random.default_rng(seed), _times(seconds)[:, None]
    length, people = spacing * (cameras + 4), 2 * cameras
    start, sway, phase, lane = random.uniform(0, 1, (4, people))
    speed = random.normal(1.3, 0.2, people) * random.choice([-1, 1], people)
    wobble = (0.2 + 0.4 * sway) * times + 7 * phase
    along = (length * start + speed * times + 0.5 * np.sin(0.7 * wobble)) % length - 2 * spacing
    xy = np.stack([along, 0.8 + 2.4 * lane + 0.5 * np.sin(wobble)], axis=-1)
    spots = np.column_stack([spacing * np.arange(cameras), 4.0 * (np.arange(cameras) % 2)])
    targets = np.column_stack([spots[:, 0] + random.uniform(5, 7, cameras), np.full(cameras, 2)])
    return _rig(spots, targets, random.uniform(2.6, 3.6, cameras), xy, seed)


def _times(seconds: float) -> Floats:
    return np.arange(-MAX_OFFSET, seconds + MAX_OFFSET, 1 / TRUTH_RATE)


def _rig(spots: Floats, targets: Floats, heights: Floats, xy: Floats, seed: int) -> SimulatedRig:
    random, cameras, offsets = np.random.default_rng([seed, 1]), {}, {}
    for k, ((dx, dy), height) in enumerate(zip(targets - spots, heights, strict=True)):
        tilt, yaw = np.degrees([np.arctan2(height - 0.8, np.hypot(dx, dy)), np.arctan2(-dx, dy)])
        rotation = looking_down(tilt, random.normal(0, 2), yaw)
        matrix = np.array(Lens.from_fov(random.uniform(32, 70), IMAGE_SIZE).matrix)
        matrix[:2, 2] += random.normal(0, 10, 2)
        lens = Lens(
            matrix, image_size=IMAGE_SIZE, distortion=[random.uniform(0, 0.12)], model="tsai"
        )
        cameras[f"camera{k + 1}"] = Camera.from_pose(
            lens, rotation, -rotation @ (*spots[k], height)
        )
        offsets[f"camera{k + 1}"] = (
            round(random.uniform(-1, 1) * MAX_OFFSET * TRUTH_RATE) / TRUTH_RATE
        )
    statures = random.normal(1.7, 0.04) + 0.08 * random.standard_normal(int(xy.shape[1]))
    return SimulatedRig(cameras, offsets, xy, statures, seed)


def _visible(boxes: Floats) -> Floats:
    middles, heights = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3] - boxes[:, 1]
    is_in_view = ((middles > 0) & (middles < IMAGE_SIZE)).all(axis=1)
    boxes = boxes[is_in_view & (heights > MIN_BOX * IMAGE_SIZE[1])]
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], boxes[:, :2]
    )
    covered = sides.clip(0).prod(axis=-1) / (boxes[:, None, 2:] - boxes[:, None, :2]).prod(axis=-1)
    return np.asarray(boxes[~((covered > HIDDEN) & (boxes[:, 3] > boxes[:, None, 3])).any(axis=1)])
