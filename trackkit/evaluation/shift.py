"""Noticing results whose frames are numbered one off from the truth's."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.data.trajectories import Rows
from trackkit.evaluation.pairs import MIN_IOU, distinct, similar

SAMPLE_ROWS = 20_000  # of the truth
MIN_ROWS = 20
# Shares of the misfit, 1 - similarity, that a shift removes. Honest trackers lag, so -1 removes up
# to 0.09 on the benchmark suites; none of them runs ahead.
REFUSED_GAIN, DOUBTFUL_GAIN = {-1: 0.2, 1: 0.05}, {-1: 0.03, 1: 0.0}
MIN_STANDARD_ERRORS = 3.0  # that the gain must be above 0, over frames


@dataclass(frozen=True)
class Fit:
    """The mean similarity of the same true rows to the results, as they are and shifted."""

    shift: int
    unshifted: float
    shifted: float

    @property
    def gain(self) -> float:
        return (self.shifted - self.unshifted) / (1 - self.unshifted)


def shifted(results: Any, shift: int | None) -> Any:
    return results.replace(frames=results.frames + shift) if shift else results


def check_shift(truth: Rows, results: Rows, name: object, gate: float | None = None) -> str | None:
    """Refuse results that fit clearly better one frame over. Returns a remark, if slightly so."""
    fit = better_fit(truth, results, gate)
    if fit is None or fit.gain < DOUBTFUL_GAIN[fit.shift]:
        return None
    finding = (
        f"{name} fits the ground truth better with {fit.shift:+} on its frame numbers (mean "
        f"{'IoU' if gate is None else 'nearness'} {fit.shifted:.3f} against {fit.unshifted:.3f})"
    )
    if fit.gain < REFUSED_GAIN[fit.shift]:
        return f"{finding}. If it counts frames differently, give --shift {fit.shift}."
    raise InputError(
        f"{finding}, so the two may count frames differently. Give --shift {fit.shift} to move the "
        "results, or --shift 0 to score them as they are."
    )


def better_fit(truth: Rows, results: Rows, gate: float | None = None) -> Fit | None:
    """The shift of one frame that fits best, if it beats none by more than chance."""
    frames = distinct(truth.frames)
    sample = truth[np.isin(truth.frames, frames[:: len(truth) // SAMPLE_ROWS + 1])]
    given, fits = distinct(results.frames), []
    best = {
        shift: similar(shifted(sample, -shift), results, gate).best(len(sample))
        for shift in (-1, 0, 1)
    }
    for shift in (-1, 1):
        is_usable = np.maximum(best[0], best[shift]) >= MIN_IOU
        if best[0].any():  # a frame that the results skip says nothing, unless they miss them all
            is_usable &= np.isin(sample.frames, given) & np.isin(sample.frames - shift, given)
        before, after = best[0][is_usable], best[shift][is_usable]
        _, frame = np.unique(sample.frames[is_usable], return_inverse=True)
        gains = np.bincount(frame, after - before)
        if len(before) >= MIN_ROWS and len(gains) > 1:
            error = gains.std(ddof=1) / sqrt(len(gains))
            if gains.mean() > MIN_STANDARD_ERRORS * error and before.mean() < 1:
                fits.append(Fit(shift, float(before.mean()), float(after.mean())))
    return max(fits, key=lambda fit: fit.gain, default=None)
