"""One seeded scene: a world, filmed, with its truth and a detector's output."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from scipy.special import logit

from trackkit.core.arrays import Floats, Ints
from trackkit.core.errors import InputError, unknown_name
from trackkit.data.trajectories import Trajectories
from trackkit.simulation import detector
from trackkit.simulation.filming import TrueBoxes, film
from trackkit.simulation.randomness import Random
from trackkit.simulation.rows import FRAME, OBJECT, SCORE, Footage, sizes_of
from trackkit.simulation.worlds import KINDS, Cast

Key = TypeVar("Key")
ScoreKind = Literal["probability", "percentage", "logit", "log", "none"]
# With how often each is drawn.
FRAME_RATES = {0.2: 1, 0.5: 1, 1: 2, 2: 3, 3: 3, 5: 9, 7: 6}
FRAME_RATES |= {10: 18, 15: 7, 20: 10, 25: 20, 30: 27, 60: 5}
SCORE_KINDS = {"probability": 80, "percentage": 3, "logit": 2, "log": 1, "none": 14}
IMAGES = (1920, 1080), (1920, 1080), (1280, 720), (1242, 375), (768, 576)
SLOWEST_ACTION = 3.0  # frames a second; most slower cameras watch slower things
MAX_BOXES = 7000  # a scene of unstated length is cut to about this many
EMBEDDING_LENGTH = 32


@dataclass(frozen=True)
class Scene:
    """Detections and their truth. Frames count from 1."""

    kind: str
    fps: float
    times: Floats  # seconds, for each frame
    detections: list[Floats]  # (N, 6) for each frame: x1, y1, x2, y2, score, class
    objects: list[Ints]  # for each of those, the true ID or -1
    truth: Trajectories

    def embeddings(self, quality: float, seed: int = 0) -> list[Floats]:
        """For each frame's detections, from useless at a `quality` of 0 to exact at 1."""
        random = Random(seed)
        count = max(int(ids.max(initial=0)) for ids in self.objects) + 1
        own, common = (
            random.normal(size=(count, EMBEDDING_LENGTH)),
            random.normal(size=EMBEDDING_LENGTH),
        )
        return [
            common
            + quality * own[ids] * (ids >= 0)[:, None]
            + (1 - quality) * random.normal(size=own[ids].shape)
            for ids in self.objects
        ]


def simulate(
    seed: int | tuple[int, ...],
    kind: str | None = None,
    *,
    fps: float | None = None,
    frames: int | None = None,
    scores: ScoreKind | None = None,
) -> Scene:
    """A random scene through a random detector. What is not given is drawn from the seed.

    Args:
        kind: people, dance, sport, vehicles, driving, drones, animals, insects, belts, balls
            or plain.
        fps: frames a second. If drawn, some scenes also drop frames, for uneven steps.

    >>> scene = simulate(0, "belts", fps=30, frames=50)
    >>> len(scene.detections), scene.detections[0].shape[1]
    (50, 6)
    """
    counts = [*(seed if isinstance(seed, tuple) else [seed]), frames or 0]
    if not all(isinstance(count, int | np.integer) and count >= 0 for count in counts):
        raise InputError("A scene's seed and its frames are whole numbers, from 0.")
    random = Random(seed)
    kind = kind or _drawn(random, {name: weight for name, (_, weight) in KINDS.items()})
    if kind not in KINDS:
        raise unknown_name("kind of scene", kind, KINDS)
    if not ((fps is None or 0.01 <= fps <= 1000) and (frames is None or 2 <= frames <= 100_000)):
        raise InputError("A scene has 2 to 100,000 frames, at 0.01 to 1,000 a second.")
    rate = fps or float(_drawn(random, FRAME_RATES))
    count = frames or int(np.clip(rate * random.scale(6, 25), 50, 500))
    dt = min(random.lognormal(0, 0.2) / rate, random.lognormal(0, 0.5) / SLOWEST_ACTION)
    is_ideal = random.chance(0.7 if kind in ("plain", "belts", "balls") else 0.2)
    image = np.array(IMAGES[random.integers(len(IMAGES))], float)
    while not len(
        (seen := film(random, KINDS[kind][0](Cast(random, count, dt)), image, dt, not is_ideal)).ids
    ):
        continue
    if frames is None and len(seen.ids) > MAX_BOXES:
        count = max(int(seen.frames[MAX_BOXES]), 50)
        seen = seen[seen.frames < count]
    rows, truth = _detect(Footage(random, image, count, dt), seen, is_ideal)
    rows[:, SCORE] = _rescored(random, rows[:, SCORE], scores or _drawn(random, SCORE_KINDS))
    rows = rows[np.isfinite(rows[:, SCORE])]

    is_uneven = fps is None and frames is None and random.chance(0.1)
    shown = np.flatnonzero(random.random(count) >= is_uneven * random.uniform(0.05, 0.5))
    truth = truth[np.isin(truth.frames, shown)]
    truth = truth.replace(frames=shown.searchsorted(truth.frames) + 1)
    rows = rows[np.lexsort((random.random(len(rows)), rows[:, FRAME]))]
    by_frame = np.split(rows, rows[:, FRAME].searchsorted(np.arange(1, count)))
    detections = [by_frame[k][:, :FRAME].copy() for k in shown]
    objects = [by_frame[k][:, OBJECT].astype(np.int64) for k in shown]
    return Scene(kind, rate, shown / rate, detections, objects, truth)


def _drawn(random: Random, weights: dict[Key, Any]) -> Key:
    shares = np.array(list(weights.values()), float)
    return list(weights)[random.choice(len(shares), p=shares / shares.sum())]


def _detect(footage: Footage, seen: TrueBoxes, is_ideal: bool) -> tuple[Floats, Trajectories]:
    """The detector's rows, and the truth as one kind of annotator would give it."""
    random, is_clipped = footage.random, footage.random.chance(0.7)
    bounds = (0, np.tile(footage.image, 2)) if is_clipped else (-np.inf, np.inf)
    boxes, ones = seen.boxes.clip(*bounds), np.ones(len(seen.ids))
    true = np.column_stack([boxes, ones, seen.class_ids, seen.frames, seen.ids])
    if is_ideal:
        rows, is_labelled = detector.ideal(footage, seen, true), seen.in_image > 0.1
    else:
        hardness = detector.hardness_of(footage, seen, true)
        # Reflections, posters and other classes move as the objects do, but score lower.
        is_lookalike = footage.trait(seen.ids)[:, 0] > random.uniform(0.9, 2.8)
        is_labelled = ~is_lookalike & (seen.in_image > random.uniform(0.05, 0.4))
        is_labelled &= random.chance(0.65) | (hardness < random.uniform(4, 8))
        rows = detector.neural(footage, seen, true, hardness + random.uniform(2, 5) * is_lookalike)
        rows[:, :4] = rows[:, :4].clip(*bounds)
    truth = Trajectories(seen.frames, seen.ids, boxes, ones, seen.class_ids)
    return rows[sizes_of(rows).min(axis=1, initial=np.inf) > 1], truth[is_labelled]


def _rescored(random: Random, scores: Floats, kind: str) -> Floats:
    """Without scores, the faint boxes are left out too: they become NaN."""
    if kind == "none":
        is_kept = scores > random.uniform(0.3, 0.7) * scores.max(initial=0)
        return np.where(is_kept, random.choice([-1.0, 0.0, 1.0]), np.nan)
    forms = {"probability": scores, "percentage": 100 * scores}
    forms |= {"logit": logit(scores), "log": np.log(scores)}
    if kind not in forms:
        raise unknown_name("kind of score", kind, SCORE_KINDS)
    return forms[kind]
