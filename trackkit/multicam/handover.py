"""Re-identification: a new track takes the ID of a lost one that it could be."""

from math import inf, isnan, log, nan, sqrt

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, allocating_kernel, helper, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.boxes import box_around, put_box
from trackkit.geometry.gaussian import distance
from trackkit.motion import planar
from trackkit.motion.planar import put_vector, vector_at
from trackkit.multicam import columns as m
from trackkit.multicam import gallery as g
from trackkit.multicam.neighbours import near, paired
from trackkit.multicam.rig import SiteComponent, site


class Handover(SiteComponent):
    """Keeps a lost track past the lifecycle's limit, without a position, for a new one to claim.

    For d metres and t seconds from one's end to the other's start, the cost in log odds is
    `return_cost + appearance + distance_cost * log(1 + d) - near_reward / (1 + d^2 + (t / T)^2)`,
    with T `near_seconds`. Pairs under 0 that could be travelled are matched.
    """

    max_seconds: NonNegativeFloat = 30.0  # without embeddings, twice the lifecycle's limit
    max_speed: PositiveFloat = 2.5  # metres a second
    slack: NonNegativeFloat = 1.0  # metres beyond that
    new_seconds: NonNegativeFloat = 3.0  # that a track counts as new for
    missed_seconds: NonNegativeFloat = 0.45  # after which a missed track can be claimed
    overlap_seconds: NonNegativeFloat = 0.5  # that the two may have been seen at once
    return_cost: float = 1.5
    near_reward: NonNegativeFloat = 4.2
    near_seconds: PositiveFloat = 2.0
    distance_cost: NonNegativeFloat = 0.1

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        _forget_positions.call(tracks.data, site(frame).max_lost_seconds - frame.pause)

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        tracks.last_id = _hand_over.call(
            tracks.data,
            g.gallery_of(tracks),
            tracks.memory.get(g.ODDS_LINES, g.NO_LINES),
            self._settings,
            site(frame).max_lost_seconds,
            site(frame).last_id,
            tracks.last_id,
        )


@Direct
@kernel
def _forget_positions(tracks: Floats, max_seconds: float) -> None:
    """A track that was unseen for longer gets a position of NaN, which no stage matches."""
    for track in tracks:
        if track[c.UNSEEN_SECONDS] > max_seconds:
            put_vector(track, c.GROUND_X, (nan, nan))
            put_vector(track, m.FILTER + planar.POSITION, (nan, nan))


@helper
def _cost(
    new: Floats, old: Floats, gallery: g.Gallery, lines: Floats, rules: Record, longest: float
) -> float:
    seconds = old[c.UNSEEN_SECONDS] - new[m.AGE]
    metres = distance(vector_at(old, m.LAST_XY), vector_at(new, m.FIRST_XY))
    is_in_time = -rules.overlap_seconds <= seconds <= longest
    is_in_reach = metres <= rules.slack + rules.max_speed * max(seconds, 0.0)
    if not (is_in_time and is_in_reach and new[c.GROUP] == old[c.GROUP]):
        return inf
    odds, views = 0.0, 1e-9
    for k in range(g.slot_count(gallery)):
        slot = g.slot_of(new, gallery, k)
        if slot[g.WEIGHT] > 0.0:
            odds += g.odds_against(old, gallery, slot[g.VECTOR :], slot[g.OWNER], lines)
            views += 1
    nearness = rules.near_reward / (1.0 + metres**2 + (seconds / rules.near_seconds) ** 2)
    travel = rules.distance_cost * log(1.0 + metres)
    return float(rules.return_cost + odds / sqrt(views) + travel - nearness)


@helper
def _can_be_claimed(track: Floats, rules: Record) -> bool:
    has_faded = track[m.IS_DOUBTFUL] or track[c.UNSEEN_SECONDS] > rules.missed_seconds
    is_gone = isnan(track[c.GROUND_X]) or (track[m.IS_MISSED] > 0 and has_faded)
    return bool(track[c.ID] > 0 and track[c.STATUS] == c.LOST and is_gone)


@helper
def _inherit(new: Floats, old: Floats, gallery: g.Gallery, rules: Record) -> None:
    for k in range(g.slot_count(gallery)):
        slot = g.slot_of(old, gallery, k)
        if slot[g.WEIGHT] > 0.0:
            g.remember(new, gallery, slot[g.VECTOR :], slot[g.OWNER], slot[g.WEIGHT], inf)
    new[c.ID], old[c.ID] = old[c.ID], new[c.ID]
    new[c.STATUS], old[c.STATUS] = c.ACTIVE, c.ENDED
    new[m.AGE] += old[m.AGE] + rules.new_seconds


@Direct
@allocating_kernel
def _hand_over(
    tracks: Floats,
    gallery: g.Gallery,
    lines: Floats,
    settings: Records,
    max_lost_seconds: float,
    earlier_id: int,
    last_id: int,
) -> int:
    """Match new tracks with lost ones. IDs above `earlier_id` date from this step, and one that
    is given up at once is used again. Returns the last ID."""
    rules = settings[0]
    kept_seconds = max(rules.max_seconds if g.slot_count(gallery) else 0.0, 2 * max_lost_seconds)
    ours, theirs = np.empty((len(tracks), 4)), np.empty((len(tracks), 4))
    for i in range(len(tracks)):
        track = tracks[i]
        is_new = track[m.AGE] <= rules.new_seconds and not track[m.IS_DOUBTFUL]
        start = box_around(vector_at(track, m.FIRST_XY), (0.0, 0.0))
        put_box(ours[i], 0, start if is_new and track[c.MATCH] >= 0 else m.NOWHERE)
        span = 2 * (rules.slack + rules.max_speed * track[c.UNSEEN_SECONDS])
        reach = box_around(vector_at(track, m.LAST_XY), (span, span))
        put_box(theirs[i], 0, reach if _can_be_claimed(track, rules) else m.NOWHERE)
    starts, others = near(ours, theirs)
    costs, longest = np.empty(len(others)), max(rules.max_seconds, max_lost_seconds)
    for i in range(len(tracks)):
        for edge in range(starts[i], starts[i + 1]):
            costs[edge] = _cost(tracks[i], tracks[others[edge]], gallery, lines, rules, longest)
    chosen = paired(starts, others, costs, len(tracks))
    for i in range(len(tracks)):
        if chosen[i] != NOBODY:
            old = tracks[chosen[i]]
            _inherit(tracks[i], old, gallery, rules)
            if old[c.ID] > earlier_id:
                for track in tracks:
                    track[c.ID] = old[c.ID] if track[c.ID] == last_id else track[c.ID]
                old[c.ID], last_id = 0, last_id - 1
    for track in tracks:
        track[c.EXTRA_SECONDS] = kept_seconds - max_lost_seconds if track[c.ID] > 0 else 0.0
    return last_id
