"""Which ground-truth boxes each benchmark scores, and which excuse a tracker's box."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trackkit.core.errors import InputError, unknown_name
from trackkit.data.trajectories import Trajectories

PEDESTRIAN = 1


@dataclass(frozen=True)
class Rules:
    """A result that matches a distractor (a reflection, a seated person) is not counted."""

    name: str
    distractors: tuple[int, ...] = ()

    def __str__(self) -> str:
        if not self.distractors:
            return f"{self.name} rules (no distractor classes)"
        return f"{self.name} rules (distractor classes {', '.join(map(str, self.distractors))})"

    def scored(self, truth: Trajectories) -> Any:
        """A mask of the ground-truth rows that count."""
        if not self.distractors:
            return truth.scores != 0
        if np.any(truth.class_ids < 1):
            raise InputError(
                f"{self.name} rules need classes in column 8 of the ground truth; "
                "use the MOT15 rules for ground truth without them."
            )
        return (truth.scores != 0) & (truth.class_ids == PEDESTRIAN)


RULES = {
    "mot15": Rules("MOT15"),
    "mot16": Rules("MOT16", (2, 7, 8, 12)),
    "mot17": Rules("MOT17", (2, 7, 8, 12)),
    "mot20": Rules("MOT20", (2, 6, 7, 8, 12)),
    "dancetrack": Rules("DanceTrack"),
}


def rules_for(benchmark: str | None, sequence: str, truth: Trajectories) -> Rules:
    """The named benchmark's rules, or else those that the sequence's name or classes imply."""
    if benchmark is not None:
        if benchmark.lower() not in RULES:
            raise unknown_name("benchmark", benchmark.lower(), RULES)
        return RULES[benchmark.lower()]
    for name, rules in RULES.items():
        if sequence.lower().startswith(name):
            return rules
    ignored = set(truth.class_ids[truth.scores == 0].tolist())
    only_pedestrians = np.all(truth.class_ids[truth.scores != 0] == PEDESTRIAN)
    if not (only_pedestrians and ignored & set(RULES["mot20"].distractors)):
        return RULES["mot15"]
    if ignored & (set(RULES["mot20"].distractors) - set(RULES["mot17"].distractors)):
        raise InputError(
            f"{sequence} has boxes of class 6, a distractor in MOT20 but not in MOT17. "
            "Name the benchmark: --benchmark mot17 or mot20."
        )
    return RULES["mot17"]
