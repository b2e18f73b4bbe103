"""A cost that a network gives: the log odds against a detection continuing a track."""

from collections.abc import Iterator
from functools import cached_property
from math import inf
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from trackkit.association import listing, program
from trackkit.association.cost import Context, Cost
from trackkit.association.program import instruction
from trackkit.association.reach import Reach
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, allocating_kernel, helper, inline
from trackkit.core.table import Shapes, TrackTable
from trackkit.learnt import candidates as near
from trackkit.learnt import columns as s
from trackkit.learnt.features import PAIR_FEATURES, pair_features
from trackkit.learnt.network import SHIPPED, Layers, Singles, decode, forward
from trackkit.learnt.statistics import Statistics
from trackkit.learnt.votes import CLASS_VOTES, ClassVotes
from trackkit.motion.kalman import BOX_FILTER

REGION, LISTED_COSTS = "_candidate_region", "_pair_costs"  # the tracks' and the detections' lists
SETTLED_ODDS = 8.0  # log odds of a pair without a rival
LONE_MISSES, LONE_SCORE = 2, 0.85
LEAST_ODDS = -8.0  # of a detection's BEST_FIT and BEST_CLAIM


class LearntCost(Cost):
    """Minus the log odds that a detection continues a track, against leaving both unmatched.

    So `max_cost=0` takes the likeliest matching. `PairNetwork` holds the weights and settings.
    """

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(
            program.LISTED,
            column=context.layout[REGION].start,
            sight=context.detection_layout[LISTED_COSTS].start,
            count=listing.LISTED,
            value=inf,
        )

    def lowest(self) -> float:
        return -inf

    def reach(self, limit: float) -> Reach:
        return Reach(whole_boxes=False, margin=0.5, region=REGION)

    def needs(self) -> Iterator[Component]:
        yield from (Statistics(), ClassVotes(), PairNetwork())


class PairNetwork(Component):
    """Scores the pairs that `LearntCost` reads. It is added by itself; list it to change it."""

    uses_images = False

    weights: str = Field(default=SHIPPED, kw_only=False, repr=False)
    min_score: float = 0.1  # fainter detections continue no track
    far_score: float = 0.4  # and those under this, only one that they overlap well
    sigmas: NonNegativeFloat = 4.0  # of the prediction: how far to look for candidates
    reach: PositiveFloat = 1.5  # box sizes, beyond those
    first_reach: PositiveFloat = 7.0  # the same for a track whose speed is not yet known
    relabel_seconds: NonNegativeFloat = 0.5  # a track lost for longer takes no new class
    lone_odds: float = 1.0  # the least for a sure detection and a recent track, each alone
    settled_iou: float = Field(default=0.65, gt=0, le=1)  # a pair needs no network from this IoU,
    settled_lead: PositiveFloat = 0.45  # if every rival's is lower by this much

    @model_validator(mode="after")
    def _has_sound_weights(self) -> Self:
        decode(self.weights, "cost", PAIR_FEATURES, 1)
        return self

    @cached_property
    def layers(self) -> Layers:
        return decode(self.weights, "cost", PAIR_FEATURES, 1)

    def columns(self) -> Shapes:
        return {REGION: listing.TRACK_SHAPE}

    def detection_columns(self) -> Shapes:
        return {LISTED_COSTS: listing.DETECTION_SHAPE}

    def needs(self) -> Iterator[Component]:
        yield from (Statistics(), ClassVotes())

    def compare(self, tracks: TrackTable, frame: Frame) -> None:
        self._score(tracks, frame, False)

    def _score(self, tracks: TrackTable, frame: Frame, keep: bool) -> tuple[Ints, Singles] | None:
        ours, theirs, name = tracks.layout, frame.detections.layout, c.ROTATED_OVERLAPS
        return _score_pairs.call(
            tracks.data,
            frame.detections.data,
            (
                ours[BOX_FILTER][0],
                ours[s.STATISTICS][0],
                ours[CLASS_VOTES][0],
                theirs[s.STATISTICS][0],
            ),
            (ours[REGION][0], theirs[LISTED_COSTS][0]),
            (ours[name][0], theirs[name][0]) if name in theirs else (0, 0),
            tracks.memory[s.CLASS_STATISTICS],
            tracks.memory[s.VIEW_MEMORY],
            self.layers,
            self._settings,
            frame.dt,
            keep,
        )


@inline
def _list(track: Floats, detection: Floats, own: int, lists: tuple[int, int], odds: float) -> None:
    listing.put(track, detection, lists, -odds)
    odds = min(odds, SETTLED_ODDS)
    detection[own + s.BEST_FIT] = max(detection[own + s.BEST_FIT], odds)
    if track[c.STATUS] == c.LOST:
        detection[own + s.BEST_CLAIM] = max(detection[own + s.BEST_CLAIM], odds)


@helper
def _clear(tracks: Floats, detections: Floats, own: int, lists: tuple[int, int]) -> None:
    listing.clear(tracks, detections, lists)
    for detection in detections:
        detection[own + s.BEST_FIT] = detection[own + s.BEST_CLAIM] = LEAST_ODDS


@helper
def _describe(
    tables: tuple[Floats, Floats],
    columns: near.Columns,
    memory: tuple[Floats, Floats],
    candidates: Floats,
    rivalries: tuple[Floats, Floats],
    pairs: Ints,
    features: Singles,
    dt: float,
) -> None:
    """Fill `features`, and replace each pair's rank by its detection's row."""
    for k in range(len(features)):
        i, candidate = pairs[k, 0], candidates[pairs[k, 0], pairs[k, 1]]
        j = pairs[k, 1] = int(candidate[near.ROW])
        track, detection, rivals = tables[0][i], tables[1][j], (rivalries[0][i], rivalries[1][j])
        pair_features(
            features[k], track, detection, columns, memory[0], memory[1], candidate, rivals, dt
        )


@helper
def _list_all(
    tables: tuple[Floats, Floats],
    own: int,
    lists: tuple[int, int],
    rules: Record,
    candidates: Floats,
    rivalries: tuple[Floats, Floats],
    pairs: Ints,
    odds: Singles,
) -> None:
    tracks, detections = tables
    for i in range(len(tracks)):
        if rivalries[0][i, near.IS_SETTLED]:
            _list(tracks[i], detections[int(candidates[i, 0, near.ROW])], own, lists, SETTLED_ODDS)
    for k in range(len(odds)):
        i, j = pairs[k, 0], pairs[k, 1]
        is_lone = rivalries[0][i, near.COUNT] == rivalries[1][j, near.COUNT] == 1
        is_lone &= tracks[i, c.ID] > 0 and tracks[i, c.MISSES] <= LONE_MISSES
        is_lone &= detections[j, c.CONFIDENCE] >= LONE_SCORE
        least = rules.lone_odds if is_lone else -inf
        _list(tracks[i], detections[j], own, lists, max(float(odds[k, 0]), least))


@Direct
@allocating_kernel
def _score_pairs(
    tracks: Floats,
    detections: Floats,
    columns: near.Columns,
    lists: tuple[int, int],
    rotated: tuple[int, int],
    table: Floats,
    view: Floats,
    layers: Layers,
    settings: Records,
    dt: float,
    keep: bool,
) -> tuple[Ints, Singles] | None:
    """List the likely pairs' costs, at the tracks' and the detections' columns `lists`.

    `rotated` are those that list rotated boxes' overlaps, or zeros.
    With `keep`, returns the (N, 2) rows of the pairs that the network scored, and their features.
    """
    for i in range(len(tracks)):
        if tracks[i, c.MATCH] >= 0:  # an interlude has let the matches stand
            return None
    tables, rules, count = (tracks, detections), settings[0], len(detections)
    _clear(tracks, detections, columns[3], lists)
    candidates = np.empty((len(tracks), near.MAX_CANDIDATES, near.CANDIDATE_WIDTH))
    rivalries = np.empty((len(tracks), near.RIVALRY_WIDTH)), np.empty((count, near.RIVALRY_WIDTH))
    work = np.empty((2, count + 1, 4)), np.empty((4, count + 2), np.int64)
    near.gather(tables, columns, rules, dt, candidates, rivalries, work, rotated)
    pairs = np.empty((len(tracks) * near.MAX_CANDIDATES + 1, 2), np.int64)
    count = near.select(tables, rules, candidates, rivalries, pairs)
    features = np.empty((count, PAIR_FEATURES), np.float32)
    _describe(tables, columns, (table, view), candidates, rivalries, pairs, features, dt)
    odds = forward(features, layers)
    _list_all(tables, columns[3], lists, rules, candidates, rivalries, pairs, odds)
    return (pairs[:count], features) if keep else None
