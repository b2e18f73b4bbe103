"""A camera's intrinsics: focal length, principal point and distortion."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.part import Part, describe, rebuild, stored_toml, without_version, write_toml

CALIBRATION_VERSION = 1


def _as_lists(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


if TYPE_CHECKING:  # arrays go in, and nested tuples are kept
    Row = Any
    Rows = Any
else:
    Row = Annotated[tuple[float, ...], BeforeValidator(_as_lists)]
    Rows = Annotated[tuple[Row, Row, Row], BeforeValidator(_as_lists)]
ImageSize = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_as_lists)]


class Calibration(Part):
    """A part that is stored in a file of its own."""

    def save(self, path: PathLike) -> None:
        """Write it as TOML. Lengths are in metres."""
        write_toml(path, {"version": CALIBRATION_VERSION} | describe(self))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file written by `save`. For other formats, see `trackkit.io.read_camera`."""
        with stored_toml(path) as stored:
            found = rebuild(without_version(stored, CALIBRATION_VERSION))
            if not isinstance(found, cls):
                held = f"a {stored['type']}" if "type" in stored else "something else"
                raise InputError(f"expected a {cls.__name__}, but it holds {held}.")
        return found


class Lens(Calibration):
    """Intrinsics, for images of `image_size` (width, height).

    `distortion` is OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or the first of them. In the "tsai"
    model the same polynomial runs the other way, from the real image to the ideal one.
    """

    matrix: Rows = Field(kw_only=False)
    image_size: ImageSize
    distortion: Annotated[Row, Field(max_length=8)] = ()
    model: Literal["opencv", "tsai"] = "opencv"

    @model_validator(mode="after")
    def _is_a_camera_matrix(self) -> Self:
        if {len(row) for row in self.matrix} != {3}:
            raise ValueError("the camera matrix must be 3 x 3")
        (fx, _, cx), (zero, fy, cy), last = self.matrix
        if fx <= 0 or fy <= 0 or zero != 0 or last != (0, 0, 1):
            raise ValueError("the camera matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        width, height = self.image_size
        if not (0 <= cx < width and 0 <= cy < height):
            raise ValueError(
                f"the principal point ({cx:.0f}, {cy:.0f}) is outside the {width} x {height} "
                "image, so the calibration is for another image size"
            )
        return self

    @property
    def fov(self) -> float:
        """The vertical field of view in degrees, leaving distortion aside."""
        return float(2 * np.degrees(np.arctan(self.image_size[1] / 2 / self.matrix[1][1])))

    @property
    def coefficients(self) -> Floats:
        return np.array([*self.distortion, *[0.0] * (8 - len(self.distortion))])

    def valid_radius(self) -> float:
        """Past this normalized radius, the polynomial folds far points back into the image."""
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        r = np.geomspace(0.01, 100, 2000)
        bent = r * np.polyval([k3, k2, k1, 1], r * r) / np.polyval([k6, k5, k4, 1], r * r)
        folds = np.flatnonzero(np.diff(bent) <= 0)
        return float(r[folds[0]]) if len(folds) else np.inf

    @classmethod
    def from_fov(cls, fov: float, image_size: tuple[int, int]) -> Self:
        """An ideal lens with a vertical field of view, in degrees."""
        if not 0 < fov < 180:
            raise InputError(f"The field of view must be between 0 and 180 degrees, not {fov}.")
        width, height = image_size
        focal = height / 2 / np.tan(np.radians(fov) / 2)
        matrix = (focal, 0, width / 2), (0, focal, height / 2), (0, 0, 1)
        return cls(matrix, image_size=image_size)
