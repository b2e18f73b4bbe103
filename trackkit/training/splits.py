"""Labelled clips to learn from and to hold out, and the scores on both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.engine.recipe import Recipe
from trackkit.evaluation import Scores
from trackkit.io.sequence import SequenceFolder
from trackkit.training.clips import Clip, SiteClip, pooled


@dataclass(frozen=True)
class Split:
    """Some clips, and their scores under the original and the tuned recipe."""

    names: list[str]
    before: Scores
    after: Scores

    @classmethod
    def of(cls, clips: list[Any], original: Recipe, tuned: Recipe) -> Self:
        return cls([clip.name for clip in clips], score(original, clips), score(tuned, clips))


@dataclass(frozen=True)
class Tuning:
    """`held_out` took no part in the search or the training, so it is the score to believe."""

    recipe: Recipe
    tuned_on: Split
    held_out: Split


def score(recipe: Recipe, clips: list[Any]) -> Scores:
    return pooled(clip.score(clip.track(recipe)) for clip in clips)


def read_clips(folders: Sequence[PathLike], detections: str, benchmark: str | None) -> list[Any]:
    clips = {}
    for folder in folders:
        if (file := Path(folder)).is_file():
            beside = file.parent / detections
            clips[file.resolve()] = Clip.of_files(
                file, beside if beside.is_file() else Path(detections)
            )
            continue
        labelled = [each for each in SequenceFolder.find_all(folder) if each.ground_truth]
        if not labelled:
            raise InputError(f"{folder} has no gt/gt.txt, and neither have the folders in it.")
        for sequence in labelled:
            path = Path(sequence.path, "det", detections.removeprefix("det/"))
            clip = clips[sequence.path.resolve()] = Clip.read(sequence, path, benchmark)
            if (last := clip.truth.frames.max(initial=0)) > len(clip.frames):
                raise InputError(
                    f"{sequence.ground_truth} goes on to frame {last}, "
                    f"but the sequence has {len(clip.frames)} frames."
                )
    return list(clips.values())


def split(clips: list[Any], hold_out: float, seed: int) -> tuple[list[Any], list[Any]]:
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
