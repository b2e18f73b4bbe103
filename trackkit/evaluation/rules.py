"""Which ground-truth boxes each benchmark scores, and which excuse a tracker's box."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from trackkit.core.errors import InputError, unknown_name
from trackkit.data.trajectories import IS_IGNORE_REGION, Rows, Trajectories

PEDESTRIAN = 1
KITTI_DISTRACTORS = {"car": ("van",), "pedestrian": ("person_sitting", "person")}
KITTI_OTHERS = ("truck", "cyclist", "tram", "misc", "dontcare")
KITTI_MAX_OCCLUSION, KITTI_MAX_TRUNCATION = 2, 0  # levels; a box past either is a distractor
KITTI_MIN_HEIGHT = 25.0  # pixels


@dataclass(frozen=True)
class Rules:
    """A result that matches a distractor (a reflection, a seated person) is not counted."""

    name: str
    distractors: tuple[int, ...] = ()
    scored_class: int = PEDESTRIAN  # where there are distractors
    min_height: float | None = None  # pixels; an unmatched result no taller is not counted

    def __str__(self) -> str:
        if not self.distractors:
            return f"{self.name} rules (no distractor classes)"
        return f"{self.name} rules (distractor classes {', '.join(map(str, self.distractors))})"

    def scored(self, truth: Trajectories) -> Any:
        """A mask of the ground-truth rows that count."""
        is_object = ~ignore_regions(truth)
        if not self.distractors:
            return is_object & (truth.scores != 0)
        if np.any(is_object & (truth.class_ids < 1)):
            raise InputError(
                f"{self.name} rules need classes in column 8 of the ground truth; "
                "use the MOT15 rules for ground truth without them."
            )
        return is_object & (truth.scores != 0) & (truth.class_ids == self.scored_class)

    def roles(self, truth: Trajectories, name: str | None, is_of_class: Any) -> tuple[Any, Any]:
        """Masks of the rows that a class's results may match, and of those that excuse one."""
        if not self.distractors:
            return self.scored(truth) & is_of_class, np.zeros(len(truth), bool)
        return ~ignore_regions(truth), np.isin(truth.class_ids, self.distractors)


@dataclass(frozen=True)
class KittiRules(Rules):
    """Cars and pedestrians, apart. Vans, seated people, and cut or hidden boxes are distractors."""

    def __str__(self) -> str:
        return f"{self.name} rules (distractors: vans, seated people, truncated and hidden boxes)"

    def scored(self, truth: Trajectories) -> Any:
        if not _has_kitti_columns(truth):
            raise InputError(
                "KITTI rules need ground truth in KITTI's format, "
                "with class names, truncation and occlusion."
            )
        is_plain = (truth.data["occluded"] < KITTI_MAX_OCCLUSION + 1) & (
            truth.data["truncated"] < KITTI_MAX_TRUNCATION + 1
        )
        return super().scored(truth) & is_plain & named(truth, KITTI_DISTRACTORS)

    def roles(self, truth: Trajectories, name: str | None, is_of_class: Any) -> tuple[Any, Any]:
        classes = [name] if name else KITTI_DISTRACTORS
        names = [each for scored in classes for each in (scored, *KITTI_DISTRACTORS[scored])]
        return named(truth, names) & ~ignore_regions(truth), ~self.scored(truth)


RULES = {
    "mot15": Rules("MOT15"),
    "mot16": Rules("MOT16", (2, 7, 8, 12)),
    "mot17": Rules("MOT17", (2, 7, 8, 12)),
    "mot20": Rules("MOT20", (2, 6, 7, 8, 12)),
    "dancetrack": Rules("DanceTrack"),
    "kitti": KittiRules("KITTI", min_height=KITTI_MIN_HEIGHT),
}


def ignore_regions(rows: Rows) -> Any:
    """A mask of the rows that are unlabelled areas."""
    return np.asarray(rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows), bool)), bool)


def named(rows: Rows, names: Collection[str]) -> Any:
    """A mask of the rows whose class has one of these lower-case names."""
    numbers = [k for k, name in enumerate(rows.class_names) if name.lower() in names]
    return np.isin(rows.class_ids, numbers)


def _has_kitti_columns(rows: Rows) -> bool:
    return bool(len(rows.class_names)) and {"truncated", "occluded"} <= set(rows.data)


def is_kitti(rows: Rows) -> bool:
    names = {*KITTI_OTHERS, *KITTI_DISTRACTORS}.union(*KITTI_DISTRACTORS.values())
    return _has_kitti_columns(rows) and bool((named(rows, names) | ignore_regions(rows)).all())


def rules_for(benchmark: str | None, sequence: str, truth: Trajectories) -> Rules:
    """The named benchmark's rules, or else those that the sequence's name or classes imply."""
    if benchmark is not None:
        if benchmark.lower() not in RULES:
            raise unknown_name("benchmark", benchmark.lower(), RULES)
        return RULES[benchmark.lower()]
    if len(truth.class_names):  # then the numbers are not MOTChallenge's
        return RULES["kitti" if is_kitti(truth) else "mot15"]
    for name, rules in RULES.items():
        if sequence.lower().startswith(name) and name != "kitti":  # MOT15 has a KITTI-13
            return rules
    ignored = set(truth.class_ids[(truth.scores == 0) & ~ignore_regions(truth)].tolist())
    only_pedestrians = np.all(truth.class_ids[truth.scores != 0] == PEDESTRIAN)
    if not (only_pedestrians and ignored & set(RULES["mot20"].distractors)):
        return RULES["mot15"]
    if ignored & (set(RULES["mot20"].distractors) - set(RULES["mot17"].distractors)):
        raise InputError(
            f"{sequence} has boxes of class 6, a distractor in MOT20 but not in MOT17. "
            "Name the benchmark: --benchmark mot17 or mot20."
        )
    return RULES["mot17"]
