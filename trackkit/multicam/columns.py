"""The columns that tracking across cameras adds to the engine's tables, and those of clusters."""

from trackkit import columns as c
from trackkit.motion import planar
from trackkit.table import extended

# A sighting is a detection in one view. A place is a mean and a covariance: x, y, xx, xy, yy.
_SIGHTINGS = {
    "camera": (),
    "lag": (),  # seconds before the step's time
    "feet": (5,),  # its place, if the box ends at the feet
    "hidden": (5,),  # and if they are hidden or cut off
    "hidden_cost": (),  # the log odds against that
    "told": (5,),  # the information that it has added to its cluster
    "cluster": (),
    "next": (),  # the next sighting in its cluster, or NOBODY
}
SIGHTING_COLUMNS = extended(c.DETECTION_COLUMNS, _SIGHTINGS)
CAMERA, LAG, FEET, HIDDEN, HIDDEN_COST, TOLD, CLUSTER, NEXT = (
    SIGHTING_COLUMNS[name].start for name in _SIGHTINGS
)

_PEOPLE = {
    "filter": (planar.SIZE,),
    "last_xy": (2,),  # where it was last seen
    "first_xy": (2,),
    "has_walked": (),  # away from there
    "age": (),  # seconds
    "last_camera": (),
    "is_overdue": (),  # that camera has looked again since
}
PERSON_COLUMNS = extended(c.TRACK_COLUMNS, _PEOPLE)
FILTER, LAST_XY, FIRST_XY, HAS_WALKED, AGE, LAST_CAMERA, IS_OVERDUE = (
    PERSON_COLUMNS[name].start for name in _PEOPLE
)

# A cluster is the sightings of one person in one step, at most one from each camera.
FIRST, VIEWS, GROUP, SUPPORT, PERSON = range(5)
MEASURED, PLACE = 5, 10  # its sightings' information, and the place fused from them
EXPECTED, VELOCITY, WALKED = 15, 20, 22  # from the track that seeded it
BOX_SUPPORT = 23  # its support before the views without a box have had their say
CLUSTER_WIDTH = 24
