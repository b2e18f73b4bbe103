"""Stages, prepared for one tracker's columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from math import inf, nan
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from trackkit.appearance.memory import GALLERY
from trackkit.association import matching
from trackkit.association.cost import Context, Function, as_cost
from trackkit.association.program import TOLERANCE, finished
from trackkit.association.solver import greedy_sparse
from trackkit.association.stage import Stage, locate
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Records
from trackkit.core.columns import Layout
from trackkit.core.component import Component, Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import record, stack_records
from trackkit.core.table import Table
from trackkit.motion.kalman import BOX_FILTER, GROUND_FILTER

Solver = Literal["optimal", "greedy"] | Callable[[Floats, float], tuple[ArrayLike, ArrayLike]]

_STATUSES = {
    "all": (c.TENTATIVE, c.ACTIVE, c.LOST),
    "confirmed": (c.ACTIVE, c.LOST),
    "recent": (c.TENTATIVE, c.ACTIVE),
    "new": (c.TENTATIVE, c.ACTIVE),
    "tentative": (c.TENTATIVE,),
    "active": (c.ACTIVE,),
    "lost": (c.LOST,),
}
_NO_EMBEDDINGS, _NO_MATRICES = np.empty((1, 0)), np.empty((1, 1, 0))


def matchers(
    stages: Sequence[Stage],
    track_layout: Layout,
    detection_layout: Layout,
    components: Sequence[Component],
    solver: Solver = "optimal",
) -> Iterator["Matcher"]:
    """Neighbouring stages that need no Python share one matcher, and so one kernel call."""

    def is_compiled(stage: Stage) -> bool:
        has_function = any(isinstance(part, Function) for part in as_cost(stage.cost).walk())
        return solver == "optimal" and not (stage.cascade or has_function)

    stages = [stage for stage in stages if GALLERY in track_layout or not stage.needs_embeddings]
    for compiled, run in groupby(stages, is_compiled):
        for group in [list(run)] if compiled else [[stage] for stage in run]:
            context = Context(track_layout, detection_layout, components)
            if compiled:
                yield Matcher(group, context, solver)
            else:
                yield _PythonMatcher(group, context, solver)


class Matcher:
    """Runs stages in one kernel call."""

    def __init__(self, stages: Sequence[Stage], context: Context, solver: Solver) -> None:
        program: list[Records] = []
        settings = []
        for stage in stages:
            first = len(program)
            program += finished(list(as_cost(stage.cost).instructions(context)))
            steps = range(first, len(program))
            settings.append(_settings(stage, steps, context.layout, context.detection_layout))
        self._program, self._settings = stack_records(program), stack_records(settings)
        self._stage, self._solver, self._functions = stages[0], solver, context.functions

    def match(self, tracks: Table, frame: Frame) -> None:
        """Write the matches into the "match" column of both tables."""
        self._call(tracks, frame.detections, _NO_MATRICES, True)

    def _call(
        self, tracks: Table, detections: Table, given: Floats, solve: bool
    ) -> tuple[Ints, Ints, Floats] | None:
        embeddings = detections._embeddings
        embeddings = _NO_EMBEDDINGS if embeddings is None else embeddings
        try:
            return matching.match.call(
                tracks.data,
                detections.data,
                embeddings,
                given,
                self._program,
                self._settings,
                solve,
            )
        except matching.TooManyPairsError:
            raise InputError(
                f"More than {matching.MAX_PAIRS:,} pairs of a track and a detection are within "
                "one stage's max_cost. Remove duplicate boxes, or gate the cost by distance."
            ) from None


class _PythonMatcher(Matcher):
    """Runs one stage that has a cascade, a user's cost or another solver."""

    def match(self, tracks: Table, frame: Frame) -> None:
        detections = frame.detections
        if not self._stage.cascade:
            self._round(tracks, detections)
            return
        for misses in sorted(set(tracks.data[:, c.MISSES].tolist())):
            self._settings["misses"] = misses
            self._round(tracks, detections)

    def _round(self, tracks: Table, detections: Table) -> None:
        if self._solver == "optimal" and not self._functions:
            self._call(tracks, detections, _NO_MATRICES, True)
            return
        size = max(len(tracks.data), len(detections.data))
        indices = np.empty((matching.DETECTION_ROWS + 1, size), np.int64)
        shape = matching.select(tracks.data, detections.data, self._settings, 0, indices)
        if 0 in shape:
            return
        track_rows = indices[matching.TRACK_ROWS, : shape[0]]
        detection_rows = indices[matching.DETECTION_ROWS, : shape[1]]
        given = np.empty((*shape, len(self._functions)))
        for k, function in enumerate(self._functions):
            chosen = tracks.take(track_rows), detections.take(detection_rows)
            given[:, :, k] = function.matrix(*chosen)
        edges = self._call(tracks, detections, given, self._solver == "optimal")
        if edges is not None:
            i, j = self._solve(*edges, shape)
            tracks.data[track_rows[i], c.MATCH] = detection_rows[j]
            detections.data[detection_rows[j], c.MATCH] = track_rows[i]

    def _solve(
        self, starts: Ints, columns: Ints, costs: Floats, shape: tuple[int, int]
    ) -> tuple[Ints, Ints]:
        rows = np.repeat(np.arange(shape[0]), np.diff(starts))
        if isinstance(self._solver, str):
            return greedy_sparse(rows, columns, costs)
        matrix = np.full(shape, inf)
        matrix[rows, columns] = costs + self._settings["limit"]
        allowed = np.isfinite(matrix)
        i, j = (np.asarray(side, np.int64) for side in self._solver(matrix, self._stage.max_cost))
        if len(np.unique(i)) < len(i) or len(np.unique(j)) < len(j):
            raise InputError("The solver used a row or a column twice.")
        return i[allowed[i, j]], j[allowed[i, j]]


def _settings(stage: Stage, steps: range, tracks: Layout, detections: Layout) -> Records:
    reach = as_cost(stage.cost).reach(stage.max_cost)
    kalman = GROUND_FILTER if reach.column == c.GROUND_X else BOX_FILTER
    low = locate(-inf if stage.min_score is None else stage.min_score, detections)
    high = locate(nan if stage.below_score is None else stage.below_score, detections)
    return record(
        first=steps.start,
        last=steps.stop,
        limit=stage.max_cost + TOLERANCE,
        statuses=sum(1 << status for status in _STATUSES[stage.tracks]),
        max_hits=1.0 if stage.tracks == "new" else inf,
        across_classes=stage.across_classes,
        misses=matching.ANY_MISSES,
        min_score=low[0],
        min_score_column=low[1],
        below_score=high[0],
        below_score_column=high[1],
        filter_column=tracks[kalman].start if reach.sigmas else 0,
        **asdict(reach)
        | {
            "column": tracks[reach.region].start if reach.region else reach.column,
            "region": bool(reach.region),
        },
    )
