"""What was measured of a site: a length, a camera's height, or a whole calibration."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from trackkit.calibration import model as m
from trackkit.calibration.matching import thinned
from trackkit.calibration.model import CameraModel
from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.part import Part
from trackkit.geometry.camera import MAX_EXTENT, MIN_EXTENT, Camera

Misfit = Callable[[Floats], Floats]  # from (K, unknowns) of a view to (K, M) standard deviations
Metres = Annotated[float, Field(ge=MIN_EXTENT, le=MAX_EXTENT)]
MEASURING_ERROR = 0.005  # as a share of what was measured
FLOOR_POINTS, FLOOR_ERROR = 40, 0.003  # of an anchor; in image heights


class KnownHeight(Part):
    """A camera's measured height above the floor."""

    camera: str
    metres: Metres

    def misfit(self, model: CameraModel, first: Floats) -> Misfit:
        return lambda own: (own[:, [m.LOG_HEIGHT]] - np.log(self.metres)) / MEASURING_ERROR


class KnownLength(Part):
    """The measured distance between two floor points, given as pixels of a camera."""

    camera: str
    start: tuple[float, float]
    end: tuple[float, float]
    metres: Metres

    def misfit(self, model: CameraModel, first: Floats) -> Misfit:
        """`first` are the view's unknowns so far."""
        ends = np.array([self.start, self.end])

        def length(own: Floats) -> float:
            return float(np.linalg.norm(np.diff(model.camera(own).to_ground(ends), axis=0)))

        if not (((ends >= 0) & (ends <= model.image_size)).all() and length(first) > 0):
            raise InputError(
                f"The known length needs two different pixels on the floor in {self.camera!r}."
            )
        return lambda own: np.log([[length(each) / self.metres] for each in own]) / MEASURING_ERROR


Known = KnownHeight | KnownLength


def floor_points(camera: Camera) -> tuple[Floats, Floats]:
    """Pixels from all over a view, and their places on the floor."""
    points = camera.ground_in_view()
    points = points[thinned(len(points), FLOOR_POINTS + 1)]
    return camera.to_image(points), points


def floor_misfit(anchor: Camera, model: CameraModel) -> Misfit:
    """Holds a camera to a calibration that knows only the floor."""
    pixels, points = floor_points(anchor)
    places = np.column_stack([points, np.zeros(len(points))])

    def misfit(own: Floats) -> Floats:
        errors = model.pixels(own, np.tile(places, (len(own), 1, 1))) - pixels
        return errors.reshape(len(own), -1) / (FLOOR_ERROR * model.image_size[1])

    return misfit


def mirrored_like(camera: Camera, anchor: Camera) -> Camera:
    """Between the anchor's floor and one whose axes are right-handed with z up, either way."""
    up = np.sign(anchor.position[2]) if anchor.knows_heights else 1
    signs = [1, anchor.handedness, *[up] * camera.knows_heights, 1]
    return camera.replace(projection=np.array(camera.projection) * signs)
