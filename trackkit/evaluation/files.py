"""Scoring result files against ground-truth files and folders."""

import operator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.evaluation.metrics import Scores, score_sequence
from trackkit.evaluation.rules import Rules, rules_for
from trackkit.io.reading import read_tracks
from trackkit.io.sequence import SequenceFolder


@dataclass(frozen=True)
class Evaluation:
    """Each sequence's scores and rules. `evaluation["HOTA"]` reads the pooled scores."""

    sequences: dict[str, Scores]
    rules: dict[str, Rules]

    @property
    def combined(self) -> Scores:
        return reduce(operator.add, self.sequences.values())

    def __getitem__(self, metric: str) -> float:
        return self.combined[metric]

    def to_dict(self) -> dict[str, Any]:
        sequences = {
            name: {"rules": self.rules[name].name, "distractors": self.rules[name].distractors}
            | scores.to_dict()
            for name, scores in self.sequences.items()
        }
        return {"sequences": sequences, "combined": self.combined.to_dict()}


def evaluate(
    ground_truth: PathLike,
    results: PathLike,
    *,
    benchmark: str | None = None,
    frames: range | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score MOTChallenge results with HOTA, CLEAR and identity metrics.

    Args:
        ground_truth: a gt.txt, a sequence folder, or a folder of sequence folders.
        results: a file, or a folder with NAME.txt for each sequence.
        benchmark: whose distractor rules apply: "mot15", "mot16", "mot17", "mot20" or
            "dancetrack". By default, those that the ground truth's name or classes imply.
        frames: score only these, such as `range(302, 601)`.
        progress: show a progress bar on a terminal.

    Example:
        `evaluate("MOT17/train", "results")["HOTA"]` pools the sequences.
    """
    scores, rules = {}, {}
    jobs = _pair_files(Path(ground_truth), Path(results))
    for sequence, truth_file, results_file in with_progress(jobs, "Scoring", len(jobs), progress):
        truth, found = read_tracks(truth_file), read_tracks(results_file)
        if sequence.length and len(found) and found.frames[-1] > sequence.length:
            raise InputError(
                f"{results_file} goes on to frame {found.frames[-1]}, "
                f"but {sequence.name} has {sequence.length} frames."
            )
        name = sequence.path.name if len(jobs) > 1 else sequence.name
        rules[name] = rules_for(benchmark, sequence.name, truth)
        if frames is not None:
            truth, found = (rows[_within(rows.frames, frames)] for rows in (truth, found))
        if not rules[name].scored(truth).any():
            raise InputError(f"{truth_file} has no boxes to score under {rules[name]}.")
        scores[name] = score_sequence(truth, found, rules[name])
    return Evaluation(scores, rules)


def _within(numbers: Any, frames: range) -> Any:
    unique = np.unique(numbers).tolist()
    return np.isin(numbers, [number for number in unique if number in frames])


def _pair_files(truth: Path, results: Path) -> list[tuple[SequenceFolder, Path, Path]]:
    for path in (truth, results):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if truth.is_dir():
        pairs = [(s, s.ground_truth) for s in SequenceFolder.find_all(truth) if s.ground_truth]
    else:
        folder = truth.resolve().parent
        sequence = SequenceFolder.find(folder.parent) if folder.name.lower() == "gt" else None
        pairs = [(sequence or SequenceFolder(truth, truth.stem), truth)]
    if not pairs:
        raise InputError(f"{truth} has no gt/gt.txt, and neither have the folders in it.")
    if results.is_dir():
        return [(sequence, file, _results_of(sequence, results)) for sequence, file in pairs]
    if len(pairs) > 1:
        raise InputError(f"{truth} holds {len(pairs)} sequences; give a folder of results.")
    return [(*pairs[0], results)]


def _results_of(sequence: SequenceFolder, folder: Path) -> Path:
    files = {path.name.lower(): path for path in folder.iterdir()}
    for stem in (sequence.path.name, sequence.name):
        for suffix in (".txt", ".csv", ".jsonl"):
            if (stem + suffix).lower() in files:
                return files[(stem + suffix).lower()]
    raise InputError(f"{folder} has no {sequence.name}.txt.")
