"""A site's cameras, and what its components know about the step in hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field

from trackkit.core.arrays import Floats, Image, Ints, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import stack_records
from trackkit.core.part import Part
from trackkit.core.table import Table
from trackkit.geometry.area import Area
from trackkit.geometry.camera import Camera

MAX_CAMERAS, MAX_NEIGHBOURS = 10_000, 8
MARGIN = np.array([-2, -2, 2, 2])  # metres around a field of view in which a chest may still show


class Rig(Part):
    """The cameras in the tracker's own order, and the floor area that is reported."""

    names: Annotated[Sequence[str], Field(min_length=1, max_length=MAX_CAMERAS)]
    cameras: Sequence[Camera]
    area: Area | None = None

    @cached_property
    def optics(self) -> Records:
        return stack_records([camera.optics for camera in self.cameras])

    @cached_property
    def fields(self) -> Floats:
        """(cameras, 4) boxes around the ground that each sees, in metres."""
        return np.asarray(np.array([camera.field() for camera in self.cameras]) + MARGIN)

    @cached_property
    def pairs(self) -> Ints:
        """(P, 2) numbers of the cameras whose fields meet, of each one's nearest few."""
        low, high, pairs = self.fields[:, :2], self.fields[:, 2:], set[tuple[int, int]]()
        for k in range(len(low)):
            others = np.flatnonzero(((low < high[k]) & (low[k] < high)).all(axis=1))
            gaps = np.linalg.norm(self.fields[others] - self.fields[k], axis=1)
            nearest = others[gaps.argsort(kind="stable")[: MAX_NEIGHBOURS + 1]].tolist()
            pairs |= {(min(k, other), max(k, other)) for other in nearest if other != k}
        return np.array(sorted(pairs), np.int64).reshape(-1, 2)

    @cached_property
    def bounds(self) -> Floats:
        return np.array(self.area or (-inf, -inf, inf, inf))

    @cached_property
    def derived(self) -> dict[str, Any]:
        """For what a component works out once from the cameras."""
        return {}


@dataclass(slots=True)
class Views:
    """The cameras that have a new frame, in the rig's order."""

    rig: Rig
    names: list[str]
    cameras: Ints  # their numbers in the rig
    times: list[float]
    time: float  # the latest of those, and never before the last step's
    images: list[Image | None]
    tables: list[Table]  # each one's detections, as they came
    boxes: Table  # all of those; view k's are rows bounds[k] to bounds[k + 1]
    bounds: Ints
    embeddings: Floats  # a row for each box; no columns unless `ViewAppearance` fills it
    ignored: Any = None  # a mask of those that count neither for nor against anyone


@dataclass(slots=True, kw_only=True)
class SiteFrame(Frame):
    """A `Frame` whose `detections` are empty until `Clustering` makes them from the `views`."""

    views: Views
    max_lost_seconds: float  # the lifecycle's
    last_id: int  # before this step


class SiteComponent(Component):
    """A component whose frames are `SiteFrame`s."""

    across_cameras = True
    uses_images = False


def site(frame: Frame) -> SiteFrame:
    return cast(SiteFrame, frame)
