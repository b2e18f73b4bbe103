"""Training the default tracker's networks: from nothing in simulation, or on a user's clips."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from trackkit.core.defaults import TRAINING_SCENES, TUNING_HOLD_OUT
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.engine.recipe import Recipe
from trackkit.learnt.features import PAIR_FEATURES, STATUS_FEATURES
from trackkit.learnt.network import Singles, encode
from trackkit.learnt.status import OUTPUTS
from trackkit.parts import Doubt, IoU, LearntStatus, PairNetwork, Stage
from trackkit.pipeline.workers import executor_for
from trackkit.recipes import create_tracker
from trackkit.simulation import Scene, simulate
from trackkit.training.clips import Clip
from trackkit.training.labelling import scene_of, variants_of
from trackkit.training.plan import BATCH, Plan
from trackkit.training.recording import Examples, record
from trackkit.training.splits import Split, Tuning, read_clips, split

WIDTHS = (PAIR_FEATURES, 48, 24, 1), (STATUS_FEATURES, 32, 16, OUTPUTS)
# Each round records new scenes with the networks so far, which so learn from their own mistakes.
FIRST_ROUNDS, ROUND_SCENES = (100, 300), 800
STEPS_PER_SCENE, SCENES_PER_TASK, RATE = 4, 25, 0.02
# With less noise or more passes, it learns a few clips by heart and gains nothing on others.
FINE_ROUNDS, FINE_RATE, FINE_NOISE = 3, 0.01, 0.3
FINE_PASSES, FINE_STEPS = 3, (50, 3000)  # over the examples in each round, within these steps
SIMULATED_SHARE = 0.15  # of the examples in fine-tuning, so that it forgets less
SCORED_SCENES = 100
EXPLORATION = 1.2  # the spread of `confirm_odds`, so that tracks of every age lack an ID
# A scene with fewer pairs is repeated, or crowds would be all it learns.
USUAL_PAIRS, MAX_REPEATS = 4000, 5
MAX_SCENES, MAX_FINE_DETECTIONS = 50_000, 5_000_000

Networks = tuple[list[Singles], list[Singles]]


def train(
    sequences: PathLike | Sequence[PathLike] = (),
    *,
    tracker: PathLike | Recipe | None = None,
    detections: str = "det.txt",
    hold_out: float = TUNING_HOLD_OUT,
    benchmark: str | None = None,
    scenes: int = TRAINING_SCENES,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Fine-tune the networks on labelled sequences; without any, train them from nothing.

    Args:
        sequences: sequence folders with gt/gt.txt, or folders of them; or corrected tracks.
        tracker: a recipe with `LearntCost` and `LearntStatus`, whose other settings are kept.
        detections: the name of the file in each sequence's det/ folder, or beside the tracks.
        hold_out: the share of the sequences kept out of the training; of one, its last frames.
        benchmark: whose distractor rules apply, as in `evaluate`.
        scenes: how many to simulate, when training from nothing.
        seed: fixes the split, the scenes and the training.
        progress: show a progress bar on a terminal.
    """
    if not (0 < hold_out < 1 and 1 <= scenes <= MAX_SCENES):
        raise InputError(
            f"Training needs a hold_out between 0 and 1, and 1 to {MAX_SCENES:,} scenes."
        )
    original = _trainable(create_tracker(tracker).recipe)
    paths = [sequences] if isinstance(sequences, str | os.PathLike) else list(sequences)
    import_extra("torch", extra="torch")
    if paths:
        seen, unseen = split(read_clips(paths, detections, benchmark), hold_out, seed)
        with ThreadPoolExecutor(1) as executor:
            best = _fine_tune(original, seen, seed, executor, progress)
    else:
        with executor_for(2) as processes:
            best = _from_nothing(original, scenes, seed, processes, progress)
        count = min(scenes, SCORED_SCENES)
        seen, unseen = (
            [Clip.of_scene(simulate((seed, first + k))) for k in range(count)]
            for first in (0, scenes)
        )
    return Tuning(best, Split.of(seen, original, best), Split.of(unseen, original, best))


def _trainable(recipe: Recipe) -> Recipe:
    """With both networks listed, and no part that needs images."""
    needed = [p for p in recipe.all_components() if isinstance(p, PairNetwork | LearntStatus)]
    if len(needed) != 2:
        raise InputError(
            "Training needs a recipe with LearntCost and LearntStatus, as adaptive is."
        )
    return recipe.replace(
        components=[*recipe.components, *(p for p in needed if p not in recipe.components)]
    )


def _with_networks(recipe: Recipe, networks: Networks) -> Recipe:
    weights = dict(zip((PairNetwork, LearntStatus), map(encode, networks), strict=True))
    parts = [
        p.replace(weights=weights[type(p)]) if type(p) in weights else p for p in recipe.components
    ]
    return recipe.replace(components=parts)


def _from_nothing(
    recipe: Recipe, scenes: int, seed: int, executor: Executor, progress: bool
) -> Recipe:
    random = np.random.default_rng(seed)
    networks = _untrained(WIDTHS[0], random), _untrained(WIDTHS[1], random)
    # Until the networks know something, overlap matches and three hits confirm.
    by_overlap = Stage(
        IoU(buffer=0.5) + 0.3 * Doubt(), min_score=0.1, max_cost=0.9, across_classes=True
    )
    actor = recipe.replace(stages=[by_overlap], lifecycle=recipe.lifecycle.replace(confirm_hits=3))
    starts = [0, *accumulate(FIRST_ROUNDS)]
    starts = [k for k in [*starts[:-1], *range(starts[-1], scenes, ROUND_SCENES)] if k < scenes]
    for start, end in with_progress(pairwise([*starts, scenes]), "Training", len(starts), progress):
        seeds = [(seed, k) for k in range(start, end)]
        examples = _record_all(_with_networks(actor, networks), seeds, executor)
        rates = RATE * (1 - start / scenes), RATE * (1 - end / scenes)
        plan = Plan(STEPS_PER_SCENE * len(seeds), rates, seed + start)
        networks, actor = _fit(networks, examples, plan, executor), recipe
    return _with_networks(recipe, networks)


def _untrained(widths: Sequence[int], random: np.random.Generator) -> list[Singles]:
    layers = [random.normal(0, a**-0.5, (a + 1, b)).astype(np.float32) for a, b in pairwise(widths)]
    layers[-1][:] = 0
    return layers


def _fine_tune(
    recipe: Recipe, clips: list[Clip], seed: int, executor: Executor, progress: bool
) -> Recipe:
    count = sum(len(rows) for clip in clips for rows in clip.detections)
    if not 0 < count <= MAX_FINE_DETECTIONS:
        raise InputError(
            f"There are {count:,} detections to train on; it takes 1 to {MAX_FINE_DETECTIONS:,}."
        )
    scenes = [scene_of(clip) for clip in clips]
    if not any((objects >= 0).any() for scene in scenes for objects in scene.objects):
        raise InputError(
            "No detection overlaps a label. Are both in the same pixels, and of the same video?"
        )
    parts: dict[type, Any] = {type(part): part for part in recipe.components}
    networks: Networks = list(parts[PairNetwork].layers), list(parts[LearntStatus].layers)
    for number in with_progress(range(FINE_ROUNDS), "Training", FINE_ROUNDS, progress):
        actor, random = _with_networks(recipe, networks), np.random.default_rng((seed, number))
        own = [variant for scene in scenes for variant in variants_of(scene, random)]
        examples = Examples.joined(
            list(executor.map(partial(_record, actor, seed=(seed, number)), own))
        )
        extra = int(SIMULATED_SHARE * len(examples.pairs) / USUAL_PAIRS) + 1
        simulated = _record_all(actor, [(seed, number, k) for k in range(extra)], executor)
        steps = int(np.clip(FINE_PASSES * len(examples.pairs) / BATCH, *FINE_STEPS))
        plan = Plan(steps, (FINE_RATE, 0.0), seed + number, FINE_NOISE)
        networks = _fit(networks, Examples.joined([examples, simulated]), plan, executor)
    return _with_networks(recipe, networks)


def _record_all(recipe: Recipe, seeds: Sequence[tuple[int, ...]], executor: Executor) -> Examples:
    tasks = [seeds[k : k + SCENES_PER_TASK] for k in range(0, len(seeds), SCENES_PER_TASK)]
    return Examples.joined(list(executor.map(partial(_record_simulated, recipe), tasks)))


def _record_simulated(recipe: Recipe, seeds: Iterable[tuple[int, ...]]) -> Examples:
    parts = []
    for seed in seeds:
        examples = _record(recipe, simulate(seed), seed)
        repeats = round((USUAL_PAIRS / (len(examples.pairs) + 1)) ** 0.5)
        parts += [examples] * min(max(repeats, 1), MAX_REPEATS)
    return Examples.joined(parts)


def _record(recipe: Recipe, scene: Scene, seed: tuple[int, ...]) -> Examples:
    random = np.random.default_rng((*seed, len(scene.truth)))
    odds = random.normal(0, EXPLORATION)
    parts = [
        p.replace(confirm_odds=odds) if isinstance(p, LearntStatus) else p
        for p in recipe.components
    ]
    return record(recipe.replace(components=parts), scene, random)


def _fit(networks: Networks, examples: Examples, plan: Plan, executor: Executor) -> Networks:
    from trackkit.training.fitting import fit_pairs, fit_statuses  # which imports torch

    pairs = executor.submit(fit_pairs, networks[0], examples.pair_features, examples.pairs, plan)
    statuses = executor.submit(
        fit_statuses, networks[1], examples.status_features, examples.targets, plan
    )
    return pairs.result(), statuses.result()
