"""Transforms fitted to pairs of points."""

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError

MIN_THICKNESS = 0.01  # of a point set, as a fraction of its length; thinner is a line


def is_collinear(points: Floats) -> bool:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(points) < 3 or bool(spread[1] <= MIN_THICKNESS * spread[0])


def fit_homography(ground: Floats, pixels: Floats) -> Floats:
    """The 3 x 3 from ground to pixels with the least pixel error; the points get positive depth."""
    import cv2

    if len(ground) < 4:
        raise InputError(f"A ground mapping needs at least 4 point pairs, not {len(ground)}.")
    for name, points in (("ground", ground), ("image", pixels)):
        distinct = np.unique(points, axis=0)
        rest = (np.delete(distinct, k, axis=0) for k in range(min(len(distinct), 50)))
        if len(distinct) < 4 or any(map(is_collinear, rest)):
            raise InputError(
                f"The {name} points are collinear or repeated: four are needed "
                "of which no three lie on one line."
            )
    origin = ground.mean(axis=0)  # OpenCV fits in float32, too coarse for map coordinates
    centred = cv2.findHomography(ground - origin, pixels)[0]
    if centred is None:
        raise InputError("No ground mapping fits these point pairs.")
    homography = centred @ np.array([[1, 0, -origin[0]], [0, 1, -origin[1]], [0, 0, 1]])
    depths = ground @ homography[2, :2] + homography[2, 2]
    if depths.min() <= 0 <= depths.max():
        raise InputError(
            "These point pairs put some of the points behind the camera; are two of them swapped?"
        )
    return np.asarray(homography * np.sign(depths[0]), np.float64)


def kabsch(source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The rotation R and shift t that best give target = R source + t. Never a reflection."""
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    u, _, vt = np.linalg.svd((target - target_mean).T @ (source - source_mean))
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))
    rotation = u @ vt
    return rotation, target_mean - rotation @ source_mean
