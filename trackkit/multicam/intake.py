"""From what the caller passes to a multi-camera `update`, to one checked table of boxes."""

from collections.abc import Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Image, check_image
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.table import Table, width_of
from trackkit.core.user_data import joined
from trackkit.engine.clock import Clock
from trackkit.engine.intake import Intake, logger
from trackkit.multicam import columns as m
from trackkit.multicam.rig import Rig, Views

MAX_LAG = 2.0  # seconds; an older frame says nothing of where people are now


class SiteIntake:
    """Checks and joins one rig's input. It changes none of the tracker's state."""

    def __init__(self, rig: Rig, class_groups: Sequence[Sequence[int]], taken: set[str]) -> None:
        self._rig, self._numbers = rig, {name: k for k, name in enumerate(rig.names)}
        self._intake = Intake(m.BOX_COLUMNS, class_groups, False, taken)
        self._late: set[str] = set()
        self._none = np.empty((0, width_of(m.BOX_COLUMNS)))

    def read(
        self,
        detections: Mapping[str, Any],
        timestamp: float | Mapping[str, float] | None,
        images: Mapping[str, Image | None] | None,
        clock: Clock,
        last_times: Floats,
    ) -> Views:
        images = {} if images is None else images
        stamps = timestamp if isinstance(timestamp, Mapping) else {}
        for what, by_camera in (("detections", detections), ("images", images), ("", stamps)):
            if not isinstance(by_camera, Mapping):
                raise InputError(f"{what} must be a dictionary by camera name.")
            for name in by_camera.keys() - self._numbers.keys():
                raise unknown_name("camera", name, sorted(self._numbers))
        names = sorted(
            (k for k, v in detections.items() if v is not None), key=self._numbers.__getitem__
        )
        cameras = np.array([self._numbers[name] for name in names], np.int64)
        times, time = self._times(names, timestamp, clock, last_times[cameras].tolist())
        frames = [images.get(name) for name in names]
        tables = [
            self._view(k, detections[k], image) for k, image in zip(names, frames, strict=True)
        ]
        rows, counts = (
            np.concatenate([self._none, *(t.data for t in tables)]),
            list(map(len, tables)),
        )
        views = np.column_stack([cameras, time - np.array(times)])
        rows[:, m.CAMERA : m.LAG + 1] = views.repeat(counts, axis=0)
        if time - min(times, default=time) > MAX_LAG:
            rows[rows[:, m.LAG] > MAX_LAG, c.MATCH] = c.UNUSABLE
            self._warn_of_lag(names[int(np.argmin(times))])
        boxes, bounds = Table(rows, m.BOX_COLUMNS), np.array([0, *counts]).cumsum()
        if any(table.user_data for table in tables):
            boxes.user_data = joined([table.user_data for table in tables], counts)
        no_embeddings = np.empty((len(rows), 0))
        return Views(
            self._rig, names, cameras, times, time, frames, tables, boxes, bounds, no_embeddings
        )

    def _warn_of_lag(self, name: str) -> None:
        if name not in self._late:
            self._late.add(name)
            logger.warning(
                "Camera %r is over %g s behind, and is ignored while it is.", name, MAX_LAG
            )

    def _times(
        self, names: list[str], timestamp: Any, clock: Clock, last_times: list[float]
    ) -> tuple[list[float], float]:
        if timestamp is None:
            timestamp = clock.time + 1 / clock.fps if clock.frames else 0.0
        is_shared = not isinstance(timestamp, Mapping)
        times = [timestamp if is_shared else timestamp.get(name) for name in names]
        for name, time, last in zip(names, times, last_times, strict=True):
            if not (isinstance(time, Real) and isfinite(time)):
                raise InputError(f"The camera {name!r} needs a timestamp in seconds, not {time!r}.")
            if time < last:
                raise InputError(
                    f"Time went backwards for the camera {name!r}, from {last} s to {time} s. "
                    "Call reset() before a new recording."
                )
        latest = float(timestamp if is_shared else max(times, default=clock.time))
        return times, max(latest, clock.time) if clock.frames else latest

    def _view(self, name: str, detections: Any, image: Image | None) -> Table:
        try:
            table = self._intake.read(detections)
            if image is not None:
                check_image(image)
                self._rig.cameras[self._numbers[name]].check_size(image.shape[1::-1])
        except InputError as error:
            raise InputError(f"Camera {name!r}: {error}") from None
        return table
