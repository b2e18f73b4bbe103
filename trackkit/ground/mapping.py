"""Each detection's foot point on the ground, with its uncertainty."""

from functools import lru_cache
from math import nan, sqrt

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Component, Frame
from trackkit.core.defaults import STATURE, TYPICAL_FOV
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import box_at, is_truncated, size_of, warped_point
from trackkit.geometry.camera import Camera
from trackkit.geometry.lens import ImageSize
from trackkit.geometry.mapping import carried, ground_of, jacobian, pixel_of
from trackkit.geometry.self_calibration import MIN_BOXES, self_calibrate
from trackkit.motion import planar
from trackkit.motion.kalman import GROUND_FILTER
from trackkit.motion.velocity import IS_TRUNCATED, LAST_XY, VELOCITY_FIT

SIGHT = "_sight"  # a detection's unit line of sight along the ground
EDGE = 0.003  # of the image's height: a box that ends this near its bottom has lost its feet
CUT_OFF_NOISE = 0.5  # of such a box's height

# Self-calibration's memory: the latest sure boxes; and how many there have been, how many at the
# last fit, the seconds since one was taken, then the fitted tilt, roll, height and image size.
SAMPLES = 1000
COUNT, COUNT_AT_FIT, WAITED, FITTED = 0, 1, 2, 3
SAMPLE_SECONDS, SURE = 0.2, 0.7


class GroundMapping(Component):
    """Fills the detections' "xy" and "xy_covariance"; NaN where a foot is above the horizon.

    Without a `camera` it calibrates itself from the people's boxes, given `fov` and `stature`.
    Until the scene has told it enough, detections have no ground position.
    """

    uses_images = False
    requires = (GROUND_FILTER,)

    camera: Camera | None = Field(default=None, kw_only=False)
    foot_noise: tuple[NonNegativeFloat, NonNegativeFloat] = (0.08, 0.04)  # of width and height
    fov: float = Field(default=TYPICAL_FOV, gt=0, lt=180)
    stature: PositiveFloat = STATURE
    image_size: ImageSize | None = None  # by default the image's, or else as far as the boxes go

    def detection_columns(self) -> Shapes:
        return {SIGHT: (2,), IS_TRUNCATED: ()}

    def memory(self) -> dict[str, Floats]:
        if self.camera:
            return {}
        return {"people": np.zeros((SAMPLES, 4)), "self_calibration": np.zeros(FITTED + 5)}

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        if frame.image is not None and self.camera:
            self.camera.check_size(np.shape(frame.image)[1::-1])
        if not (self.camera or abs(sum(tracks.memory["self_calibration"].tolist())) < 1e15):
            raise InputError("The self-calibration in this tracker's checkpoint is damaged.")

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        camera = self.camera or self._calibrated(tracks, frame)
        if camera is None:
            return
        optics, found = camera.optics, frame.detections
        if frame.warp is not None:
            layout, warp = tracks.layout, np.array(frame.warp, float, order="C")
            position = layout[GROUND_FILTER].start + planar.POSITION
            columns = c.GROUND_X, position, layout[VELOCITY_FIT].start + LAST_XY
            _follow_camera(tracks.data, columns, optics, warp)
        _map.call(found.data, found.layout[SIGHT].start, optics, *self.foot_noise)

    def camera_in_use(self, tracks: TrackTable) -> Camera | None:
        if self.camera:
            return self.camera
        tilt, roll, height, *size = tracks.memory["self_calibration"][FITTED:].tolist()
        return _camera(self.fov, tilt, roll, height, *map(int, size)) if height else None

    def _calibrated(self, tracks: TrackTable, frame: Frame) -> Camera | None:
        people, state = tracks.memory["people"], tracks.memory["self_calibration"]
        state[WAITED] += frame.dt
        if state[WAITED] >= SAMPLE_SECONDS or frame.index == 0:
            found = frame.detections
            sure = found.xyxy[(found["match"] == c.FREE) & (found["confidence"] >= SURE)][:SAMPLES]
            people[(int(state[COUNT]) + np.arange(len(sure))) % SAMPLES] = sure
            state[COUNT], state[WAITED] = state[COUNT] + len(sure), 0.0
        # A new fit moves the whole ground, so they get rarer as the evidence grows.
        due = state[COUNT_AT_FIT] + min(3 * state[COUNT_AT_FIT], 10 * SAMPLES)
        if state[COUNT] >= max(due, 2 * MIN_BOXES):
            state[COUNT_AT_FIT] = state[COUNT]
            self._fit(tracks, people[: int(min(state[COUNT], SAMPLES))], frame)
        return self.camera_in_use(tracks)

    def _fit(self, tracks: TrackTable, people: Floats, frame: Frame) -> None:
        seen = people[:, 2:].max(axis=0) if frame.image is None else np.shape(frame.image)[1::-1]
        width, height = self.image_size or (max(1, int(side)) for side in seen)
        try:
            fit = self_calibrate(people, (width, height), self.fov, self.stature)
        except InputError:
            return
        tracks.memory["self_calibration"][FITTED:] = fit.tilt, fit.roll, fit.height, width, height
        tracks[GROUND_FILTER] = tracks["xy"] = nan  # each starts afresh at its next detection
        tracks[VELOCITY_FIT][:, LAST_XY] = nan


@lru_cache(maxsize=256)
def _camera(fov: float, tilt: float, roll: float, height: float, *size: int) -> Camera:
    image_size = size[0], size[1]
    return Camera.from_angles(fov=fov, tilt=tilt, roll=roll, height=height, image_size=image_size)


@Direct
@kernel
def _map(detections: Floats, column: int, settings: Records, across: float, down: float) -> None:
    """Fill each detection's ground position and covariance, SIGHT (at `column`) and IS_TRUNCATED.

    `across` and `down` are the foot's standard deviations, in box widths and heights.
    """
    optics = settings[0]
    for detection in detections:
        box = box_at(detection, c.X1)
        foot, (width, height) = (0.5 * (box[0] + box[2]), box[3]), size_of(box)
        point = ground_of(optics, foot)
        slopes = jacobian(optics, foot, point)
        margin = EDGE * optics.image_height + 1.0
        is_cut_off = abs(foot[1] - optics.image_height) <= margin
        detection[column + 2] = is_truncated(box, optics.image_width, optics.image_height)
        sigma = across * width, (max(down, CUT_OFF_NOISE) if is_cut_off else down) * height
        covariance = carried(slopes, sigma)
        is_usable = covariance[0] + covariance[2] < 1e12
        planar.put_vector(detection, c.GROUND_X, point if is_usable else (nan, nan))
        detection[c.GROUND_XX], detection[c.GROUND_XY], detection[c.GROUND_YY] = covariance
        depth = sqrt(slopes[1] ** 2 + slopes[3] ** 2)
        planar.put_vector(detection, column, (-slopes[1] / depth, -slopes[3] / depth))


@kernel
def _follow_camera(
    tracks: Floats, columns: tuple[int, int, int], settings: Records, warp: Floats
) -> None:
    """Move the ground points in these columns: their frame is the camera's, and it has moved."""
    for track in tracks:
        for column in columns:
            pixel = pixel_of(settings[0], track[column], track[column + 1], 0.0)
            planar.put_vector(track, column, ground_of(settings[0], warped_point(pixel, warp)))
