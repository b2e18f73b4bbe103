"""Scoring boxes: a benchmark's rules decide which rows count, class by class."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from trackkit.association.solver import NOBODY
from trackkit.data.trajectories import Rows, Trajectories
from trackkit.evaluation.assignment import assign, close_enough
from trackkit.evaluation.classes import ClassUse, class_use, split
from trackkit.evaluation.counts import Layout, added, count_matches, total
from trackkit.evaluation.matching import Matching, Side
from trackkit.evaluation.metrics import Scores
from trackkit.evaluation.pairs import EPS, Pairs, covering, shared_frames, similar
from trackkit.evaluation.rules import KittiRules, Rules, ignore_regions

MAX_IGNORED_SHARE = 0.5  # an unmatched result with more of its area in an ignore region is excused

Table = TypeVar("Table", bound=Rows)


def score_sequence(
    truth: Trajectories, results: Trajectories, rules: Rules, by_class: bool | None = False
) -> Scores:
    """Score results that are already in memory, with the classes pooled.

    Args:
        by_class: True matches only within a class; None does if the two sides' classes compare.
            KITTI's rules always do, if the results name their classes.
    """
    results = objects(results)
    by_class = by_class or None if isinstance(rules, KittiRules) else by_class
    use, layout = class_use(truth, [results], rules, by_class), box_layout(truth, rules)
    return total(
        added(count_matches(each, layout) for _, each in matchings(truth, results, rules, use))
    )


def box_layout(truth: Trajectories, rules: Rules) -> Layout:
    return Layout.of(Side(truth, rules.scored(truth)))


def objects(rows: Trajectories) -> Trajectories:
    """Without ignore regions."""
    return kept(rows, ~ignore_regions(rows))


def kept(rows: Table, mask: Any) -> Table:
    """`rows[mask]`, without a copy if that is all of them."""
    return rows if mask.all() else rows[mask]


def matchings(
    truth: Trajectories, results: Trajectories, rules: Rules, use: ClassUse
) -> Iterator[tuple[str | None, Matching]]:
    """For each class, or for None if they are not used."""
    for name, is_real, is_found in split(truth, results, rules, use):
        yield name, Matching(*_counted(truth, kept(results, is_found), rules, name, is_real))


def _counted(
    truth: Trajectories, found: Trajectories, rules: Rules, name: str | None, is_of_class: Any
) -> tuple[Side, Side, Pairs]:
    is_candidate, is_distractor = rules.roles(truth, name, is_of_class)
    real, is_distractor = kept(truth, is_candidate), is_distractor[is_candidate]
    pairs, is_excused = similar(real, found), np.zeros(len(found), bool)
    if (is_region := ignore_regions(truth)).any():
        inside = covering(truth[is_region], found)
        is_excused[inside.columns[inside.similarity > MAX_IGNORED_SHARE + EPS]] = True
    if rules.min_height is not None:
        is_excused |= found.xyxy[:, 3] - found.xyxy[:, 1] <= rules.min_height
    if is_excused.any() or is_distractor.any():
        spans = shared_frames(real.frames, found.frames)
        chosen, _ = assign(spans, pairs, pairs.starts(len(real)), close_enough(pairs))
        is_matched = chosen != NOBODY
        is_excused[pairs.columns[chosen[is_matched]]] = is_distractor[is_matched]
    is_scored = rules.scored(real)
    pairs = pairs.between(is_scored, ~is_excused)
    return Side(real, is_scored), Side(found, ~is_excused), pairs
