"""Smoothing, as much as each coordinate's own jitter calls for."""

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.linking.camera import keep_still
from trackkit.linking.shapes import smoothed_shapes
from trackkit.linking.tracklets import Tracklets, local_lines, states_of, units_of, with_states

BEND_GROWTH, STRENGTH, MAX_SECONDS = 3.0, 0.375, 0.4
MAX_JITTERS = 6.0  # times the median change: one this large is halved


def smoothed(tracklets: Tracklets, drift: Floats, fps: float) -> Tracklets:
    boxes, frames = states_of(tracklets.rows), tracklets.rows.frames
    follows = ~keep_still(tracklets, drift)[tracklets.labels, None]
    boxes[:, :2] -= follows * drift[frames]
    spans = np.clip(
        STRENGTH * (_calm_frames(tracklets, boxes, fps) - 1), 0.2, max(MAX_SECONDS * fps, 0.2)
    )
    values, _ = local_lines(tracklets, boxes, np.arange(len(boxes)), spans)
    units = units_of(boxes)
    for k, own in enumerate(boxes.T):  # a column at a time, to save memory
        values[:, k] = own + _within_jitter(values[:, k] - own, units[:, k % units.shape[1]])
    values[:, :2] += follows * drift[frames]
    values[:, 2:] = np.maximum(values[:, 2:], boxes[:, 2:] / 2)
    return smoothed_shapes(Tracklets(with_states(tracklets.rows, values), tracklets.bounds), spans)


def _within_jitter(changes: Floats, units: Floats) -> Floats:
    """Damp the changes that are far above the usual one: those cut a real, sudden move."""
    limits = MAX_JITTERS * units * np.median(np.abs(changes) / units)
    return np.asarray(changes / (1 + (changes / (limits + 1e-12)) ** 2))


def _calm_frames(tracklets: Tracklets, boxes: Floats, fps: float) -> Floats:
    """For each coordinate, the lag at which paths bend clearly more than jitter bends them."""
    lags = np.unique(np.geomspace(1, max(2, fps), 8).round().astype(int))
    frames, labels, rows = tracklets.rows.frames, tracklets.labels, tracklets.sample()
    bends, units = [], np.tile(units_of(boxes[rows]), boxes.shape[1] // 2)
    for lag in lags:
        a, b = (rows - lag).clip(0), (rows + lag).clip(0, len(frames) - 1)
        whole = (labels[a] == labels[b]) & (frames[b] - frames[a] == 2 * lag)
        bend = np.abs(boxes[a] + boxes[b] - 2 * boxes[rows]) / units
        if whole.sum() > 20:
            bends.append(np.quantile(bend[whole], 0.6, axis=0))
    if not bends:
        return np.ones(boxes.shape[1])
    curves = np.maximum.accumulate(bends).T
    return np.array([np.interp(BEND_GROWTH * c[0], c, lags[: len(c)]) for c in curves])
