"""A camera that pans, zooms, rolls and drives, and the true boxes that it sees."""

from dataclasses import dataclass, fields
from math import asin, tan
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.simulation.bodies import Bodies
from trackkit.simulation.randomness import Random

SMALLEST_BOX = 5.0  # pixels
SAMPLES = 7  # points along each side of a box, at which its visibility is tested


@dataclass(frozen=True)
class Viewpoint:
    """A camera that looks at the origin, which it sees `span` metres across."""

    span: float
    height: float  # metres; from its distance up, it looks straight down
    fov: float = 1.0  # radians across
    yaw: float = 0.0
    speed: float = 0.0  # metres a second, along y
    pan: float = 0.0  # these are standard deviations: of its aim, in fields of view,
    shake: float = 0.0  # of the same from one moment to the next,
    roll: float = 0.0  # of its roll, in radians,
    zoom: float = 0.0  # and of its log focal length


@dataclass(frozen=True)
class Shot:
    groups: list[Bodies]
    view: Viewpoint
    world: Floats  # its width and depth; what leaves on one side enters on the other, as another
    doors: float = 0.0  # how often, a second, an object appears or vanishes in mid-view


@dataclass
class TrueBoxes:
    """A row for each object in each frame that shows it, by frame and then nearest first."""

    frames: Ints  # from 0
    ids: Ints
    class_ids: Ints
    boxes: Floats  # whole, even past the image's edge
    visible_boxes: Floats  # around the part that shows
    occluders: Floats  # the box that hides most of it; its own if no other object does
    visibility: Floats  # the share of the part in the image that nothing hides
    in_image: Floats  # the share of the box

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


def film(random: Random, shot: Shot, image: Floats, dt: float, is_opaque: bool) -> TrueBoxes:
    """`image` is its width and height. Unless `is_opaque`, nothing hides anything."""
    positions, headings, sizes = (
        np.concatenate([getattr(group, name) for group in shot.groups], axis=1)
        for name in ("positions", "headings", "sizes")
    )
    class_ids = np.concatenate([group.class_ids for group in shot.groups])
    is_boxy = np.concatenate([np.full(len(g.class_ids), g.is_boxy) for g in shot.groups])
    count, origin, rotations, focal = (
        len(class_ids),
        *_camera(random, shot.view, len(positions), dt),
    )
    pace = 1 + 0.4 * random.sway((len(positions),), 8 / dt)
    positions[..., 1] -= np.cumsum(shot.view.speed * dt * pace.clip(0))[:, None]
    laps = np.round(positions[..., :2] / shot.world)
    positions[..., :2] -= laps * shot.world
    positions[..., 2] += sizes[..., 2] / 2
    toggles = np.cumsum(random.random(headings.shape) < shot.doors * dt, axis=0)
    toggles += random.random(count) < min(10 * shot.doors, 0.3)
    is_new = np.diff(laps, axis=0, prepend=laps[:1]).any(axis=2)
    ids = (np.cumsum(is_new, axis=0) + toggles) * count + np.arange(count)

    centres = (positions - origin) @ rotations
    depths = centres[..., 2]
    ahead = (depths > 0.6 * sizes.max(axis=2) + 0.02 * shot.view.span) & (toggles % 2 == 0)
    frames, bodies = np.nonzero(ahead & (np.abs(centres[..., 0]) * focal[:, None] < depths))
    rows = frames, bodies
    boxes = _project(centres[rows], headings[rows], sizes[rows], is_boxy[bodies], rotations[frames])
    boxes = boxes * (image[0] * focal[frames, None]) + np.tile(image / 2, 2)
    inside = np.diff(boxes.reshape(-1, 2, 2).clip(0, image), axis=1)[:, 0]
    order = np.lexsort((depths[rows], frames))
    order = order[inside[order].min(axis=1) > SMALLEST_BOX / 2]
    order = order[inside[order].max(axis=1) > SMALLEST_BOX]
    frames, bodies, boxes = frames[order], bodies[order], boxes[order]
    visible_boxes, visibility = boxes.clip(0, np.tile(image, 2)), np.ones(len(boxes))
    occluders = np.arange(len(boxes))
    if is_opaque:
        _hide(
            frames, visible_boxes, visibility, occluders, is_boxy[bodies], _obstacles(random, image)
        )
    ids = _replaced(random, ids, frames, bodies, visibility)
    in_image = inside[order].prod(axis=1) / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return TrueBoxes(
        frames,
        ids[frames, bodies],
        class_ids[bodies],
        boxes,
        visible_boxes,
        boxes[occluders],
        visibility,
        in_image,
    )


def _replaced(random: Random, ids: Ints, frames: Ints, bodies: Ints, visibility: Floats) -> Ints:
    """The (T, N) IDs, where what comes out from behind something is at times another object."""
    is_hidden = np.zeros(ids.shape, bool)
    is_hidden[frames, bodies] = visibility < 0.15
    changes = np.diff(is_hidden, axis=0, prepend=True) & is_hidden
    changes &= random.random(ids.shape) < random.uniform(0, 0.15)
    return np.asarray(ids + ids.shape[1] * np.cumsum(changes, axis=0))


def _camera(
    random: Random, view: Viewpoint, frames: int, dt: float
) -> tuple[Floats, Floats, Floats]:
    """Its place, its (T, 3, 3) axes as columns (right, down, forward), and its (T,) focal length
    in image widths."""
    fov = view.fov * random.uniform(0.7, 1.15)
    focal = 0.5 / tan(fov / 2)
    distance, aim = view.span * focal, min(1.0, 0.05 * view.span)
    pitch = asin(np.clip((view.height - aim) / distance, -1, 1))
    level = Rotation.from_euler("ZX", [view.yaw, -np.pi / 2 - pitch])
    origin = np.array([0, 0, aim]) - distance * level.apply([0, 0, 1])
    slow = random.sway((frames, 4), random.scale(1.5, 10) / dt)
    if random.chance(0.4):  # it rests between moves
        is_moving = random.drift((frames, 1), 2 / dt) > 0.3
        slow = slow[:1] + np.cumsum(np.diff(slow, axis=0, prepend=slow[:1]) * is_moving, axis=0)
    turns = slow[:, :3] * [0.15 * view.pan * fov, view.pan * fov, view.roll]
    turns += view.shake * random.sway((frames, 3), random.scale(0.1, 0.6) / dt)
    rotations = (level * Rotation.from_euler("XYZ", turns)).as_matrix()
    return origin, rotations, focal * np.exp(view.zoom * slow[:, 3])


def _project(
    centres: Floats, headings: Floats, sizes: Floats, is_boxy: Any, rotations: Floats
) -> Floats:
    """(N, 4) boxes at a focal length of 1, with the projection taken as linear across each body."""
    cosine, sine = np.cos(headings)[:, None], np.sin(headings)[:, None]
    x, y, z = rotations[:, 0], rotations[:, 1], rotations[:, 2]
    axes = (
        np.stack([cosine * x + sine * y, cosine * y - sine * x, z], axis=1) * sizes[..., None] / 2
    )
    points = centres[:, :2] / centres[:, 2:]
    arms = (axes[..., :2] - axes[..., 2:] * points[:, None]) / centres[:, 2, None, None]
    half = np.where(
        is_boxy[:, None], 0.92 * np.abs(arms).sum(axis=1), np.sqrt((arms**2).sum(axis=1))
    )
    return np.hstack([points - half, points + half])


def _obstacles(random: Random, image: Floats) -> Floats:
    """Boxes of posts, signs and walls in the foreground."""
    count = int(random.sometimes(0.45, 1, 5))
    centres = random.uniform((0, 0.3), (1, 0.8), (count, 2))
    half = np.exp(random.uniform(np.log([0.004, 0.05]), np.log([0.07, 0.5]), (count, 2)))
    return np.asarray(np.hstack([centres - half, centres + half]) * np.tile(image, 2))


@allocating_kernel
def _hide(
    frames: Ints,
    boxes: Floats,
    visibility: Floats,
    occluders: Ints,
    is_boxy: Any,
    obstacles: Floats,
) -> None:
    """Shrink `boxes` to the part that nearer rows and the obstacles leave, and give its share
    and the row that hides most."""
    fronts, first = boxes.copy(), 0
    for k in range(len(boxes)):
        slack = (0.03 if is_boxy[k] else 0.13) * (boxes[k, 2] - boxes[k, 0])
        fronts[k, 0], fronts[k, 2] = boxes[k, 0] + slack, boxes[k, 2] - slack
    shows = np.empty((SAMPLES, SAMPLES), np.bool_)
    for k in range(len(boxes)):
        first = first if frames[first] == frames[k] else k
        (x1, y1, x2, y2), most = boxes[k], 0
        width, height, shows[:] = (x2 - x1) / SAMPLES, (y2 - y1) / SAMPLES, True
        for other in range(first - len(obstacles), k):
            front = fronts[other] if other >= first else obstacles[first - other - 1]
            if front[0] < x2 and front[2] > x1 and front[1] < y2 and front[3] > y1:
                left, right = round((front[0] - x1) / width), round((front[2] - x1) / width)
                top, bottom = round((front[1] - y1) / height), round((front[3] - y1) / height)
                hidden = shows[max(top, 0) : bottom, max(left, 0) : right]
                hidden[:] = False
                if other >= first and hidden.size > most:
                    occluders[k], most = other, hidden.size
        visibility[k] = shows.sum() / SAMPLES**2
        if 0 < visibility[k] < 1:
            down, across = np.nonzero(shows)
            boxes[k, 0], boxes[k, 2] = x1 + across.min() * width, x1 + (across.max() + 1) * width
            boxes[k, 1], boxes[k, 3] = y1 + down.min() * height, y1 + (down.max() + 1) * height
