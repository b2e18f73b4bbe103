"""What each part of the adaptive tracker is worth: the change in HOTA without it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from entrants import ours
from printing import print_header, print_row
from suites import SUITES, available
from variants import changed, stage_for, with_stage, without

from trackkit import Recipe
from trackkit.parts import (
    BoxFlow,
    Coasting,
    Cost,
    NoDuplicates,
    ScoreDifference,
    ScoreScale,
    Stage,
    Sum,
    TrackColumn,
)
from trackkit.recipes import adaptive


def variants(whole: Recipe) -> Iterator[tuple[str, Recipe]]:
    main = stage_for(whole, "all")

    def without_term(term: Cost) -> Recipe:
        kept = [each for each in main.cost.costs if term not in each.walk()]
        assert len(kept) < len(main.cost.costs), term
        return with_stage(whole, main, cost=Sum(kept))

    def lifecycle(**changes) -> Recipe:
        return whole.replace(lifecycle=whole.lifecycle.replace(**changes))

    yield "score scale", without(whole, ScoreScale)
    yield "its shadows", changed(whole, ScoreScale, shadow=0)
    yield "learnt noise", whole.replace(motion=whole.motion.replace(learning_rate=0))
    yield "each track's own noise", whole.replace(motion=whole.motion.replace(individuality=0))
    yield "camera motion", without(whole, BoxFlow)
    yield "turnover's handicap", without_term(TrackColumn("handicap"))
    yield "sharpness", without_term(TrackColumn("sharpness"))
    yield "score continuity", without_term(ScoreDifference())
    others = [step for step in whole.stages if step is main or not isinstance(step, Stage)]
    yield "the three small stages", whole.replace(stages=others)
    yield "no duplicates", without(whole, NoDuplicates)
    yield "evidence", lifecycle(evidence=None, confirm_hits=2)
    yield "coasting", without(whole, Coasting)
    yield "midway box", lifecycle(report_box="filtered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=list(SUITES), choices=SUITES)
    arguments = parser.parse_args()
    suites = dict(available(arguments.data, arguments.suites))

    def hota(recipe: Recipe) -> np.ndarray:
        return np.array([ours(recipe).score(clips)["HOTA"] for clips in suites.values()])

    whole = hota(adaptive(signatures=False))
    print_header("without", *suites, "mean")
    print_row("nothing (HOTA)", *(f"{value:.1f}" for value in [*whole, whole.mean()]))
    for name, recipe in variants(adaptive(signatures=False)):
        change = hota(recipe) - whole
        print_row(name, *(f"{value:+.1f}" for value in [*change, change.mean()]))


if __name__ == "__main__":
    main()
