"""Detections from a file, in place of a detector."""

from collections.abc import Sequence

import numpy as np

from trackkit.detectors import class_ids_of
from trackkit.detectors.adapter import Classes
from trackkit.errors import InputError
from trackkit.io.trajectories import Trajectories


def of_classes(rows: Trajectories, classes: Classes, names: Sequence[str]) -> Trajectories:
    """The rows of these classes, or all if none is given."""
    if not classes:
        return rows
    wanted = class_ids_of(classes, names)
    if len(rows) and not (names or rows.class_ids.any() or 0 in wanted):
        raise InputError("The detections have no classes to choose from. Leave out --classes.")
    return rows[np.isin(rows.class_ids, wanted)]
