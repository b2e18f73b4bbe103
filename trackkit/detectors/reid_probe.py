"""A check, on made-up people, that a ReID model's embeddings carry information."""

import numpy as np

from trackkit.core.arrays import Floats, Image

MIN_SPREAD = 1e-3  # the mean cosine distance between different people
MIN_CONTRAST = 2.0  # and its ratio to the distance between two copies of one crop
_CLOTHES = ((40, 40, 200), (190, 60, 40), (225, 225, 225), (30, 30, 30), (60, 150, 50))
_SKIN, _BACKGROUND, _GRAIN = (130, 160, 200), 120, 10


def probe_crops(height: int, width: int) -> list[Image]:
    """BGR figures in different clothes, then the first of them again."""
    crops = np.full((len(_CLOTHES), height, width, 3), _BACKGROUND)
    for k, crop in enumerate(crops):
        crop[: height // 6, 3 * width // 8 : 5 * width // 8] = _SKIN
        crop[height // 6 : height // 2, width // 6 : width - width // 6] = _CLOTHES[k]
        crop[height // 2 :, width // 4 : width - width // 4] = _CLOTHES[k - 2]
    crops += np.random.default_rng(0).integers(-_GRAIN, _GRAIN, crops.shape)
    return [crop.astype(np.uint8) for crop in (*crops, crops[0])]


def tells_apart(embeddings: Floats) -> bool:
    """Whether the rows for `probe_crops` differ, and by more than the model's own noise."""
    lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        return False
    directions = embeddings / lengths
    distances = 1 - directions @ directions.T
    spread = distances[np.triu_indices(len(_CLOTHES), 1)].mean()
    return bool(spread >= max(MIN_SPREAD, MIN_CONTRAST * distances[0, -1]))
