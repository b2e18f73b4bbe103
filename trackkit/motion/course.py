"""Each track's direction of travel, read from its detections and not from the filter."""

from math import sqrt

from pydantic import Field

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import box_at, centre_of, warped_point
from trackkit.geometry.matrix2 import Vector, shift
from trackkit.motion.planar import put_vector, vector_at

COURSE = "_course"

# The column is a list of points: the unit direction (zero if unknown), then the centres that the
# latest detection had one, two, ... `span` frames ago. Bearings are taken from the last of them.
DIRECTION, RECENT = 0, 2


class Course(Component):
    """What the `Heading` cost reads. It is added by itself; list it only to change `span`."""

    uses_images = False

    span: int = Field(default=3, ge=1, le=100)  # frames; a longer baseline is less noisy

    def columns(self) -> Shapes:
        return {COURSE: (1 + self.span, 2)}

    def warp(self, tracks: TrackTable, warp: Floats) -> None:
        _follow_camera(tracks.data, tracks.layout[COURSE].start, self.span, warp)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        _update.call(tracks.data, frame.detections.data, tracks.layout[COURSE].start, self.span)


@inline
def _unit(vector: Vector) -> Vector:
    length = sqrt(vector[0] * vector[0] + vector[1] * vector[1])
    return (vector[0] / length, vector[1] / length) if length > 0.0 else (0.0, 0.0)


@inline
def bearing(course: Floats, span: int, point: Vector) -> Vector:
    """The unit direction to a point from where the track was `span` frames ago."""
    return _unit(shift(point, vector_at(course, RECENT + 2 * (span - 1)), -1.0))


@Direct
@kernel
def _update(tracks: Floats, detections: Floats, column: int, span: int) -> None:
    """Add each matched box's centre, in pixels, to its track's last `span` at `column`."""
    for track in tracks:
        course = track[column:]
        latest = vector_at(course, RECENT)
        born = False
        if track[c.MATCH] >= 0:
            latest = centre_of(box_at(detections[int(track[c.MATCH])], c.X1))
            born = track[c.HITS] == 1
            if not born:
                put_vector(course, DIRECTION, bearing(course, span, latest))
        for at in range(RECENT + 2 * (span - 1), RECENT, -2):
            put_vector(course, at, latest if born else vector_at(course, at - 2))
        put_vector(course, RECENT, latest)


@kernel
def _follow_camera(tracks: Floats, column: int, span: int, warp: Floats) -> None:
    """Move the remembered centres by a (2, 3) affine, in pixels."""
    origin = warped_point((0.0, 0.0), warp)
    for track in tracks:
        course = track[column:]
        tip = warped_point(vector_at(course, DIRECTION), warp)
        put_vector(course, DIRECTION, _unit(shift(tip, origin, -1.0)))
        for at in range(RECENT, RECENT + 2 * span, 2):
            put_vector(course, at, warped_point(vector_at(course, at), warp))
