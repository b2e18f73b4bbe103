"""Where `Statistics` keeps each thing, for the kernels that read it."""

# Measures of a match. Tracks and classes both keep their running means. An error is the square
# root of a mean residual in box sizes, so that one outlier cannot outweigh many frames.
PROBABILITY, PROBABILITY_CHANGE = 0, 1
FILTER_ERROR, FAST_ERROR, SLOW_ERROR, FLOW_ERROR, STEP = range(2, 7)  # of the centre's predictions
SIZE_FILTER_ERROR, SIZE_SLOW_ERROR, SIZE_STEP = range(7, 10)
AFTER_MISS, RELABELLED, MEASURES = range(10, 13)

# A class's row: those means, then its own.
FLOW_X, FLOW_Y = MEASURES, MEASURES + 1  # box sizes a second
SQUARED_PROBABILITY, LOG_SIZE = MEASURES + 2, MEASURES + 3
CLASS_MEANS = LOG_SIZE + 1
GROUP, WEIGHT, LAST_TRACKED, LAST_SEEN = range(CLASS_MEANS, CLASS_MEANS + 4)
# Fading sums: seconds that tracks were seen for, IDs given, and for confident births, all and
# those that were missed before they got an ID; lost tracks that were found again, and all losses.
EXPOSURE, ARRIVALS, BIRTHS, FALSE_BIRTHS = range(LAST_SEEN + 1, LAST_SEEN + 5)
RECOVERIES, LOSSES, CLASS_WIDTH = range(FALSE_BIRTHS + 1, FALSE_BIRTHS + 4)

# A track's column "_statistics": those means, then its own. Positions are as of its last detection.
SLOW_CENTRE, SLOW_SIZE, SLOW_VELOCITY, FAST_VELOCITY, ORIGIN = range(MEASURES, MEASURES + 10, 2)
AGE, CLASS_ROW, LAST_PROBABILITY, BEST_PROBABILITY, HAD_ID = range(ORIGIN + 2, ORIGIN + 7)
LAST_ERROR, LAST_SIZE_ERROR, GAP, COVER, MEAN_OVERLAP = range(HAD_ID + 1, HAD_ID + 6)
TRACK_WIDTH = MEAN_OVERLAP + 1

# A detection's column "_statistics". The last two are written by `LearntCost`, as log odds.
ITS_PROBABILITY, ITS_CLASS_ROW, ITS_COVER, ITS_OVERLAP = range(4)
BEST_FIT, BEST_CLAIM, DETECTION_WIDTH = range(4, 7)

# The memory "view": the hull of recent boxes, that of the newer ones, and the stream's clock.
VIEW, NEWER_VIEW, SECONDS, NEWER_SINCE, VIEW_WIDTH = 0, 4, 8, 9, 10

STATISTICS, CLASS_STATISTICS, VIEW_MEMORY = "_statistics", "class_statistics", "view"
