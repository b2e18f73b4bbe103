"""What a detector makes up: clutter, things that stand, second boxes and wrong classes."""

import numpy as np
from scipy.special import expit

from trackkit.core.arrays import Floats
from trackkit.simulation.rows import CLASS, FRAME, NOBODY, OBJECT, SCORE, Footage, sizes_of

CONFUSED_CLASS = 20  # added to a class to give the one that it is mistaken for


def clutter(footage: Footage, true: Floats, count: int) -> Floats:
    """Boxes like the true ones, each in one frame. Their scores are left to the caller."""
    random = footage.random
    rows = true[random.integers(len(true), size=count)]
    half = sizes_of(rows)[:, :2] / 2 * random.lognormal(-0.15, 0.3, (count, 1))
    half *= random.lognormal(0, 0.15, (count, 2))
    centres = random.uniform(0, footage.image, (count, 2))
    if random.chance(0.6):  # at heights in the image where that size is usual
        centres[:, 1] = rows[:, [1, 3]].mean(axis=1) + random.normal(0, half[:, 1])
    rows[:, :4] = np.hstack([centres - half, centres + half])
    rows[:, FRAME], rows[:, OBJECT] = random.integers(footage.frames, size=count), NOBODY
    return rows


def standing(footage: Footage, true: Floats) -> Floats:
    """Things that look like the objects, and flicker where they stand."""
    random = footage.random
    things = clutter(footage, true, int(random.sometimes(0.75, 1, 14)))
    things[:, OBJECT] = np.arange(len(things))
    rows = np.tile(things, (footage.frames, 1))
    rows[:, FRAME] = np.repeat(np.arange(footage.frames), len(things))
    odds = random.uniform(-3.5, -1.3) + 0.9 * footage.trait(rows[:, OBJECT])
    odds += random.uniform(0.5, 1.5) * footage.drift(rows, 1, random.scale(0.1, 2))
    errors = 0.7 * footage.drift(rows, 4, 0.3) + 0.4 * random.normal(size=(len(rows), 4))
    rows[:, :4] += random.scale(0.02, 0.1) * sizes_of(rows) * errors
    rows[:, SCORE], rows[:, OBJECT] = expit(random.normal(odds[:, 0], 0.35)), NOBODY
    return rows


def duplicates(footage: Footage, found: Floats) -> Floats:
    """Second boxes, on a part of an object or on it and its surroundings."""
    random = footage.random
    spells = footage.drift(found, 1, random.scale(0.05, 1))[:, 0] + 1.5 * (1 - found[:, SCORE])
    rows = found[spells > random.uniform(0.8, 3.5)]
    shifts = 0.2 * footage.trait(rows[:, OBJECT], 4) + 0.1 * footage.drift(rows, 4, 0.3)
    rows[:, :4] += shifts.clip(-0.45, 0.45) * sizes_of(rows)
    odds = random.uniform(-2, 0.3) + 1.2 * footage.drift(rows, 1, 0.2)[:, 0]
    rows[:, SCORE], rows[:, OBJECT] = rows[:, SCORE] * expit(odds), NOBODY
    return rows


def phantoms(footage: Footage, hidden: Floats, occluders: Floats) -> Floats:
    """Boxes on or beside two objects that overlap, as if there were a third."""
    random, rows = footage.random, hidden.copy()
    share = 0.5 + 0.35 * footage.drift(rows, 1, 1.0) + 0.15 * footage.drift(rows, 4, 0.2)
    rows[:, :4] += share.clip(-0.2, 1.2) * (occluders - rows[:, :4])
    rows[:, 0:4:2] += 0.3 * footage.drift(rows, 1, 2.0) * sizes_of(rows)[:, :1]
    odds = random.uniform(-3.5, -0.8) + 1.2 * footage.drift(rows, 1, random.scale(0.1, 1))[:, 0]
    rows[:, SCORE], rows[:, OBJECT] = expit(random.normal(odds, 0.4)), NOBODY
    return np.asarray(rows[sizes_of(rows).min(axis=1, initial=np.inf) > 1])


def mislabelled(footage: Footage, rows: Floats) -> Floats:
    """The rows, in some scenes with classes that flicker, or that come two at a time."""
    random = footage.random
    if random.chance(0.72):
        return rows
    doubt = footage.drift(rows, 1, random.scale(0.01, 1.0)) - random.uniform(0, 2.2)
    doubt = (doubt + random.uniform(0, 1.5) * footage.trait(rows[:, OBJECT]))[:, 0]
    rows[doubt > 0, CLASS] += CONFUSED_CLASS
    twins = rows[np.abs(doubt) < random.sometimes(0.6, 0.2, 2)]
    twins[:, CLASS] = (twins[:, CLASS] + CONFUSED_CLASS) % (2 * CONFUSED_CLASS)
    twins[:, :4] += random.normal(0, random.scale(0.005, 0.05), (len(twins), 4)) * sizes_of(twins)
    twins[:, SCORE] *= random.uniform(0.4, 1, len(twins))
    twins[:, OBJECT] = NOBODY
    return np.vstack([rows, twins])
