"""What each part of the adaptive tracker is worth: the change without it, over the suites."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from printing import print_header, print_row
from scipy import stats
from suites import SUITES, available
from variants import stage_for, with_stage

from trackkit import Recipe
from trackkit.parts import (
    BoxFlow,
    Departures,
    Doubt,
    IoU,
    LearntCost,
    LearntStatus,
    NoDuplicates,
    PairNetwork,
    Statistics,
)
from trackkit.recipes import adaptive
from trackkit.training.splits import score

METRICS = {"HOTA": 2, "MOTA": 2, "IDF1": 2, "IDs/GT": 3}  # with their decimals


def variants(whole: Recipe) -> Iterator[tuple[str, Recipe]]:
    main, plain = stage_for(whole, "all"), whole.lifecycle.replace(propose_only=False)
    by_overlap = with_stage(whole, main, cost=IoU() + 0.3 * Doubt(), min_score=0.1, max_cost=0.9)
    yield "the learnt cost, for IoU", by_overlap
    by_hits = whole.without(LearntStatus).replace(lifecycle=plain.replace(confirm_hits=3))
    yield "the learnt status, for three hits", by_hits
    yield "its boxes", whole.changed(LearntStatus, adjust_boxes=False)
    yield "its reports of missed tracks", whole.changed(LearntStatus, max_coast_seconds=0)
    yield "learnt noise", whole.replace(motion=whole.motion.replace(learning_rate=0))
    yield "more noise for faint boxes", whole.changed(Statistics, doubt_noise=0)
    yield "`Doubt`", with_stage(whole, main, cost=LearntCost())
    yield "`BoxFlow`", whole.without(BoxFlow)
    yield "`NoDuplicates`", whole.without(NoDuplicates)
    yield "`Departures`", whole.without(Departures)
    yield "`lone_odds`", whole.changed(PairNetwork, lone_odds=-100)
    yield "`doubtful_hits`", whole.changed(LearntStatus, doubtful_hits=1)
    yield "`steady_seconds`", whole.changed(LearntStatus, steady_seconds=1e9)
    yield "`min_probability`", whole.changed(LearntStatus, min_probability=0)
    yield "`merged_seconds`", whole.changed(LearntStatus, merged_seconds=0)
    yield "`part_probability`", whole.changed(LearntStatus, part_probability=0)


def with_interval(changes: np.ndarray, decimals: int) -> str:
    """The mean over the suites, and half the width of Student's 95% interval."""
    mean = f"{changes.mean():+.{decimals}f}"
    if len(changes) < 2:
        return mean
    return f"{mean} ± {stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes):.{decimals}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=list(SUITES), choices=SUITES)
    arguments = parser.parse_args()
    suites = dict(available(arguments.data, arguments.suites))

    def measured(recipe: Recipe) -> np.ndarray:
        scores = [score(recipe, clips) for clips in suites.values()]
        return np.array([[each[metric] for each in scores] for metric in METRICS])

    whole = adaptive(signatures=False)
    baseline = measured(whole)
    print_header("without", *METRICS)
    print_row("nothing", *baseline.mean(axis=1))
    for name, recipe in variants(whole):
        print_row(name, *map(with_interval, measured(recipe) - baseline, METRICS.values()))


if __name__ == "__main__":
    main()
