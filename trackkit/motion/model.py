"""The interface of motion models."""

from trackkit.core.component import Component


class MotionModel(Component):
    """A component that writes each track's "xyxy" (or "xy") in `predict` and `update`.

    A new track starts with its detection's box. Override `warp` to follow a moving camera.
    """

    @property
    def on_ground(self) -> bool:
        """Whether it follows ground points, so that detections need no box."""
        return False
