"""A stage: which tracks meet which detections, at what cost, up to what limit."""

from math import nan
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from trackkit.association.cost import AnyCost, Cost, CostFunction
from trackkit.association.matching import NO_COLUMN
from trackkit.core.columns import Layout
from trackkit.core.errors import unknown_name
from trackkit.core.part import Part

Threshold = float | str  # a number, or the name of a detection column that holds one for each


class Stage(Part):
    """Matches what the stages before it left over.

    Tracks are "tentative" until confirmed, then "active" or, once missed, "lost". "confirmed"
    means active or lost, "recent" tentative or active, and "new" born in the last frame.
    """

    if TYPE_CHECKING:
        cost: Cost | CostFunction = Field(kw_only=False)
    else:
        cost: AnyCost
    max_cost: float  # also the price of leaving a pair unmatched
    tracks: Literal["all", "confirmed", "recent", "new", "tentative", "active", "lost"] = "all"
    min_score: Threshold | None = None
    below_score: Threshold | None = None
    needs_embeddings: bool = False  # it is left out until the tracker has seen some
    across_classes: bool = False  # pairs of different class groups are left to the cost
    cascade: bool = False  # tracks choose in rounds, the most recently seen first


def locate(threshold: Threshold, layout: Layout) -> tuple[float, int]:
    """A threshold as `matching.passes` takes it."""
    if not isinstance(threshold, str):
        return threshold, NO_COLUMN
    if threshold not in layout:
        raise unknown_name("detection column", threshold, layout)
    return nan, layout[threshold].start
