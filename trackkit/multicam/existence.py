"""Each track's log odds of being real, and what follows from them: births, IDs and reports."""

from math import exp, inf, isnan

from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Ints, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import TrackTable
from trackkit.geometry.gaussian import distance
from trackkit.motion.planar import put_vector, vector_at
from trackkit.multicam import columns as m
from trackkit.multicam.rig import SiteComponent, site


class Existence(SiteComponent):
    """Keeps the track column "existence": the running sum of its detections' support.

    A track is reported while that is positive, it is in the rig's area, and it was seen lately.
    The default lifecycle reads the same rules from the detection columns "birth_threshold" and
    "confirm_threshold". A track is missed once the camera of its last box has had another frame.
    """

    birth_cost: NonNegativeFloat = 0.5  # log odds
    confirm_odds: NonNegativeFloat = 0.0  # that a new track needs for its ID
    start_seconds: NonNegativeFloat = 1.0  # at a run's start, in which any odds above 0 will do
    miss_cost: NonNegativeFloat = 2.5
    max_odds_for: PositiveFloat = 8.0
    max_odds_against: PositiveFloat = 4.0
    independent_seconds: PositiveFloat = 0.25  # a shorter step counts for its share of this
    # Boxes with this much support start a track even if other views contradict them: if it
    # then moves, `Visibility` learns that those views cannot see there.
    sure_box_support: float = 0.5
    moved_metres: PositiveFloat = 1.0  # from its start, for a track to have moved
    coast_seconds: NonNegativeFloat = 0.45  # that a missed track is still reported for
    braking: NonNegativeFloat = 1.5  # the rate, a second, at which its velocity decays

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        _age.call(tracks.data, self.braking, frame.dt)

    def review(self, tracks: TrackTable, frame: Frame) -> None:
        views, found = site(frame).views, frame.detections
        needed = self.confirm_odds * (frame.index >= self.start_seconds * frame.fps)
        _accumulate.call(
            tracks.data,
            found.data,
            views.cameras,
            views.rig.bounds,
            needed,
            self._settings,
            frame.dt,
        )

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        area, max_lost = site(frame).views.rig.bounds, site(frame).max_lost_seconds
        _decide.call(tracks.data, frame.detections.data, area, max_lost, self._settings)


@Direct
@kernel
def _age(tracks: Floats, braking: float, dt: float) -> None:
    """Add `dt` seconds to each track's age, and slow the missed ones down."""
    for track in tracks:
        track[m.AGE] += dt
        for axis in range(2 if track[m.IS_MISSED] else 0):
            track[m.FILTER_VELOCITY + axis] *= exp(-dt * braking)


@inline
def _is_inside(row: Floats, area: Floats) -> bool:
    return bool(area[0] <= row[c.GROUND_X] <= area[2] and area[1] <= row[c.GROUND_Y] <= area[3])


@inline
def _bounded(odds: float, rules: Record) -> float:
    return float(min(max(odds, -rules.max_odds_against), rules.max_odds_for))


@Direct
@kernel
def _accumulate(
    tracks: Floats,
    detections: Floats,
    cameras: Ints,
    area: Floats,
    needed: float,
    settings: Records,
    dt: float,
) -> None:
    """Add this step's support to each track, and set the detections' two thresholds.

    `cameras` are the numbers of those in this step, and `area` is x1, y1, x2, y2 in metres.
    A new track is confirmed by the odds `needed`.
    """
    rules = settings[0]
    share = min(dt / rules.independent_seconds, 1.0)
    for track in tracks:
        if track[c.MATCH] < 0 and not isnan(track[c.GROUND_X]):
            for camera in cameras:
                track[m.IS_MISSED] = track[m.IS_MISSED] > 0 or camera == track[m.LAST_CAMERA]
            support = min(track[m.PREDICTED_SUPPORT], 0.0) - rules.miss_cost * track[m.IS_MISSED]
            track[m.EXISTENCE] = _bounded(track[m.EXISTENCE] + share * support, rules)
    for detection in detections:
        support = detection[m.SUPPORT]
        odds = min(support - rules.birth_cost, rules.max_odds_for)
        if detection[c.MATCH] >= 0:
            odds = _bounded(tracks[int(detection[c.MATCH]), m.EXISTENCE] + share * support, rules)
        is_sure = odds > needed
        may_start = support > 0.0 or detection[m.BOX_SUPPORT] > rules.sure_box_support
        detection[m.NEW_EXISTENCE] = odds
        detection[m.BIRTH_THRESHOLD] = -inf if may_start else inf
        detection[m.CONFIRM_THRESHOLD] = -inf if is_sure and _is_inside(detection, area) else inf


@Direct
@kernel
def _decide(
    tracks: Floats, detections: Floats, area: Floats, max_lost_seconds: float, settings: Records
) -> None:
    """Note where each matched track is, say which are reported, and end the failed new ones."""
    rules = settings[0]
    for track in tracks:
        if track[c.MATCH] >= 0:
            detection, xy = detections[int(track[c.MATCH])], vector_at(track, c.GROUND_X)
            if track[c.HITS] == 1:
                put_vector(track, m.FIRST_XY, xy)
            put_vector(track, m.LAST_XY, xy)
            track[m.EXISTENCE], track[m.IS_MISSED] = detection[m.NEW_EXISTENCE], False
            track[m.LAST_CAMERA] = detection[m.BEST_CAMERA]
            if distance(xy, vector_at(track, m.FIRST_XY)) > rules.moved_metres:
                track[m.HAS_MOVED] = True
        track[m.IS_DOUBTFUL] = track[m.EXISTENCE] <= 0.0
        longest = rules.coast_seconds if track[m.IS_MISSED] else max_lost_seconds
        is_fresh = track[c.MATCH] >= 0 or track[c.UNSEEN_SECONDS] <= longest
        track[c.REPORTED] = is_fresh and _is_inside(track, area) and not track[m.IS_DOUBTFUL]
        if track[c.ID] == 0 and track[m.IS_DOUBTFUL] and track[m.IS_MISSED]:
            track[c.STATUS] = c.ENDED
