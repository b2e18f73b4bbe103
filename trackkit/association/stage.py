"""A stage: which tracks meet which detections, at what cost, up to what limit."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from math import inf, nan
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from trackkit import columns as c
from trackkit.arrays import Floats, Ints
from trackkit.association import matching
from trackkit.association.cost import AnyCost, Context, Cost, CostFunction, as_cost
from trackkit.association.program import TOLERANCE
from trackkit.association.solver import greedy_sparse
from trackkit.columns import Layout
from trackkit.component import Component
from trackkit.errors import InputError, unknown_name
from trackkit.jit import record
from trackkit.motion.kalman import BOX_FILTER, GROUND_FILTER
from trackkit.part import Part
from trackkit.table import Table

Threshold = float | str  # a number, or the name of a detection column that holds one for each
Solver = Literal["optimal", "greedy"] | Callable[[Floats, float], tuple[ArrayLike, ArrayLike]]

_STATUSES = {
    "all": (c.TENTATIVE, c.ACTIVE, c.LOST),
    "confirmed": (c.ACTIVE, c.LOST),
    "recent": (c.TENTATIVE, c.ACTIVE),
    "tentative": (c.TENTATIVE,),
    "active": (c.ACTIVE,),
    "lost": (c.LOST,),
}
_NO_EMBEDDINGS, _NO_MATRICES = np.empty((1, 0)), np.empty((1, 1, 0))


class Stage(Part):
    """Matches what the stages before it left over.

    Tracks are "tentative" until confirmed, then "active" or, once missed, "lost". "confirmed"
    means active or lost, and "recent" means tentative or active.
    """

    if TYPE_CHECKING:
        cost: Cost | CostFunction = Field(kw_only=False)
    else:
        cost: AnyCost
    max_cost: float  # also the price of leaving a pair unmatched
    tracks: Literal["all", "confirmed", "recent", "tentative", "active", "lost"] = "all"
    min_score: Threshold | None = None
    below_score: Threshold | None = None
    cascade: bool = False  # tracks choose in rounds, the most recently seen first


def locate(threshold: Threshold, layout: Layout) -> tuple[float, int]:
    """A threshold as `matching.passes` takes it."""
    if not isinstance(threshold, str):
        return threshold, matching.NO_COLUMN
    if threshold not in layout:
        raise unknown_name("detection column", threshold, layout)
    return nan, layout[threshold].start


class Matcher:
    """A stage, prepared for one tracker's columns."""

    def __init__(
        self,
        stage: Stage,
        track_layout: Layout,
        detection_layout: Layout,
        components: Sequence[Component],
        solver: Solver = "optimal",
    ) -> None:
        cost, context = as_cost(stage.cost), Context(track_layout, components)
        self._stage, self._solver = stage, solver
        self._program = np.concatenate(list(cost.instructions(context)))
        self._functions = context.functions
        self._compiled = solver == "optimal" and not self._functions

        reach = cost.reach(stage.max_cost)
        kalman = GROUND_FILTER if reach.column == c.GROUND_X else BOX_FILTER
        low = locate(-inf if stage.min_score is None else stage.min_score, detection_layout)
        high = locate(nan if stage.below_score is None else stage.below_score, detection_layout)
        self._settings = record(
            limit=stage.max_cost + TOLERANCE,
            statuses=sum(1 << status for status in _STATUSES[stage.tracks]),
            misses=matching.ANY_MISSES,
            min_score=low[0],
            min_score_column=low[1],
            below_score=high[0],
            below_score_column=high[1],
            filter_column=track_layout[kalman].start if reach.sigmas else 0,
            **asdict(reach),
        )
        self.match = self._match_in_cascade if stage.cascade else self._match

    def _match_in_cascade(self, tracks: Table, detections: Table) -> None:
        for misses in sorted(set(tracks.data[:, c.MISSES].tolist())):
            self._settings["misses"] = misses
            self._match(tracks, detections)

    def _match(self, tracks: Table, detections: Table) -> None:
        embeddings = _NO_EMBEDDINGS if detections.embeddings is None else detections.embeddings
        try:
            if self._compiled:
                matching.match(
                    tracks.data,
                    detections.data,
                    embeddings,
                    _NO_MATRICES,
                    self._settings,
                    self._program,
                )
            else:
                self._match_through_python(tracks, detections, embeddings)
        except matching.TooManyPairsError:
            raise InputError(
                f"More than {matching.MAX_PAIRS:,} pairs of a track and a detection are within "
                "one stage's max_cost. Remove duplicate boxes, or gate the cost by distance."
            ) from None

    def _match_through_python(self, tracks: Table, detections: Table, embeddings: Floats) -> None:
        rows = np.empty((2, max(len(tracks.data), len(detections.data))), np.int64)
        counts = matching.select(tracks.data, detections.data, self._settings, rows)
        if 0 in counts:
            return
        track_rows, detection_rows = rows[0, : counts[0]], rows[1, : counts[1]]
        given = np.empty((*counts, len(self._functions)))
        for k, function in enumerate(self._functions):
            given[:, :, k] = function.matrix(
                tracks.take(track_rows), detections.take(detection_rows)
            )
        inputs = tracks.data, detections.data, embeddings, given
        if self._solver == "optimal":
            matching.match(*inputs, self._settings, self._program)
            return
        edges = matching.score_pairs(
            inputs, track_rows, detection_rows, self._settings, self._program
        )
        i, j = self._solve(edges, counts)
        tracks.data[track_rows[i], c.MATCH] = detection_rows[j]
        detections.data[detection_rows[j], c.MATCH] = track_rows[i]

    def _solve(self, edges: matching.Edges, shape: tuple[int, int]) -> tuple[Ints, Ints]:
        starts, columns, costs = edges
        rows = np.repeat(np.arange(shape[0]), np.diff(starts))
        columns, costs = columns[: len(rows)], costs[: len(rows)]
        if isinstance(self._solver, str):
            return greedy_sparse(rows, columns, costs)
        matrix = np.full(shape, inf)
        matrix[rows, columns] = costs + self._settings["limit"]
        allowed = np.isfinite(matrix)
        i, j = (np.asarray(side, np.int64) for side in self._solver(matrix, self._stage.max_cost))
        if len(np.unique(i)) < len(i) or len(np.unique(j)) < len(j):
            raise InputError("The solver used a row or a column twice.")
        return i[allowed[i, j]], j[allowed[i, j]]
