"""Keypoints, as (N, K, 3) arrays of x, y and a confidence."""

from typing import Any

import numpy as np

from trackkit.core.arrays import Floats

MIN_CONFIDENCE = 0.3  # of a joint that is seen
# COCO's standard deviations for people's 17 joints, in sizes of the object; and one for any other.
COCO_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1e3
OTHER_SIGMA = 0.07


def are_seen(keypoints: Floats) -> Any:
    return (keypoints[..., 2] >= MIN_CONFIDENCE) & np.isfinite(keypoints[..., :2]).all(axis=-1)


def boxes_around(keypoints: Floats) -> Floats:
    """Around each object's seen joints; NaN if it has none."""
    points = np.where(are_seen(keypoints)[..., None], keypoints[..., :2], np.nan)
    return np.hstack([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])


def similarities(a: Floats, b: Floats, areas: Floats, of_both: bool = True) -> Floats:
    """Row by row, COCO's object keypoint similarity (OKS) at the objects' `areas`.

    It is over the joints seen in `a` and, with `of_both`, in `b`; NaN if there are none.
    """
    sigmas = COCO_SIGMAS if a.shape[1] == len(COCO_SIGMAS) else OTHER_SIGMA
    squares = np.square(a[..., :2] - b[..., :2]).sum(axis=2)
    counted = are_seen(a) & are_seen(b) if of_both else are_seen(a)
    with np.errstate(invalid="ignore", divide="ignore"):
        each = np.nan_to_num(np.exp(-squares / (8 * np.square(sigmas) * areas[:, None])))
        return np.asarray((each * counted).sum(axis=1) / counted.sum(axis=1))
