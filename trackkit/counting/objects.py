"""What each object did: its times, its path and its speeds."""

from dataclasses import dataclass, field
from math import isnan, nan, sqrt
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.jit import inline, kernel
from trackkit.counting.counter import spots_of
from trackkit.counting.distribution import Distribution
from trackkit.counting.steps import Steps

SAMPLE_SECONDS = 0.25  # between the rows that give the class, the median speed and the path
MAX_PATH_POINTS = 64
LONGEST_STEP = 5.0  # seconds of dwell that one row can stand for
# An object's numbers. In the picture and on the ground it has a walk: the last place at which it
# had moved by more than a sway, the length so far, and its latest distance from that place.
FIRST, LAST, SAMPLED, TOP_SPEED, IN_PICTURE, ON_GROUND, WIDTH = 0, 1, 2, 3, 4, 8, 12
X, Y, LENGTH, REST = range(4)


@dataclass
class Record:
    numbers: list[float] = field(default_factory=lambda: [nan] * WIDTH)
    votes: dict[int, int] = field(default_factory=dict)  # by class
    speeds: Distribution = field(default_factory=Distribution)
    path: list[list[float]] = field(default_factory=list)  # x, y in pixels and x, y in metres
    samples: int = 0
    path_step: int = 1  # samples

    @property
    def class_id(self) -> int:
        return max(self.votes, key=self.votes.__getitem__)

    def length(self, walk: int) -> float:
        return self.numbers[walk + LENGTH] + self.numbers[walk + REST]

    def sample(self, class_id: int, speed: float, place: list[float]) -> None:
        self.votes[class_id] = self.votes.get(class_id, 0) + 1
        self.speeds.add(speed)
        if self.samples % self.path_step == 0:
            self.path.append(place)
            if len(self.path) > MAX_PATH_POINTS:
                self.path, self.path_step = self.path[::2], 2 * self.path_step
        self.samples += 1


def follow(records: dict[int, Record], steps: Steps, before: float, grids: list[Any]) -> None:
    """Add the steps to their objects' records, and to the picture's and the floor's `HeatGrid`."""
    ids, slots = steps.tracks
    own = [records.get(k) or records.setdefault(k, Record()) for k in ids]
    numbers, clock = np.reshape([r.numbers for r in own], (-1, WIDTH)), steps.clock(before)
    places = np.full((len(slots), 2, 2), nan)
    for k, (walk, column) in enumerate(((IN_PICTURE, steps.xyxy), (ON_GROUND, steps.xy))):
        if column is not None:
            spots, grid = spots_of(steps, ground=walk == ON_GROUND), grids[k]
            places[:, k] = spots[:, :2]
            _walk(numbers, walk, slots, spots, clock, grid.cells, grid.placement)
    is_sample = np.zeros(len(slots), bool)
    _time(numbers, slots, clock, np.ascontiguousarray(steps.speeds), is_sample)
    for record, row in zip(own, numbers.tolist(), strict=True):
        record.numbers = row
    columns = slots, steps.class_ids, steps.speeds, places.reshape(-1, 4)
    for slot, *sample in zip(*(c[is_sample].tolist() for c in columns), strict=True):
        own[slot].sample(*sample)


@kernel
def _time(numbers: Floats, slots: Ints, clock: Floats, speeds: Floats, is_sample: Any) -> None:
    for k in range(len(slots)):
        own, time = numbers[slots[k]], clock[k, 0]
        own[FIRST], own[LAST] = time if isnan(own[FIRST]) else own[FIRST], time
        if isnan(own[TOP_SPEED]) or speeds[k] > own[TOP_SPEED]:
            own[TOP_SPEED] = speeds[k]
        if not time - own[SAMPLED] < SAMPLE_SECONDS:
            own[SAMPLED], is_sample[k] = time, True


@inline
def _add(cells: Floats, layer: int, placement: Floats, x: float, y: float, amount: float) -> None:
    column, row = (x - placement[0]) / placement[2], (y - placement[1]) / placement[2]
    if 0 <= column < cells.shape[2] and 0 <= row < cells.shape[1]:
        cells[layer, int(row), int(column)] += amount


@kernel
def _walk(
    numbers: Floats,
    start: int,
    slots: Ints,
    spots: Floats,
    clock: Floats,
    cells: Floats,
    placement: Floats,
) -> None:
    """Advance the walks at the column `start`. Add cells crossed to layer 0, seconds to layer 1."""
    for k in range(len(slots)):
        walk, x, y = numbers[slots[k], start:], spots[k, 0], spots[k, 1]
        if isnan(x + y):
            continue
        if isnan(walk[X]):
            walk[X], walk[Y], walk[LENGTH] = x, y, 0.0
        elif clock[k, 0] > clock[k, 1]:
            _add(cells, 1, placement, x, y, min(clock[k, 0] - clock[k, 1], LONGEST_STEP))
        dx, dy = x - walk[X], y - walk[Y]
        walk[REST] = distance = sqrt(dx * dx + dy * dy)
        if distance > spots[k, 2]:
            crossed = distance / placement[2]
            count = int(min(crossed, cells.size**0.5)) + 1
            for n in range(count):
                _add(cells, 0, placement, x - dx * n / count, y - dy * n / count, crossed / count)
            walk[X], walk[Y], walk[LENGTH], walk[REST] = x, y, walk[LENGTH] + distance, 0.0
