"""The unknowns of a rig, and the box that they predict for a person."""

from dataclasses import dataclass
from math import log
from typing import Any, Self

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.defaults import TYPICAL_FOV
from trackkit.geometry.camera import Camera, looking_down
from trackkit.geometry.lens import Lens
from trackkit.geometry.self_calibration import FOCAL_SPREAD, MEAN_STATURE_SPREAD, ROLL_SPREAD

# Each camera's unknowns, with the standard deviation of what is assumed before seeing anyone.
CAMERA_SPREADS = {
    "x": 1e3,  # metres
    "y": 1e3,
    "yaw": 1e4,  # degrees to the left of the y axis
    "log_height": 10.0,
    "tilt": 90.0,  # degrees below level
    "roll": ROLL_SPREAD,
    "log_focal": FOCAL_SPREAD,  # in image heights
    "log_aspect": 0.005,  # a pixel's width over its height
    "centre_x": 0.02,  # the principal point's shift, in image heights
    "centre_y": 0.03,
    "distortion": 0.08,  # Tsai's kappa, at a radius in half diagonals
    "margin": 0.02,  # of a stature, above the head; it differs with the viewing angle
    "offset": 1e3,  # seconds added to its times
}
X, Y, YAW, LOG_HEIGHT, TILT, ROLL, LOG_FOCAL, LOG_ASPECT = range(8)
CENTRE_X, CENTRE_Y, DISTORTION, MARGIN, OFFSET = range(8, 13)
# And those of the people, or of how the detector boxes them: the mean and the deviation.
BODY_PRIORS = {
    # Of the boxes over the stated one: they have shoes and margins too.
    "log_stature": (log(1.02), MEAN_STATURE_SPREAD),
    "toes": (0.09, 0.045),  # statures from a body's axis towards the camera, where its box ends
    "lean": (0.5, 0.25),  # the share of its height at which a body is under its box's middle
}
LOG_STATURE, TOES, LEAN = range(-3, 0)
# The floor's size can stand in for these, so they are not fitted. They only widen the intervals.
ASSUMED = [TOES, LEAN]
# BT.601 video, which analogue cameras and their recorders give, has pixels that are not square.
PIXEL_ASPECTS = {
    (width // k, height // k): aspect
    for height, aspect in ((576, 12 / 11), (480, 10 / 11))
    for width in (704, 720)
    for k in (1, 2)
} | {(960, 576): 9 / 11, (960, 480): 15 / 22}
UNBENDING_ROUNDS = 5
MIN_DEPTH = 0.1  # metres


@dataclass(frozen=True)
class CameraModel:
    """Turns a vector of `CAMERA_SPREADS`' unknowns into pixels. The floor's z axis points up."""

    image_size: tuple[int, int]
    fixed: Camera | None = None  # a calibration that stands in for all of them but the offset

    def usual(self) -> Floats:
        unknowns = np.zeros(len(CAMERA_SPREADS))
        unknowns[LOG_FOCAL] = -np.log(2 * np.tan(np.radians(TYPICAL_FOV) / 2))
        unknowns[LOG_ASPECT] = np.log(PIXEL_ASPECTS.get(self.image_size, 1.0))
        return unknowns

    def camera(self, unknowns: Floats) -> Camera:
        if self.fixed:
            return self.fixed
        (fx, fy), (cx, cy), kappa = (each.squeeze() for each in self._intrinsics(unknowns[None]))
        matrix = (fx, 0, cx), (0, fy, cy), (0, 0, 1)
        lens = Lens(matrix, image_size=self.image_size, distortion=[kappa], model="tsai")
        rotation = _rotations(unknowns[None])[0]
        return Camera.from_pose(lens, rotation, -rotation @ _positions(unknowns[None])[0])

    def pixels(self, unknowns: Floats, points: Floats) -> Floats:
        """(K, N, 2), for K vectors of unknowns and (K, N, 3) points. `Camera` takes just one."""
        if self.fixed:
            return self.fixed.to_image(points.reshape(-1, 3)).reshape(*points.shape[:2], 2)
        focal, centre, kappa = self._intrinsics(unknowns)
        rays = (points - _positions(unknowns)[:, None]) @ _rotations(unknowns).mT
        ideal = rays[..., :2] / np.maximum(rays[..., 2:], MIN_DEPTH)
        bend = np.maximum(kappa * (ideal**2).sum(axis=-1, keepdims=True), -0.14)  # or it folds
        shrink = 1 / (1 + np.cbrt(bend.clip(0)) ** 2 / 2)
        for _ in range(UNBENDING_ROUNDS):  # Newton's method on s (1 + bend s^2) = 1
            shrink = (1 + 2 * bend * shrink**3) / (1 + 3 * bend * shrink**2)
        return np.asarray(centre + focal * ideal * shrink)

    def boxes(self, unknowns: Floats, body: Floats, people: Floats) -> Floats:
        """(K, N, 3) middle, top and bottom, of (K, N, 3) people: x, y and stature in metres."""
        towards = unknowns[:, None, X : Y + 1] - people[..., :2]
        toes, reach = people * (1, 1, 0), body[:, TOES, None, None] * people[..., 2:]
        toes[..., :2] += towards / np.linalg.norm(towards, axis=-1, keepdims=True) * reach
        tops = people * (1 + unknowns[:, MARGIN, None, None] * (0, 0, 1))
        head, foot = self.pixels(unknowns, tops), self.pixels(unknowns, toes)
        middle = foot[..., 0] + body[:, LEAN, None] * (head - foot)[..., 0]
        return np.stack([middle, head[..., 1], foot[..., 1]], axis=-1)

    def anchored(self, camera: Camera) -> Self:
        return type(self)(self.image_size, camera)

    def _intrinsics(self, unknowns: Floats) -> tuple[Any, Any, Any]:
        column, size = unknowns.T[:, :, None, None], np.array(self.image_size)
        fy = size[1] * np.exp(column[LOG_FOCAL])
        focal = np.concatenate([fy / np.exp(column[LOG_ASPECT]), fy], axis=-1)
        centre = size / 2 + size[1] * unknowns[:, None, CENTRE_X : CENTRE_Y + 1]
        return focal, centre, column[DISTORTION] * (2 * fy / np.hypot(*size)) ** 2


def _positions(unknowns: Floats) -> Floats:
    return np.column_stack([unknowns[:, X : Y + 1], np.exp(unknowns[:, LOG_HEIGHT])])


def _rotations(unknowns: Floats) -> Floats:
    return np.array([looking_down(each[TILT], each[ROLL], each[YAW]) for each in unknowns])
