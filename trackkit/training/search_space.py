"""The numbers in a recipe that a search may change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from trackkit.core.part import Part

AnyPart = TypeVar("AnyPart", bound=Part)
SPREAD = 2.0  # a setting may go this many times lower or higher
_FACTS = {"fov", "stature"}  # they set the metres, which HOTA cannot check
_THRESHOLDS = {"min_score", "below_score"}


@dataclass(frozen=True)
class Parameter:
    """Settings of one kind with one value change together, like a score that two stages share."""

    name: str
    value: float
    low: float
    high: float


def search_space(recipe: Part) -> list[Parameter]:
    return list({parameter.name: parameter for parameter in _parameters_in(recipe)}.values())


def with_values(part: AnyPart, values: Mapping[str, float]) -> AnyPart:
    """A copy with its parameters set to these values."""

    def visit(setting: str, value: Any) -> Any:
        if isinstance(value, Part):
            return with_values(value, values)
        if isinstance(value, tuple):
            return [visit("", item) for item in value]
        parameter = _parameter(part, setting, value)
        if parameter is None or values[parameter.name] == value:
            return value
        return float(f"{values[parameter.name]:.5g}")

    return part.replace(**{setting: visit(setting, value) for setting, value in part})


def _parameters_in(part: Part) -> Iterator[Parameter]:
    for setting, value in part:
        if parameter := _parameter(part, setting, value):
            yield parameter
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Part):
                yield from _parameters_in(item)


def _parameter(part: Part, setting: str, value: Any) -> Parameter | None:
    if not setting or setting in _FACTS or not isinstance(value, float) or value <= 0:
        return None
    low, high = value / SPREAD, value * SPREAD
    for bound in type(part).model_fields[setting].metadata:
        low = max(low, getattr(bound, "ge", low), 1.001 * getattr(bound, "gt", 0))
        high = min(high, getattr(bound, "le", high), 0.999 * getattr(bound, "lt", 2 * high))
    if value < 1 and setting.endswith(("_score", "max_cost")):
        high = min(high, 0.999)  # past 1, such a threshold passes nothing, or everything
    kind = "score" if setting in _THRESHOLDS else f"{type(part).__name__}.{setting}"
    return Parameter(f"{kind}={value}", value, min(low, value), max(high, value))
