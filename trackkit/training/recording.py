"""Examples to learn from: what the networks see while the tracker runs, with the right answers."""

from dataclasses import dataclass, fields
from typing import Any, Self, cast

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints
from trackkit.core.component import Frame
from trackkit.core.jit import allocating_kernel, inline
from trackkit.core.table import Shapes, TrackTable
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.geometry.boxes import box_at, centre_of, iou, size_of
from trackkit.learnt import columns as s
from trackkit.learnt.cost import PairNetwork
from trackkit.learnt.features import PAIR_FEATURES
from trackkit.learnt.status import LearntStatus
from trackkit.simulation import Scene

# A track's owner is the object that it follows, as its true ID plus 1. It changes once another
# object's boxes have used up its lead.
OWNER, LEAD, MAX_LEAD = 0, 1, 8.0
SAME_FALSE_BOX = 0.3  # IoU from which a false box rightly continues a track of false boxes
# For so long, a second track of an object must wait in case the first takes it back.
WAIT_SECONDS, WAIT_HITS = 0.4, 3
# Columns of a pair's labels. The pairs of a group were scored together, and compete.
TRACK, DETECTION, GROUP, IS_RIGHT, HAS_ID, LABELS = range(6)
# Columns of a status example's targets. The three boxes are (x, y, width, height), less the
# filter's box and in the true box's sizes.
HITS, IS_SEEN, IS_DUE, OVERLAP, PRICE = range(5)
TRUE_BOX, SEEN_BOX, SLOW_BOX, TARGETS = range(5, 18, 4)
SETTLED_HITS, SETTLED_SHARE = 10, 0.3  # seen tracks past so many hits are common; a share is kept
PRICE_SECONDS, LEAST_PRICE = 0.3, 0.15  # an older track is not helped by waiting longer
FULL_PRICE_STEP = 0.1  # seconds; at longer steps, waiting a frame costs more against a needless ID


@dataclass
class Examples:
    pair_features: Any  # (E, F) float16, for every pair that the network scored
    pairs: Any  # (E, LABELS)
    status_features: Any  # (N, F) float16
    targets: Any  # (N, TARGETS) float16

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """One after the other, with tracks, detections and groups numbered apart."""
        whole = cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
        counts = np.array([part.pairs[:, :IS_RIGHT].max(axis=0, initial=-1) + 1 for part in parts])
        lengths = [len(part.pairs) for part in parts]
        whole.pairs[:, :IS_RIGHT] += np.repeat(counts.cumsum(axis=0) - counts, lengths, axis=0)
        return whole


class _PairRecorder(PairNetwork):
    def columns(self) -> Shapes:
        return {**super().columns(), "_owner": (2,)}

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        tape: Any = tracks.memory["tape"]
        if (scored := self._score(tracks, frame, True)) and len(scored[0]):
            column = tracks.layout["_owner"].start
            labels = _label_pairs(
                tracks.data,
                frame.detections.data,
                column,
                tape.objects,
                scored[0],
                tape.next_numbers,
            )
            tape.pairs.append((scored[1], labels))


class _StatusRecorder(LearntStatus):
    def update(self, tracks: TrackTable, frame: Frame) -> None:
        tape: Any = tracks.memory["tape"]
        had_id = tracks.data[:, c.ID] > 0
        judged = self._decide(tracks, frame, True)
        assert judged is not None
        rows, features, boxes = judged
        columns = tracks.layout["_owner"].start, tracks.layout[s.STATISTICS].start
        price = min(FULL_PRICE_STEP / max(frame.dt, 1e-3), 1.0) * (frame.index > 0)
        targets = _label_tracks(
            tracks.data,
            columns,
            tape.objects,
            tape.truth[0],
            tape.truth[1],
            had_id,
            rows,
            boxes,
            price,
        )
        tape.statuses.append((features, targets))


class _Tape:
    """This frame's truth, and the examples so far."""

    objects: Ints
    truth: tuple[Ints, Floats]

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []
        self.statuses: list[tuple[Any, Any]] = []
        self.next_numbers = np.zeros(3, np.int64)


def record(recipe: Recipe, scene: Scene, random: np.random.Generator) -> Examples:
    """Run a recipe that lists both networks."""
    recorders = {PairNetwork: _PairRecorder, LearntStatus: _StatusRecorder}
    parts = [
        recorders[type(p)](**dict(p)) if type(p) in recorders else p for p in recipe.components
    ]
    tracker, tape = Tracker.from_recipe(recipe.replace(components=parts), scene.fps), _Tape()
    tracker._tracks.memory["tape"] = cast(Any, tape)
    truth = scene.truth
    ends = truth.frames.searchsorted(np.arange(len(scene.times) + 1), "right")
    for k, (time, rows) in enumerate(zip(scene.times, scene.detections, strict=True)):
        shown = slice(ends[k], ends[k + 1])
        tape.objects, tape.truth = scene.objects[k], (truth.ids[shown], truth.xyxy[shown])
        tracker.update(rows, timestamp=time)
    blank = np.empty((0, PAIR_FEATURES)), np.empty((0, LABELS), np.int32)
    pair_features, pairs = map(np.concatenate, zip(blank, *tape.pairs, strict=True))
    features, targets = map(np.concatenate, zip(*tape.statuses, strict=True))
    is_settled = (targets[:, HITS] > SETTLED_HITS) & (targets[:, IS_SEEN] > 0)
    kept = ~is_settled | (random.random(len(targets)) < SETTLED_SHARE)
    return Examples(
        pair_features.astype(np.float16),
        pairs,
        features[kept].astype(np.float16),
        targets[kept].clip(-99, 99).astype(np.float16),
    )


@allocating_kernel
def _label_pairs(
    tracks: Floats, detections: Floats, column: int, objects: Ints, pairs: Ints, numbers: Ints
) -> Any:
    """A pair is right if the track follows that object: of several, the longest with an ID.

    `numbers` are the next for a track, a detection and a group, and are moved on.
    """
    labels, best = np.empty((len(pairs), LABELS), np.int32), np.zeros(len(detections), np.int64)
    for k in range(len(pairs)):
        label, i, j = labels[k], pairs[k, 0], pairs[k, 1]
        is_right = tracks[i, column + OWNER] == objects[j] + 1
        if objects[j] < 0:
            is_right &= (
                iou(box_at(tracks[i], c.SEEN_X1), box_at(detections[j], c.X1)) > SAME_FALSE_BOX
            )
        label[TRACK], label[DETECTION] = numbers[TRACK] + i, numbers[DETECTION] + j
        label[GROUP], label[HAS_ID] = numbers[GROUP], tracks[i, c.ID] > 0
        label[IS_RIGHT] = is_right * (1 + label[HAS_ID] * int(tracks[i, c.HITS]))
        best[j] = max(best[j], label[IS_RIGHT])
    for k in range(len(pairs)):
        labels[k, IS_RIGHT] = 0 < labels[k, IS_RIGHT] == best[pairs[k, 1]]
    numbers[TRACK] += len(tracks)
    numbers[DETECTION] += len(detections)
    numbers[GROUP] += 1
    return labels


@inline
def _put_offsets(target: Floats, at: int, box: Floats, base: Floats, true: Floats) -> None:
    ours, theirs, size = box_at(box, 0), box_at(base, 0), size_of(box_at(true, 0))
    for axis in range(2):
        target[at + axis] = (centre_of(ours)[axis] - centre_of(theirs)[axis]) / size[axis]
        target[at + 2 + axis] = (size_of(ours)[axis] - size_of(theirs)[axis]) / size[axis]


@allocating_kernel
def _label_tracks(
    tracks: Floats,
    columns: tuple[int, int],
    objects: Ints,
    true_ids: Ints,
    true_boxes: Floats,
    had_id: Any,
    rows: Ints,
    boxes: Floats,
    price: float,
) -> Floats:
    """Update the owners, and give the (N, TARGETS) targets of the tracks in `rows`."""
    shown = tracks[:, columns[0] + OWNER] - 1  # the object that each track stands for in this frame
    for i in range(len(tracks)):
        own = tracks[i, columns[0] :]
        seen = objects[int(tracks[i, c.MATCH])] if tracks[i, c.MATCH] >= 0 else -1
        if seen >= 0:
            own[LEAD] = min(own[LEAD] + 2 * (own[OWNER] == seen + 1) - 1, MAX_LEAD)
            if own[LEAD] <= 0:
                own[OWNER], own[LEAD] = seen + 1, 1
            shown[i] = seen
    targets = np.zeros((len(rows), TARGETS))
    for k, i in enumerate(rows):
        target, is_seen = targets[k], tracks[i, c.MATCH] >= 0
        has_object = is_seen and objects[int(tracks[i, c.MATCH])] >= 0
        is_taken = is_awaited = False
        for other in range(len(tracks)):
            if other != i and had_id[other] and shown[other] == shown[i]:
                is_awaited |= tracks[other, c.STATUS] != c.ENDED
                is_nearer = tracks[other, c.UNSEEN_SECONDS] < tracks[i, c.UNSEEN_SECONDS]
                is_taken |= not has_object and (tracks[other, c.MATCH] >= 0 or is_nearer)
        for true in range(len(true_ids) * (not is_taken)):
            if true_ids[true] == shown[i]:
                for box in boxes[k, : 1 + is_seen]:  # the reported box can be either
                    target[OVERLAP] = max(
                        target[OVERLAP], iou(box_at(box, 0), box_at(true_boxes[true], 0))
                    )
                _put_offsets(target, TRUE_BOX, true_boxes[true], boxes[k, 0], true_boxes[true])
                _put_offsets(target, SEEN_BOX, boxes[k, 1], boxes[k, 0], true_boxes[true])
                _put_offsets(target, SLOW_BOX, boxes[k, 2], boxes[k, 0], true_boxes[true])
        is_young = tracks[i, columns[1] + s.AGE] < WAIT_SECONDS or tracks[i, c.HITS] < WAIT_HITS
        target[HITS], target[IS_SEEN], target[PRICE] = (
            tracks[i, c.HITS],
            is_seen,
            price * max(1 / (1 + tracks[i, columns[1] + s.AGE] / PRICE_SECONDS), LEAST_PRICE),
        )
        target[IS_DUE] = has_object and not (is_awaited and is_young)
    return targets
