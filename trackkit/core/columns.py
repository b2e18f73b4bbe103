"""The columns that every table has, by number for kernels and by name for everyone else.

A table is one float64 array with a row for each track or detection. Components add their own
columns after these.
"""

from typing import NamedTuple

# Both tables.
X1, Y1, X2, Y2 = 0, 1, 2, 3  # pixels; a track's is predicted, then filtered
SCORE = 4
CLASS = 5
GROUND_X, GROUND_Y = 6, 7  # metres; NaN where there is no ground position
MATCH = 8  # the row it is matched to in the other table, or FREE, or UNUSABLE
ID = 9  # 0 until a track is confirmed
STATUS = 10
GROUP = 11  # only rows of one class group can match
CONFIDENCE = 12  # what thresholds and costs go by: the score, unless a component knows better
NOISE = 13  # multiplies the variances that the motion model expects of this row

FREE, UNUSABLE = -1, -2

# Tracks only.
SEEN_X1, SEEN_Y1, SEEN_X2, SEEN_Y2 = 14, 15, 16, 17  # the last detection's box
HITS = 18
UNSEEN_SECONDS = 19
MISSES = 20  # frames since the last detection
STREAK = 21  # detections since the last miss
VOTES = 22  # the lead of CLASS over the other classes seen
EVIDENCE = 23  # that the object is real
REPORTED = 24
EXTRA_SECONDS = 25  # that it may stay lost, beyond the lifecycle's limit

TENTATIVE, ACTIVE, LOST, ENDED = 0, 1, 2, 3

# Detections only.
GROUND_XX, GROUND_XY, GROUND_YY = 14, 15, 16  # covariance of the ground position

TRACKED, UNCONFIRMED, LOW_SCORE, INVALID, SUPPRESSED = 0, 1, 2, 3, 4


# Columns of both tables once there are rotated boxes: sizes and angles, and listed overlaps.
ROTATION, ROTATED_OVERLAPS = "_rotation", "_rotated_overlaps"


class Column(NamedTuple):
    """Where a named column starts in a row, and the shape of one row's value."""

    start: int
    shape: tuple[int, ...] = ()


Layout = dict[str, Column]

_SHARED: Layout = {
    "xyxy": Column(X1, (4,)),
    "score": Column(SCORE),
    "class_id": Column(CLASS),
    "xy": Column(GROUND_X, (2,)),
    "match": Column(MATCH),
    "id": Column(ID),
    "status": Column(STATUS),
    "group": Column(GROUP),
    "confidence": Column(CONFIDENCE),
    "noise": Column(NOISE),
}
RESULT_COLUMNS: Layout = _SHARED | {
    "seen_xyxy": Column(SEEN_X1, (4,)),
    "hits": Column(HITS),
    "unseen_seconds": Column(UNSEEN_SECONDS),
}
TRACK_COLUMNS: Layout = RESULT_COLUMNS | {
    "misses": Column(MISSES),
    "streak": Column(STREAK),
    "votes": Column(VOTES),
    "evidence": Column(EVIDENCE),
    "extra_seconds": Column(EXTRA_SECONDS),
    "reported": Column(REPORTED),
}
DETECTION_COLUMNS: Layout = _SHARED | {
    "xy_covariance": Column(GROUND_XX, (3,)),
}
