"""A camera's tilt and height from the people it sees: they shrink towards the horizon."""

from dataclasses import dataclass, replace
from math import hypot, inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackkit.core.arrays import Floats, as_boxes
from trackkit.core.defaults import STATURE, TYPICAL_FOV
from trackkit.core.errors import InputError
from trackkit.geometry.camera import Camera, looking_down
from trackkit.geometry.lens import Lens

STATURE_SPREAD = 0.07  # of a stature's logarithm, with the detector's error
MEAN_STATURE_SPREAD = 0.05  # of the logarithm of a site's mean, with the boxes' margins
FOCAL_SPREAD = 0.4  # of the logarithm of an unknown focal length
ROLL_SPREAD = 5.0  # degrees: cameras are hung nearly straight
MIN_BOXES, MAX_BOXES = 50, 5000
EDGE = 0.005  # of the image's height: a box this near the edge may be cut
MIN_UPRIGHT = 1.3  # a box's height over its width
MAX_TILT_ERROR, MAX_SCATTER = 4.0, 0.3
# A video shows the same few people over and over, so its boxes count as no more than this.
INDEPENDENT_BOXES = 40


@dataclass(frozen=True)
class SelfCalibration:
    """The estimated camera, and how far to trust it."""

    camera: Camera
    tilt: float  # degrees below level
    roll: float
    height: float  # metres
    horizon: float  # the image row, at the centre; it may lie outside the image
    tilt_error: float  # degrees, one standard error
    scatter: float  # how far the typical box's implied stature is from the mean, as a fraction
    boxes: int
    height_error: float  # metres, one standard error


def self_calibrate(
    xyxy: ArrayLike, image_size: tuple[int, int], fov: float | None = None, stature: float = STATURE
) -> SelfCalibration:
    """Fit a fixed camera to (N, 4) boxes of upright people on flat ground.

    Without `fov`, the vertical field of view in degrees, a typical one is taken, and the errors
    allow for others. Raises `InputError`, with the reason, where the scene cannot tell.
    """
    boxes = as_boxes(xyxy)
    fit = fit_heights(boxes, image_size, TYPICAL_FOV if fov is None else fov, stature)
    if not fit.tilt_error <= MAX_TILT_ERROR:
        raise _cannot_tell("people appear at too narrow a range of distances")
    if fov is not None:
        return fit
    focal = np.exp(FOCAL_SPREAD * np.array([-1, 1])) / np.tan(np.radians(TYPICAL_FOV / 2))
    fovs = 2 * np.degrees(np.arctan(1 / focal))
    others = [fit_heights(boxes, image_size, each, stature) for each in fovs]
    tilts, heights = np.abs([(o.tilt - fit.tilt, o.height - fit.height) for o in others]).T
    return replace(
        fit,
        tilt_error=hypot(fit.tilt_error, tilts.mean()),
        height_error=hypot(fit.height_error, heights.mean()),
    )


def fit_heights(
    xyxy: Floats, image_size: tuple[int, int], fov: float = TYPICAL_FOV, stature: float = STATURE
) -> SelfCalibration:
    """For this field of view, however unsure the result."""
    from scipy.optimize import least_squares

    if not stature > 0:
        raise InputError(f"The stature must be a positive number of metres, not {stature}.")
    lens = Lens.from_fov(fov, image_size)
    boxes = _whole_people(xyxy, image_size)
    to_rays = np.linalg.inv(lens.matrix).T
    feet = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3], np.ones(len(boxes))])
    feet, heads = feet @ to_rays, boxes[:, 1] * to_rays[1, 1] + to_rays[2, 1]

    def errors(angles_and_height: Floats) -> Floats:
        tilt, roll, log_height = angles_and_height
        up = looking_down(tilt, roll)[:, 2]
        nearness = np.maximum(-feet @ up, 1e-4) * stature / np.exp(log_height)
        tops = feet + nearness[:, None] * up  # a head is its foot plus a stature upwards
        expected = feet[:, 1] - tops[:, 1] / np.maximum(tops[:, 2], 1e-3)
        misfit = np.log(np.maximum(expected, 1e-6) / (feet[:, 1] - heads))
        return np.append(misfit, STATURE_SPREAD * roll / ROLL_SPREAD)

    fits = (
        least_squares(
            errors,
            [tilt, 0, np.log(height)],
            bounds=([-0.45 * fov, -20, np.log(0.3)], [80, 20, np.log(300)]),
            loss="cauchy",
            f_scale=STATURE_SPREAD,
            x_scale=[10, 10, 1],
        )
        for tilt, height in ((0.1 * fov, 2), (0.6 * fov, 8))
    )
    fit: Any = min(fits, key=lambda each: each.cost)
    (tilt, roll), height = fit.x[:2].tolist(), float(np.exp(fit.x[2]))
    scatter = float(np.median(np.abs(fit.fun)))
    information = fit.jac.T @ fit.jac * INDEPENDENT_BOXES / len(boxes) + 1e-12 * np.eye(3)
    spreads = max(1.5 * scatter, STATURE_SPREAD) * np.linalg.inv(information).diagonal() ** 0.5
    tilt_error = inf if fit.active_mask.any() else float(spreads[0])
    height_error = height * hypot(spreads[2], MEAN_STATURE_SPREAD)
    if scatter > MAX_SCATTER:
        raise _cannot_tell("the boxes' heights do not fit upright people on flat ground")
    camera = Camera.from_angles(fov=fov, tilt=tilt, roll=roll, height=height, image_size=image_size)
    drop = np.tan(np.radians(tilt)) / np.cos(np.radians(roll))
    horizon = float(lens.matrix[1][2] - lens.matrix[1][1] * drop)
    return SelfCalibration(
        camera, tilt, roll, height, horizon, tilt_error, scatter, len(boxes), height_error
    )


def are_whole_people(xyxy: Floats, image_size: tuple[int, int]) -> Any:
    """A mask of the upright boxes that the image's edge does not cut."""
    sizes, margin = xyxy[:, 2:] - xyxy[:, :2], EDGE * image_size[1]
    inside = (xyxy[:, :2] > margin) & (xyxy[:, 2:] < np.subtract(image_size, 2 * margin))
    return inside.all(axis=1) & (sizes[:, 0] > 0) & (sizes[:, 1] > MIN_UPRIGHT * sizes[:, 0])


def _whole_people(boxes: Floats, image_size: tuple[int, int]) -> Floats:
    """Thinned evenly."""
    boxes = boxes[np.flatnonzero(are_whole_people(boxes, image_size))]
    if len(boxes) < MIN_BOXES:
        raise _cannot_tell(
            f"it has {len(boxes)} boxes of whole, upright people, and needs {MIN_BOXES}"
        )
    return boxes[:: -(-len(boxes) // MAX_BOXES)]


def _cannot_tell(reason: str) -> InputError:
    return InputError(f"The scene cannot tell the camera's tilt and height: {reason}.")
