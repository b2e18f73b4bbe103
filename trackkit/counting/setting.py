"""Where a study's tracks come from, as far as that is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any

import numpy as np

from trackkit.core.arrays import Image
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.geometry.camera import Camera


@dataclass
class Setting:
    has_boxes: bool
    is_on_ground: bool
    knows_time: bool = True
    class_names: Sequence[str] = ()
    image_size: tuple[int, int] | None = None
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    area: Any = None  # x_min, y_min, x_max, y_max in metres
    start: datetime | None = None  # that the source records
    frame: Callable[[], Image | None] = lambda: None
    fps: float = DEFAULT_FPS
    max_frame_step: float = inf  # between two steps with no hole in the footage
    is_live: bool = False
    origin: dict[str, str] = field(default_factory=dict)  # how the tracks were made, for people

    def floor(self) -> Any:
        """The area, or else the bounds of the ground in view; None if there is neither."""
        if self.area is not None or not self.cameras:
            return self.area
        points = np.concatenate([camera.ground_in_view() for camera in self.cameras.values()])
        return np.append(points.min(axis=0), points.max(axis=0)) if len(points) else None
