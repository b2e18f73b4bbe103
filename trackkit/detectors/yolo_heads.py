"""What Ultralytics' OBB, pose and segmentation exports give beyond a box, and its decoding."""

import numpy as np

from trackkit.core.arrays import Floats, Ints
from trackkit.geometry.masks import Mask

MAX_CANDIDATES = 3000  # rotated boxes that are compared with one another


def gaussian_overlaps(xywhr: Floats) -> Floats:
    """(N, N) ProbIoU (Llerena et al. 2021): one minus the Hellinger distance of their Gaussians."""
    along, across = xywhr[:, 2] ** 2 / 12, xywhr[:, 3] ** 2 / 12
    cos, sin = np.cos(xywhr[:, 4]), np.sin(xywhr[:, 4])
    own = (
        along * cos**2 + across * sin**2,
        along * sin**2 + across * cos**2,
        (along - across) * cos * sin,
    )
    xx, yy, xy = ((each + each[:, None]) / 2 for each in own)
    dx, dy = (xywhr[:, k] - xywhr[:, k, None] for k in (0, 1))
    determinant, volumes = xx * yy - xy**2 + 1e-12, np.sqrt(along * across) + 1e-12
    distance = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant / 8
    distance += np.log(determinant / (volumes * volumes[:, None])) / 2
    return np.asarray(1 - np.sqrt(1 - np.exp(-distance.clip(0))))


def unsuppressed_rotated(xywhr: Floats, scores: Floats, classes: Ints, max_overlap: float) -> Ints:
    """The rows that no surer one of their class overlaps, as these models are validated."""
    order = np.argsort(-scores, kind="stable")[:MAX_CANDIDATES]
    clashes = gaussian_overlaps(xywhr[order]) >= max_overlap
    clashes &= classes[order] == classes[order, None]
    return order[~np.triu(clashes, 1).any(axis=0)]


def masks_of(
    coefficients: Floats, prototypes: Floats, affine: Floats, xyxy: Floats, size: tuple[int, int]
) -> list[Mask]:
    """`affine` takes the image's pixels to the (32, height, width) prototypes' cells."""
    logits = coefficients.astype(np.float32) @ prototypes.reshape(len(prototypes), -1)
    maps = logits.astype(np.float32).reshape(-1, *prototypes.shape[1:])
    return [Mask.sampled(own, affine, box, size) for own, box in zip(maps, xyxy, strict=True)]
