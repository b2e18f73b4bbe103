"""The interface of parts that own columns and act on every frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from trackkit.core.arrays import Floats, Image, Records
from trackkit.core.jit import record
from trackkit.core.part import Part
from trackkit.core.table import Shapes, Table, TrackTable


@dataclass(slots=True)
class Frame:
    """What the parts know about the frame in hand."""

    detections: Table  # the caller's rows, in the caller's order
    index: int  # frames before this one
    dt: float  # seconds since the previous frame
    fps: float  # the nominal frame rate
    image: Image | None
    warp: Floats | None  # (2, 3) affine from the previous frame's pixels to this one's
    pause: float = 0.0  # seconds by which `dt` exceeds the usual step, after a gap in the stream


class Component(Part):
    """Owns columns and updates them in batch. Override only the steps you need.

    A component is frozen and may serve many trackers at once. Its state lives in its columns
    and in `tracks.memory`, which is how it gets into checkpoints.
    """

    uses_images: ClassVar[bool] = True  # if no part does, a pipeline need not decode the video
    needs_sight: ClassVar[bool] = False  # it is idle in frames with no image and no embeddings
    across_cameras: ClassVar[bool] = False  # it works only in a `MultiCameraTracker`
    shape: ClassVar[str | None] = None  # it is left out until a detection has this, such as "masks"
    requires: ClassVar[tuple[str, ...]] = ()  # track columns that other parts must own

    def columns(self) -> Shapes:
        """Track columns, as name: shape, zero at birth. Results carry all but "_private" ones."""
        return {}

    def detection_columns(self) -> Shapes:
        """Detection columns, as name: shape, zero at the start of each frame."""
        return {}

    def memory(self) -> dict[str, Floats]:
        """Arrays to start `tracks.memory` with, for state that belongs to no one track."""
        return {}

    def needs(self) -> Iterator["Component"]:
        """Components that are added to a tracker with this one, unless it lists its own."""
        yield from ()

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        """Raise if the frame cannot be used. Runs before any state changes."""

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        """Move the columns forward by `frame.dt` seconds."""

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        """Study the frame before matching: fill detection columns, or set `frame.warp`."""

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        """Follow the camera: apply a (2, 3) affine to whatever is kept in pixels."""

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        """Prepare what costs read. Runs before the stages, and again if an interlude warps."""

    def review(self, tracks: TrackTable, frame: Frame) -> None:
        """Act on the final matches, before the lifecycle starts and confirms tracks."""

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        """Learn from the matches, and fill the rows of new tracks."""

    @cached_property
    def _settings(self) -> Records:
        """Its numbers and flags, as a kernel takes them."""
        return record(**{name: value for name, value in self if isinstance(value, int | float)})


class Interlude(Component):
    """A component that stands among the stages, to act on the matches so far."""

    def intervene(self, tracks: TrackTable, frame: Frame) -> Floats | None:
        """Read or change the "match" columns.

        Return a (2, 3) affine to move every track by it and run the stages before this again.
        """
        return None
