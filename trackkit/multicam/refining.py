"""Ground tracks, improved with hindsight by the parts that refine boxes."""

import numpy as np
from numpy.typing import ArrayLike

from trackkit.engine.tracker import checked_fps
from trackkit.io.paths import Paths
from trackkit.io.trajectories import Trajectories
from trackkit.linking.gaps import filled
from trackkit.linking.linker import Linker
from trackkit.linking.smoothing import smoothed
from trackkit.linking.tracklets import Tracklets

SIDE = 1.0  # metres; each position stands for a square of floor
HOLE = 3.0  # usual steps
LINK_SECONDS, MIN_SECONDS, FILL_SECONDS = (1.0, 3.0), 1.0, 2.0


def refine_paths(paths: Paths, fps: float, frames: ArrayLike | None = None) -> Paths:
    """Link broken paths, drop brief ones, fill gaps and smooth. IDs are numbered afresh.

    Args:
        fps: steps a second, as a rule.
        frames: every step's frame number, if they are not consecutive.
    """
    fps = checked_fps(fps)
    if not len(paths):
        return paths
    numbers = np.union1d(np.asarray([] if frames is None else frames, np.int64), paths.frames)
    if frames is None:
        numbers = np.arange(numbers[0], numbers[-1] + 1)
    # Steps count as even, but for holes in the recording, which keep their length.
    gaps = np.diff(numbers) / np.median(np.diff(numbers)) if len(numbers) > 1 else np.empty(0)
    lengths = np.where(gaps > HOLE, np.minimum(gaps, 10 * fps).round().clip(1), 1)
    ticks = np.append(1, lengths).cumsum().astype(np.int64)
    steps = ticks[numbers.searchsorted(paths.frames)]
    squares = np.hstack([paths.xy - SIDE / 2, paths.xy + SIDE / 2])
    tracklets = Tracklets.of(
        Trajectories(steps, paths.ids, squares, np.ones(len(steps)), 0 * steps)
    )
    still = np.zeros((ticks[-1] + 1, 2))
    linker = Linker(tracklets, fps, still, None)
    for seconds in LINK_SECONDS:
        tracklets = linker.link(tracklets, seconds, same_id_odds=0)
    shortest = min(MIN_SECONDS * fps, tracklets.lengths.max() / 4)
    tracklets = filled(tracklets.keeping(tracklets.lengths > shortest), round(FILL_SECONDS * fps))
    rows = smoothed(tracklets, still, fps).numbered()
    rows = rows[np.isin(rows.frames, ticks)]
    return Paths(
        numbers[ticks.searchsorted(rows.frames)],
        rows.ids,
        (rows.xyxy[:, :2] + rows.xyxy[:, 2:]) / 2,
    )
