"""Whether two files' classes can be compared, and which rows then belong to each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.data.trajectories import Trajectories
from trackkit.evaluation.rules import KITTI_DISTRACTORS, KittiRules, Rules, is_kitti, named

MAX_CLASSES = 2000  # more numbers than this in one file are something else, such as coordinates
NO_CLASS = "none"
_FORCE = "--by-class compares the numbers"


@dataclass(frozen=True)
class ClassUse:
    """How classes were matched, or else why they were not."""

    by: str | None  # "name", "number", or None
    reason: str = ""

    def __str__(self) -> str:
        if self.by is None:
            return f"Classes were not used: {self.reason}"
        return f"Classes were matched by {self.by}" + (f"; {self.reason}" if self.reason else "")


def class_use(
    truth: Trajectories, results: Sequence[Trajectories], rules: Rules, by_class: bool | None
) -> ClassUse:
    """One decision for all the results, so that they compare. `by_class` insists, or forbids."""
    if by_class is False:
        return ClassUse(None, "they were turned off")
    real = np.unique(truth.class_ids[rules.scored(truth)])
    given = [rows for rows in results if len(rows)]
    uses = [_use(truth, real, rows, rules, bool(by_class)) for rows in given or [truth]]
    use = next((use for use in uses if use.by is None), uses[0])
    if by_class and use.by is None:
        raise InputError(f"Cannot score by class: {use.reason}.")
    if use.by and len({use.by for use in uses}) > 1:
        return ClassUse("number", "only some of the results name them")
    return use


def _use(
    truth: Trajectories, real: Any, results: Trajectories, rules: Rules, insists: bool
) -> ClassUse:
    found, counts = np.unique(results.class_ids, return_counts=True)
    has_names = bool(len(truth.class_names)), bool(len(results.class_names))
    if rules.distractors:
        return ClassUse(None, f"{rules.name} rules score one class, and take every result for it")
    if not len(real) or real[0] < 0:
        return ClassUse(
            None, "the ground truth has none" + " in some rows" * bool((real >= 0).any())
        )
    if found[-1] < 0:
        return ClassUse(None, "the results have none")
    if max(len(real), len(found)) > MAX_CLASSES:
        return ClassUse(None, f"there are more than {MAX_CLASSES:,}")
    if all(has_names):
        return _use_names(truth, real, results, found, rules)
    if isinstance(rules, KittiRules):
        return ClassUse(None, "KITTI's have names, and the results' only numbers")
    if insists:
        return ClassUse("number")
    if any(has_names):
        sides = ("ground truth's", "results'")[:: 1 if has_names[0] else -1]
        return ClassUse(
            None, f"the {sides[0]} have names, and the {sides[1]} only numbers; {_FORCE}"
        )
    # MOTChallenge numbers people 1, COCO numbers them 0, and 0 is also a tracker's default.
    if not np.isin(found[[counts.argmax()]] if len(real) == 1 else found, real).any():
        lists = f"{_listed(real)} in the ground truth, {_listed(found)} in the results"
        return ClassUse(None, f"the two seem to number them differently ({lists}); {_FORCE}")
    return ClassUse("number")


def _use_names(
    truth: Trajectories, real: Any, results: Trajectories, found: Any, rules: Rules
) -> ClassUse:
    if isinstance(rules, KittiRules):
        remark = ", and person is taken for pedestrian" * _says_person(results)
        return ClassUse("name", f"only car and pedestrian are scored{remark}")
    true = set(_labels(truth, real, "name").values())
    own = _labels(results, found, "name")
    given = set(_in_words_of(true, own).values())
    if true & given:
        is_renamed = given != set(own.values())
        return ClassUse("name", "person and pedestrian are taken for one" * is_renamed)
    lists = f"{_listed(sorted(true))} in the ground truth, {_listed(sorted(given))} in the results"
    return ClassUse("name", f"none is in both ({lists}), so try --no-by-class")


def split(
    truth: Trajectories, results: Trajectories, rules: Rules, use: ClassUse
) -> Iterator[tuple[str | None, Any, Any]]:
    """Each class's name, and masks of its true and found rows. Without classes, one for all."""
    if use.by is None:
        yield None, np.ones(len(truth), bool), np.ones(len(results), bool)
    elif isinstance(rules, KittiRules):
        for name in KITTI_DISTRACTORS:
            other = ["person"] * (name == "pedestrian" and _says_person(results))
            yield name, named(truth, [name]), named(results, [name, *other])
    else:
        real = _labels(truth, np.unique(truth.class_ids[rules.scored(truth)]), use.by)
        found = _in_words_of(
            set(real.values()), _labels(results, np.unique(results.class_ids), use.by)
        )
        for name in dict.fromkeys([*real.values(), *found.values()]):
            true, given = ([k for k, v in side.items() if v == name] for side in (real, found))
            yield name, np.isin(truth.class_ids, true), np.isin(results.class_ids, given)


def _labels(rows: Trajectories, numbers: Any, by: str) -> dict[int, str]:
    names = dict(enumerate(rows.class_names)) if by == "name" else {}
    return {k: NO_CLASS if k < 0 else names.get(k, "").lower() or str(k) for k in numbers.tolist()}


def _in_words_of(true: set[str], found: dict[int, str]) -> dict[int, str]:
    """Where each side has one of the words for people, and not the same, the truth's is taken."""
    ours, theirs = (side & {"person", "pedestrian"} for side in (true, set(found.values())))
    if len(ours) != 1 or len(theirs) != 1:
        return found
    return {k: min(ours) if name in theirs else name for k, name in found.items()}


def _says_person(results: Trajectories) -> bool:
    """COCO's person is KITTI's Pedestrian, while KITTI's own Person is seated."""
    names = {name.lower() for name in results.class_names}
    return "person" in names and "pedestrian" not in names and not is_kitti(results)


def _listed(values: Any, most: int = 5) -> str:
    return ", ".join(map(str, values[:most])) + ", ..." * (len(values) > most)
