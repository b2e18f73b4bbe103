"""How a network does on labelled frames."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from trackkit.data.trajectories import Paths
from trackkit.evaluation import score_paths
from trackkit.mvtrack.examples import Labelled
from trackkit.mvtrack.network import Network
from trackkit.mvtrack.tracker import MultiViewTracker


def validate(network: Network, frames: Sequence[Labelled], gate: float = 1.0) -> dict[str, float]:
    """MOTA, IDF1, and the mean error in metres of three guesses at each person's next step."""
    tracker, results, errors = MultiViewTracker(network), [], []
    velocities: dict[int, np.ndarray] = {}
    for before, frame in pairwise([frames[0], *frames]):
        results.append((frame.number, tracker.follow(frame.images(), frame.time)))
        if frame is before:
            continue
        ids, then, now = np.intersect1d(before.ids, frame.ids, return_indices=True)
        dt = frame.time - before.time
        moved = frame.xy[now] - before.xy[then]
        steady = np.reshape([velocities.get(k, (0, 0)) for k in ids.tolist()], (-1, 2)) * dt
        guesses = np.stack([tracker.offsets(before.xy[then], dt), 0 * moved, steady], axis=1)
        errors.append(np.linalg.norm(guesses - moved[:, None], axis=-1))
        velocities = dict(zip(ids.tolist(), moved / dt, strict=True))
    truth = Paths.stacked([Paths(np.full(len(f.ids), f.number), f.ids, f.xy) for f in frames])
    scores = score_paths(truth, Paths.from_people(results), gate)
    means = np.concatenate(errors).mean(axis=0)
    names = ("offset_error", "zero_motion_error", "constant_velocity_error")
    return {name: scores[name] for name in ("MOTA", "IDF1")} | dict(
        zip(names, means.tolist(), strict=True)
    )
