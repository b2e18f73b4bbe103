"""Randomized detectors: what they find, miss, shift and merge."""

import numpy as np
from scipy.special import expit

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import allocating_kernel
from trackkit.geometry.boxes import box_at, hull, iou
from trackkit.simulation import false_boxes
from trackkit.simulation.filming import TrueBoxes
from trackkit.simulation.rows import CLASS, FRAME, NOBODY, OBJECT, SCORE, Footage, sizes_of

SCORE_FLOORS = 0.03, 0.05, 0.1, 0.1, 0.1, 0.25, 0.3, 0.5, 0.6
SUPPRESSION_IOUS = 0.3, 0.45, 0.5, 0.65, 0.7, 0.7, 0.7, 0.8


def hardness_of(footage: Footage, seen: TrueBoxes, true: Floats) -> Floats:
    """The log odds that each object loses for being hidden, small or cut by the image's edge."""
    random, size = footage.random, np.sqrt(sizes_of(true)[:, :2].prod(axis=1))
    smallest = min(random.scale(10, 60), 0.8 * float(np.median(size)))
    return np.asarray(
        random.scale(4, 12) * (1 - seen.visibility) ** random.uniform(1.2, 3)
        + random.uniform(0, 6) * (seen.visibility == 0)
        + random.scale(1.5, 5) * np.log(smallest / size).clip(0)
        + random.scale(2, 8) * (1 - seen.in_image) ** 2
    )


def neural(footage: Footage, seen: TrueBoxes, true: Floats, hardness: Floats) -> Floats:
    """As trained detectors do: hard objects score lower, and their boxes are worse."""
    random, rows = footage.random, true.copy()
    own = 0.7 * footage.trait(seen.ids) + footage.drift(true, 1, random.scale(0.1, 1.5))
    own = random.scale(0.3, 1.2) * random.normal(own[:, 0], random.uniform(0.15, 0.7))
    odds = random.uniform(1.2, 4.5) + 0.5 * footage.trait(seen.class_ids)[:, 0] + own - hardness
    rows[:, SCORE] = expit(odds * random.scale(0.7, 1.6))
    rows[:, :4] = _placed(footage, seen, true, expit(1 - odds)[:, None])
    rows = rows[
        (rows[:, SCORE] > 0.01) & (random.random(len(rows)) >= random.sometimes(0.5, 0.003, 0.08))
    ]

    scattered = false_boxes.clutter(footage, true, int(footage.frames * random.scale(0.02, 1.5)))
    scattered[:, SCORE] = expit(random.normal(random.uniform(-2.5, -1), 0.9, len(scattered)))
    overlaps = (seen.visibility < 0.8) & (seen.occluders != seen.boxes).any(axis=1)
    phantoms = false_boxes.phantoms(footage, true[overlaps], seen.occluders[overlaps])
    false = (
        scattered,
        phantoms,
        false_boxes.standing(footage, true),
        false_boxes.duplicates(footage, rows),
    )
    rows = false_boxes.mislabelled(footage, np.vstack([rows, *false]))

    rows = rows[rows[:, SCORE] >= random.choice(SCORE_FLOORS)]
    rows = rows[np.lexsort((-rows[:, SCORE], rows[:, FRAME]))]
    max_iou, merging = random.choice(SUPPRESSION_IOUS), random.uniform(0, 0.6)
    rows = rows[_suppress(rows, max_iou, merging, int(random.integers(2**31)))]
    top = random.uniform(0.4, 0.8) if random.chance(0.12) else random.uniform(0.88, 1.03)
    rows[:, SCORE] = (top * rows[:, SCORE]).clip(max=0.999)
    return np.asarray(rows)


def _placed(footage: Footage, seen: TrueBoxes, true: Floats, doubt: Floats) -> Floats:
    """Boxes that are cut to what shows, drawn to what hides them, and off by errors that last."""
    random, inside = footage.random, seen.boxes.clip(0, np.tile(footage.image, 2))
    cut = (random.uniform(-0.3, 1.2) + 0.35 * footage.drift(true, 1, 0.3)).clip(0, 1)
    pull = (random.uniform(0, 0.35) * (1 + footage.drift(true, 1, 0.4))).clip(0, 0.8)
    pull *= (1 - seen.visibility[:, None]) ** 2
    towards = (seen.occluders - seen.boxes).clip(-sizes_of(true) / 2, sizes_of(true) / 2)
    boxes = true[:, :4] + cut * (seen.visible_boxes - inside) + pull * towards
    fresh, lasting = random.uniform(0.15, 0.7), random.uniform(0, 1.2)
    error = 0.8 * fresh * random.standard_t(4, boxes.shape) + lasting * footage.trait(seen.ids, 4)
    error += np.sqrt(1 - fresh**2) * footage.drift(true, 4, random.scale(0.08, 1.5))
    level = random.scale(0.01, 0.06) * (1 + random.uniform(1.5, 6) * doubt)
    sizes = sizes_of(boxes).clip(1)
    sizes = sizes**0.7 * (sizes * sizes[:, ::-1]) ** 0.15 * np.tile([1, random.uniform(0.6, 1)], 2)
    boxes += error * (level * sizes + random.uniform(0, 0.5))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 0.3 * sizes[:, :2])
    return np.asarray(boxes)


def ideal(footage: Footage, seen: TrueBoxes, true: Floats) -> Floats:
    """True boxes, with errors that are new in each frame and the same for every object."""
    random, rows, count = footage.random, true.copy(), len(true)
    rows[:, :4] += random.normal(0, random.sometimes(0.85, 0.005, 0.05) * sizes_of(true))
    usual = random.uniform(0.7, 0.97) if random.chance(0.8) else random.uniform(0.3, 0.7)
    spread = random.normal(0, random.sometimes(0.6, 0.02, 0.12), count)
    spread -= random.sometimes(0.35, 0.1, 0.5) * np.abs(footage.trait(seen.ids)[:, 0])
    is_faint = random.random(count) < random.sometimes(0.5, 0.02, 0.2)
    faint = usual * random.uniform(0.12, 0.6, count)
    rows[:, SCORE] = np.where(is_faint, faint, (usual * (1 + spread)).clip(0.25, 0.99))
    is_found = random.random(count) >= random.sometimes(0.75, 0.005, 0.2)
    if random.chance(0.3):  # misses that last
        is_found &= footage.drift(true, 1, random.scale(0.5, 4))[:, 0] < random.uniform(1.2, 2.2)
    scattered = false_boxes.clutter(
        footage, true, int(footage.frames * random.sometimes(0.4, 0.05, 1.5))
    )
    scattered[:, SCORE] = usual * random.uniform(0.1, random.uniform(0.4, 0.85), len(scattered))
    is_found &= seen.in_image > random.uniform(0, 0.4)
    return false_boxes.mislabelled(footage, np.vstack([rows[is_found], scattered]))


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
