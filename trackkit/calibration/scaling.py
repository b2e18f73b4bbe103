"""Giving a rig the scale of what was measured."""

from collections.abc import Mapping, Sequence

import numpy as np

from trackkit.calibration import model as m
from trackkit.calibration.adjustment import Bundle
from trackkit.calibration.known import MEASURING_ERROR, Known
from trackkit.core.errors import InputError

MAX_GROWTH, MAX_DISAGREEMENT = 1.5, 1.15  # factors, by a measure: on the stature; on another


def set_scale(bundle: Bundle, known: Sequence[Known], placed: Mapping[str, int]) -> None:
    """Nothing else depends on the scale, so it is changed at a stroke, and then held."""
    for each in known:
        if (view := placed.get(each.camera)) is None:
            raise InputError(f"The scale was measured in {each.camera!r}, which was left out.")
        bundle.constraints.append((view, each.misfit(bundle.models[view], bundle.of(view))))
    misfits = [misfit(bundle.of(view)[None]) for view, misfit in bundle.constraints]
    growth = -MEASURING_ERROR * float(np.mean(misfits))
    if not abs(growth) < np.log(MAX_GROWTH):
        raise InputError(
            f"By that measure, people would be {bundle.stature * np.exp(growth):.1f} m tall. "
            "Is it in metres?"
        )
    if MEASURING_ERROR * np.ptp(misfits) > np.log(MAX_DISAGREEMENT):
        raise InputError("The measured lengths and heights disagree about the scale.")
    for view in placed.values():
        bundle.of(view)[[m.X, m.Y]] *= np.exp(growth)
        bundle.of(view)[m.LOG_HEIGHT] += growth
    bundle.stature *= np.exp(growth)
