"""Scoring one or more results over the sequences of a ground truth."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED
from trackkit.data.trajectories import Trajectories
from trackkit.evaluation.boxes import box_layout, kept, matchings, objects
from trackkit.evaluation.classes import ClassUse, class_use
from trackkit.evaluation.counts import Counts, added, count_matches, total
from trackkit.evaluation.files import check_same_layout, pair_files
from trackkit.evaluation.metrics import Scores
from trackkit.evaluation.pairs import distinct, shared_shape
from trackkit.evaluation.report import ErrorReport, reports_in
from trackkit.evaluation.rules import Rules, ignore_regions, rules_for
from trackkit.evaluation.shift import check_shift, shifted
from trackkit.io.reading import Columns, Size, read_tracks
from trackkit.io.sequence import SequenceFolder

Boxes = PathLike | Trajectories
IN_MEMORY = "sequence"  # the name of one that has no file
_OVERLAPS = {
    MASKS: "Masks were compared, by their IoU.",
    ROTATED: "Rotated boxes were compared, by their IoU.",
    KEYPOINTS: "Keypoints were compared, by their OKS.",
}


@dataclass(frozen=True)
class Evaluation:
    """Each sequence's scores and rules. `evaluation["HOTA"]` reads the pooled scores.

    `classes` has each class's scores, over the sequences where `class_use` says they count.
    """

    sequences: dict[str, Scores]
    rules: dict[str, Rules]
    classes: dict[str, Scores] = field(default_factory=dict)
    class_use: dict[str, ClassUse] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unit_counts: list[Counts] = field(
        default_factory=list, repr=False, compare=False
    )  # to resample

    @property
    def combined(self) -> Scores:
        return reduce(operator.add, self.sequences.values())

    @property
    def class_averaged(self) -> dict[str, float] | None:
        """The mean of each ratio, and the sum of each count, over the classes in the truth."""
        rows = [scores.to_dict() for scores in self.classes.values() if scores["GT"]]
        if not rows:
            return None
        totals = {name: sum(row[name] for row in rows) for name in rows[0]}
        return {k: v if isinstance(v, int) else v / len(rows) for k, v in totals.items()}

    def __getitem__(self, metric: str) -> float:
        return self.combined[metric]

    def to_dict(self) -> dict[str, Any]:
        sequences: dict[str, Any] = {
            name: {"rules": self.rules[name].name, "distractors": self.rules[name].distractors}
            | scores.to_dict()
            for name, scores in self.sequences.items()
        }
        for name, use in self.class_use.items():
            sequences[name] |= {"classes_by": use.by, "classes_note": str(use)}
        return {
            "sequences": sequences,
            "combined": self.combined.to_dict(),
            "classes": {name: scores.to_dict() for name, scores in self.classes.items()},
            "class_averaged": self.class_averaged,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class _Input:
    name: str
    sequence: SequenceFolder | None
    truth: Boxes
    results: list[Boxes]


def evaluate(
    ground_truth: Boxes,
    results: Boxes,
    *,
    benchmark: str | None = None,
    frames: range | None = None,
    by_class: bool | None = None,
    shift: int | None = None,
    errors: PathLike | None = None,
    video: PathLike | None = None,
    columns: Columns = None,
    image_size: Size = None,
    progress: bool = False,
) -> Evaluation:
    """Score results with HOTA, CLEAR and identity metrics.

    Args:
        ground_truth: a file, a sequence folder, a folder of either, or `Trajectories`.
        results: a file, a folder with NAME.txt or another format for each sequence, or
            `Trajectories`.
        benchmark: whose rules apply: "mot15", "mot16", "mot17", "mot20", "dancetrack" or "kitti".
            By default, those that the ground truth's name or classes imply.
        frames: score only these, such as `range(302, 601)`.
        by_class: whether a match needs the same class. By default, if the classes compare.
        shift: added to the results' frame numbers. By default, results that fit clearly better one
            frame over are refused.
        errors: a folder to write a list and pictures of the errors into.
        video: the frames for those pictures; by default a sequence folder's own.
        columns: those of the results' tables, in place of a header.
        image_size: for boxes in fractions of the image, where no seqinfo.ini gives it.
        progress: show a progress bar on a terminal.

    Example:
        `evaluate("MOT17/train", "results")["HOTA"]` pools the sequences.
    """
    options = benchmark, frames, by_class, shift, errors, video, columns, image_size, progress
    return evaluate_each(ground_truth, {"": results}, *options)[""]


def evaluate_each(
    ground_truth: Boxes,
    results: Mapping[str, Boxes],
    benchmark: str | None = None,
    frames: range | None = None,
    by_class: bool | None = None,
    shift: int | None = None,
    errors: PathLike | None = None,
    video: PathLike | None = None,
    columns: Columns = None,
    image_size: Size = None,
    progress: bool = False,
) -> dict[str, Evaluation]:
    """`evaluate` for several results, by label. The truth is read once."""
    inputs = list(_inputs(ground_truth, list(results.values())))
    if video is not None and len(inputs) > 1:
        raise InputError(f"--video is for one sequence, and {ground_truth} holds {len(inputs)}.")
    sources = [source for each in inputs for source in (each.truth, *each.results)]
    reports = reports_in(errors, list(results), video, sources)
    evaluations = [Evaluation({}, {}) for _ in results]
    for each in with_progress(inputs, "Scoring", len(inputs), progress):
        size = (each.sequence.image_size if each.sequence else None) or image_size
        check_same_layout(each.results, columns)
        truth = _read(each.truth, None, size)
        rules = rules_for(benchmark, each.sequence.name if each.sequence else "", truth)
        truth = truth if frames is None else truth[within(truth.frames, frames)]
        if not rules.scored(truth).any():
            raise InputError(
                f"{_called(each.truth, 'The truth')} has no boxes to score under {rules}."
            )
        found = [
            _aligned(
                each, truth, source, _read(source, columns, size), shift, frames, evaluation.notes
            )
            for source, evaluation in zip(each.results, evaluations, strict=True)
        ]
        use = class_use(truth, found, rules, by_class)
        for evaluation, rows, report in zip(evaluations, found, reports, strict=True):
            evaluation.rules[each.name], evaluation.class_use[each.name] = rules, use
            _score(evaluation, each, truth, rows, report)
    for report in filter(None, reports):
        report.save()
    return dict(zip(results, evaluations, strict=True))


def within(numbers: Any, frames: range) -> Any:
    """A mask of the sorted frame numbers that are in the range."""
    return np.isin(numbers, [number for number in distinct(numbers).tolist() if number in frames])


def _score(
    evaluation: Evaluation,
    each: _Input,
    truth: Trajectories,
    found: Trajectories,
    report: ErrorReport | None,
) -> None:
    rules, classes = evaluation.rules[each.name], evaluation.classes
    layout, unit_counts, matched = box_layout(truth, rules), [], {}
    for name, matching in matchings(truth, found, rules, evaluation.class_use[each.name]):
        unit_counts.append(count_matches(matching, layout))
        if name is not None and len(matching.real) + len(matching.found):
            scores = total(unit_counts[-1])
            classes[name] = classes[name] + scores if name in classes else scores
        if report:
            matched[name or ""] = matching
    evaluation.unit_counts.append(added(unit_counts))
    evaluation.sequences[each.name] = total(evaluation.unit_counts[-1])
    if ignore_regions(truth).any():
        note = "Unmatched results that lie mostly in an ignore region were not counted."
        evaluation.notes.extend({note} - set(evaluation.notes))
    if shape := shared_shape(truth, found):
        evaluation.notes.extend({_OVERLAPS[shape]} - set(evaluation.notes))
    elif own := {*truth.data, *found.data} & _OVERLAPS.keys():
        note = f"Upright boxes were compared, since only one side has {min(own)}."
        evaluation.notes.extend({note} - set(evaluation.notes))
    if report:
        report.add(each.name, matched, each.sequence)


def _aligned(
    each: _Input,
    truth: Trajectories,
    source: Boxes,
    rows: Trajectories,
    shift: int | None,
    frames: range | None,
    notes: list[str],
) -> Trajectories:
    found: Trajectories = shifted(objects(rows), shift)
    called, sequence = _called(source, "The result"), each.sequence
    if shift is None and (note := check_shift(objects(truth), found, called)):
        notes.append(note)
    if shift:  # what moved out of the sequence has no truth
        last = sequence.length if sequence and sequence.length else np.inf
        moved_out = (found.frames < 1) | ((found.frames > last) & (found.frames - shift <= last))
        found = kept(found, ~moved_out)
    if sequence and sequence.length and len(found) and found.frames[-1] > sequence.length:
        raise InputError(
            f"{called} goes on to frame {found.frames[-1]}, "
            f"but {sequence.name} has {sequence.length} frames."
        )
    return found if frames is None else found[within(found.frames, frames)]


def _inputs(truth: Boxes, results: list[Boxes]) -> Iterator[_Input]:
    if isinstance(truth, Trajectories):
        yield _Input(IN_MEMORY, None, truth, results)
        return
    jobs = pair_files(Path(truth), [Path(r) for r in results if not isinstance(r, Trajectories)])
    for labelled, files in jobs:
        if len(jobs) > 1 and len(files) < len(results):
            raise InputError(f"{truth} holds {len(jobs)} sequences; give a folder of results.")
        sequence, paths = labelled.sequence, iter(files)
        name = sequence.path.name if len(jobs) > 1 and sequence.path.is_dir() else sequence.name
        given: list[Boxes] = [r if isinstance(r, Trajectories) else next(paths) for r in results]
        yield _Input(name, sequence, labelled.file, given)


def _read(source: Boxes, columns: Columns, size: Size) -> Trajectories:
    return source if isinstance(source, Trajectories) else read_tracks(source, columns, size)


def _called(source: Boxes, otherwise: str) -> str:
    return otherwise if isinstance(source, Trajectories) else str(source)
