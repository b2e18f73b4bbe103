"""When a track is born, confirmed, reported and dropped."""

from functools import cached_property
from math import inf, isnan
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from trackkit.association.matching import NO_COLUMN, passes
from trackkit.association.stage import Threshold
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Frame
from trackkit.core.jit import Direct, inline, kernel, record
from trackkit.core.part import Part
from trackkit.core.table import TrackTable

CLOCK_SLACK = 1e-4  # seconds; timestamps are often rounded
LEAST_EVIDENCE = -0.5


class Evidence(Part):
    """A track's running sum of how far its detections' scores exceed `neutral_score`.

    It is confirmed at `enough`, so a sure box needs one frame and a faint one many, and it is
    not reported while the sum is negative.
    """

    neutral_score: float = 0.25
    enough: NonNegativeFloat = 0.57
    most: NonNegativeFloat = 2.0  # a cap, so that a good past cannot carry a ghost for long


class Lifecycle(Part):
    """The rules of a track's life. For others, subclass it and extend `advance`."""

    birth_score: Threshold = 0.5  # an unmatched detection starts a track from this score up
    confirm_hits: PositiveInt = 2  # detections in a row before a track gets its ID
    confirm_score: Threshold | None = None  # the last of them must score this much
    reconfirm_hits: PositiveInt = 1  # and before a lost one is reported again
    evidence: Evidence | None = None  # a further condition for both
    confirm_at_start: bool = True  # in the first frames, do not wait for hits that cannot exist
    propose_only: bool = False  # a component gives the IDs, to tracks that this marks "reported"
    sort_births: bool = False  # number new tracks by score and place, not by their rows
    keep_tentative: bool = False  # an unconfirmed track survives misses as a lost one does
    max_lost_seconds: NonNegativeFloat = 1.0
    max_lost_frames: NonNegativeInt | None = None  # replaces max_lost_seconds
    min_lost_frames: NonNegativeInt = 0  # misses that a track survives at any frame rate
    report_lost_seconds: NonNegativeFloat = 0.0  # how long a settled track is reported unseen
    report_box: Literal["filtered", "detection", "midway"] = "filtered"

    @property
    def thresholds(self) -> tuple[Threshold, Threshold]:
        """The scores that start a track, and that confirm one."""
        return self.birth_score, -inf if self.confirm_score is None else self.confirm_score

    def expire(self, tracks: TrackTable, pause: float, fps: float) -> None:
        """End the tracks that a pause in the stream, of so many seconds, has outlasted."""
        frames = self.max_lost_frames
        max_age = self._max_age if frames is None else (frames + 1) / fps
        has_expired = tracks["unseen_seconds"] + pause > max_age + tracks["extra_seconds"]
        tracks["status"][has_expired] = c.ENDED

    def advance(self, tracks: TrackTable, frame: Frame) -> None:
        """After matching: start tracks, and set each one's "status", "id" and "reported"."""
        detections, count = frame.detections, len(tracks.data)
        settings, birth_column, confirm_column = self._prepared
        if count + len(detections.data) > len(tracks.buffer):
            tracks.reserve(count + len(detections.data))
        total, tracks.last_id = _advance.call(
            tracks.buffer,
            count,
            detections.data,
            settings,
            detections.layout[birth_column].start if birth_column else NO_COLUMN,
            detections.layout[confirm_column].start if confirm_column else NO_COLUMN,
            tracks.last_id,
            frame.index,
            frame.dt,
        )
        if total != count:
            tracks.data = tracks.buffer[:total]

    @cached_property
    def _max_age(self) -> float:
        return self.max_lost_seconds + CLOCK_SLACK if self.max_lost_frames is None else inf

    @cached_property
    def _prepared(self) -> tuple[Records, str, str]:
        """The settings, and the columns that hold `thresholds`, where those are names."""
        (birth, confirm), evidence = self.thresholds, self.evidence or Evidence(enough=0, most=0)
        settings = record(
            birth_score=inf if isinstance(birth, str) else birth,
            confirm_score=inf if isinstance(confirm, str) else confirm,
            confirm_hits=self.confirm_hits,
            reconfirm_hits=self.reconfirm_hits,
            start_frames=max(self.confirm_hits - 1, 1) if self.confirm_at_start else 0,
            neutral_score=evidence.neutral_score if self.evidence else -inf,
            enough=evidence.enough,
            most=max(evidence.most, evidence.enough),
            propose_only=self.propose_only,
            min_frames=self.min_lost_frames,
            sort_births=self.sort_births,
            keep_tentative=self.keep_tentative,
            report_seconds=self.report_lost_seconds + CLOCK_SLACK
            if self.report_lost_seconds
            else -1.0,
            max_seconds=self._max_age,
            max_frames=inf if self.max_lost_frames is None else float(self.max_lost_frames),
        )
        birth_column, confirm_column = (k if isinstance(k, str) else "" for k in (birth, confirm))
        return settings, birth_column, confirm_column


@inline
def _start(track: Floats, detection: Floats) -> None:
    for column in range(len(track)):
        track[column] = 0.0
    for column in range(c.GROUND_Y + 1):
        track[column] = detection[column]
    track[c.GROUP], track[c.STATUS] = detection[c.GROUP], c.TENTATIVE
    track[c.NOISE] = 1.0


@inline
def _count_hit(track: Floats, detection: Floats, rules: Record) -> None:
    track[c.SCORE], track[c.CONFIDENCE] = detection[c.SCORE], detection[c.CONFIDENCE]
    evidence = track[c.EVIDENCE] + detection[c.CONFIDENCE] - rules.neutral_score
    track[c.EVIDENCE] = min(max(evidence, LEAST_EVIDENCE), rules.most)
    track[c.HITS] += 1
    track[c.STREAK] += 1
    # A running majority vote, so that one mislabelled frame does not rename the track.
    track[c.VOTES] += 1 if detection[c.CLASS] == track[c.CLASS] else -1
    if track[c.VOTES] < 0:
        track[c.CLASS], track[c.VOTES] = detection[c.CLASS], 1


@inline
def _count_miss(track: Floats, rules: Record, is_blank: bool) -> None:
    is_fresh = track[c.UNSEEN_SECONDS] <= rules.report_seconds and not is_blank
    track[c.REPORTED] *= is_fresh and track[c.HITS] > rules.confirm_hits
    track[c.STREAK] = 0
    expired = (
        track[c.UNSEEN_SECONDS] - track[c.EXTRA_SECONDS] > rules.max_seconds
        or track[c.MISSES] >= rules.max_frames
    ) and track[c.MISSES] >= rules.min_frames
    if expired or (track[c.STATUS] == c.TENTATIVE and not rules.keep_tentative):
        track[c.STATUS] = c.ENDED
    elif track[c.STATUS] == c.ACTIVE:
        track[c.STATUS] = c.LOST


@inline
def _is_proven(track: Floats, rules: Record, starting: bool) -> bool:
    if starting:
        return bool(track[c.EVIDENCE] >= 0)
    return bool(track[c.STREAK] >= rules.confirm_hits and track[c.EVIDENCE] >= rules.enough)


@inline
def _precedence(detection: Floats) -> tuple[float, float, float]:
    if isnan(detection[c.X1]):
        return -detection[c.SCORE], detection[c.GROUND_X], detection[c.GROUND_Y]
    return -detection[c.SCORE], detection[c.X1], detection[c.Y1]


@inline
def _sort_births(births: Floats, detections: Floats) -> None:
    """The surest first, then from the left, so that IDs do not depend on the order of rows."""
    gap = len(births)
    while gap > 1:  # Shell's sort, which needs no memory
        gap = (gap + 1) // 3
        for last in range(gap, len(births)):
            moving, at = births[last, c.MATCH], last
            key = _precedence(detections[int(moving)])
            while at >= gap and key < _precedence(detections[int(births[at - gap, c.MATCH])]):
                births[at, c.MATCH] = births[at - gap, c.MATCH]
                at -= gap
            births[at, c.MATCH] = moving


@Direct
@kernel
def _advance(
    buffer: Floats,
    count: int,
    detections: Floats,
    settings: Records,
    birth_column: int,
    confirm_column: int,
    last_id: int,
    frame_index: int,
    dt: float,
) -> tuple[int, int]:
    """Age the first `count` tracks of `buffer` by `dt` seconds, and start new ones after them.

    Returns the new count and the last ID given. The columns hold thresholds, or are NO_COLUMN.
    """
    rules = settings[0]
    starting = frame_index < rules.start_frames
    first_born = count
    for k in range(len(detections)):
        detection = detections[k]
        if detection[c.MATCH] != c.FREE:
            continue
        if passes(detection, rules.birth_score, birth_column):
            buffer[count, c.MATCH] = k
            count += 1
        else:
            detection[c.STATUS] = c.LOW_SCORE
    if rules.sort_births:
        _sort_births(buffer[first_born:count], detections)
    for row in range(first_born, count):
        k = int(buffer[row, c.MATCH])
        _start(buffer[row], detections[k])
        buffer[row, c.MATCH], detections[k, c.MATCH] = k, row

    for track in buffer[:count]:
        track[c.UNSEEN_SECONDS] += dt
        if track[c.MATCH] < 0:
            _count_miss(track, rules, len(detections) == 0)
            continue
        detection = detections[int(track[c.MATCH])]
        _count_hit(track, detection, rules)
        is_due = (
            track[c.ID] == 0
            and _is_proven(track, rules, starting)
            and passes(detection, rules.confirm_score, confirm_column)
        )
        if track[c.ID] == 0 and rules.propose_only:
            track[c.REPORTED] = is_due
        elif is_due:
            last_id += 1
            track[c.ID], track[c.REPORTED] = last_id, 1
            track[c.EVIDENCE] = max(track[c.EVIDENCE], rules.enough)
        if track[c.ID] > 0:
            is_steady = track[c.REPORTED] or starting or track[c.STREAK] >= rules.reconfirm_hits
            track[c.STATUS], track[c.REPORTED] = c.ACTIVE, is_steady and track[c.EVIDENCE] >= 0
        elif track[c.EVIDENCE] <= LEAST_EVIDENCE:
            track[c.STATUS] = c.ENDED
    return count, last_id
