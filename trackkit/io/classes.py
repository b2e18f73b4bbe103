"""Classes by number and by name."""

from collections.abc import Sequence

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.data.trajectories import Rows

MAX_NAMED_CLASS = 100_000
UNNAMED = "object"  # what formats that need a name call a box with no class


def numbered_classes(
    labels: Sequence[str] | None, known: Sequence[str] = (), ids: Ints | None = None
) -> tuple[Ints, list[str]]:
    """Each row's class, and the names by number.

    Without `ids`, labels that are numbers stand for themselves, and the others are numbered in
    alphabetical order after the `known` names, whatever their letter case.
    """
    names, labels = list(known), [label.removeprefix("'") for label in labels or ()]
    if ids is not None:
        for number, label in dict(zip(ids.tolist(), labels, strict=False)).items():
            if 0 <= number < MAX_NAMED_CLASS and label:
                names += map(str, range(len(names), number + 1))
                names[number] = label
        return ids, names
    distinct = sorted(set(labels))
    if all(label.isdecimal() and len(label) < 10 for label in [*distinct, *names]):
        return np.array(labels, np.int64), []
    if distinct == [UNNAMED] and names in ([], distinct):
        return np.full(len(labels), -1), []
    numbers = {name.lower(): k for k, name in enumerate(names)}
    for label in distinct:
        if numbers.setdefault(label.lower(), len(names)) == len(names):
            names.append(label)
    return np.array([numbers[label.lower()] for label in labels], np.int64), names


def class_name(names: Sequence[str], number: int) -> str:
    return names[number] if 0 <= number < len(names) else UNNAMED if number < 0 else str(number)


def labels_of(rows: Rows) -> list[str]:
    return [class_name(rows.class_names, number) for number in rows.class_ids.tolist()]
