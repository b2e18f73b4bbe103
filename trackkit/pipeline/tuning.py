"""Fitting a recipe's numbers to labelled sequences, with an honest score at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trackkit.defaults import TUNING_HOLD_OUT, TUNING_TRIALS
from trackkit.engine.recipe import Recipe
from trackkit.errors import InputError, import_extra
from trackkit.evaluation import Scores
from trackkit.files import PathLike
from trackkit.io.sequence import SequenceFolder
from trackkit.pipeline.clips import Clip, pooled
from trackkit.pipeline.knobs import Knob, knobs, turned
from trackkit.progress import with_progress
from trackkit.recipes import create_tracker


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
    trials: int = TUNING_TRIALS,
    hold_out: float = TUNING_HOLD_OUT,
    benchmark: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Tuning:
    """Search a recipe's weights and thresholds for the best HOTA.

    Args:
        sequences: sequence folders with gt/gt.txt, or folders of them.
        tracker: a recipe's name, a TOML file or a `Recipe`.
        detections: the name of the file in each sequence's det/ folder.
        trials: how many settings to try; the first is the recipe as it is.
        hold_out: the share of the sequences kept out of the search; of one, its last frames.
        benchmark: whose distractor rules apply, as in `evaluate`.
        seed: fixes the split and the search.
        progress: show a progress bar on a terminal.
    """
    if trials < 1 or not 0 < hold_out < 1:
        raise InputError("Tuning needs at least one trial, and a hold_out between 0 and 1.")
    original = create_tracker(tracker).recipe
    if original.motion.on_ground:
        raise InputError("Tuning works on boxes, and this recipe takes ground points.")
    train, test = _split(_read_clips(sequences, detections, benchmark), hold_out, seed)
    best = _search(original, train, trials, seed, progress)
    splits = (
        Split([clip.name for clip in clips], _score(original, clips), _score(best, clips))
        for clips in (train, test)
    )
    return Tuning(best, *splits)


def _score(recipe: Recipe, clips: list[Clip]) -> Scores:
    return pooled(clip.score(clip.track(recipe)) for clip in clips)


def _search(recipe: Recipe, clips: list[Clip], trials: int, seed: int, progress: bool) -> Recipe:
    optuna = import_extra("optuna", extra="tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = knobs(recipe)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    # Random settings are almost all worse than a designed recipe's, so start by exploring near it.
    random = np.random.default_rng(seed)
    for spread in [0.0] + [0.25] * (trials // 4):
        study.enqueue_trial({knob.name: _nudged(knob, spread, random) for knob in space})
    for _ in with_progress(range(trials), "Tuning", trials, progress):
        trial = study.ask()
        values = {k.name: trial.suggest_float(k.name, k.low, k.high, log=True) for k in space}
        study.tell(trial, _score(turned(recipe, values), clips)["HOTA"])
    return turned(recipe, study.best_params)


def _nudged(knob: Knob, spread: float, random: np.random.Generator) -> float:
    return float(np.clip(knob.value * random.lognormal(0, spread), knob.low, knob.high))


def _read_clips(
    folders: PathLike | Sequence[PathLike], detections: str, benchmark: str | None
) -> list[Clip]:
    clips = {}
    for folder in (
        [folders] if isinstance(folders, str) or not isinstance(folders, Sequence) else folders
    ):
        labelled = [each for each in SequenceFolder.find_all(folder) if each.ground_truth]
        if not labelled:
            raise InputError(f"{folder} has no gt/gt.txt, and neither have the folders in it.")
        for sequence in labelled:
            path = Path(sequence.path, "det", detections.removeprefix("det/"))
            clips[sequence.path.resolve()] = Clip.read(sequence, path, benchmark)
    return list(clips.values())


def _split(clips: list[Clip], hold_out: float, seed: int) -> tuple[list[Clip], list[Clip]]:
    # MOT17 ships each video three times. Clips with the same labels stay on the same side.
    videos: dict[bytes, list[Clip]] = {}
    for clip in clips:
        videos.setdefault(clip.truth.xyxy.tobytes(), []).append(clip)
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
    if not all(any(c.rules.scored(c.truth).any() for c in side) for side in (train, test)):
        raise InputError("There are too few labelled boxes to hold some out.")
    return train, test


def _part(clip: Clip, frames: slice) -> Clip:
    part = clip[frames]
    return replace(part, name=f"{clip.name} (frames {part.frames.start}-{part.frames.stop - 1})")
