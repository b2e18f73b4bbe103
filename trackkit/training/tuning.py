"""Fitting a recipe's numbers to labelled sequences, with an honest score at the end."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.defaults import TUNING_HOLD_OUT, TUNING_TRIALS
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.engine.recipe import Recipe
from trackkit.evaluation import Scores
from trackkit.io.layouts import layout_of
from trackkit.io.sequence import SequenceFolder
from trackkit.recipes import create_tracker
from trackkit.training.clips import Clip, SiteClip, pooled
from trackkit.training.search_space import Parameter, search_space, with_values


@dataclass(frozen=True)
class Split:
    """Some clips, and their scores under the original and the tuned recipe."""

    names: list[str]
    before: Scores
    after: Scores


@dataclass(frozen=True)
class Tuning:
    """`held_out` took no part in the search, so it is the score to believe."""

    recipe: Recipe
    tuned_on: Split
    held_out: Split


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
        clips = _read_clips(paths, detections, benchmark)
    train, test = _split(clips, hold_out, seed)
    best = _search(original, train, trials, seed, progress)
    splits = (
        Split([clip.name for clip in clips], _score(original, clips), _score(best, clips))
        for clips in (train, test)
    )
    return Tuning(best, *splits)


def _is_site(path: PathLike) -> bool:
    return bool(layout_of(Path(path))) if Path(path).is_dir() else Path(path).suffix == ".toml"


def _score(recipe: Recipe, clips: list[Any]) -> Scores:
    return pooled(clip.score(clip.track(recipe)) for clip in clips)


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
        study.tell(trial, _score(with_values(recipe, values), clips)["HOTA"])
    return with_values(recipe, study.best_params)


def _nudged(parameter: Parameter, spread: float, random: np.random.Generator) -> float:
    return float(
        np.clip(parameter.value * random.lognormal(0, spread), parameter.low, parameter.high)
    )


def _read_clips(folders: Sequence[PathLike], detections: str, benchmark: str | None) -> list[Any]:
    clips = {}
    for folder in folders:
        labelled = [each for each in SequenceFolder.find_all(folder) if each.ground_truth]
        if not labelled:
            raise InputError(f"{folder} has no gt/gt.txt, and neither have the folders in it.")
        for sequence in labelled:
            path = Path(sequence.path, "det", detections.removeprefix("det/"))
            clips[sequence.path.resolve()] = Clip.read(sequence, path, benchmark)
    return list(clips.values())


def _split(clips: list[Any], hold_out: float, seed: int) -> tuple[list[Any], list[Any]]:
    # MOT17 ships each video three times. Clips with the same labels stay on the same side.
    videos: dict[bytes, list[Any]] = {}
    for clip in clips:
        videos.setdefault(clip.truth_key, []).append(clip)
    if len(videos) > 1:
        groups = list(videos.values())
        count = min(max(round(hold_out * len(groups)), 1), len(groups) - 1)
        held = set(np.random.default_rng(seed).permutation(len(groups))[:count].tolist())
        train = [clip for k, group in enumerate(groups) if k not in held for clip in group]
        test = [clip for k in sorted(held) for clip in groups[k]]
    else:
        cut = round((1 - hold_out) * len(clips[0].frames)) if clips else 0
        train = [_part(c, slice(cut)) for c in clips]
        test = [_part(c, slice(cut, None)) for c in clips]
    if not all(any(c.has_labels for c in side) for side in (train, test)):
        raise InputError("There are too few labelled boxes to hold some out.")
    return train, test


def _part(clip: Clip | SiteClip, frames: slice) -> Clip | SiteClip:
    part = clip[frames]
    return replace(
        part,
        name=f"{clip.name} (frames {min(part.frames, default=0)}-{max(part.frames, default=0)})",
    )
