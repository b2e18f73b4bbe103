"""The floor and cameras that a network is trained for, and what follows from their geometry."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from typing import Self

import cv2
import numpy as np
from pydantic import PositiveFloat

from trackkit.core.arrays import Floats, Image, check_image
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.part import Part
from trackkit.geometry.area import Area
from trackkit.geometry.camera import Camera
from trackkit.mvtrack.settings import Settings

LEVELS = 3  # at strides 4, 8 and 16 in the image, and 1, 2 and 4 cells on the ground
TALLEST, BODY_CENTRE = 1.7, 0.85  # metres
OUTSIDE = 9.0  # in the unit coordinates of an image, from 0 to 1
MAX_SHIFT = 0.01  # of an image; a calibration that is further off is another rig


class Scene(Part):
    """Places on the floor are given in its unit square, from the area's lower corner."""

    names: Sequence[str]
    cameras: Sequence[Camera]
    area: Area
    step: PositiveFloat  # the usual seconds between frames
    settings: Settings

    @classmethod
    def of(cls, cameras: Mapping[str, Camera], area: Area, step: float, settings: Settings) -> Self:
        for name, camera in cameras.items():
            if not camera.knows_heights:
                raise InputError(
                    f"Camera {name!r} knows only the ground; the network needs heights too. "
                    "Use `trackkit calibrate convert`, or `angles` and then `align`."
                )
        return cls(
            names=list(cameras),
            cameras=list(cameras.values()),
            area=area,
            step=step,
            settings=settings,
        )

    @property
    def extent(self) -> Floats:
        return np.subtract(self.area[2:], self.area[:2])

    @property
    def cells(self) -> tuple[int, int]:
        """Along x and y. Each level halves them."""
        cell = max(self.settings.cell, sqrt(self.extent.prod() / self.settings.max_cells))
        columns, rows = (4 * ceil(side / cell / 4) for side in self.extent)
        return columns, rows

    @property
    def input_size(self) -> tuple[int, int]:
        width, height = self.cameras[0].image_size
        scale = sqrt(self.settings.pixels / (width * height))
        return 16 * max(2, round(scale * width / 16)), 16 * max(2, round(scale * height / 16))

    def to_unit(self, xy: Floats) -> Floats:
        return np.asarray((xy - self.area[:2]) / self.extent)

    def to_metres(self, unit: Floats) -> Floats:
        return np.asarray(unit * self.extent + self.area[:2])

    def project(self, unit: Floats, height: float) -> Floats:
        """(views, N, 2) places in each image, from 0 to 1; OUTSIDE where it does not show."""
        views = []
        for camera in self.cameras:
            z = np.full(len(unit), height * np.sign(camera.position[2]))  # up may be either way
            pixels = camera.to_image(np.column_stack([self.to_metres(unit), z]))
            views.append((pixels + 0.5) / camera.image_size)
        places = np.array(views)
        return np.where(
            ((places >= 0) & (places <= 1)).all(axis=-1, keepdims=True), places, OUTSIDE
        )

    def lifting_grid(self, level: int) -> Floats:
        """(views, heights x rows, columns, 2): where each voxel of a level is in each image."""
        columns, rows = (side >> level for side in self.cells)
        centres = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
        unit = np.stack(centres, axis=-1).reshape(-1, 2)
        layers = [self.project(unit, z) for z in np.linspace(0, TALLEST, self.settings.heights)]
        return np.stack(layers, axis=1).reshape(len(self.cameras), -1, columns, 2)

    def check_cameras(self, cameras: Mapping[str, Camera]) -> None:
        """Refuse cameras that differ from the scene's in more than their image size."""
        if set(cameras) != set(self.names):
            raise InputError(
                f"The network was trained for the cameras {', '.join(self.names)}, "
                f"not {', '.join(cameras)}."
            )
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
        points = self.to_metres(grid)
        for name, ours in zip(self.names, self.cameras, strict=True):
            shown, theirs = points[ours.sees(points)], cameras[name]
            shift = (
                ours.to_image(shown) / ours.image_size - theirs.to_image(shown) / theirs.image_size
            )
            if not np.all(np.abs(shift) <= MAX_SHIFT):
                raise InputError(
                    f"Camera {name!r} is not calibrated as the network's was. Train for this rig."
                )


def resized(
    images: Mapping[str, Image | None], cameras: Mapping[str, Camera], scene: Scene
) -> list[Image]:
    """Every view's frame, checked, in the scene's order and at the network's size."""
    for name in images.keys() - cameras.keys():
        raise unknown_name("camera", name, cameras)
    views = []
    for name in scene.names:
        if (image := images.get(name)) is None:
            raise InputError(f"The view {name!r} is missing; the network needs every view.")
        check_image(image)
        cameras[name].check_size(image.shape[1::-1])
        small = cv2.resize(image, scene.input_size, interpolation=cv2.INTER_AREA)
        views.append(np.asarray(small if small.ndim == 3 else np.dstack([small] * 3), np.uint8))
    return views
