"""Which side of a shape each track is on, and when it has really changed sides."""

from math import inf, isnan, sqrt

from trackkit.core.arrays import Floats
from trackkit.core.jit import helper, inline, kernel

# A track's state at one shape. Sides are OUT and IN; 0 is not yet known.
OUT, IN = -1.0, 1.0
SIDE, STREAK, X, Y, LAST_SIDE, IS_THROUGH, DEPTH, OLD_DEPTH, CHANGED_AT, SINCE, COUNTED, EVENT = (
    range(12)
)
WIDTH = 12


@inline
def _across(points: Floats, x: float, y: float) -> tuple[float, float]:
    """How far a point is to the right of a line (y down), and how far along it, from 0 to 1."""
    dx, dy = points[1, 0] - points[0, 0], points[1, 1] - points[0, 1]
    px, py, squared = x - points[0, 0], y - points[0, 1], dx * dx + dy * dy
    return (dx * py - dy * px) / sqrt(squared), (dx * px + dy * py) / squared


@helper
def _inside(points: Floats, x: float, y: float) -> float:
    """The distance to a polygon's edge; negative outside."""
    sign, nearest = OUT, inf
    for k in range(len(points)):
        x1, y1, x2, y2 = points[k - 1, 0], points[k - 1, 1], points[k, 0], points[k, 1]
        dx, dy = x2 - x1, y2 - y1
        if (y1 > y) != (y2 > y) and x < x1 + dx * (y - y1) / dy:
            sign = -sign
        along = min(max(((x - x1) * dx + (y - y1) * dy) / max(dx * dx + dy * dy, 1e-18), 0.0), 1.0)
        nearest = min(nearest, (x - x1 - along * dx) ** 2 + (y - y1 - along * dy) ** 2)
    return sign * sqrt(nearest)


@kernel
def observe(
    states: Floats, spots: Floats, points: Floats, turn: float, time: float, min_frames: int
) -> None:
    """Move each track to its spot (x, y, margin), and set EVENT where it has changed sides.

    A line has two points. `turn` is -1 where y runs up, as on the ground.
    """
    is_line = len(points) == 2
    for k in range(len(states)):
        state, x, y, margin = states[k], spots[k, 0], spots[k, 1], spots[k, 2]
        state[EVENT] = 0.0
        depth = turn * _across(points, x, y)[0] if is_line else _inside(points, x, y)
        if isnan(x + y) or depth == 0.0:
            continue
        side = IN if depth > 0.0 else OUT
        if state[SIDE] == 0.0:  # one who first shows inside a zone has entered it
            state[SIDE] = state[LAST_SIDE] = side if is_line else OUT
        if side != state[LAST_SIDE]:
            state[IS_THROUGH], state[CHANGED_AT], state[STREAK], state[DEPTH] = 1.0, time, 0.0, 0.0
            if is_line:
                before, start = _across(points, state[X], state[Y])
                after, end = _across(points, x, y)
                state[IS_THROUGH] = 0.0 <= start + (end - start) * before / (before - after) <= 1.0
        state[X], state[Y], state[LAST_SIDE] = x, y, side
        state[STREAK], state[DEPTH] = state[STREAK] + 1, max(state[DEPTH], abs(depth) / margin)
        if side == state[SIDE]:
            state[OLD_DEPTH] = max(state[OLD_DEPTH], state[DEPTH])
        # Someone who hovers at the edge is counted once, not on every sway.
        elif state[STREAK] >= min_frames and (
            not state[COUNTED] or state[DEPTH] >= 1.0 or state[OLD_DEPTH] >= 2.0
        ):
            state[SIDE], state[OLD_DEPTH] = side, state[DEPTH]
            state[EVENT] = side * state[IS_THROUGH]
            state[COUNTED] = max(state[COUNTED], state[IS_THROUGH])
