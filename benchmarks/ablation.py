"""What each part of the adaptive tracker is worth: the change in HOTA without it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from accuracy import print_header, print_row
from entrants import ours
from suites import SUITES, available

from trackkit import Recipe
from trackkit.parts import Sum
from trackkit.recipes import adaptive


def variants(whole: Recipe) -> Iterator[tuple[str, Recipe]]:
    scale, turnover, coasting = whole.components
    main, *fallbacks, flow, duplicates = whole.stages

    def without(*steps) -> Recipe:
        return whole.replace(stages=[step for step in whole.stages if step not in steps])

    def without_term(index: int) -> Recipe:
        terms = [term for k, term in enumerate(main.cost.costs) if k != index]
        return whole.replace(stages=[main.replace(cost=Sum(terms)), *whole.stages[1:]])

    def lifecycle(**changes) -> Recipe:
        return whole.replace(lifecycle=whole.lifecycle.replace(**changes))

    yield "score scale", whole.replace(components=[turnover, coasting])
    yield "its shadows", whole.replace(components=[scale.replace(shadow=0), turnover, coasting])
    yield "learnt noise", whole.replace(motion=whole.motion.replace(learning_rate=0))
    yield "each track's own noise", whole.replace(motion=whole.motion.replace(individuality=0))
    yield "camera motion", without(flow)
    yield "turnover's handicap", without_term(4)
    yield "sharpness", without_term(5)
    yield "score continuity", without_term(3)
    yield "the three small stages", without(*fallbacks)
    yield "no duplicates", without(duplicates)
    yield "evidence", lifecycle(evidence=None, confirm_hits=2)
    yield "coasting", whole.replace(components=[scale, turnover])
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
