"""Labelled sequences held in memory, to run many trackers over."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Self

import numpy as np

from trackkit.arrays import Floats
from trackkit.defaults import DEFAULT_FPS
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.errors import InputError
from trackkit.evaluation import RULES, Rules, Scores, score_sequence
from trackkit.evaluation.rules import rules_for
from trackkit.files import PathLike
from trackkit.io.motchallenge import read_detections, read_tracks
from trackkit.io.sequence import SequenceFolder
from trackkit.trajectories import Trajectories


@dataclass(frozen=True)
class Clip:
    """What a tracker is fed, and what it is scored against."""

    name: str
    fps: float
    frames: range
    detections: list[Floats]  # (N, 6) for each frame
    truth: Trajectories = field(default_factory=lambda: Trajectories.from_tracks([]))
    rules: Rules = RULES["mot15"]
    folder: Path | None = None

    @classmethod
    def read(
        cls, sequence: SequenceFolder, detections: PathLike, benchmark: str | None = None
    ) -> Self:
        if sequence.ground_truth is None:
            raise InputError(f"{sequence.path} has no gt/gt.txt.")
        truth, found = read_tracks(sequence.ground_truth), read_detections(detections)
        frames = range(1, (sequence.length or int(truth.frames.max(initial=0))) + 1)
        rules, fps = rules_for(benchmark, sequence.name, truth), sequence.fps or DEFAULT_FPS
        boxes = list(found.detections(frames))
        return cls(sequence.path.name, fps, frames, boxes, truth, rules, sequence.path)

    def __getitem__(self, part: slice) -> Self:
        """Some of its frames, counted from 0. A step lowers the frame rate."""
        frames = self.frames[part]
        truth = self.truth[np.isin(self.truth.frames, frames)]
        fps = self.fps / (part.step or 1)
        return replace(self, fps=fps, frames=frames, detections=self.detections[part], truth=truth)

    def track(self, recipe: Recipe) -> Trajectories:
        update = Tracker.from_recipe(recipe, self.fps).update
        return Trajectories.from_tracks(zip(self.frames, map(update, self.detections), strict=True))

    def score(self, results: Trajectories) -> Scores:
        return score_sequence(self.truth, results, self.rules)


def pooled(scores: Iterable[Scores]) -> Scores:
    return reduce(operator.add, scores)
