"""A randomized detector: what it finds, misses, shifts, merges, mislabels and makes up."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.geometry.boxes import box_at, hull, iou
from trackkit.simulation.filming import TrueBoxes
from trackkit.simulation.randomness import Random

# Columns of a row of detections. OBJECT is the true ID, or NOBODY for a false or second box.
SCORE, CLASS, FRAME, OBJECT = 4, 5, 6, 7
NOBODY = -1
CONFUSED_CLASS = 20  # added to a class to give the one that it is mistaken for


@dataclass(frozen=True)
class Setting:
    random: Random
    image: Floats  # width and height
    frames: int
    dt: float
    is_clipped: bool  # boxes end at the image's edge

    def drift(self, seen: TrueBoxes, count: int, seconds: float) -> Floats:
        """(N, count) unit noise that persists for each object."""
        shape = self.frames, int(seen.bodies.max(initial=0)) + 1, count
        return self.random.drift(shape, seconds / self.dt)[seen.frames, seen.bodies]

    def trait(self, keys: Ints) -> Floats:
        """Unit noise that is the same for equal keys."""
        return self.random.normal(size=int(keys.max(initial=0)) + 1)[keys]


def sizes_of(boxes: Floats) -> Floats:
    """(N, 4): width, height, width, height."""
    return np.tile(boxes[:, 2:4] - boxes[:, :2], 2)


def neural(setting: Setting, seen: TrueBoxes, boxes: Floats) -> tuple[Floats, Floats]:
    """As trained detectors do: small and hidden objects score lower, and their boxes are worse.

    Returns the rows, and how hard each true box is, in log odds.
    """
    random, count = setting.random, len(boxes)
    size = np.sqrt(sizes_of(boxes)[:, :2].prod(axis=1))
    smallest = min(random.scale(10, 60), 0.8 * float(np.median(size)))
    hardness = random.scale(4, 12) * (1 - seen.visibility) ** random.uniform(1.2, 3)
    hardness += (
        random.scale(1.5, 5) * np.log(smallest / size).clip(0)
        + 10 * (seen.visibility == 0) * random.random()
    )
    hardness += random.scale(2, 8) * (1 - seen.in_image) ** 2
    unrest = random.scale(0.3, 1.3)
    odds = random.uniform(0.8, 4.5) - hardness + 0.6 * setting.trait(seen.class_ids)
    odds += unrest * (
        0.7 * setting.trait(seen.ids) + setting.drift(seen, 1, random.scale(0.1, 1.5))[:, 0]
    )
    odds += unrest * random.uniform(0.2, 0.8) * random.normal(size=count)
    scores = expit(odds * random.scale(0.7, 1.6))

    cut = (random.uniform(-0.3, 1.2) + 0.35 * setting.drift(seen, 1, 0.3)).clip(0, 1)
    cut *= np.abs(seen.visible_boxes - boxes.clip(0, np.tile(setting.image, 2))).any(
        axis=1, keepdims=True
    )
    found = boxes + cut * (seen.visible_boxes - boxes)
    fresh = random.uniform(0.15, 0.8)
    error = fresh * random.standard_t(5, (count, 4)) * 0.8
    error += np.sqrt(1 - fresh**2) * setting.drift(seen, 4, random.scale(0.08, 1.0))
    level = random.scale(0.012, 0.055) * (1 + random.uniform(1, 4) * expit(1 - odds))[:, None]
    extent = (
        sizes_of(found) ** 0.7
        * size[:, None] ** 0.3
        * random.uniform(0.6, 1.0) ** np.array([0, 1, 0, 1])
    )
    found = found + error * (level * extent + random.uniform(0, 0.7))
    rows = np.column_stack([found, scores, seen.class_ids, seen.frames, seen.ids])
    rows = rows[random.random(count) >= random.sometimes(0.5, 0.003, 0.08)]
    rows = rows[rows[:, SCORE] > 0.01]
    rows = np.vstack(
        [rows, _duplicates(setting, rows), _false_boxes(setting, boxes, seen.class_ids)]
    )
    rows = _mislabelled(setting, rows)
    rows = rows[rows[:, SCORE] >= random.choice([0.05, 0.1, 0.1, 0.1, 0.25, 0.3, 0.5, 0.6])]
    rows = rows[np.lexsort((-rows[:, SCORE], rows[:, FRAME]))]
    seed = int(random.integers(2**31))
    rows = rows[
        _suppress(
            rows,
            random.choice([0.35, 0.45, 0.5, 0.65, 0.7, 0.7, 0.8]),
            random.uniform(0, 0.6),
            seed,
        )
    ]
    rows[:, SCORE] *= (
        random.uniform(0.4, 0.8) if random.chance(0.15) else random.uniform(0.88, 1.03)
    )
    rows[:, SCORE] = rows[:, SCORE].clip(max=0.999)
    return rows, hardness


def ideal(setting: Setting, seen: TrueBoxes, boxes: Floats) -> Floats:
    """True boxes, with errors that are new in each frame and the same for every object."""
    random, count = setting.random, len(boxes)
    found = boxes + random.sometimes(0.85, 0.005, 0.05) * random.normal(size=(count, 4)) * sizes_of(
        boxes
    )
    usual = random.uniform(0.7, 0.97) if random.chance(0.8) else random.uniform(0.3, 0.7)
    spread = random.sometimes(0.6, 0.02, 0.1) * random.normal(size=count)
    spread -= random.sometimes(0.35, 0.1, 0.5) * np.abs(setting.trait(seen.ids))
    scores = (usual * (1 + spread)).clip(0.25, 0.99)
    is_faint = random.random(count) < random.sometimes(0.5, 0.02, 0.2)
    scores = np.where(is_faint, usual * random.uniform(0.12, 0.6, count), scores)
    rows = np.column_stack([found, scores, seen.class_ids, seen.frames, seen.ids])
    is_found = random.random(count) >= random.sometimes(0.75, 0.005, 0.2)
    if random.chance(0.3):  # spells
        is_found &= setting.drift(seen, 1, random.scale(0.5, 4))[:, 0] < random.uniform(1.2, 2.2)
    rows = rows[is_found & (seen.in_image > random.uniform(0, 0.4))]
    if random.chance(0.4):
        clutter = _scattered(
            setting, boxes, seen.class_ids, int(setting.frames * random.scale(0.05, 1.5))
        )
        clutter[:, SCORE] = usual * random.uniform(0.1, random.uniform(0.4, 0.85), len(clutter))
        rows = np.vstack([rows, clutter])
    return _mislabelled(setting, rows)


def _scattered(setting: Setting, boxes: Floats, class_ids: Ints, count: int) -> Floats:
    """False boxes like the true ones, each in one frame."""
    random = setting.random
    like = random.integers(len(boxes), size=count)
    half = (
        sizes_of(boxes[like])[:, :2]
        / 2
        * random.lognormal(-0.15, 0.3, (count, 1))
        * random.lognormal(0, 0.15, (count, 2))
    )
    centres = random.uniform(0, setting.image, (count, 2))
    if random.chance(0.6):
        centres[:, 1] = boxes[like][:, 1::2].mean(axis=1) + random.normal(0, half[:, 1])
    frames = random.integers(setting.frames, size=count)
    return np.column_stack(
        [
            centres - half,
            centres + half,
            np.zeros(count),
            class_ids[like],
            frames,
            np.full(count, NOBODY),
        ]
    )


def _false_boxes(setting: Setting, boxes: Floats, class_ids: Ints) -> Floats:
    """Clutter, and things that look like the objects and flicker where they stand."""
    random, frames = setting.random, setting.frames
    clutter = _scattered(setting, boxes, class_ids, int(frames * random.scale(0.02, 1.5)))
    clutter[:, SCORE] = expit(random.normal(random.uniform(-2.5, -1), 0.9, len(clutter)))
    things = _scattered(setting, boxes, class_ids, int(random.sometimes(0.75, 1, 14)))
    shape = frames, len(things)
    odds = random.normal(random.uniform(-3.5, -1.5), 0.9, len(things)) + 0.4 * random.normal(
        size=shape
    )
    odds += random.uniform(0.7, 1.6) * random.drift(shape, random.scale(0.1, 2) / setting.dt)
    standing = np.tile(things, (frames, 1))
    errors = 0.7 * random.drift((*shape, 4), 0.3 / setting.dt) + 0.5 * random.normal(
        size=(*shape, 4)
    )
    standing[:, :4] += random.scale(0.02, 0.1) * sizes_of(standing) * errors.reshape(-1, 4)
    standing[:, SCORE], standing[:, FRAME] = (
        expit(odds).ravel(),
        np.repeat(np.arange(frames), len(things)),
    )
    return np.vstack([clutter, standing])


def _spells(setting: Setting, rows: Floats, seconds: float) -> Floats:
    """(N,) unit noise that persists for each object."""
    keys = np.unique(rows[:, OBJECT], return_inverse=True)[1] % 64
    return setting.random.drift((setting.frames, 64), seconds / setting.dt)[
        rows[:, FRAME].astype(int), keys
    ]


def _duplicates(setting: Setting, rows: Floats) -> Floats:
    """Second boxes, on a part of an object or on it and its surroundings."""
    random = setting.random
    spells = _spells(setting, rows, random.scale(0.03, 0.6)) + (1 - rows[:, SCORE])
    twins = rows[spells > random.uniform(1.0, 3.2)]
    keys = twins[:, OBJECT].astype(int) % 64
    shifts = random.laplace(0, 0.16, (64, 4))[keys] + random.normal(0, 0.06, (len(twins), 4))
    twins[:, :4] += shifts.clip(-0.45, 0.45) * sizes_of(twins)
    twins[:, SCORE] *= random.beta(1.2, random.uniform(1, 4), len(twins))
    twins[:, OBJECT] = NOBODY
    return twins


def _mislabelled(setting: Setting, rows: Floats) -> Floats:
    """Classes that flicker, or that come two at a time."""
    random = setting.random
    if random.chance(0.72):
        return rows
    bias = random.uniform(0, 1.5) * setting.trait(rows[:, OBJECT].astype(int) + 1)
    doubt = _spells(setting, rows, random.scale(0.01, 1.0)) + bias - random.uniform(0, 2.2)
    rows[doubt > 0, CLASS] += CONFUSED_CLASS
    twins = rows[np.abs(doubt) < random.sometimes(0.6, 0.2, 2)]
    twins[:, CLASS] += np.where(twins[:, CLASS] < CONFUSED_CLASS, CONFUSED_CLASS, -CONFUSED_CLASS)
    twins[:, :4] += random.normal(0, random.scale(0.005, 0.05), (len(twins), 4)) * sizes_of(twins)
    twins[:, SCORE] *= random.uniform(0.4, 1, len(twins))
    twins[:, OBJECT] = NOBODY
    return np.vstack([rows, twins])


@allocating_kernel
def _suppress(rows: Floats, max_iou: float, merging: float, seed: int) -> Ints:
    """Non-maximum suppression of rows that are sorted by frame and score; returns those kept.

    With the probability `merging`, a box grows towards an object's that it suppresses.
    """
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator)
    kept, count, first = np.empty(len(rows), np.int64), 0, 0
    for k in range(len(rows)):
        first = first if count and rows[kept[count - 1], FRAME] == rows[k, FRAME] else count
        box, is_kept = box_at(rows[k], 0), True
        for better in kept[first:count]:
            other = box_at(rows[better], 0)
            if rows[better, CLASS] == rows[k, CLASS] and iou(box, other) > max_iou:
                is_kept = False
                chance, share = np.random.random(2)  # noqa: NPY002
                if chance < merging * rows[k, SCORE] and rows[k, OBJECT] != NOBODY:
                    for edge in range(4):
                        rows[better, edge] += share * (hull(box, other)[edge] - other[edge])
                break
        kept[count] = k
        count += is_kept
    return kept[:count]
