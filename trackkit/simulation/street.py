"""A simulated street, with crossings and occlusions, and its ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.drawing import colour_of

WIDTH, HEIGHT, FPS, FRAMES = 640, 360, 25, 300
POST = 316, 322  # the left and right edges of a lamp post that everyone walks behind
LANES = 120, 195, 270, 345  # where feet enter the image
WALKERS = 8


@dataclass(frozen=True)
class Walker:
    id: int
    first_frame: int
    start: Floats  # of the feet
    velocity: Floats  # pixels a frame

    def box(self, frame: int) -> Floats:
        x, y = self.start + self.velocity * (frame - self.first_frame)
        height = 34 + 0.11 * y  # nearer is larger
        return np.array([x - 0.2 * height, y - height, x + 0.2 * height, y])


def street(seed: int = 0) -> Iterator[tuple[Image, dict[int, Floats]]]:
    """Each frame's image, and the boxes of the people in it by ID."""
    random = np.random.default_rng(seed)
    walkers = [_walker(k, random) for k in range(WALKERS)]
    background = _background(random)
    grain = random.integers(0, 5, (8, HEIGHT, WIDTH, 3), np.uint8)
    for frame in range(FRAMES):
        boxes = {walker.id: walker.box(frame) for walker in walkers}
        image = background.copy()
        for person, box in sorted(boxes.items(), key=lambda item: item[1][3]):
            draw_person(image, box, colour_of(3 * person), stride=np.sin(0.5 * frame + person))
        cv2.rectangle(image, (POST[0], 0), (POST[1], HEIGHT), (150, 160, 168), cv2.FILLED)
        in_view = {k: box for k, box in boxes.items() if 0 < (box[0] + box[2]) / 2 < WIDTH}
        yield image + grain[random.integers(len(grain))], in_view


def _walker(index: int, random: np.random.Generator) -> Walker:
    lane, turn = index % len(LANES), index // len(LANES)
    rightwards = (lane + turn) % 2 == 0
    start = np.array([-20.0 if rightwards else WIDTH + 20.0, LANES[lane] - 12.0 * turn])
    speed = random.uniform(2.6, 3.6) * (1 if rightwards else -1)
    velocity = np.array([speed, random.uniform(-0.06, 0.04)])
    return Walker(index + 1, int(random.integers(5, 30)) + 55 * turn, start, velocity)


def _background(random: np.random.Generator) -> Image:
    paving = random.integers(95, 115, (HEIGHT // 20, WIDTH // 20, 1), np.uint8)
    image = np.tile(paving, 3).repeat(20, axis=0).repeat(20, axis=1)
    image[:45] = 90, 130, 95
    return image


def draw_person(image: Image, box: Floats, shirt: tuple[int, int, int], stride: float) -> None:
    def at(x: float, y: float) -> tuple[int, int]:
        return round(box[0] + x * (box[2] - box[0])), round(box[1] + y * (box[3] - box[1]))

    width = box[2] - box[0]
    for side in (-1, 1):
        foot = at(0.5 + 0.3 * side * stride, 0.94)
        cv2.line(image, at(0.5 + 0.15 * side, 0.6), foot, (120, 50, 20), round(0.3 * width))
    cv2.rectangle(image, at(0, 0.2), at(1, 0.62), [0.95 * value for value in shirt], cv2.FILLED)
    cv2.circle(image, at(0.5, 0.11), round(0.27 * width), (140, 175, 225), cv2.FILLED)
