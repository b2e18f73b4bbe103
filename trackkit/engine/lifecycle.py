"""When a track is born, confirmed, reported and dropped."""

from functools import cached_property
from math import inf
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from trackkit import columns as c
from trackkit.arrays import Floats, Record, Records
from trackkit.association.matching import NO_COLUMN, passes
from trackkit.association.stage import Threshold
from trackkit.component import Frame
from trackkit.jit import Direct, inline, kernel, record
from trackkit.part import Part
from trackkit.table import TrackTable

CLOCK_SLACK = 1e-4  # seconds; timestamps are often rounded


class Lifecycle(Part):
    """The rules of a track's life. For others, subclass it and extend `advance`."""

    birth_score: Threshold = 0.5  # an unmatched detection starts a track from this score up
    confirm_hits: PositiveInt = 2  # detections in a row before a track gets its ID
    reconfirm_hits: PositiveInt = 1  # and before a lost one is reported again
    confirm_at_start: bool = True  # in the first frames, do not wait for hits that cannot exist
    keep_tentative: bool = False  # an unconfirmed track survives misses as a lost one does
    max_lost_seconds: NonNegativeFloat = 1.0
    max_lost_frames: NonNegativeInt | None = None  # replaces max_lost_seconds
    report_box: Literal["filtered", "detection"] = "filtered"

    def expire(self, tracks: TrackTable, pause: float, fps: float) -> None:
        """End the tracks that a pause in the stream, of so many seconds, has outlasted."""
        frames = self.max_lost_frames
        patience = self._patience if frames is None else (frames + 1) / fps
        tracks["status"][tracks["unseen_seconds"] + pause > patience] = c.ENDED

    def advance(self, tracks: TrackTable, frame: Frame) -> None:
        """After matching: start tracks, and set each one's "status", "id" and "reported"."""
        detections, count = frame.detections, len(tracks.data)
        settings, birth_column = self._prepared
        if count + len(detections.data) > len(tracks.buffer):
            tracks.reserve(count + len(detections.data))
        total, tracks.last_id = _advance.call(
            tracks.buffer,
            count,
            detections.data,
            settings,
            detections.layout[birth_column].start if birth_column else NO_COLUMN,
            tracks.last_id,
            frame.index,
            frame.dt,
        )
        if total != count:
            tracks.data = tracks.buffer[:total]

    @cached_property
    def _patience(self) -> float:
        return self.max_lost_seconds + CLOCK_SLACK if self.max_lost_frames is None else inf

    @cached_property
    def _prepared(self) -> tuple[Records, str]:
        """The settings, and the name of the column of birth scores if there is one."""
        birth = self.birth_score
        settings = record(
            birth_score=inf if isinstance(birth, str) else birth,
            confirm_hits=self.confirm_hits,
            reconfirm_hits=self.reconfirm_hits,
            start_frames=self.confirm_hits - 1 if self.confirm_at_start else 0,
            keep_tentative=self.keep_tentative,
            max_seconds=self._patience,
            max_frames=inf if self.max_lost_frames is None else float(self.max_lost_frames),
        )
        return settings, birth if isinstance(birth, str) else ""


@inline
def _start(track: Floats, detection: Floats) -> None:
    for column in range(len(track)):
        track[column] = 0.0
    for column in range(c.GROUND_Y + 1):
        track[column] = detection[column]
    track[c.GROUP], track[c.STATUS] = detection[c.GROUP], c.TENTATIVE


@inline
def _count_hit(track: Floats, detection: Floats) -> None:
    track[c.SCORE] = detection[c.SCORE]
    track[c.HITS] += 1
    track[c.STREAK] += 1
    # A running majority vote, so that one mislabelled frame does not rename the track.
    track[c.VOTES] += 1 if detection[c.CLASS] == track[c.CLASS] else -1
    if track[c.VOTES] < 0:
        track[c.CLASS], track[c.VOTES] = detection[c.CLASS], 1


@inline
def _count_miss(track: Floats, rules: Record) -> None:
    track[c.STREAK] = track[c.REPORTED] = 0
    expired = track[c.UNSEEN_SECONDS] > rules.max_seconds or track[c.MISSES] >= rules.max_frames
    if expired or (track[c.STATUS] == c.TENTATIVE and not rules.keep_tentative):
        track[c.STATUS] = c.ENDED
    elif track[c.STATUS] == c.ACTIVE:
        track[c.STATUS] = c.LOST


@Direct
@kernel
def _advance(
    buffer: Floats,
    count: int,
    detections: Floats,
    settings: Records,
    birth_column: int,
    last_id: int,
    frame_index: int,
    dt: float,
) -> tuple[int, int]:
    rules = settings[0]
    starting = frame_index < rules.start_frames
    for k in range(len(detections)):
        detection = detections[k]
        if detection[c.MATCH] != c.FREE:
            continue
        if passes(detection, rules.birth_score, birth_column):
            _start(buffer[count], detection)
            buffer[count, c.MATCH], detection[c.MATCH] = k, count
            count += 1
        else:
            detection[c.STATUS] = c.LOW_SCORE

    for track in buffer[:count]:
        track[c.UNSEEN_SECONDS] += dt
        if track[c.MATCH] < 0:
            _count_miss(track, rules)
            continue
        _count_hit(track, detections[int(track[c.MATCH])])
        if track[c.ID] == 0 and (starting or track[c.STREAK] >= rules.confirm_hits):
            last_id += 1
            track[c.ID], track[c.REPORTED] = last_id, 1
        if track[c.ID] > 0:
            track[c.STATUS] = c.ACTIVE
            if track[c.MISSES] > 0:
                track[c.REPORTED] = 0
            if starting or track[c.STREAK] >= rules.reconfirm_hits:
                track[c.REPORTED] = 1
    return count, last_id
