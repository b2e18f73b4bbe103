"""A site's labelled frames, and the training examples that are drawn from them."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from trackkit.core.arrays import Floats, Image, Ints
from trackkit.mvtrack.scene import BODY_CENTRE, Scene

JITTER = 0.07  # metres; a track's last position is never exact
BLIND_VIEW = 0.15  # the chance that an example has a dark view
MAX_PAUSE = 3.0  # usual steps; no offset is learnt across more


class Labelled(NamedTuple):
    number: int
    time: float
    jpegs: list[Any]  # each view, at the network's size
    ids: Ints
    xy: Floats

    def images(self) -> Image:
        return np.array([cv2.imdecode(jpeg, cv2.IMREAD_COLOR) for jpeg in self.jpegs])


class Move(NamedTuple):
    """Those who are in two frames running."""

    places: Tensor
    bodies: Tensor
    offsets: Tensor  # metres
    dt: float


class Example(NamedTuple):
    images: Tensor  # (frames, views, 3, H, W)
    places: list[Tensor]  # for each frame, (N, 2) on the floor
    bodies: list[Tensor]  # and (views, N, 2) in the images
    moves: list[Move]
    zoom: Tensor  # (views, 2); negative to mirror
    shift: Tensor
    gain: Tensor  # (views, 3, 1, 1)

    def moved(self, places: Tensor) -> Tensor:
        """Where (views, ..., 2) places in the images are after the zoom and the shift."""
        return (places.movedim(0, -2) * self.zoom + self.shift).movedim(-2, 0)


def digest_of(frames: Sequence[Labelled]) -> str:
    digest = hashlib.sha256()
    for frame in frames:
        for part in (np.float64(frame.time), frame.ids, frame.xy, *frame.jpegs):
            digest.update(part.tobytes())
    return digest.hexdigest()


def compressed(images: Iterable[Image]) -> list[Any]:
    return [cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 95))[1] for image in images]


class Examples(torch.utils.data.Dataset[Example]):
    """Example k depends on k and the seed alone, so that training resumes exactly."""

    def __init__(self, frames: Sequence[Labelled], scene: Scene) -> None:
        self._frames, self._scene = frames, scene

    def __getitem__(self, index: int) -> Example:
        scene, s = self._scene, self._scene.settings
        random = np.random.default_rng([s.seed, index])
        first = int(random.integers(len(self._frames) - s.clip + 1))
        clip = self._frames[first : first + s.clip][:: random.choice([1, -1]) if s.augment else 1]
        places = [scene.to_unit(frame.xy) for frame in clip]
        return Example(
            torch.from_numpy(np.array([frame.images() for frame in clip])).permute(0, 1, 4, 2, 3),
            [_tensor(unit) for unit in places],
            [_tensor(scene.project(unit, BODY_CENTRE)) for unit in places],
            [self._move(before, after, random) for before, after in pairwise(clip)],
            *map(_tensor, self._disguise(random)),
        )

    def _move(self, before: Labelled, after: Labelled, random: np.random.Generator) -> Move:
        scene, dt = self._scene, abs(after.time - before.time)
        known = before.ids if dt <= MAX_PAUSE * scene.step else before.ids[:0]
        _, then, now = np.intersect1d(known, after.ids, return_indices=True)
        then, now = np.tile(then, 4), np.tile(now, 4)  # queries are cheap beside the images
        start = before.xy[then] + random.normal(0, JITTER, (len(then), 2))
        unit = scene.to_unit(start)
        return Move(
            _tensor(unit),
            _tensor(scene.project(unit, BODY_CENTRE)),
            _tensor(after.xy[now] - start),
            dt,
        )

    def _disguise(self, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Each view's zoom, shift and colour."""
        views, strength = len(self._scene.cameras), float(self._scene.settings.augment)
        zoom = np.exp(strength * random.uniform(-0.15, 0.1, (views, 1))) * np.ones(2)
        zoom[random.random(views) < strength / 2, 0] *= -1
        shift = 0.5 - 0.5 * zoom + strength * random.uniform(-0.04, 0.04, (views, 2))
        gain = np.exp(
            strength * (random.normal(0, 0.15, (views, 1)) + random.normal(0, 0.05, (views, 3)))
        )
        if views > 2 and random.random() < strength * BLIND_VIEW:
            shift[random.integers(views)] += 2
        return zoom, shift, gain[..., None, None]


def _tensor(values: Floats) -> Tensor:
    return torch.from_numpy(values).float()
