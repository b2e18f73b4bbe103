"""Labelled sequences held in memory, to run many trackers over."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

from trackkit.appearance import hsv_signatures
from trackkit.core.arrays import Floats
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections, as_detections
from trackkit.data.trajectories import Paths, Trajectories
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.evaluation import RULES, Rules, Scores, score_paths, score_sequence
from trackkit.evaluation.rules import rules_for
from trackkit.io.layouts import read_dataset
from trackkit.io.reading import read_detections, read_paths, read_recording, read_tracks
from trackkit.io.sequence import SequenceFolder
from trackkit.linking.timeline import frame_rate
from trackkit.multicam.appearance import ViewAppearance
from trackkit.multicam.tracker import MultiCameraTracker
from trackkit.pipeline.site_job import SiteJob
from trackkit.simulation import Scene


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

    @classmethod
    def of_files(cls, tracks: Path, detections: Path) -> Self:
        """From corrected tracks, which give the frame rate too."""
        if not detections.is_file():
            raise InputError(
                f"{tracks} needs the detections that it was tracked from, as --detections FILE. "
                "`trackkit track --save-detections` writes them."
            )
        truth, found = read_tracks(tracks), read_recording(detections)
        if not isinstance(found.stride, int):
            raise InputError(f"{detections} was saved with --stride auto; it needs a fixed stride.")
        fps = frame_rate(truth) or frame_rate(found.rows) or DEFAULT_FPS
        frames = range(1, int(truth.frames.max(initial=0)) + 1)
        boxes = list(found.rows.detections(frames))
        return cls(tracks.name, fps, frames, boxes, truth)[:: found.stride]

    @classmethod
    def of_scene(cls, scene: Scene) -> Self:
        """Its steps are taken to be even."""
        return cls(
            scene.kind, scene.fps, range(1, len(scene.times) + 1), scene.detections, scene.truth
        )

    def __getitem__(self, part: slice) -> Self:
        """Some of its frames, counted from 0. A step lowers the frame rate."""
        frames = self.frames[part]
        truth = self.truth[np.isin(self.truth.frames, frames)]
        fps = self.fps / (part.step or 1)
        return replace(self, fps=fps, frames=frames, detections=self.detections[part], truth=truth)

    @property
    def truth_key(self) -> bytes:
        """The same for copies of one video."""
        return self.truth.xyxy.tobytes()

    @property
    def has_labels(self) -> bool:
        return bool(self.rules.scored(self.truth).any())

    def track(self, recipe: Recipe) -> Trajectories:
        update = Tracker.from_recipe(recipe, self.fps).update
        return Trajectories.from_tracks(zip(self.frames, map(update, self.detections), strict=True))

    def score(self, results: Trajectories) -> Scores:
        return score_sequence(self.truth, results, self.rules)


@dataclass(frozen=True)
class SiteClip:
    """The same across cameras."""

    name: str
    tracker: MultiCameraTracker  # it lends its cameras, area, frame rate and recipe
    steps: list[tuple[int, dict[str, float], dict[str, Detections]]]  # number, times, detections
    truth: Paths
    gate: float = 1.0  # metres

    @classmethod
    def read(cls, rig: PathLike, truth: PathLike | None = None, **options: Any) -> Self:
        """Detect once. The boxes keep the signatures that the tracker took from the images."""
        if truth is None and not Path(rig).is_dir():
            raise InputError(f"Tuning {rig} needs --truth FILE, with its ground tracks.")
        job, steps = SiteJob(rig, **options), []
        if job.feeds.is_live:
            raise InputError("Tuning needs recordings, not live sources.")
        appearance = [p for p in job.tracker.recipe.components if isinstance(p, ViewAppearance)]
        for moment in job.detection.detected(job.moments(with_images=True)):
            found = {k: as_detections(shot.detections) for k, shot in moment.shots.items()}
            for name, image in moment.images.items():
                boxes = found[name]
                if appearance and image is not None and boxes.embeddings is None:
                    is_solid = boxes.scores >= appearance[0].solid_score
                    boxes.embeddings = hsv_signatures(image, boxes.xyxy, is_solid)
            steps.append((moment.number, {k: s.time for k, s in moment.shots.items()}, found))
        if truth is not None:
            return cls(Path(rig).name, job.tracker, steps, read_paths(truth))
        dataset = read_dataset(rig)
        return cls(dataset.name, job.tracker, steps, dataset.truth, dataset.gate)

    def __getitem__(self, part: slice) -> Self:
        steps = self.steps[part]
        truth = self.truth[np.isin(self.truth.frames, [number for number, _, _ in steps])]
        return replace(self, steps=steps, truth=truth)

    @property
    def frames(self) -> list[int]:
        return [number for number, _, _ in self.steps]

    @property
    def truth_key(self) -> bytes:
        return self.truth.xy.tobytes()

    @property
    def has_labels(self) -> bool:
        return len(self.truth) > 0

    def track(self, recipe: Recipe) -> Paths:
        cameras, fps, area = self.tracker.cameras, self.tracker.fps, self.tracker.area
        update = MultiCameraTracker(cameras, fps, area=area, recipe=recipe).update
        return Paths.from_people((number, update(found, t)) for number, t, found in self.steps)

    def score(self, results: Paths) -> Scores:
        return score_paths(self.truth, results, self.gate).counts


def pooled(scores: Iterable[Scores]) -> Scores:
    return reduce(operator.add, scores)
