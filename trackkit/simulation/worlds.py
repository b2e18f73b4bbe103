"""The kinds of scene: who is in each, and where the camera stands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import pi

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.simulation.bodies import Bodies, Gait, bounces, headings_of, lane, wander
from trackkit.simulation.filming import Shot, Viewpoint
from trackkit.simulation.randomness import Random

PERSON, BICYCLE, CAR, TRUCK, HELMET, BALL, ANIMAL, ITEM = range(8)
PERSON_SIZE, CAR_SIZE = (0.5, 0.62, 1.72), (4.3, 1.8, 1.5)


@dataclass(frozen=True)
class Cast:
    """Makes the bodies of a scene of so many frames."""

    random: Random
    frames: int
    dt: float

    def movers(
        self, gait: Gait, count: int, world: Floats, size: tuple[float, ...], label: int
    ) -> Bodies:
        path = wander(self.random, gait, count, world, self.frames, self.dt)
        return self.bodies(path, headings_of(self.random, path), size, label)

    def bodies(self, path: Floats, headings: Floats, size: tuple[float, ...], label: int) -> Bodies:
        count, variety = path.shape[1], self.random.scale(0.03, 0.2)
        sizes = size * self.random.lognormal(0, variety, (count, 1))
        sizes = sizes * self.random.lognormal(0, variety / 2, (count, 3))
        positions = np.dstack([path, np.zeros(path.shape[:2])])
        return Bodies(
            positions, headings, np.tile(sizes, (self.frames, 1, 1)), np.full(count, label)
        )

    def flex(self, bodies: Bodies, spread: float, stoop: float, seconds: float) -> Bodies:
        """Limbs: they widen a body on one side or the other, and it crouches and stretches."""
        random, shape = self.random, bodies.headings.shape
        effort = np.exp(0.5 * random.drift((*shape, 1), 2 / self.dt))
        sides = spread * np.exp(0.8 * random.sway((*shape, 4), seconds / self.dt)) * effort
        bodies.positions[..., :2] += bodies.sizes[..., :2] * (sides[..., :2] - sides[..., 2:]) / 2
        bodies.sizes[..., :2] *= (1 + sides[..., :2] + sides[..., 2:]) / (1 + 1.5 * spread)
        stretch = stoop * random.sway(shape, 1.5 * seconds / self.dt) * effort[..., 0]
        bodies.sizes[..., 2] *= np.exp(np.where(stretch > 0, 0.6 * stretch, stretch).clip(-1, 0.3))
        return bodies

    def traffic(
        self, world: Floats, lanes: Floats, speeds: Floats, size: tuple[float, ...], label: int
    ) -> Bodies:
        """Lanes that run along y, at these x."""
        random, stops = self.random, self.random.sometimes(0.7, 0.05, 1.0)
        along = [
            lane(random, world[1], 1.25 * size[0], v, stops, self.frames, self.dt) for v in speeds
        ]
        y = np.hstack(along)
        x, ways = (np.repeat(values, [a.shape[1] for a in along]) for values in (lanes, speeds))
        weave = random.scale(0.02, 0.4) * size[1] * random.sway(y.shape, 5 / self.dt) * (ways != 0)
        x = x + weave + random.normal(0, 0.1 * size[1], len(x))
        cars = self.bodies(np.dstack([x, y]), np.full(y.shape, pi / 2), size, label)
        return replace(cars, is_boxy=True)


def _walkers(cast: Cast, count: int, world: Floats) -> Bodies:
    random = cast.random
    gait = Gait(
        speed=random.scale(0.5, 1.6),
        turn_seconds=random.scale(3, 40),
        response_seconds=random.scale(0.3, 1.5),
        rest_share=random.sometimes(0.8, 0.1, 0.7),
        spacing=0.75,
        follow_share=random.uniform(0.1, 0.6),
        flow=random.sometimes(0.6, 1, 40),
    )
    people = cast.movers(gait, count, world, PERSON_SIZE, PERSON)
    meander = random.sway(people.positions.shape, random.scale(1, 4) / cast.dt)
    people.positions += random.scale(0.03, 0.4) * meander * (1, 1, 0.2)
    return cast.flex(
        people, random.scale(0.02, 0.15), random.scale(0.003, 0.03), random.scale(0.15, 1)
    )


def _attached(
    cast: Cast, hosts: Bodies, size: tuple[float, ...], lift: float, label: int
) -> Bodies:
    """Something that some of them wear or ride, `lift` of their height above their base."""
    chosen = cast.random.random(len(hosts.class_ids)) < cast.random.uniform(0.2, 1)
    parts = cast.bodies(hosts.positions[:, chosen, :2], hosts.headings[:, chosen], size, label)
    parts.positions[..., 2] = lift * hosts.sizes[:, chosen, 2]
    return parts


def people(cast: Cast) -> Shot:
    random, span = cast.random, cast.random.scale(6, 30)
    is_low = random.chance(0.55)
    height = random.uniform(1.1, 2.5) if is_low else span * random.scale(0.12, 1)
    view = Viewpoint(span, height, fov=random.uniform(0.4, 1.2))
    world = span * np.array([1.6, 2.4 if is_low else 1.6])
    if is_low and random.chance(0.5):
        view = replace(
            view,
            speed=random.scale(0.6, 5),
            pan=random.sometimes(0.8, 0.01, 0.2),
            shake=random.scale(0.001, 0.008),
        )
    elif random.chance(0.15):
        view = replace(view, pan=random.scale(0.02, 0.3), shake=random.scale(0.0005, 0.005))
    crowd = _walkers(cast, int(min(random.scale(10, 160), 0.35 * world.prod())), world)
    groups = [crowd]
    if random.chance(0.12):
        groups.append(_attached(cast, crowd, (0.3, 0.3, 0.27), 0.86, HELMET))
    elif random.chance(0.1):
        groups.append(_attached(cast, crowd, (1.6, 0.5, 1.0), -0.12, BICYCLE))
    return Shot(groups, view, world, doors=random.sometimes(0.5, 0.01, 0.1))


def dance(cast: Cast) -> Shot:
    random, count = cast.random, int(cast.random.scale(3, 18))
    home = 0.75 * count**0.5 * random.scale(0.8, 1.5)
    gait = Gait(
        random.scale(0.25, 1.4),
        random.scale(0.5, 3),
        random.scale(0.15, 0.6),
        random.uniform(0, 0.6),
        0.8,
        home,
    )
    world = np.full(2, 100.0)
    troupe = cast.movers(
        replace(gait, follow_share=random.uniform(0, 0.5)), count, world, PERSON_SIZE, PERSON
    )
    cast.flex(troupe, random.scale(0.12, 0.4), random.scale(0.04, 0.16), random.scale(0.15, 0.6))
    troupe.positions[..., 2] = (
        0.12 * (random.sway(troupe.headings.shape, 0.25 / cast.dt) - 1)
    ).clip(0)
    view = Viewpoint(2 * home + random.uniform(2, 6), height=random.scale(0.8, 3.5))
    if random.chance(0.5):
        view = replace(
            view,
            pan=random.scale(0.01, 0.1),
            zoom=random.scale(0.02, 0.2),
            shake=random.scale(0.0005, 0.005),
        )
    return Shot([troupe], view, world)


def _balls(cast: Cast, count: int, home: float) -> Bodies:
    random, size = cast.random, cast.random.scale(0.1, 0.3)
    gait = Gait(random.scale(2, 22), random.scale(0.5, 6), 0.01, random.uniform(0, 0.2), home=home)
    thrown = cast.movers(gait, count, np.full(2, 1e3), (size,) * 3, BALL)
    if random.chance(0.6):
        thrown.positions[..., 2] = bounces(
            random, count, cast.frames, cast.dt, random.scale(0.5, 5)
        )
    return thrown


def sport(cast: Cast) -> Shot:
    random, home = cast.random, cast.random.scale(5, 28)
    gait = Gait(
        random.scale(1.5, 4.5),
        random.scale(0.8, 4),
        random.scale(0.3, 1),
        random.uniform(0, 0.4),
        0.8,
        home,
        random.uniform(0.1, 0.6),
        random.scale(0.1, 3),
    )
    world = np.full(2, 1e3)
    players = cast.movers(gait, int(random.integers(6, 24)), world, PERSON_SIZE, PERSON)
    cast.flex(players, random.scale(0.08, 0.3), random.scale(0.03, 0.1), random.scale(0.12, 0.4))
    span = home * random.uniform(1.3, 2.6) + 5
    view = Viewpoint(span, span * random.uniform(0.2, 0.6), fov=random.uniform(0.35, 0.9))
    if random.chance(0.8):
        view = replace(view, pan=random.scale(0.05, 0.35), zoom=random.sometimes(0.6, 0.03, 0.2))
    return Shot([players] + [_balls(cast, 1, home)] * random.chance(0.25), view, world)


def balls(cast: Cast) -> Shot:
    random, home = cast.random, cast.random.scale(2, 10)
    view = Viewpoint(2.4 * home, home * random.scale(0.5, 10), fov=random.uniform(0.4, 1))
    return Shot([_balls(cast, int(random.scale(1, 7)), home)], view, np.full(2, 1e3))


def _vehicles(cast: Cast, world: Floats, lanes: Floats, speeds: Floats) -> Bodies:
    cars = cast.traffic(world, lanes, speeds, CAR_SIZE, CAR)
    is_truck = cast.random.random(len(cars.class_ids)) < cast.random.uniform(0, 0.2)
    cars.sizes[:, is_truck] *= (1.25, 1.3, 1.8)
    cars.class_ids[is_truck] = TRUCK
    return cars


def _road(cast: Cast, span: float) -> tuple[list[Bodies], Floats]:
    random, world = cast.random, span * np.array([3.0, 3.0])
    count, speed = int(random.integers(1, 7)), random.scale(3, 32)
    lanes = 3.5 * (np.arange(count) - (count - 1) / 2)
    speeds = (
        speed
        * random.uniform(0.75, 1.2, count)
        * np.where(lanes < 0, random.choice([-1, -1, 1]), 1)
    )
    if random.chance(0.5):  # parked
        lanes, speeds = np.append(lanes, lanes[-1] + random.uniform(3, 9)), np.append(speeds, 0)
    groups = [_vehicles(cast, world, lanes, speeds)]
    if random.chance(0.4):  # turning at a junction
        gait = Gait(random.scale(3, 10), random.scale(3, 10), 2.0, random.uniform(0, 0.4), 4.5)
        groups.append(
            replace(cast.movers(gait, int(random.scale(2, 20)), world, CAR_SIZE, CAR), is_boxy=True)
        )
    if random.chance(0.3):
        groups.append(_walkers(cast, int(random.scale(3, 30)), world))
    return groups, world


def vehicles(cast: Cast) -> Shot:
    random, span = cast.random, cast.random.scale(15, 60)
    groups, world = _road(cast, span)
    view = Viewpoint(
        span, random.scale(3, 15), yaw=random.uniform(-pi, pi) * random.choice([0.1, 1])
    )
    return Shot(groups, replace(view, shake=random.sometimes(0.2, 0.0003, 0.002)), world)


def driving(cast: Cast) -> Shot:
    random, world, speed = cast.random, np.array([100.0, 110.0]), cast.random.scale(2, 20)
    lanes = np.array([3.2, -3.4, -6.8, -10.0, 6.5])
    speeds = speed * np.array(
        [random.choice([0, 0, 0.9]), random.choice([-1, 1.2]), random.choice([0, -1]), 0, 0]
    )
    chosen = (random.random(5) < 0.4) | (np.arange(5) == random.integers(2))
    groups = [_vehicles(cast, world, lanes[chosen], speeds[chosen])]
    if random.chance(0.3):
        groups.append(_walkers(cast, int(random.scale(10, 50)), world))
    view = Viewpoint(
        30,
        1.65,
        random.uniform(1.0, 1.5),
        speed=speed,
        pan=random.scale(0.01, 0.3),
        shake=random.scale(0.0005, 0.004),
    )
    return Shot(groups, view, world)


def drones(cast: Cast) -> Shot:
    random, span = cast.random, cast.random.scale(50, 160)
    groups, world = _road(cast, span / 2)
    if random.chance(0.25):
        span, world = span / 3, np.full(2, span / 2)
        groups = [_walkers(cast, int(random.scale(10, 70)), world)]
    view = Viewpoint(
        span,
        height=span * random.uniform(0.4, 1.2),
        yaw=random.uniform(-pi, pi),
        speed=random.sometimes(0.6, 1, 15),
        pan=random.sometimes(0.6, 0.02, 0.3),
        roll=random.sometimes(0.5, 0.02, 0.7),
        zoom=random.sometimes(0.3, 0.03, 0.2),
        shake=random.sometimes(0.6, 0.0003, 0.004),
    )
    return Shot(groups, view, world)


def animals(cast: Cast) -> Shot:
    """Herds, pens and fish, a metre long."""
    random, span = cast.random, cast.random.scale(4, 25)
    world, is_penned = span * np.array([1.5, 1.5]), random.chance(0.5)
    gait = Gait(
        random.scale(0.2, 4),
        random.scale(0.6, 10),
        random.scale(0.1, 1),
        random.uniform(0, 0.6),
        random.uniform(0.3, 0.9),
        0.3 * span * is_penned,
        random.uniform(0, 0.8),
        random.sometimes(0.4, 1, 20),
    )
    size = 1.0, random.uniform(0.15, 0.45), random.uniform(0.25, 0.8)
    herd = cast.movers(gait, int(min(random.scale(2, 50), span * span / 3)), world, size, ANIMAL)
    cast.flex(herd, random.scale(0.02, 0.15), random.scale(0.02, 0.15), random.scale(0.15, 1))
    view = Viewpoint(
        span,
        span * random.scale(0.1, 3),
        pan=random.sometimes(0.4, 0.02, 0.2),
        shake=random.sometimes(0.4, 0.001, 0.006),
    )
    if random.chance(0.5):  # swimming or flying
        herd.positions[..., 2] = (
            0.12
            * span
            * random.sway(herd.headings.shape, (0.3 * span / gait.speed + 0.5) / cast.dt)
        )
    return Shot([herd], view, world, doors=random.sometimes(0.3, 0.02, 0.2))


def insects(cast: Cast) -> Shot:
    """Seen from above, and enlarged to a metre: they rest, crawl and dart."""
    random, span = cast.random, cast.random.scale(8, 40)
    world, size = span * np.array([1.2, 0.9]), (1.0, random.uniform(0.4, 1), 0.4)
    crawl = Gait(
        random.scale(0.5, 6),
        random.scale(0.2, 3),
        random.scale(0.02, 0.3),
        random.uniform(0, 0.6),
        0.8,
        0.25 * span * random.chance(0.4),
    )
    dart = replace(
        crawl, speed=random.scale(5, 30), spacing=0.0, response_seconds=random.scale(0.02, 0.3)
    )
    counts = int(min(random.scale(1, 40), span * span / 8)), int(random.sometimes(0.6, 1, 8))
    groups = [
        cast.movers(g, n, world, size, ANIMAL)
        for g, n in zip((crawl, dart), counts, strict=True)
        if n
    ]
    for group in groups:
        cast.flex(group, random.scale(0.01, 0.1), 0.01, 0.15)
    return Shot(
        groups, Viewpoint(span, 10 * span, fov=0.5), world, doors=random.sometimes(0.6, 0.02, 1.5)
    )


def belts(cast: Cast) -> Shot:
    """Items that are enlarged to a metre."""
    random, span = cast.random, cast.random.scale(5, 25)
    count, world = int(random.scale(1, 5)), np.full(2, 1.7 * span)
    speed = random.scale(0.05, 0.7) / cast.dt if random.chance(0.7) else random.scale(0.5, 6)
    lanes = random.uniform(1.2, 2.5) * (np.arange(count) - (count - 1) / 2)
    size = 1.0, random.uniform(0.5, 1.2), random.uniform(0.1, 0.6)
    items = cast.traffic(world, lanes, np.full(count, speed), size, ITEM)
    items.class_ids += random.integers(random.choice([1, 1, 4]), size=len(items.class_ids))
    view = Viewpoint(
        span, span * random.choice([1, 10, 10]), 0.5, yaw=pi / 2 * random.choice([0, 1, 1, 2, 3, 3])
    )
    return Shot([items], view, world)


def plain(cast: Cast) -> Shot:
    """A few rigid shapes on a flat picture, at any speed: whatever the other kinds leave out."""
    random, span = cast.random, cast.random.scale(8, 60)
    world, size = span * np.array([1.3, 0.8]), (1.0, random.scale(0.35, 2.8), 0.01)
    groups = []
    for label in range(int(random.scale(1, 4))):
        speed = (
            random.scale(0.01, 0.6) / cast.dt
            if random.chance(0.8)
            else random.scale(0.5, 6) / cast.dt
        )
        gait = Gait(
            speed,
            random.scale(10, 300) * cast.dt,
            random.scale(0.1, 6) * cast.dt,
            random.sometimes(0.4, 0.1, 0.9),
            home=0.25 * span * random.chance(0.5),
            flow=random.sometimes(0.5, 5, 500),
        )
        count = int(random.scale(1, 3 if speed * cast.dt > 0.8 else span / 2))
        shapes = cast.movers(gait, count, world, size, label * random.chance(0.5))
        groups.append(replace(shapes, headings=0 * shapes.headings, is_boxy=True))
    view = Viewpoint(
        span,
        10 * span,
        0.3,
        roll=random.sometimes(0.15, 0.05, 0.8),
        pan=random.sometimes(0.15, 0.02, 0.3),
    )
    return Shot(groups, view, world, doors=random.sometimes(0.5, 0.02, 1))


# With how often each is drawn.
KINDS: dict[str, tuple[Callable[[Cast], Shot], float]] = {
    kind.__name__: (kind, weight)
    for kind, weight in {
        people: 30,
        dance: 10,
        sport: 10,
        vehicles: 9,
        driving: 8,
        drones: 4,
        animals: 8,
        insects: 7,
        belts: 4,
        balls: 5,
        plain: 13,
    }.items()
}
