"""Ground tracks whose steps have uneven frame numbers, improved with hindsight."""

import numpy as np
from numpy.typing import ArrayLike

from trackkit.data.trajectories import Paths
from trackkit.engine.clock import checked_fps
from trackkit.linking.refining import refine
from trackkit.linking.timeline import Timeline


def refine_paths(paths: Paths, fps: float, frames: ArrayLike | None = None) -> Paths:
    """`trackkit.refine`, where not every frame number need be a step.

    Args:
        fps: steps a second, as a rule.
        frames: every step's frame number, if they are not consecutive.
    """
    if frames is None or not len(paths):
        return refine(paths, fps)
    steps = np.union1d(np.asarray(frames, np.int64), paths.frames)
    timeline = Timeline.of(steps, checked_fps(fps))
    return timeline.to_frames(refine(timeline.to_ticks(paths), fps))
