"""The two offline methods: our best, and that of Dorai, Chausse, Gazzah and Essoukri Ben Amara."""

from collections.abc import Mapping

import numpy as np

from trackkit.arrays import Floats
from trackkit.engine.tracker import checked_fps
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.io.motchallenge import read_tracks
from trackkit.io.trajectories import Trajectories
from trackkit.linking.camera import camera_drift
from trackkit.linking.gaps import filled
from trackkit.linking.linker import Linker
from trackkit.linking.smoothing import smoothed
from trackkit.linking.spares import extended
from trackkit.linking.tracklets import Tracklets

CUT_SECONDS, SAME_ID_ODDS = 1.2, 10.0
LINK_SECONDS, LOOKS_LINK_SECONDS = (0.5, 1.5, 3.5), 8.75
MIN_SECONDS = 0.45  # shorter tracks are dropped
SPARE_IOU, SPARE_SECONDS, SPARE_MISS_SECONDS = 0.75, 0.6, 0.1
FILL_ERROR, MAX_FILL_SECONDS = 0.55, 3.0
MAX_MISSING = 4  # nodes, in the paper


def refine(
    tracks: Trajectories | PathLike,
    fps: float,
    *,
    spare: Trajectories | None = None,
    warps: Mapping[int, Floats] | None = None,
    camera: Camera | None = None,
) -> Trajectories:
    """Improve any tracker's result with hindsight: split, link, extend, fill and smooth.

    Args:
        tracks: the result, or its MOTChallenge file. Embeddings, if it has any, are used.
        fps: frames a second.
        spare: detections that are in no track; they restore the frames before confirmation.
        warps: the camera's motion into each frame, if known.
        camera: rules out links that nothing on the ground is fast enough for.

    >>> frames = np.r_[1:30, 35:60]
    >>> xyxy = np.array([0.0, 0, 40, 100]) + 2 * frames[:, None]
    >>> broken = Trajectories(frames, 1 + (frames > 30), xyxy, np.ones(54), 0 * frames)
    >>> len(refine(broken, fps=30).of(1))
    59
    """
    tracklets, fps = _tracklets(tracks), checked_fps(fps)
    if not len(tracklets):
        return tracklets.rows
    drift = camera_drift(tracklets, _last_frame(tracklets, spare), warps or {})
    linker = Linker(tracklets, fps, drift, camera)
    # In a clip of a second or two, every track is short.
    shortest = min(MIN_SECONDS * fps, tracklets.lengths.max() / 4)
    rounds = LINK_SECONDS + (LOOKS_LINK_SECONDS,) * linker.looks_tell
    tracklets = linker.cut(tracklets, CUT_SECONDS, rounds[-1])  # longer gaps cannot be judged
    for seconds in rounds:
        tracklets = linker.link(tracklets, seconds, SAME_ID_ODDS)
    tracklets = tracklets.keeping(tracklets.lengths > shortest).without_looks()
    if spare is not None:
        steps, misses = max(1, round(SPARE_SECONDS * fps)), round(SPARE_MISS_SECONDS * fps)
        tracklets = extended(tracklets, spare, SPARE_IOU, steps, misses)
    longest = min(linker.seconds_within(FILL_ERROR), MAX_FILL_SECONDS)
    tracklets = filled(tracklets, max(1, round(longest * fps)), drift)
    return smoothed(tracklets, drift, fps).numbered()


def link_tracklets(
    tracks: Trajectories | PathLike,
    fps: float,
    *,
    spare: Trajectories | None = None,
    length: int = 30,
) -> Trajectories:
    """The tracklet-linking paper's method, after its first step, which is the recipe `tracklets`.

    Tracklets of up to `length` frames are linked by their signatures. Unassigned detections go
    to the holes in them, other holes are interpolated, and isolated detections are dropped.
    """
    tracklets, fps = _tracklets(tracks), checked_fps(fps)
    if not len(tracklets):
        return tracklets.rows
    linker = Linker(tracklets, fps, np.zeros((_last_frame(tracklets, spare) + 1, 2)), None)
    windows = (tracklets.rows.frames - 1) // max(length, 1)
    tracklets = tracklets.split(np.diff(windows, prepend=0) != 0)
    for seconds in ((MAX_MISSING + 1) / fps, LINK_SECONDS[-1]):
        tracklets = linker.link(tracklets, seconds, SAME_ID_ODDS)
    tracklets = tracklets.keeping(tracklets.lengths > 1).without_looks()
    if spare is not None:
        tracklets = extended(tracklets, spare, 0.5, MAX_MISSING, MAX_MISSING)
    return filled(tracklets, max(MAX_MISSING, round(fps))).numbered()


def _tracklets(tracks: Trajectories | PathLike) -> Tracklets:
    rows = tracks if isinstance(tracks, Trajectories) else read_tracks(tracks)
    sizes = rows.xyxy[:, 2:] - rows.xyxy[:, :2]
    tracklets = Tracklets.of(rows[(sizes > 0).all(axis=1) & np.isfinite(sizes).all(axis=1)])
    frames = tracklets.rows.frames
    if np.any((np.diff(frames) == 0) & (np.diff(tracklets.labels) == 0)) or np.any(frames < 1):
        raise InputError("Frames count from 1, and an ID cannot appear twice in one.")
    return tracklets


def _last_frame(tracklets: Tracklets, spare: Trajectories | None) -> int:
    last = int(tracklets.rows.frames.max())
    return last if spare is None else int(spare.frames.max(initial=last))
