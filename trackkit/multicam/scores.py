"""What a site's scores mean, whatever their form and however timid the detector."""

from math import exp

import numpy as np
from pydantic import Field, PositiveFloat

from trackkit.adaptation import probabilities
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Records
from trackkit.core.component import Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, kernel
from trackkit.core.table import TrackTable
from trackkit.multicam.rig import SiteComponent, site

SCORE_KINDS, USUAL_BEST = "score_kinds", "usual_best_score"


class ViewScores(SiteComponent):
    """Sets each box's "confidence" to its score as a probability, in each camera's own form.

    While the site's best box stays under `sure_score`, all are scaled up until it reaches that.
    """

    scores: probabilities.ScoreKind = "auto"
    sure_score: float = Field(default=0.75, gt=0, le=1)
    faintest_best: float = Field(default=0.22, gt=0)  # a step with no better box shows nobody
    memory_seconds: PositiveFloat = 1.0

    def memory(self) -> dict[str, Floats]:
        return {USUAL_BEST: np.array([self.sure_score])}

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        shape = len(site(frame).views.rig.names), probabilities.STATE_SIZE
        kinds = tracks.memory.setdefault(SCORE_KINDS, np.zeros(shape))
        if (kinds.shape, kinds.dtype) != (shape, np.float64):
            raise InputError("The kinds of score in this tracker's checkpoint are damaged.")

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views, memory = site(frame).views, tracks.memory
        _rescale.call(
            views.boxes.data,
            views.bounds,
            views.cameras,
            memory[SCORE_KINDS],
            probabilities.KINDS[self.scores],
            memory[USUAL_BEST],
            self._settings,
            frame.dt,
        )


@Direct
@kernel
def _rescale(
    boxes: Floats,
    bounds: Ints,
    cameras: Ints,
    kinds: Floats,
    stated_kind: int,
    usual_best: Floats,
    settings: Records,
    dt: float,
) -> None:
    rules, best = settings[0], 0.0
    for k, camera in enumerate(cameras):
        probabilities.to_probabilities(
            boxes[bounds[k] : bounds[k + 1]], kinds[camera], stated_kind, dt
        )
    for box in boxes:
        best = max(best, box[c.CONFIDENCE] * (box[c.MATCH] == c.FREE))
    # An empty step counts as a sure one, so false boxes that flicker cannot raise themselves.
    best = best if best >= rules.faintest_best else rules.sure_score
    usual_best[0] = best + (usual_best[0] - best) * exp(-dt / rules.memory_seconds)
    gain = max(rules.sure_score / max(usual_best[0], best), 1.0)
    for box in boxes:
        box[c.CONFIDENCE] = min(gain * box[c.CONFIDENCE], 1.0)
