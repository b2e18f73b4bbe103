"""The lines and zones that are counted at, and their file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.part import Part, stored_toml, without_version, write_toml

ZONES_VERSION = 1
MAX_POINTS = 10_000
Coordinate = Annotated[float, Field(gt=-1e9, lt=1e9)]
Name = Annotated[str, Field(min_length=1)]
Points = Annotated[
    tuple[tuple[Coordinate, Coordinate], ...],
    BeforeValidator(lambda points: points.tolist() if isinstance(points, np.ndarray) else points),
    Field(max_length=MAX_POINTS),
]


class Shape(Part):
    points: Points = Field(kw_only=False)
    ground: bool = False  # the points are metres on the ground, not pixels
    anchor: Literal["feet", "centre"] = "feet"  # the point of a box that counts

    def name_of(self, direction: str) -> str:
        """What "in" or "out" is called."""
        return direction


class Line(Shape):
    """Facing from its first point to its second, "in" is a crossing from left to right.

    In an image, that is downwards over a line drawn from left to right.
    """

    directions: tuple[Name, Name] | None = None  # what "in" and "out" are called
    distances: dict[str, PositiveFloat] | None = None  # metres to other lines, for speeds

    def name_of(self, direction: str) -> str:
        return self.directions[direction == "out"] if self.directions else direction

    def inward(self) -> Floats:
        """Its middle, and a point just beside that on the way "in"."""
        start, end = np.array(self.points)
        dx, dy = (end - start) * (-0.01 if self.ground else 0.01)
        return np.asarray((start + end) / 2 + [(0, 0), (-dy, dx)])

    @model_validator(mode="after")
    def _has_two_ends(self) -> Self:
        if len(self.points) != 2 or self.points[0] == self.points[1]:
            raise ValueError("it takes two different points")
        if self.directions and self.directions[0] == self.directions[1]:
            raise ValueError("its two directions need different names")
        return self


class Zone(Shape):
    """A polygon."""

    @model_validator(mode="after")
    def _has_an_inside(self) -> Self:
        if len(self.points) < 3 or np.linalg.matrix_rank(np.diff(self.points, axis=0)) < 2:
            raise ValueError("it takes three or more corners that are not in a row")
        return self


class _ZonesFile(Part):
    lines: dict[str, dict[str, Any]] = Field(default_factory=dict)
    zones: dict[str, dict[str, Any]] = Field(default_factory=dict)


def read_shapes(path: PathLike) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    with stored_toml(path) as stored:
        file = _ZonesFile(**without_version(stored, ZONES_VERSION))
        for kind, entries in ((Line, file.lines), (Zone, file.zones)):
            for name, settings in entries.items():
                if name in shapes:
                    raise InputError(f"{name!r} is both a line and a zone.")
                try:
                    shapes[name] = kind(**settings)
                except InputError as error:
                    raise InputError(f"{name!r}: {error}") from None
        if not shapes:
            raise InputError("it has no [lines.NAME] or [zones.NAME] table.")
        check_distances(shapes)
    return shapes


def write_shapes(path: PathLike, shapes: Mapping[str, Shape]) -> None:
    stored: dict[str, Any] = {"version": ZONES_VERSION}
    for name, shape in shapes.items():
        table = stored.setdefault("lines" if isinstance(shape, Line) else "zones", {})
        table[name] = shape.model_dump(exclude_defaults=True)
    write_toml(path, stored)


def check_distances(shapes: Mapping[str, Shape]) -> None:
    lines = {name: shape for name, shape in shapes.items() if isinstance(shape, Line)}
    for name, line in lines.items():
        for other, metres in (line.distances or {}).items():
            if other == name or other not in lines:
                raise InputError(f"{name!r} has a distance to {other!r}, which is no other line.")
            if (lines[other].distances or {}).get(name, metres) != metres:
                raise InputError(f"{name!r} and {other!r} give different distances to each other.")
