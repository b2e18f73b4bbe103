"""The numbers in a recipe that a search may turn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from trackkit.part import Part

AnyPart = TypeVar("AnyPart", bound=Part)
SPREAD = 2.0  # a setting may go this many times lower or higher
_FACTS = {"fov", "stature"}  # they set the metres, which HOTA cannot check
_THRESHOLDS = {"min_score", "below_score"}


@dataclass(frozen=True)
class Knob:
    """Settings of one kind with one value turn together, like a score that two stages share."""

    name: str
    value: float
    low: float
    high: float


def knobs(recipe: Part) -> list[Knob]:
    return list({knob.name: knob for knob in _knobs_in(recipe)}.values())


def turned(part: AnyPart, values: Mapping[str, float]) -> AnyPart:
    """A copy with its knobs set to these values."""

    def visit(setting: str, value: Any) -> Any:
        if isinstance(value, Part):
            return turned(value, values)
        if isinstance(value, tuple):
            return [visit("", item) for item in value]
        knob = _knob(part, setting, value)
        if knob is None or values[knob.name] == value:
            return value
        return float(f"{values[knob.name]:.5g}")

    return part.replace(**{setting: visit(setting, value) for setting, value in part})


def _knobs_in(part: Part) -> Iterator[Knob]:
    for setting, value in part:
        if knob := _knob(part, setting, value):
            yield knob
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Part):
                yield from _knobs_in(item)


def _knob(part: Part, setting: str, value: Any) -> Knob | None:
    if not setting or setting in _FACTS or not isinstance(value, float) or value <= 0:
        return None
    low, high = value / SPREAD, value * SPREAD
    for bound in type(part).model_fields[setting].metadata:
        low = max(low, getattr(bound, "ge", low), 1.001 * getattr(bound, "gt", 0))
        high = min(high, getattr(bound, "le", high), 0.999 * getattr(bound, "lt", 2 * high))
    if value < 1 and setting.endswith(("_score", "max_cost")):
        high = min(high, 0.999)  # past 1, such a threshold passes nothing, or everything
    kind = "score" if setting in _THRESHOLDS else f"{type(part).__name__}.{setting}"
    return Knob(f"{kind}={value}", value, min(low, value), max(high, value))
