"""What the page shows: each view's frames and the floor, and the ways between them and metres."""

from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.core.errors import InputError
from trackkit.drawing.plan import FLOOR, FloorPlan
from trackkit.geometry.camera import Camera
from trackkit.io.images import ImageFolder
from trackkit.io.seeking import ImageSeeker, VideoSeeker, seeker_of
from trackkit.io.video import VideoReader
from trackkit.pipeline.feeds import Feed

PLAN_SIZE, BLANK_FLOOR = 1000, (-2, -2, 18, 18)
THE_FLOOR = -1  # in place of a view's number


@dataclass
class Screen:
    """One view. A live source shows one frame, and one with only detections shows none."""

    name: str
    feed: Feed
    camera: Camera | None
    _lock: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        frames = self.feed.source.frames
        self._seeker: VideoSeeker | ImageSeeker | None = None
        if self.feed.image_size is None:
            raise InputError(f"{self.name} has no frames, so it needs an `image_size`.")
        self.size = self.feed.image_size
        self._still = np.full((*self.size[::-1], 3), FLOOR, np.uint8)
        if isinstance(frames, VideoReader | ImageFolder):
            self._seeker = seeker_of(frames)
        elif frames is not None:
            self._still = next(iter(frames))[1]

    @cached_property
    def length(self) -> int:
        return self._seeker.length if self._seeker else self.feed.length or 1

    @cached_property
    def times(self) -> Floats:
        """Of its frames, by the rig's clock."""
        return self.feed.frame_times(self.length)

    def image(self, number: int) -> Image:
        with self._lock:
            return (
                self._seeker.image(min(max(number, 1), self.length))
                if self._seeker
                else self._still
            )


class Scene:
    """Frames are numbered as tracks are: one camera's own, or a rig's steps."""

    def __init__(self, screens: list[Screen], is_rig: bool, fps: float, area: Any = None) -> None:
        self.screens, self.is_rig, self.fps, self.area = screens, is_rig, fps, area
        self.version = 0
        self.lay_floor()

    @property
    def cameras(self) -> dict[str, Camera]:
        return {each.name: each.camera for each in self.screens if each.camera}

    def lay_floor(self) -> None:
        """Call it when a camera has changed."""
        area = self.area if self.area is not None or self.cameras else BLANK_FLOOR
        self.plan, self.version = FloorPlan(PLAN_SIZE, self.cameras, area), self.version + 1

    def span(self) -> tuple[int, int]:
        """The first frame and the last."""
        if not self.is_rig:
            return 1, self.screens[0].length
        ends = [each.times[[0, -1]] for each in self.screens]
        return round(np.min(ends) * self.fps) + 1, round(np.max(ends) * self.fps) + 1

    def image(self, surface: int, frame: int) -> Image:
        if surface == THE_FLOOR:
            return self.plan.image
        screen = self.screen(surface)
        if self.is_rig:
            frame = int(screen.times.searchsorted((frame - 0.5) / self.fps))
        return screen.image(frame)

    def screen(self, surface: int) -> Screen:
        if not 0 <= surface < len(self.screens):
            raise InputError(f"There is no view {surface}.")
        return self.screens[surface]

    def to_pixels(self, surface: int, given: Any, ground: bool) -> Floats:
        """From metres, or else from the one camera's pixels. NaN where they cannot be shown."""
        points: Floats = np.reshape(np.asarray(given, np.float64), (-1, 2))
        if surface != THE_FLOOR and not ground:
            return points
        camera = self.screen(max(surface, 0)).camera
        if surface == THE_FLOOR and ground:
            return self.plan.to_plan(points)
        if camera is None:
            return points * np.nan
        return camera.to_image(points) if ground else self.plan.to_plan(camera.to_ground(points))

    def from_pixels(self, surface: int, pixels: Any, ground: bool) -> Floats:
        """The other way, to a centimetre or a tenth of a pixel."""
        points = np.reshape(np.asarray(pixels, np.float64), (-1, 2))
        points = self.plan.from_plan(points) if surface == THE_FLOOR else points
        if (surface == THE_FLOOR) != ground:
            if (camera := self.screen(max(surface, 0)).camera) is None:
                raise InputError("This view has no calibration yet. Make one in the Camera tab.")
            points = camera.to_ground(points) if ground else camera.to_image(points)
        if not np.isfinite(points).all():
            raise InputError("That point is not on the floor that the camera sees.")
        return np.asarray(points.round(2 if ground else 1) + 0.0)

    def state(self) -> dict[str, Any]:
        views = [
            {"name": each.name, "size": each.size, "calibrated": each.camera is not None}
            for each in self.screens
        ]
        floor = {"size": (PLAN_SIZE, PLAN_SIZE), "version": self.version}
        return {
            "views": views,
            "floor": floor,
            "is_rig": self.is_rig,
            "fps": self.fps,
            "span": self.span(),
        }
