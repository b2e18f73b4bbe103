"""The interface of motion models."""

from trackkit.component import Component, Frame
from trackkit.errors import InputError
from trackkit.table import TrackTable


class MotionModel(Component):
    """A component that writes each track's "xyxy" (or "xy") in `predict` and `update`.

    A new track starts with its detection's box. Override `warp` to follow a moving camera.
    """

    @property
    def on_ground(self) -> bool:
        """Whether it follows ground points, so that detections need no box."""
        return False

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        if frame.warp is not None and type(self).warp is Component.warp:
            raise InputError(f"{type(self).__name__} needs a `warp` method to follow the camera.")
