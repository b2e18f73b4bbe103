"""Fitting a recipe's numbers to labelled sequences, with an honest score at the end."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.defaults import TUNING_HOLD_OUT, TUNING_TRIALS
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.engine.recipe import Recipe
from trackkit.io.layouts import layout_of
from trackkit.recipes import create_tracker
from trackkit.training.clips import SiteClip
from trackkit.training.search_space import Parameter, search_space, with_values
from trackkit.training.splits import Split, Tuning, read_clips, score, split


def tune(
    sequences: PathLike | Sequence[PathLike],
    *,
    tracker: PathLike | Recipe | None = None,
    detections: str = "det.txt",
    truth: PathLike | None = None,
    trials: int = TUNING_TRIALS,
    hold_out: float = TUNING_HOLD_OUT,
    benchmark: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Search a recipe's weights and thresholds for the best HOTA.

    Args:
        sequences: sequence folders with gt/gt.txt, or folders of them; or one site, as
            a rig file or a data set's folder.
        tracker: a recipe's name, a TOML file or a `Recipe`.
        detections: the name of the file in each sequence's det/ folder.
        truth: a rig's ground tracks.
        trials: how many settings to try; the first is the recipe as it is.
        hold_out: the share of the sequences kept out of the search; of one, its last frames.
        benchmark: whose distractor rules apply, as in `evaluate`.
        seed: fixes the split and the search.
        progress: show a progress bar on a terminal.
    """
    if trials < 1 or not 0 < hold_out < 1:
        raise InputError("Tuning needs at least one trial, and a hold_out between 0 and 1.")
    paths = [sequences] if isinstance(sequences, str | os.PathLike) else list(sequences)
    clips: list[Any]
    if any(map(_is_site, paths)):
        if len(paths) > 1:
            raise InputError("A site is tuned on its own: give one rig.")
        clips = [SiteClip.read(paths[0], truth, tracker=tracker)]
        original = clips[0].tracker.recipe
    else:
        original = create_tracker(tracker).recipe
        if original.motion.on_ground:
            raise InputError("Tuning works on boxes, and this recipe takes ground points.")
        clips = read_clips(paths, detections, benchmark)
    train, test = split(clips, hold_out, seed)
    best = _search(original, train, trials, seed, progress)
    return Tuning(best, Split.of(train, original, best), Split.of(test, original, best))


def _is_site(path: PathLike) -> bool:
    return bool(layout_of(Path(path))) if Path(path).is_dir() else Path(path).suffix == ".toml"


def _search(recipe: Recipe, clips: list[Any], trials: int, seed: int, progress: bool) -> Recipe:
    optuna = import_extra("optuna", extra="tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = search_space(recipe)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    # Random settings are almost all worse than a designed recipe's, so start by exploring near it.
    random = np.random.default_rng(seed)
    for spread in [0.0] + [0.25] * (trials // 4):
        study.enqueue_trial(
            {parameter.name: _nudged(parameter, spread, random) for parameter in space}
        )
    for _ in with_progress(range(trials), "Tuning", trials, progress):
        trial = study.ask()
        values = {k.name: trial.suggest_float(k.name, k.low, k.high, log=True) for k in space}
        study.tell(trial, score(with_values(recipe, values), clips)["HOTA"])
    return with_values(recipe, study.best_params)


def _nudged(parameter: Parameter, spread: float, random: np.random.Generator) -> float:
    return float(
        np.clip(parameter.value * random.lognormal(0, spread), parameter.low, parameter.high)
    )
