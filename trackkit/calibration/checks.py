"""Whether an adjusted rig can be believed."""

from collections.abc import Collection, Mapping

import numpy as np

from trackkit.calibration import model as m
from trackkit.calibration.adjustment import Bundle
from trackkit.calibration.links import Link, against_chance, walkers
from trackkit.calibration.matching import Walks

MAX_SHORTFALL = 0.4  # of its links' shares, that a placed view may fail to reach
# Deviations that no real lens reaches. A view from straight above is fitted as a pincushion.
IMPOSSIBLE = [(k, sign * 9.0) for k in (m.CENTRE_X, m.CENTRE_Y) for sign in (-1, 1)]
IMPOSSIBLE += [(m.DISTORTION, -4.5)]


def worst_misfit(
    bundle: Bundle,
    links: Mapping[tuple[int, int], Link],
    walks: Mapping[int, Walks],
    anchors: Collection[int],
) -> int | None:
    """The view that is furthest past a limit, if any is: by its lens, or by matching fewer people
    on the shared floor than its links did."""
    expected, achieved = np.zeros((2, len(bundle.models)))
    for (a, b), link in links.items():
        if a in walks:
            share = against_chance(walkers(walks[a]), walks[b])[1] if len(walks[b]) else 0.0
            expected[[a, b]] += link.evidence
            achieved[[a, b]] += link.evidence * min(share / link.share, 1)
    misfits = (expected - achieved) / np.maximum(expected, 1e-9) / MAX_SHORTFALL
    deviations = (bundle.unknowns - bundle.means) / bundle.spreads
    for view in walks.keys() - anchors:
        own = deviations[bundle.columns(view)]
        misfits[view] = max(misfits[view], *(own[k] / limit for k, limit in IMPOSSIBLE))
    return int(misfits.argmax()) if misfits.max() > 1 else None
