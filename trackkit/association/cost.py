"""What a cost is, and how costs combine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, PositiveFloat

from trackkit.association import program
from trackkit.association.program import instruction
from trackkit.association.reach import EVERYWHERE, Reach, widest
from trackkit.core.arrays import Floats, Records
from trackkit.core.columns import Layout
from trackkit.core.component import Component
from trackkit.core.errors import InputError
from trackkit.core.part import Part
from trackkit.core.table import Table

CostFunction = Callable[[Table, Table], ArrayLike]


@dataclass
class Context:
    """What a cost may refer to while it writes its program."""

    layout: Layout
    detection_layout: Layout
    components: Sequence[Component]
    functions: list["Function"] = field(default_factory=list)


class Cost(Part):
    """Scores pairs of a track and a detection; lower is better.

    >>> from trackkit.parts import Cosine, IoU, Mahalanobis
    >>> cost = (IoU() + 0.5 * Cosine()).gated(Mahalanobis(), max_cost=9.49)
    """

    def __add__(self, other: "Cost | CostFunction") -> "Sum":
        return Sum([*_addends(self), *_addends(as_cost(other))])

    def __radd__(self, other: CostFunction) -> "Sum":
        return as_cost(other) + self

    def __mul__(self, weight: float) -> "Weighted":
        return Weighted(self, weight=weight)

    __rmul__ = __mul__

    def gated(self, by: "Cost | CostFunction", *, max_cost: float) -> "Gate":
        """This cost, but forbidding the pairs for which `by` exceeds `max_cost`."""
        return Gate(self, by=as_cost(by), max_cost=max_cost)

    def instructions(self, context: Context) -> Iterator[Records]:
        raise InputError(f"{type(self).__name__} is not a usable cost; pass a function instead.")

    def lowest(self) -> float:
        """A bound that the cost never goes below."""
        return 0.0

    def reach(self, limit: float) -> Reach:
        """Outside this, the cost is above `limit`."""
        return EVERYWHERE

    def needs(self) -> Iterator[Component]:
        """Components that keep the columns it reads."""
        yield from ()

    def walk(self) -> Iterator["Cost"]:
        """This cost and every cost inside it."""
        yield self
        for value in self._fields().values():
            for part in value if isinstance(value, tuple) else [value]:
                if isinstance(part, Cost):
                    yield from part.walk()


def as_cost(value: Any) -> Cost:
    if isinstance(value, Cost):
        return value
    if isinstance(value, type) or not callable(value):
        raise InputError(f"A cost is a part such as IoU(), or a function; not {value!r}.")
    return Function(value)


AnyCost = Annotated[InstanceOf[Cost], BeforeValidator(as_cost)]
SomeCosts = Annotated[Sequence[AnyCost], Field(min_length=1), AfterValidator(tuple)]


class Function(Cost):
    """A user's `function(tracks, detections)`, returning a len(tracks) x len(detections) matrix.

    A plain function works wherever a cost does. Wrap it yourself to weigh it: `0.5 * Function(f)`.
    """

    function: CostFunction = Field(kw_only=False)

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.FUNCTION, column=len(context.functions))
        context.functions.append(self)

    def lowest(self) -> float:
        return -inf

    def matrix(self, tracks: Table, detections: Table) -> Floats:
        matrix = np.asarray(self.function(tracks, detections), np.float64)
        wanted = len(tracks.data), len(detections.data)
        if matrix.shape != wanted:
            name = getattr(self.function, "__name__", "A cost function")
            raise InputError(
                f"{name} returned the shape {matrix.shape}, not tracks x detections = {wanted}."
            )
        return matrix


class Weighted(Cost):
    """`weight * cost`."""

    cost: AnyCost = Field(kw_only=False)
    weight: PositiveFloat

    def instructions(self, context: Context) -> Iterator[Records]:
        yield from self.cost.instructions(context)
        yield instruction(program.SCALE, value=self.weight)

    def lowest(self) -> float:
        return self.weight * self.cost.lowest()

    def reach(self, limit: float) -> Reach:
        return self.cost.reach(limit / self.weight)


class Sum(Cost):
    """`a + b`."""

    costs: SomeCosts = Field(kw_only=False)

    def instructions(self, context: Context) -> Iterator[Records]:
        return _fold(self.costs, program.ADD, context)

    def lowest(self) -> float:
        return sum(min(cost.lowest(), 0.0) for cost in self.costs)

    def reach(self, limit: float) -> Reach:
        floors = [min(cost.lowest(), 0.0) for cost in self.costs]
        others = [sum(floors[:k] + floors[k + 1 :]) for k in range(len(floors))]
        return min(cost.reach(limit - rest) for cost, rest in zip(self.costs, others, strict=True))


class Minimum(Cost):
    """The lowest of several costs: `Minimum([a, b])`."""

    costs: SomeCosts = Field(kw_only=False)

    def instructions(self, context: Context) -> Iterator[Records]:
        return _fold(self.costs, program.MINIMUM, context)

    def lowest(self) -> float:
        return min(cost.lowest() for cost in self.costs)

    def reach(self, limit: float) -> Reach:
        return widest(cost.reach(limit) for cost in self.costs)


class Gate(Cost):
    """`cost.gated(by, max_cost=...)`."""

    cost: AnyCost = Field(kw_only=False)
    by: AnyCost
    max_cost: float

    def instructions(self, context: Context) -> Iterator[Records]:
        yield from self.cost.instructions(context)
        yield from self.by.instructions(context)
        yield instruction(program.GATE, value=self.max_cost)

    def lowest(self) -> float:
        return self.cost.lowest()

    def reach(self, limit: float) -> Reach:
        return min(self.cost.reach(limit), self.by.reach(self.max_cost))


def _addends(cost: Cost) -> Sequence[Cost]:
    return cost.costs if isinstance(cost, Sum) else [cost]


def _fold(costs: Sequence[Cost], op: int, context: Context) -> Iterator[Records]:
    yield from costs[0].instructions(context)
    for cost in costs[1:]:
        yield from cost.instructions(context)
        yield instruction(op)
