"""Deciding which tracklets to cut, and which to join."""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d

from trackkit.core.arrays import Floats, Ints
from trackkit.geometry.camera import Camera
from trackkit.linking import links
from trackkit.linking.camera import on_ground, steadied
from trackkit.linking.tracklets import Tracklets

# Costs are log odds against a link.
TAIL, VAGUENESS = 3.0, 1.1
BOX_LIMIT, GROUND_LIMIT = 3.5, 4.6
APPEARANCE_WEIGHT, MAX_APPEARANCE_REWARD = 1.4, 2.6
CUT_ODDS, CUT_STEP_SECONDS = 4.0, 0.1
TELLING_SLOPE = 2.0  # from here up, appearance can bridge long gaps


class Linker:
    """Learns from a result's own tracklets what a true link looks like.

    Appearance is learnt from the frames up to `settled`, if any: in a short window, the very swap
    that is to be undone would hide how well it tells.
    """

    def __init__(
        self,
        tracklets: Tracklets,
        fps: float,
        drift: Floats,
        camera: Camera | None,
        settled: int = 0,
    ) -> None:
        self._fps, self._drift, self._camera = fps, drift, camera
        self._usual = links.usual_misfits(tracklets, steadied(tracklets, drift), fps)
        is_past = tracklets.rows.frames <= settled
        past = tracklets.of(tracklets.rows[is_past]) if is_past.any() else tracklets
        self._slope, self._midpoint = links.appearance_line(past, fps)
        self._top_speed = self._measure_top_speed(tracklets)

    @property
    def appearance_tells(self) -> bool:
        return self._slope > TELLING_SLOPE

    def seconds_within(self, box_sizes: float) -> float:
        """How long a gap can be before a straight course is usually off by this much."""
        return float(np.interp(box_sizes, np.hypot(*self._usual[:, :2].T), links.LAGS))

    def cut(self, tracklets: Tracklets, shortest: float, longest: float) -> Tracklets:
        """Split where an identity may have switched: at such gaps, or a change of appearance."""
        frames = tracklets.rows.frames
        gaps = np.diff(frames, prepend=frames[0])
        doubts = (gaps > max(shortest * self._fps, 1)) & (gaps <= round(longest * self._fps))
        step = max(1, round(CUT_STEP_SECONDS * self._fps))
        rows = np.arange(1, len(frames), step) if self._slope else np.empty(0, np.int64)
        rows = rows[tracklets.labels[rows] == tracklets.labels[rows - 1]]
        if len(rows):
            pieces = np.array_split(rows, len(rows) // 20_000 + 1)
            odds = np.concatenate(
                [self._appearance_odds(tracklets, r - 1, r, self._fps / 2) for r in pieces]
            )
            is_peak = odds == maximum_filter1d(odds, round(self._fps / step) + 1)
            doubts[self._sharpest(tracklets, rows[is_peak & (odds > CUT_ODDS)], step)] = True
        return tracklets.split(doubts)

    def _sharpest(self, tracklets: Tracklets, rows: Ints, reach: int) -> Ints:
        """The best cut near each row. Two tracks can swap back only if both are cut at once."""
        labels = tracklets.labels[rows, None]
        near = rows[:, None] + np.arange(-reach, reach + 1)
        near = near.clip(tracklets.first[labels] + 1, tracklets.last[labels])
        odds = self._appearance_odds(tracklets, near.ravel() - 1, near.ravel(), self._fps / 2)
        return np.asarray(near[np.arange(len(rows)), odds.reshape(near.shape).argmax(axis=1)])

    def link(self, tracklets: Tracklets, seconds: float, same_id_odds: float) -> Tracklets:
        """Join ends to later starts over gaps of up to `seconds`, by one global assignment."""
        rows, boxes, fps = tracklets.rows, steadied(tracklets, self._drift), self._fps
        tails = links.Ends.at(tracklets, boxes, tracklets.last, fps, -1)
        heads = links.Ends.at(tracklets, boxes, tracklets.first, fps, 1)
        edges, limit = [], GROUND_LIMIT if rows.xyxy is None else BOX_LIMIT
        for i, j in links.candidates(tails, heads, max(1, round(seconds * fps))):
            last, first = tracklets.last[i], tracklets.first[j]
            lags = (heads.frames[j] - tails.frames[i]) / fps
            costs = self._motion_costs(links.misfits(tails, heads, i, j), lags) - limit
            same_id_reward = same_id_odds * (rows.ids[last] == rows.ids[first])
            hopeful = costs - same_id_reward < (
                APPEARANCE_WEIGHT * MAX_APPEARANCE_REWARD if self._slope else 0
            )
            k = np.flatnonzero(hopeful & (rows.class_ids[last] == rows.class_ids[first]))
            odds = self._appearance_odds(tracklets, last[k], first[k], fps)
            costs[k] += APPEARANCE_WEIGHT * odds - same_id_reward[k] * (odds <= CUT_ODDS)
            k = k[
                (costs[k] < 0)
                & self._can_travel(rows.places[last[k]], rows.places[first[k]], lags[k])
            ]
            edges.append((i[k], j[k], costs[k]))
        return tracklets.joined(links.best_successors(len(tracklets), edges))

    def _motion_costs(self, misfits: Floats, lags: Floats) -> Floats:
        # Past the last measured lag, positions go on drifting and sizes hardly do.
        usual = np.vstack([self._usual, self._usual[-1] * (10, 10, 2, 2)[: misfits.shape[1]]])
        known = np.append(links.LAGS, 10 * links.LAGS[-1])
        scales = 1.5 * np.column_stack([np.interp(lags, known, column) for column in usual.T])
        student_cost = (TAIL + 1) / 2 * np.log1p((misfits / scales) ** 2 / TAIL)
        return np.asarray((student_cost + VAGUENESS * np.log(scales / 0.1)).sum(axis=1))

    def _appearance_odds(self, tracklets: Tracklets, last: Ints, first: Ints, fps: float) -> Floats:
        before = links.mean_embeddings(tracklets, last, fps, -1)
        after = links.mean_embeddings(tracklets, first, fps, 1)
        if before is None or after is None:
            return np.zeros(len(last))
        odds = self._slope * (links.log_distances(before, after) - self._midpoint)
        return np.asarray(np.nan_to_num(odds).clip(-MAX_APPEARANCE_REWARD))

    def _measure_top_speed(self, tracklets: Tracklets) -> float:
        """Metres a second that hardly anything in this scene exceeds."""
        rows, starts = tracklets.rows, tracklets.sample()
        ends = np.minimum(starts + max(1, round(self._fps)), len(rows) - 1)
        starts, ends = (
            a[(tracklets.labels[starts] == tracklets.labels[ends]) & (ends > starts)]
            for a in (starts, ends)
        )
        if self._camera is None or not len(starts):
            return np.inf
        here, there = (on_ground(self._camera, rows.xyxy[a])[0] for a in (starts, ends))
        speeds = (
            np.linalg.norm(there - here, axis=1)
            * self._fps
            / (rows.frames[ends] - rows.frames[starts])
        )
        known = speeds[np.isfinite(speeds)]
        return max(1.5 * float(np.quantile(known, 0.99)), 2.0) if len(known) else np.inf

    def _can_travel(self, before: Floats, after: Floats, seconds: Floats) -> Any:
        if self._camera is None:
            return np.ones(len(before), bool)
        here, doubt = on_ground(self._camera, before)
        there, more = on_ground(self._camera, after)
        return ~(
            np.linalg.norm(there - here, axis=1)
            > self._top_speed * seconds + 3 * np.hypot(doubt, more)
        )
