"""A calibrated view of the ground."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from trackkit.core.arrays import Floats, Records, as_floats
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.jit import record
from trackkit.geometry import mapping
from trackkit.geometry.fitting import fit_homography, kabsch
from trackkit.geometry.lens import Calibration, ImageSize, Lens, Rows

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
MIN_HEIGHT, MAX_HEIGHT = 0.05, 1000.0  # metres; outside these, the units are wrong
MIN_EXTENT, MAX_EXTENT = 0.1, 1000.0  # likewise, of a set of ground points
MAX_MISFIT = 0.03  # of the image's diagonal, for a point pair
MAX_DISAGREEMENT = 1.0  # metres RMS, between two cameras' shared points
MAX_FORESHORTENING = 6.0  # how many times the nearest ground's scale still counts as in view
HORIZON_MARGIN = 0.002  # of the image's height; nearer the horizon, a foot could be anywhere


class Camera(Calibration):
    """Maps pixels to the ground (z = 0, in metres) and back. Build one with a `from_` method.

    >>> camera = Camera.from_angles(fov=60, tilt=45, height=3, image_size=(1920, 1080))
    >>> (camera.to_ground([[960, 540]]).round(3) + 0).tolist()
    [[0.0, 3.0]]
    """

    # World to undistorted pixels, signed so that what is in view has positive depth: 3 x 4, or
    # 3 x 3 if only the ground is known.
    projection: Rows = Field(kw_only=False)
    image_size: ImageSize  # width, height
    lens: Lens | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if {len(row) for row in self.projection} not in ({3}, {4}):
            raise ValueError("the projection must be 3 x 4, or 3 x 3 for the ground alone")
        if self.lens and self.lens.image_size != self.image_size:
            raise ValueError(f"the lens is for {self.lens.image_size}, not {self.image_size}")
        if _is_singular(np.array(self.projection)[:, :3]) and self.knows_heights:
            raise ValueError("the projection is singular, so it has no camera centre")
        if self.knows_heights and not MIN_HEIGHT <= (height := abs(self.position[2])) <= MAX_HEIGHT:
            raise ValueError(f"the camera is {height:.4g} m from the ground; are the units right?")
        if _is_singular(self.homography):
            raise ValueError("the ground mapping is singular: it sees the ground edge-on")
        return self

    @classmethod
    def from_projection(
        cls,
        projection: ArrayLike,
        image_size: tuple[int, int],
        *,
        units: str = "m",
        lens: Lens | None = None,
    ) -> Self:
        """From a 3 x 4 matrix that takes world points in `units` to pixels.

        Its sign does not matter: the ground is taken to be what the image's bottom edge sees.
        """
        matrix = _finite("The projection matrix", projection, (3, 4))
        matrix[:, :3] /= in_metres(units)
        camera = cls(matrix, image_size=image_size, lens=lens)
        width, height = camera.image_size
        depth_sign = np.linalg.inv(camera.homography)[2] @ (width / 2, height, 1)
        return camera if depth_sign > 0 else camera.replace(projection=-matrix)

    @classmethod
    def from_pose(
        cls,
        lens: Lens | ArrayLike,
        rotation: ArrayLike,
        translation: ArrayLike,
        image_size: tuple[int, int] | None = None,
        *,
        units: str = "m",
    ) -> Self:
        """From K (or a `Lens`, for distortion), and the R and t that take world to camera.

        `rotation` is a 3 x 3 matrix or a rotation vector.
        """
        from scipy.spatial.transform import Rotation

        if not isinstance(lens, Lens):
            if image_size is None:
                raise InputError("A camera matrix needs its image_size, as (width, height).")
            lens = Lens(_finite("The camera matrix", lens, (3, 3)), image_size=image_size)
        if np.size(rotation) == 3:
            rotation = Rotation.from_rotvec(_finite("rotation", rotation, (3,))).as_matrix()
        turn = _finite("rotation", rotation, (3, 3))
        if not np.allclose(turn @ turn.T, np.eye(3), atol=0.02):
            raise InputError("R is not a rotation: its rows are not perpendicular unit vectors.")
        pose = np.column_stack([turn, _finite("translation", translation, (3,)) * in_metres(units)])
        return cls.from_projection(lens.matrix @ pose, image_size or lens.image_size, lens=lens)

    @classmethod
    def from_angles(
        cls, *, fov: float, tilt: float, height: float, image_size: tuple[int, int], roll: float = 0
    ) -> Self:
        """From the vertical field of view and the tilt below level, in degrees, as RLM has it.

        The origin is under the camera, `height` metres down, with x to its right and y ahead.
        """
        lens = Lens.from_fov(fov, image_size)
        if not (-fov / 2 < tilt <= 90 and abs(roll) <= 45 and height > 0):
            raise InputError(
                f"A camera {height} m up, tilted {tilt} and rolled {roll} degrees, is not an "
                "upright view of the ground. Tilt runs from 0 (level) to 90 (straight down)."
            )
        rotation = looking_down(tilt, roll)
        return cls.from_pose(lens, rotation, rotation @ (0, 0, -height))

    @classmethod
    def from_points(
        cls,
        pixels: ArrayLike,
        ground: ArrayLike,
        image_size: tuple[int, int],
        *,
        units: str = "m",
        lens: Lens | None = None,
    ) -> Self:
        """From four or more pixels and their places on the ground. It will not know heights."""
        seen, places = _points("pixels", pixels, (2,)), _points("ground", ground, (2,))
        if len(seen) != len(places):
            raise InputError(f"There are {len(seen)} pixels but {len(places)} ground points.")
        ideal = np.empty_like(seen)
        mapping.to_ideal(cls(np.eye(3), image_size=image_size, lens=lens).optics, seen, ideal)
        if not np.isfinite([ideal, places]).all():
            raise InputError("Point pairs must be finite, and within what the lens can see.")
        homography = fit_homography(places * in_metres(units), ideal)
        extent = np.ptp(places * in_metres(units), axis=0).max()
        if not MIN_EXTENT <= extent <= MAX_EXTENT:
            raise InputError(f"The ground points span {extent:.4g} m; are the units right?")
        camera = cls(homography, image_size=image_size, lens=lens)
        misses = np.linalg.norm(camera.to_image(places * in_metres(units)) - seen, axis=1)
        if not misses.max() <= MAX_MISFIT * np.hypot(*camera.image_size):
            raise InputError(
                f"No flat ground fits these point pairs: number {misses.argmax() + 1} is "
                f"{misses.max():.0f} px off. Is one mistyped, or not on the floor?"
            )
        return camera

    def to_ground(self, pixels: ArrayLike) -> Floats:
        """(N, 2) pixels to (N, 2) metres; NaN at and above the horizon."""
        seen = _points("pixels", pixels, (2,))
        points = np.empty_like(seen)
        mapping.to_ground(self.optics, seen, points)
        return points

    def to_image(self, points: ArrayLike) -> Floats:
        """(N, 2) ground points, or (N, 3) with heights, to (N, 2) pixels; NaN behind the camera."""
        places = _points("points", points, (2, 3))
        if places.shape[1] == 3 and not self.knows_heights and places[:, 2].any():
            raise InputError("This camera knows only the ground, so it cannot project heights.")
        pixels = np.empty((len(places), 2))
        mapping.to_image(self.optics, places, pixels)
        return pixels

    def sees(self, points: ArrayLike) -> Any:
        """A mask of the (N, 2) ground points that fall inside the image."""
        pixels = self.to_image(points)
        return ((pixels >= 0) & (pixels < self.image_size)).all(axis=1)

    def ground_in_view(self) -> Floats:
        """Ground points from all over the image, short of the far distance."""
        width, height = self.image_size
        pixels = np.stack(np.meshgrid(np.linspace(0, width, 40), np.linspace(0, height, 80)), -1)
        pixels = pixels.reshape(-1, 2)
        points = self.to_ground(pixels)
        scale = np.linalg.norm(self.to_ground(pixels + np.array([1, 0])) - points, axis=1)
        nearest = scale[np.isfinite(scale)].min(initial=np.inf)
        return np.asarray(points[scale <= MAX_FORESHORTENING * nearest])

    def field(self) -> Floats:
        """x_min, y_min, x_max, y_max around that ground; NaN if it sees none."""
        points = self.ground_in_view()
        return np.r_[points.min(axis=0), points.max(axis=0)] if len(points) else np.full(4, np.nan)

    def ground_covariance(self, pixels: ArrayLike, sigma: ArrayLike) -> Floats:
        """(N, 2, 2) covariances on the ground of pixels that are `sigma` off, in x and y."""
        seen = _points("pixels", pixels, (2,))
        sigmas = np.broadcast_to(as_floats("sigma", sigma), seen.shape).copy()
        covariances = np.empty((len(seen), 4))
        mapping.to_covariance(self.optics, seen, sigmas, covariances)
        return covariances.reshape(-1, 2, 2)

    def rescaled(self, image_size: tuple[int, int]) -> Self:
        """The same view, for frames that were resized to `image_size`."""
        scale = np.diag([*np.divide(image_size, self.image_size), 1])
        lens = self.lens and self.lens.replace(
            matrix=scale @ self.lens.matrix, image_size=image_size
        )
        return self.replace(projection=scale @ self.projection, image_size=image_size, lens=lens)

    def aligned_to(
        self, reference: "Camera", pixels: ArrayLike, reference_pixels: ArrayLike
    ) -> tuple[Self, Floats]:
        """This camera in another's ground frame, from floor points that both see.

        Also returns how many metres apart the two then place each point.
        """
        ours, theirs = self.to_ground(pixels), reference.to_ground(reference_pixels)
        if len(ours) != len(theirs) or len(np.unique(ours, axis=0)) < 2:
            raise InputError("Aligning needs two or more different points, each in both views.")
        if not np.isfinite([ours, theirs]).all():
            raise InputError("A shared point is at or above a camera's horizon.")
        # A ground frame whose axes were chosen the other way round is turned over first.
        mirror = np.diag([1, self.handedness * reference.handedness])
        rotation, shift = kabsch(ours @ mirror, theirs)
        misses = np.linalg.norm(ours @ mirror @ rotation.T + shift - theirs, axis=1)
        if (rms := np.sqrt(np.mean(misses**2))) > MAX_DISAGREEMENT:
            raise InputError(
                f"The cameras disagree by {rms:.1f} m on the shared points, most on number "
                f"{misses.argmax() + 1}. Check the points' order, and both calibrations' units."
            )
        change = np.eye(len(self.projection[0]))
        change[:2, :2], change[:2, -1] = rotation @ mirror, shift
        return self.replace(projection=self.projection @ np.linalg.inv(change)), misses

    def check_size(self, image_size: tuple[int, ...]) -> None:
        """Refuse frames of another width and height than the calibration's."""
        if tuple(image_size) != self.image_size:
            theirs, ours = (" x ".join(map(str, size)) for size in (image_size, self.image_size))
            raise InputError(
                f"The frames are {theirs} but the calibration is for {ours}. If they were resized, "
                "use camera.rescaled(size) or `trackkit calibrate convert --rescale`."
            )

    @property
    def handedness(self) -> int:
        """1 if y is a left turn from x, seen from the camera's side of the ground; else -1."""
        return -int(np.sign(np.linalg.det(self.homography)))

    @property
    def knows_heights(self) -> bool:
        """True for a full calibration, False for a mapping of the ground alone."""
        return len(self.projection[0]) == 4

    @property
    def homography(self) -> Floats:
        """3 x 3, from the ground to undistorted pixels."""
        return np.array(self.projection)[:, [0, 1, -1]]

    @property
    def position(self) -> Floats:
        """x, y, z of the camera, in metres."""
        matrix = self._full_projection()
        return np.asarray(-np.linalg.solve(matrix[:, :3], matrix[:, 3]), np.float64)

    @property
    def tilt(self) -> float:
        """Degrees below level."""
        ahead = self._full_projection()[2, :3]
        down = -ahead[2] * np.sign(self.position[2])
        return float(np.degrees(np.arctan2(down, np.hypot(*ahead[:2]))))

    @property
    def optics(self) -> Records:
        """The camera as the kernels in `geometry.mapping` take it."""
        return self._optics

    @cached_property
    def _optics(self) -> Records:
        to_ground, to_image = np.linalg.inv(self.homography), np.array(self.projection)
        lens = self.lens or Lens.from_fov(60, self.image_size)
        model = {"opencv": mapping.OPENCV, "tsai": mapping.TSAI}[lens.model]
        return record(
            to_ground=to_ground,
            to_image=to_image if self.knows_heights else np.insert(to_image, 2, 0.0, axis=1),
            horizon_margin=HORIZON_MARGIN * self.image_size[1] * np.hypot(*to_ground[2, :2]),
            up=float(np.sign(self.position[2])) if self.knows_heights else 0.0,
            image_width=float(self.image_size[0]),
            image_height=float(self.image_size[1]),
            model=model if any(lens.distortion) else mapping.NO_DISTORTION,
            intrinsics=np.ravel(lens.matrix)[[0, 1, 2, 4, 5]],
            distortion=lens.coefficients,
            valid_radius=lens.valid_radius(),
        )

    def _full_projection(self) -> Floats:
        if not self.knows_heights:
            raise InputError("This camera knows only the ground, not its own place above it.")
        return np.array(self.projection)


def looking_down(tilt: float, roll: float = 0.0, yaw: float = 0.0) -> Floats:
    """The world-to-camera rotation of a camera that faces `yaw` to the left of y, in degrees."""
    sin, sin_roll, sin_yaw = np.sin(np.radians([tilt, roll, yaw]))
    cos, cos_roll, cos_yaw = np.cos(np.radians([tilt, roll, yaw]))
    turned = np.array([[cos_yaw, sin_yaw, 0], [-sin_yaw, cos_yaw, 0], [0, 0, 1]])
    rolled = np.array([[cos_roll, -sin_roll, 0], [sin_roll, cos_roll, 0], [0, 0, 1]])
    return np.asarray(rolled @ np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]]) @ turned)


def in_metres(units: str) -> float:
    if units.lower() not in METRES:
        raise unknown_name("unit", units, METRES)
    return METRES[units.lower()]


def _is_singular(matrix: Floats) -> bool:
    for axis in (0, 1):  # rows and columns come in different units
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=axis, keepdims=True), 1e-300)
    return bool(np.linalg.cond(matrix) > 1e12)


def _finite(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    array = as_floats(name, values).squeeze()
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be {' x '.join(map(str, shape))} finite numbers.")
    return array


def _points(name: str, values: ArrayLike, widths: tuple[int, ...]) -> Floats:
    points = as_floats(name, values)
    if points.shape == (0,):
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] not in widths:
        raise InputError(f"{name} must have the shape (N, 2), not {points.shape}.")
    return points
