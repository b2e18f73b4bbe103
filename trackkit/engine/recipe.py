"""A tracker's settings, without its state, and their TOML form."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, Field, InstanceOf

from trackkit.association.cost import Cost, as_cost
from trackkit.association.matcher import Solver
from trackkit.association.stage import Stage
from trackkit.core.component import Component, Interlude
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.part import Part, describe, rebuild, stored_toml, without_version, write_toml
from trackkit.engine.lifecycle import Lifecycle
from trackkit.motion.model import MotionModel

RECIPE_VERSION = 1
_AS_TUPLE = AfterValidator(tuple)


def _one_group_a_class(groups: Sequence[Sequence[int]]) -> Sequence[Sequence[int]]:
    members = [member for group in groups for member in set(group)]
    if len(set(members)) < len(members):
        raise ValueError("a class can be in only one group")
    return tuple(map(tuple, groups))


ClassGroups = Annotated[Sequence[Sequence[int]], AfterValidator(_one_group_a_class)]


class Recipe(Part):
    """The parts of a tracker. See `Tracker` for what each one means."""

    motion: InstanceOf[MotionModel]
    stages: Annotated[
        Sequence[InstanceOf[Stage] | InstanceOf[Interlude]], Field(min_length=1), _AS_TUPLE
    ]
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)
    components: Annotated[Sequence[InstanceOf[Component]], _AS_TUPLE] = ()
    class_groups: ClassGroups = ()
    solver: Solver = "optimal"
    for_points: "Recipe | None" = None  # takes its place if the first detections are bare points

    @property
    def is_across_cameras(self) -> bool:
        return any(component.across_cameras for component in self.all_components())

    def changed(self, kind: type[Part], **settings: Any) -> Self:
        """A copy with other settings for its parts of this kind, such as `LearntStatus`."""

        def change(part: Any) -> Any:
            return part.replace(**settings) if isinstance(part, kind) else part

        self._check_has(kind, self.motion, self.lifecycle)
        lists = {name: list(map(change, getattr(self, name))) for name in ("components", "stages")}
        return self.replace(motion=change(self.motion), lifecycle=change(self.lifecycle), **lists)

    def without(self, kind: type[Part]) -> Self:
        """A copy without its components or stages of this kind, unless another part needs them."""
        self._check_has(kind)
        rest = self.replace(
            components=[part for part in self.components if not isinstance(part, kind)],
            stages=[step for step in self.stages if not isinstance(step, kind)],
        )
        if any(isinstance(part, kind) for part in rest.all_components()):
            raise InputError(f"Another part of the recipe needs {kind.__name__}.")
        return rest

    def _check_has(self, kind: type[Part], *others: Part) -> None:
        if not any(isinstance(part, kind) for part in (*self.components, *self.stages, *others)):
            raise InputError(f"The recipe lists no such part: {kind.__name__}.")

    def terms(self) -> list[Cost]:
        """Every stage's cost, and every cost inside those."""
        costs = (as_cost(step.cost) for step in self.stages if isinstance(step, Stage))
        return [term for cost in costs for term in cost.walk()]

    def all_components(self) -> list[Component]:
        """The motion model, the listed components, and those that they and the costs need."""
        interludes = [step for step in self.stages if isinstance(step, Interlude)]
        components = [self.motion, *self.components, *interludes]
        for part in [*self.terms(), *components]:
            for needed in cast(Component, part).needs():
                if not any(isinstance(present, type(needed)) for present in components):
                    components.append(needed)
        return components

    def to_dict(self) -> dict[str, Any]:
        settings = {
            name: describe(value) for name, value in self._fields().items() if value is not None
        }
        return {"version": RECIPE_VERSION} | settings

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        import_module("trackkit.parts")  # which defines every part that a file can name
        settings = without_version(stored, RECIPE_VERSION)
        return cls(**{name: rebuild(value) for name, value in settings.items()})

    def save(self, path: PathLike) -> None:
        """Write the recipe as TOML. One that holds a user's own code is refused."""
        stored = self.to_dict()
        self.from_dict(stored)  # never write what cannot be read back
        write_toml(path, stored)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML recipe."""
        with stored_toml(path) as stored:
            return cls.from_dict(stored)
