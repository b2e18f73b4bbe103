"""Objects in a 3D world, and how they move. Lengths are metres, and z is up."""

from dataclasses import dataclass
from math import cos, pi, sin, sqrt
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints, Records
from trackkit.core.jit import allocating_kernel, record
from trackkit.simulation.randomness import Random

GRAVITY = 9.8
LONGEST_STEP = 0.05  # seconds; longer frames are integrated in several steps


@dataclass
class Bodies:
    """N objects of one kind in each of T frames."""

    positions: Floats  # (T, N, 3), of the middle of the base
    headings: Floats  # (T, N), radians
    sizes: Floats  # (T, N, 3): length, width and height
    class_ids: Ints  # (N,)
    is_boxy: bool = False  # a cuboid, not an ellipsoid


@dataclass(frozen=True)
class Gait:
    """How free movers behave."""

    speed: float  # metres a second
    turn_seconds: float  # mean time between changes of goal
    response_seconds: float  # to reach a new velocity
    rest_share: float = 0.0  # of goals that are to stand still
    spacing: float = 0.0  # metres that they keep apart
    home: float = 0.0  # metres from the middle past which they turn back; 0 for no limit
    follow_share: float = 0.0  # of those who take the goal of the one before them
    flow: float = 0.0  # how closely headings keep to one axis, as a von Mises concentration


def wander(random: Random, gait: Gait, count: int, world: Floats, frames: int, dt: float) -> Floats:
    """(T, N, 2) positions, starting within a `world` of this width and depth around the origin."""
    reach = np.minimum(world / 2, gait.home or np.inf)
    starts = random.uniform(-reach, reach, (count, 2))
    follows = random.random(count) < gait.follow_share
    for k in np.flatnonzero(follows[1:]) + 1:
        starts[k] = starts[k - 1] + random.normal(0, 1.2 * gait.spacing + 1e-3, 2)
    steps = min(int(np.ceil(dt / LONGEST_STEP)), 20)
    settings = record(**{name: float(value) for name, value in vars(gait).items()})
    paces = gait.speed * random.lognormal(0, 0.25, count)
    seed, lead = int(random.integers(2**31)), min(int(2 / dt) + 1, 60)
    return _wander(starts, paces, follows, settings, world, frames + lead, dt, steps, seed)[lead:]


@allocating_kernel
def _wander(
    positions: Floats,
    paces: Floats,
    follows: Any,
    settings: Records,
    world: Floats,
    frames: int,
    dt: float,
    steps: int,
    seed: int,
) -> Floats:
    """Each relaxes towards a goal velocity that changes at random, and steps round the others."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator)
    gait, count, step = settings[0], len(positions), dt / steps
    goals, velocities, path = (
        np.zeros((count, 2)),
        np.zeros((count, 2)),
        np.empty((frames, count, 2)),
    )
    axis, response = 2 * pi * np.random.random(), min(step / gait.response_seconds, 1.0)  # noqa: NPY002
    for tick in range(frames * steps):
        for k in range(count):
            draws = np.random.random(4)  # noqa: NPY002
            if k > 0 and follows[k] and draws[0] > step / gait.turn_seconds:
                goals[k] += response * (goals[k - 1] - goals[k])
            elif tick == 0 or draws[0] < step / gait.turn_seconds:
                heading = axis + np.random.vonmises(0.0, gait.flow) + pi * (k % 3 == 0)  # noqa: NPY002
                pace = paces[k] * (0.6 + 0.8 * draws[1]) * (draws[2] > gait.rest_share)
                goals[k, 0], goals[k, 1] = pace * cos(heading), pace * sin(heading)
            for a in range(2):
                if (
                    gait.home
                    and abs(positions[k, a]) > gait.home
                    and positions[k, a] * goals[k, a] > 0
                ):
                    goals[k, a] = -goals[k, a]
                velocities[k, a] += response * (goals[k, a] - velocities[k, a])
                positions[k, a] += step * velocities[k, a]
        for k in range(count if gait.spacing else 0):
            for other in range(k):
                x, y = positions[k, 0] - positions[other, 0], positions[k, 1] - positions[other, 1]
                x, y = x - world[0] * round(x / world[0]), y - world[1] * round(y / world[1])
                distance = sqrt(x * x + y * y) + 1e-9
                if distance < gait.spacing:
                    push = min(step / 0.15, 0.5) * (gait.spacing - distance) / distance
                    positions[k, 0], positions[k, 1] = (
                        positions[k, 0] + push * x,
                        positions[k, 1] + push * y,
                    )
                    positions[other, 0] -= push * x
                    positions[other, 1] -= push * y
        path[tick // steps] = positions
    return path


def headings_of(random: Random, path: Floats) -> Floats:
    """(T, N) directions of travel, which stay as they were while an object stands."""
    steps = np.gradient(path, axis=0)
    steps = steps[..., 0] + 1j * steps[..., 1]
    facing = 0.2 * (np.abs(steps).mean() + 1e-9) * np.exp(2j * pi * random.random(path.shape[1]))
    return np.asarray(np.angle(steps + facing))


def lane(
    random: Random, length: float, gap: float, speed: float, stops: float, frames: int, dt: float
) -> Floats:
    """(T, N) distances along one lane of this length. A change of speed travels back along it.

    `gap` is the least between two, and `stops` how much their speed varies, as a share of it.
    """
    spare = gap * random.scale(0.15, 5)
    gaps = gap + (random.exponential(spare, 60) if random.chance(0.8) else np.full(60, spare))
    starts = gaps.cumsum()[gaps.cumsum() < length] + random.uniform(0, length)
    delay = min(0.5 * gap / (abs(speed) + 1e-9), 1.2) / dt
    lags = (np.arange(len(starts))[:: -1 if speed > 0 else 1] * delay).astype(int)
    change = random.sway((frames + lags.max(initial=0),), random.scale(3, 12) / dt)
    travelled = np.cumsum(speed * dt * (1 + stops * change).clip(0, 2))
    moved = travelled[np.arange(frames)[:, None] + lags.max(initial=0) - lags]
    return np.asarray(starts + moved - moved[:1])


def bounces(random: Random, count: int, frames: int, dt: float, height: float) -> Floats:
    """(T, N) heights of things that are thrown up to about this high, again and again."""
    heights, times = np.zeros((frames, count)), np.arange(frames) * dt
    for k in range(count):
        flights = np.sqrt(8 * height * random.uniform(0.1, 1, frames) / GRAVITY)
        ends = flights.cumsum() - flights[0] * random.random()
        index = ends.searchsorted(times).clip(max=frames - 1)
        left = (ends[index] - times).clip(0)
        heights[:, k] = 0.5 * GRAVITY * left * (flights[index] - left)
    return heights
