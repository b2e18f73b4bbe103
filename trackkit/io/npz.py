"""Detections with embeddings, as an array for each frame."""

import numpy as np

from trackkit.core.arrays import read_archive
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Trajectories
from trackkit.io.columns import MAX_FRAME


def read_npz(path: PathLike) -> Trajectories:
    """Key k holds frame k + 1: rows of x1, y1, x2, y2, score and an embedding."""
    stored = read_archive(path)
    try:
        arrays = {int(k): v for k, v in stored.items() if np.size(v)}
        keys = sorted(arrays)
        rows = np.concatenate([arrays[k] for k in keys] or [np.empty((0, 5))], dtype=np.float64)
        scores, embeddings = rows[:, 4], rows[:, 5:] if rows.shape[1] > 6 else None
    except (ValueError, IndexError, TypeError):
        raise InputError(f"{path} does not hold an array of boxes for each frame number.") from None
    if keys and not 0 <= keys[0] <= keys[-1] < MAX_FRAME:
        raise InputError(f"{path}: the keys must be frames from 0 to {MAX_FRAME - 1:,}.")
    frames = np.repeat(np.array(keys, np.int64) + 1, [len(arrays[k]) for k in keys])
    return Trajectories(frames, 0 * frames - 1, rows[:, :4], scores, 0 * frames, embeddings)
