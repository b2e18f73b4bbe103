"""The three tables of tracking across cameras: the views' boxes, fused detections, and tracks."""

from math import nan

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.core.table import extended, width_of
from trackkit.geometry import gaussian
from trackkit.geometry.boxes import Box
from trackkit.geometry.gaussian import Gaussian
from trackkit.motion import planar

_GAUSSIAN = (gaussian.SIZE,)
NOWHERE = nan, nan, nan, nan  # a box that touches no other
SEARCH_SIGMAS, MAX_SEARCH_METRES = 3.5, 4.0  # how far around a position others are looked for

# A box is a detection in one view.
_BOXES = {
    "camera": (),  # its number in the rig
    "lag": (),  # seconds before the step's time
    "feet": _GAUSSIAN,  # its ground position, if the box ends at the feet
    "hidden_feet": _GAUSSIAN,  # and if they are hidden or cut off
    "hidden_cost": (),  # the log odds against that
    "information": _GAUSSIAN,  # whichever of the two it adds to its cluster, in information form
    "cluster": (),  # the row of its fused detection, or NOBODY
    "next": (),  # the next box in that cluster, or NOBODY
}
BOX_COLUMNS = extended(c.DETECTION_COLUMNS, _BOXES)
CAMERA, LAG, FEET, HIDDEN_FEET, HIDDEN_COST, INFORMATION, CLUSTER, NEXT = (
    BOX_COLUMNS[name].start for name in _BOXES
)

# A fused detection is a cluster: the boxes of one object, at most one from each camera.
_FUSED = {
    "views": (),  # how many boxes it has
    "best_camera": (),  # that of the surest
    "support": (),  # the log odds that it is real
    "box_support": (),  # the same, leaving out the views that have no box there
    "birth_threshold": (),  # the confidences that the default lifecycle asks of it
    "confirm_threshold": (),
    "_first_box": (),
    "_information": _GAUSSIAN,  # the sum of its boxes'
    "_seed": (),  # the row of the track that gathered it, or NOBODY
    "_prior": _GAUSSIAN,  # that track's prediction, in information form
    "_seed_velocity": (2,),
    "_seed_has_moved": (),
    "_existence": (),  # that of the track which it continues or starts
}
FUSED_COLUMNS = extended(c.DETECTION_COLUMNS, _FUSED)
(
    VIEWS,
    BEST_CAMERA,
    SUPPORT,
    BOX_SUPPORT,
    BIRTH_THRESHOLD,
    CONFIRM_THRESHOLD,
    FIRST_BOX,
    TOTAL_INFORMATION,
    SEED,
    PRIOR,
    SEED_VELOCITY,
    SEED_HAS_MOVED,
    NEW_EXISTENCE,
) = (FUSED_COLUMNS[name].start for name in _FUSED)

_TRACKS = {
    "existence": (),  # the log odds that it is real
    "is_doubtful": (),  # whether those are not above 0
    "_first_xy": (2,),
    "_last_xy": (2,),  # where it was last detected
    "_has_moved": (),  # away from where it began
    "_age": (),  # seconds
    "_last_camera": (),  # that of its last surest box
    "_is_missed": (),  # that camera has had a frame since
    "_support": (),  # at its predicted position, in this step
}
TRACK_COLUMNS = extended(c.TRACK_COLUMNS, _TRACKS)
(
    EXISTENCE,
    IS_DOUBTFUL,
    FIRST_XY,
    LAST_XY,
    HAS_MOVED,
    AGE,
    LAST_CAMERA,
    IS_MISSED,
    PREDICTED_SUPPORT,
) = (TRACK_COLUMNS[name].start for name in _TRACKS)
FILTER = width_of(TRACK_COLUMNS)  # the motion model's column comes first among the parts'
FILTER_VELOCITY = FILTER + planar.VELOCITY


@inline
def predicted(track: Floats) -> Gaussian:
    """NaN for a track that has been lost for too long to have a position."""
    position = planar.vector_at(track, FILTER + planar.POSITION)
    return position, planar.symmetric_at(track, FILTER + planar.PP)


@inline
def measured(detection: Floats) -> Gaussian:
    return planar.vector_at(detection, c.GROUND_X), planar.symmetric_at(detection, c.GROUND_XX)


@inline
def search_box(position: Gaussian) -> Box:
    return gaussian.extent(position, SEARCH_SIGMAS, MAX_SEARCH_METRES)
