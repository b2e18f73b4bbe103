"""Which side of a shape each track is on, and when it has really changed sides."""

from math import inf, isnan, sqrt

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import helper, inline, kernel

# A track's state at one shape. Sides are OUT and IN; 0 is not yet known.
OUT, IN = -1.0, 1.0
SIDE, STREAK, X, Y, LAST_SIDE, IS_THROUGH, DEPTH, OLD_DEPTH, CHANGED_AT, SINCE, COUNTED = range(11)
SEEN_AT, SPEED, WIDTH = 11, 12, 13  # the speed is that at the change of sides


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
    states: Floats,
    slots: Ints,
    spots: Floats,
    clock: Floats,
    speeds: Floats,
    points: Floats,
    turn: float,
    min_frames: int,
    events: Floats,
) -> None:
    """Move each row's track to its spot (x, y, margin). `slots` are their rows in `states`.

    `clock` has the time of each row's step and of the step before. Where a track has changed
    sides, `events` gets the side, the time and the speed. A line has two points. `turn` is -1
    where y runs up, as on the ground.
    """
    is_line = len(points) == 2
    for k in range(len(slots)):
        state, x, y, margin = states[slots[k]], spots[k, 0], spots[k, 1], spots[k, 2]
        time, seen_at, state[SEEN_AT] = clock[k, 0], state[SEEN_AT], clock[k, 0]
        was_hidden = seen_at < clock[k, 1]
        depth = turn * _across(points, x, y)[0] if is_line else _inside(points, x, y)
        if isnan(x + y) or depth == 0.0:
            continue
        side = IN if depth > 0.0 else OUT
        if state[SIDE] == 0.0:  # one who first shows inside a zone has entered it
            state[SIDE] = state[LAST_SIDE] = side if is_line else OUT
        if side != state[LAST_SIDE]:
            state[IS_THROUGH], state[CHANGED_AT], state[STREAK], state[DEPTH] = 1.0, time, 0.0, 0.0
            state[SPEED] = speeds[k]
            if is_line:
                before, start = _across(points, state[X], state[Y])
                after, end = _across(points, x, y)
                share = before / (before - after)
                state[IS_THROUGH] = 0.0 <= start + (end - start) * share <= 1.0
                state[CHANGED_AT] = time if was_hidden else seen_at + share * (time - seen_at)
        if was_hidden and not is_line and side == OUT and state[SIDE] == IN:
            state[CHANGED_AT] = min(state[CHANGED_AT], seen_at)  # it left when it was last seen
        state[SPEED] = speeds[k] if isnan(state[SPEED]) else state[SPEED]
        state[X], state[Y], state[LAST_SIDE] = x, y, side
        state[STREAK], state[DEPTH] = state[STREAK] + 1, max(state[DEPTH], abs(depth) / margin)
        if side == state[SIDE]:
            state[OLD_DEPTH] = max(state[OLD_DEPTH], state[DEPTH])
        # Someone who hovers at the edge is counted once, not on every sway.
        elif state[STREAK] >= min_frames and (
            not state[COUNTED] or state[DEPTH] >= 1.0 or state[OLD_DEPTH] >= 2.0
        ):
            state[SIDE], state[OLD_DEPTH] = side, state[DEPTH]
            events[k, 0] = side * state[IS_THROUGH]
            events[k, 1], events[k, 2] = state[CHANGED_AT], state[SPEED]
            state[COUNTED] = max(state[COUNTED], state[IS_THROUGH])
