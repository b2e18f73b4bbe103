"""Refining a tracker's results as they come: over a moving window, or once at the end."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.core.defaults import DEFAULT_FPS, MAX_LAG
from trackkit.core.errors import InputError
from trackkit.data.tracks import Result
from trackkit.data.trajectories import Paths, Rows, Trajectories
from trackkit.geometry.camera import Camera
from trackkit.linking import strides
from trackkit.linking.naming import Names
from trackkit.linking.refining import refined_tracklets, tracklets_by_the_paper
from trackkit.linking.timeline import Timeline
from trackkit.linking.tracklets import Tracklets
from trackkit.linking.window import CONFIDENCE, DETECTION, STEP, Window

ONLINE_ID = "online_id"  # in a result's data: the ID that the tracker had given
HISTORY_SECONDS, HISTORY_STEPS = 4.0, 8  # that stay in the window after they are given out
LEAST_LAG = 0.5  # of the lag; results come in bursts, since refining costs the same for each
SURE = 0.7  # confidence
BRIEF_SECONDS = 0.15  # a track with sure boxes for so long is real
LONGEST_WAIT = 10.0  # seconds that skipped steps wait for the next detected one
LONGEST_CARRY = 1.1  # seconds, or one stride, that tracks go on after the last detected step
MIN_STEP = 1e-3  # seconds


class Late(NamedTuple):
    number: int
    time: float
    tracks: Any


class Hindsight:
    """Takes each step's online result, and gives each step's refined one `lag` seconds later.

    Args:
        lag: infinite to wait for the end.
        has_boxes: false for positions on the ground alone.
        camera: gives the calibration in use, if there is one.
        warps: the camera's motion, by step.
        by_the_paper: use `link_tracklets` in place of `refine`.
    """

    def __init__(
        self,
        lag: float,
        has_boxes: bool = True,
        camera: Callable[[], Camera | None] = lambda: None,
        warps: Mapping[int, Floats] | None = None,
        by_the_paper: bool = False,
    ) -> None:
        self.lag, self._camera, self._warps = lag, camera, warps or {}
        self._kind, self._by_the_paper = Trajectories if has_boxes else Paths, by_the_paper
        self._window, self._names = Window(), Names()
        self.given = 0  # steps that have been given out
        self._open_since = 0  # the last detected step, if it had any track; else 0

    @property
    def waiting(self) -> int:
        """Steps that were taken and are not yet given out."""
        return self._window.last - self.given

    @property
    def time(self) -> float:
        """Of the last step that was taken."""
        return self._window.times[-1] if self._window.times else 0.0

    def add(self, number: int, time: float, tracks: Result | None) -> Iterator[Late]:
        """The results that are now due. `tracks` is None for a step that was not detected."""
        window = self._window
        window.add(number, time, tracks)
        if tracks is not None:
            self._names.end(tracks.ended_ids)
            self._open_since = window.last if len(tracks) else 0
        elif (
            self._open_since and time - window.times[self._open_since - window.first] > LONGEST_WAIT
        ):
            self._open_since = 0
        if time - window.times[self.given + 1 - window.first] < self.lag - MIN_STEP:
            return iter(())
        end = window.first - 1 + bisect_right(window.times, time - LEAST_LAG * self.lag + MIN_STEP)
        return self._give(min(end, self._open_since or end))  # to interpolate, it must see on

    def finish(self) -> Iterator[Late]:
        """All the rest."""
        return self._give(self._window.last, is_final=True)

    def state(self) -> dict[str, Any]:
        state = {"given": self.given, "open_since": self._open_since}
        return state | self._window.state() | self._names.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self.given, self._open_since = int(state["given"]), int(state["open_since"])
        self._window.restore(state)
        self._names.restore(state)

    def _give(self, end: int, is_final: bool = False) -> Iterator[Late]:
        window, steps = self._window, range(self.given + 1, end + 1)
        if not steps:
            return iter(())
        times, camera = np.array(window.times), self._camera()
        tracklets = self._refined(times, camera, is_final)
        rows = tracklets.rows
        rows = rows.replace(
            ids=self._names.for_tracklets(tracklets, steps)[tracklets.labels],
            times=times[rows.frames - window.first],
            data=rows.data | {ONLINE_ID: rows.ids},
        )
        rows = rows[np.lexsort((rows.ids, rows.frames))]
        part = slice(steps.start - window.first, steps.stop - window.first)
        numbers, seconds = window.numbers[part], window.times[part]
        self.given = end
        recent = window.first + bisect_left(window.times, seconds[-1] - HISTORY_SECONDS)
        window.forget_before(min(recent, end - HISTORY_STEPS))
        ended = self._names.retire(window.rows().ids)
        results = _by_step(rows, steps, camera, None if self.lag == inf else ended)
        return map(Late, numbers, seconds, results)

    def _refined(self, times: Floats, camera: Camera | None, is_final: bool) -> Tracklets:
        window = self._window
        rows: Any = window.rows()
        rows, spare = rows[rows.ids > 0], rows.replace(embeddings=None)[rows.ids < 0]
        if not len(rows):
            return Tracklets.of(self._kind.from_tracks([]))
        usual_step = float(np.median(np.diff(times))) if len(times) > 1 else 1 / DEFAULT_FPS
        fps = float(f"{1 / max(usual_step, MIN_STEP):.4g}")
        timeline = Timeline.of(np.arange(window.first, window.last + 1), fps, times)
        rows, spare = timeline.to_ticks(rows), timeline.to_ticks(spare)
        detected, last = timeline.ticks[window.detected - window.first], int(timeline.ticks[-1])
        if len(spare) and not self._by_the_paper:
            rows = strides.with_first_boxes(rows, spare[spare.data[CONFIDENCE] >= SURE], detected)
            spare = spare[~np.isin(_detection_keys(spare), _detection_keys(rows))]
        tracklets = Tracklets.of(rows)
        if len(detected) < len(times):
            tracklets = strides.interpolated(rows, detected)
        if self._by_the_paper:
            tracklets = tracklets_by_the_paper(tracklets, fps, last, spare)
        else:
            real = [self._names.named, _sure_ids(tracklets, fps, detected)]
            if not is_final:  # it may only have begun
                real.append(rows.ids[rows.frames == detected[-1]])
            warps = timeline.warps_by_tick(self._warps)
            settled = int(timeline.ticks[self.given - window.first]) if self.given else 0
            tracklets = refined_tracklets(
                tracklets, fps, last, spare, warps, camera, np.concatenate(real), settled
            )
        longest = max([LONGEST_CARRY * fps, *np.diff(detected[-2:])])
        if is_final and 0 < last - detected[-1] <= longest:
            tracklets = strides.carried_on(tracklets, int(detected[-1]), last, fps)
        is_step = np.isin(tracklets.rows.frames, timeline.ticks)
        return Tracklets.of(timeline.to_frames(tracklets.rows), tracklets.labels[is_step])


def checked_lag(lag: float) -> float:
    if not (isinstance(lag, Real) and 0 < float(lag) <= MAX_LAG):
        raise InputError(
            f"--lag must be above 0 and at most {MAX_LAG:g} seconds, not {lag!r}. "
            "To wait for the whole video, use --refine."
        )
    return float(lag)


def _detection_keys(rows: Rows) -> Any:
    return rows.data[STEP] << 32 | rows.data[DETECTION]


def _sure_ids(tracklets: Tracklets, fps: float, detected: Ints) -> Ints:
    """Each may have lasted until the next detected frame."""
    rows, first = tracklets.rows, tracklets.first
    if CONFIDENCE not in rows.data:
        return rows.ids[:0]
    sure = np.add.reduceat(rows.data[CONFIDENCE] >= SURE, first, dtype=np.int64)
    ends = rows.frames[tracklets.last]
    unseen = np.append(np.diff(detected) - 1, 0)[detected.searchsorted(ends)]
    return np.asarray(rows.ids[first[(sure > 1) & (sure + unseen >= BRIEF_SECONDS * fps)]])


def _by_step(rows: Rows, steps: range, camera: Camera | None, ended: Ints | None) -> Iterator[Any]:
    """A filled row has the data of the detected one before it, and so another step."""
    data = dict(rows.data)
    own_steps, index = data.pop(STEP, rows.frames), data.pop(DETECTION, rows.frames)
    data.pop(CONFIDENCE, None)
    index = np.where(own_steps == rows.frames, index, -1)
    results = rows.replace(data=data).by_frame(steps, camera=camera, ended=ended)
    for tracks, part in zip(results, rows.slices(steps), strict=True):
        tracks["match"] = index[part]
        yield tracks
