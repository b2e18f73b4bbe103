"""The two offline methods: our best, and that of Dorai, Chausse, Gazzah and Essoukri Ben Amara."""

from collections.abc import Mapping
from math import inf, isclose
from typing import Any, NamedTuple, cast, overload

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger
from trackkit.data.trajectories import Paths, Rows, Trajectories
from trackkit.engine.clock import checked_fps
from trackkit.geometry.camera import Camera
from trackkit.io.reading import has_ground_header, read_paths, read_tracks
from trackkit.linking.camera import camera_drift
from trackkit.linking.extension import extended
from trackkit.linking.gaps import filled
from trackkit.linking.linker import Linker
from trackkit.linking.smoothing import smoothed
from trackkit.linking.timeline import Timeline, frame_rate, frame_times
from trackkit.linking.tracklets import Tracklets, states_of


class Rules(NamedTuple):
    """In seconds, but for the log odds."""

    link_gaps: tuple[float, ...]  # the longest, in each round
    same_id_odds: float  # for a link between pieces that the tracker had given one ID
    cut_gap: float  # a longer gap within a track is judged afresh
    shortest_track: float
    longest_fill: float
    fill_error: float  # in box sizes: gaps are filled while a straight course is usually this good


FOR_BOXES = Rules((0.5, 1.5, 3.5), 10.0, 1.2, 0.45, 3.0, 0.55)
FOR_GROUND = Rules((1.0, 3.0), 0.0, inf, 1.0, 2.0, inf)
APPEARANCE_LINK_GAP = 8.75  # seconds; a last round, where appearance tells objects apart
EXTENSION_IOU, EXTENSION_SECONDS, EXTENSION_MISS_SECONDS = 0.75, 0.6, 0.1
TRAVEL_BOXES, TRAVEL_SIZES = 3, 2.0  # a short track with so many boxes that went so far is real
MAX_MISSING, TRACKLET_FRAMES = 4, 30  # in the paper


@overload
def refine(tracks: Paths, fps: float | None = None) -> Paths: ...
@overload
def refine(
    tracks: Trajectories | PathLike,
    fps: float | None = None,
    *,
    spare: Trajectories | None = None,
    warps: Mapping[int, Floats] | None = None,
    camera: Camera | None = None,
) -> Trajectories: ...
def refine(
    tracks: Rows | PathLike,
    fps: float | None = None,
    *,
    spare: Trajectories | None = None,
    warps: Mapping[int, Floats] | None = None,
    camera: Camera | None = None,
) -> Rows:
    """Improve any tracker's result with hindsight: split, link, extend, fill and smooth.

    Args:
        tracks: boxes or ground positions, or a file of either. Embeddings, if it has any, are used.
        fps: frames a second, for rows without times of their own.
        spare: the unmatched detections; they restore the frames before confirmation.
        warps: the camera's motion into each frame, if known.
        camera: rules out links that nothing on the ground is fast enough for.

    >>> frames = np.r_[1:30, 35:60]
    >>> xyxy = np.array([0.0, 0, 40, 100]) + 2 * frames[:, None]
    >>> broken = Trajectories(frames, 1 + (frames > 30), xyxy, np.ones(54), 0 * frames)
    >>> len(refine(broken, fps=30).of(1))
    59
    """
    rows, fps, timeline = _on_timeline(tracks, fps, spare)
    if not len(rows):
        return rows
    tracklets, spare = _tracklets(timeline.to_ticks(rows)), spare and timeline.to_ticks(spare)
    by_tick, last = timeline.warps_by_tick(warps or {}), int(timeline.ticks[-1])
    del rows  # a copy, which would add to the peak memory
    return timeline.to_frames(
        refined_tracklets(tracklets, fps, last, spare, by_tick, camera).numbered()
    )


def refined_tracklets(
    tracklets: Tracklets,
    fps: float,
    last_frame: int,
    spare: Trajectories | None,
    warps: Mapping[int, Floats],
    camera: Camera | None,
    real_ids: Any = (),
    settled: int = 0,
) -> Tracklets:
    """`refine` on even frames. Rows keep their IDs, and no track with `real_ids` is too short."""
    rules, drift = FOR_GROUND, np.zeros((last_frame + 1, 2))
    if tracklets.rows.xyxy is not None:
        rules, drift = FOR_BOXES, camera_drift(tracklets, last_frame, warps)
    linker = Linker(tracklets, fps, drift, camera, settled)
    rounds = rules.link_gaps + (APPEARANCE_LINK_GAP,) * linker.appearance_tells
    tracklets = linker.cut(tracklets, rules.cut_gap, rounds[-1])  # longer gaps cannot be judged
    for seconds in rounds:
        tracklets = linker.link(tracklets, seconds, rules.same_id_odds)
    shortest = min(rules.shortest_track * fps, last_frame / 4)  # in a short clip, all are short
    is_real = (tracklets.lengths > shortest) | _has_travelled(tracklets, drift)
    is_real[tracklets.labels[np.isin(tracklets.rows.ids, real_ids)]] = True
    tracklets = tracklets.keeping(is_real).without_embeddings()
    if not len(tracklets):
        return tracklets
    if spare:
        steps, misses = max(1, round(EXTENSION_SECONDS * fps)), round(EXTENSION_MISS_SECONDS * fps)
        tracklets = extended(tracklets, spare, EXTENSION_IOU, steps, misses)
    longest = min(linker.seconds_within(rules.fill_error), rules.longest_fill)
    tracklets = filled(tracklets, max(1, round(longest * fps)), drift)
    return smoothed(tracklets, drift, fps)


def link_tracklets(
    tracks: Trajectories | PathLike,
    fps: float | None = None,
    *,
    spare: Trajectories | None = None,
    length: int = TRACKLET_FRAMES,
) -> Trajectories:
    """The tracklet-linking paper's method, after its first step, which is the recipe `tracklets`.

    Tracklets of up to `length` frames are linked by their signatures. Unassigned detections go
    to the holes in them, other holes are interpolated, and isolated detections are dropped.
    """
    rows, fps, timeline = _on_timeline(tracks, fps, spare)
    if not len(rows):
        return cast(Trajectories, rows)
    tracklets, spare = _tracklets(timeline.to_ticks(rows)), spare and timeline.to_ticks(spare)
    whole = tracklets_by_the_paper(tracklets, fps, int(timeline.ticks[-1]), spare, length)
    return cast(Trajectories, timeline.to_frames(whole.numbered()))


def tracklets_by_the_paper(
    tracklets: Tracklets,
    fps: float,
    last_frame: int,
    spare: Trajectories | None,
    length: int = TRACKLET_FRAMES,
) -> Tracklets:
    """`link_tracklets` on even frames. Rows keep their IDs."""
    linker = Linker(tracklets, fps, np.zeros((last_frame + 1, 2)), None)
    windows = (tracklets.rows.frames - 1) // max(length, 1)
    tracklets = tracklets.split(np.diff(windows, prepend=0) != 0)
    for seconds in ((MAX_MISSING + 1) / fps, FOR_BOXES.link_gaps[-1]):
        tracklets = linker.link(tracklets, seconds, FOR_BOXES.same_id_odds)
    tracklets = tracklets.keeping(tracklets.lengths > 1).without_embeddings()
    if spare:
        tracklets = extended(tracklets, spare, 0.5, MAX_MISSING, MAX_MISSING)
    return filled(tracklets, max(MAX_MISSING, round(fps)))


def _has_travelled(tracklets: Tracklets, drift: Floats) -> Any:
    """False boxes stay where they are, but a real object can cross the view in a moment."""
    if tracklets.rows.xyxy is None:
        return np.zeros(len(tracklets), bool)
    first, last = tracklets.rows[tracklets.first], tracklets.rows[tracklets.last]
    start, end = states_of(first), states_of(last)
    travel = end[:, :2] - start[:, :2] - (drift[last.frames] - drift[first.frames])
    sizes = np.linalg.norm(travel / np.maximum(start[:, 2:], end[:, 2:]), axis=1)
    return np.asarray((tracklets.lengths >= TRAVEL_BOXES) & (sizes >= TRAVEL_SIZES))


def _on_timeline(
    tracks: Rows | PathLike, fps: float | None, spare: Rows | None
) -> tuple[Rows, float, Timeline]:
    """The usable rows, their frame rate, and every frame up to the last."""
    rows = tracks if isinstance(tracks, Rows) else _read(tracks)
    rows = rows.without_regions().replace(velocity=None)
    states = states_of(rows)
    rows = rows[np.isfinite(states).all(axis=1) & (states[:, 2:] > 0).all(axis=1)]
    if rows.xyxy is not None:
        rows = rows.replace(xy=None)  # they would not follow the smoothed boxes
        if np.any(rows.frames < 1):
            raise InputError("Frames count from 1.")
    fps = _frame_rate(rows, fps)
    every = rows.frames if spare is None else np.append(rows.frames, spare.frames)
    frames = np.arange(every.min(initial=1), every.max(initial=1) + 1)
    times = frame_times(rows, frames, fps) if rows.times is not None and len(rows) else None
    return rows, fps, Timeline.of(frames, fps, times)


def _read(path: PathLike) -> Rows:
    return read_paths(path) if has_ground_header(path) else read_tracks(path)


def _frame_rate(rows: Rows, given: float | None) -> float:
    own, given = frame_rate(rows), None if given is None else checked_fps(given)
    if own and given and not isclose(own, given, rel_tol=0.05):
        logger.warning("The rows' own times are used, which give %g fps, not %g.", own, given)
    if not (own or given):
        logger.warning("The rows have no times: %g fps was assumed. Give --fps.", DEFAULT_FPS)
    return checked_fps(own or given or DEFAULT_FPS)


def _tracklets(rows: Rows) -> Tracklets:
    tracklets = Tracklets.of(rows)
    if np.any((np.diff(tracklets.rows.frames) == 0) & (np.diff(tracklets.labels) == 0)):
        raise InputError("An ID cannot appear twice in one frame.")
    return tracklets
