"""A user's labelled clip as a scene to train on: which object each detection shows."""

from dataclasses import replace

import numpy as np

from trackkit.association.solver import optimal_sparse
from trackkit.core.arrays import Ints
from trackkit.data.trajectories import Trajectories
from trackkit.evaluation.pairs import similar
from trackkit.simulation import Scene
from trackkit.training.clips import Clip

MIN_IOU, DROPPED_SHARE = 0.4, 0.25
RANK_WEIGHT = 0.5  # of two boxes on one object, the surer is its detection unless it fits far worse


def scene_of(clip: Clip) -> Scene:
    truth = clip.truth[
        clip.rules.scored(clip.truth) | np.isin(clip.truth.class_ids, clip.rules.distractors)
    ]
    ids = np.unique(truth.ids, return_inverse=True)[1]
    truth = truth.replace(frames=np.searchsorted(clip.frames, truth.frames) + 1, ids=ids)
    counts, rows = [len(each) for each in clip.detections], np.vstack(clip.detections)
    frames = np.repeat(np.arange(1, len(counts) + 1), counts)
    found = Trajectories(frames, np.arange(len(rows)), rows[:, :4], rows[:, 4], 0 * frames)
    pairs, ranks = (
        similar(truth, found),
        np.sort(found.scores).searchsorted(found.scores) / max(len(rows), 1),
    )
    near = pairs.similarity >= MIN_IOU
    real, seen = pairs.rows[near].astype(np.int64), pairs.columns[near].astype(np.int64)
    costs = -pairs.similarity[near] - RANK_WEIGHT * ranks[seen]
    chosen = optimal_sparse(real, seen, costs, (len(truth), len(found)))
    objects = np.full(len(rows), -1)
    objects[chosen[chosen >= 0]] = truth.ids[chosen >= 0]
    times = np.arange(len(counts)) / clip.fps
    return Scene(
        clip.name,
        clip.fps,
        times,
        clip.detections,
        np.split(objects, np.cumsum(counts)[:-1]),
        truth,
    )


def variants_of(scene: Scene, random: np.random.Generator) -> list[Scene]:
    """As it is, backwards, and with frames left out: each leads the tracker into other states."""
    frames = np.arange(len(scene.times))
    thinned = frames[(random.random(len(frames)) > DROPPED_SHARE) | (frames == 0)]
    return [scene, _of_frames(scene, frames[::-1]), _of_frames(scene, thinned)]


def _of_frames(scene: Scene, frames: Ints) -> Scene:
    numbers = np.zeros(len(scene.times) + 1, np.int64)
    numbers[frames + 1] = np.arange(1, len(frames) + 1)
    truth = scene.truth.replace(frames=numbers[scene.truth.frames])
    truth = truth[np.argsort(truth.frames, kind="stable")]
    return replace(
        scene,
        times=np.abs(scene.times[frames] - scene.times[frames[0]]),
        detections=[scene.detections[k] for k in frames],
        objects=[scene.objects[k] for k in frames],
        truth=truth[truth.frames > 0],
    )
