"""The network as a tracker: one more source of ground detections and motion for the engine."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch

from trackkit.core.arrays import Floats, Image
from trackkit.core.component import Component, Frame
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.core.table import Shapes, Table, TrackTable
from trackkit.data.detections import Detections
from trackkit.data.tracks import People
from trackkit.detectors.torch_models import torch_device
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.geometry.camera import Camera
from trackkit.mvtrack.network import Encoded, Network
from trackkit.mvtrack.scene import BODY_CENTRE, resized
from trackkit.mvtrack.settings import Settings
from trackkit.mvtrack.storage import load_network
from trackkit.parts import Stage
from trackkit.recipes.ground import points

SCORES = ("match_score", "birth_score")
MAX_MISS = 0.8  # metres between where the offset leads and a detection
MAX_SKEW = 0.5  # of the usual step, between the views' timestamps


class Offsets(Component):
    """Moves each track that was just seen to where the network says that it went."""

    move: Callable[[Floats, float], Floats]

    def columns(self) -> Shapes:
        return {"_seen": (2,), "_moved": (2,)}

    def predict(self, tracks: TrackTable, frame: Frame) -> None:
        fresh = tracks["misses"] == 0
        tracks["_moved"] = tracks.xy
        tracks["_moved"][fresh] = tracks["_seen"][fresh] + self.move(
            tracks["_seen"][fresh], frame.dt
        )

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        rows = np.flatnonzero(tracks["match"] >= 0)
        tracks["_seen"][rows] = frame.detections.xy[tracks["match"][rows].astype(int)]


def _miss(tracks: Table, detections: Table) -> Floats:
    return np.asarray(np.linalg.norm(tracks["_moved"][:, None] - detections.xy, axis=-1))


def recipe_for(s: Settings, move: Callable[[Floats, float], Floats]) -> Recipe:
    kalman = points(min_score=s.match_score)
    kalman = kalman.replace(lifecycle=kalman.lifecycle.replace(birth_score=s.birth_score))
    if s.two_frames:
        return kalman
    by_offsets = Stage(_miss, tracks="active", min_score=s.match_score, max_cost=MAX_MISS)
    return kalman.replace(components=[Offsets(move=move)], stages=[by_offsets, kalman.stages[-1]])


class MultiViewTracker:
    """Follows people on the floor from each step's images. Each frame is encoded once."""

    def __init__(
        self, network: Network, cameras: Mapping[str, Camera] | None = None, **scores: Any
    ) -> None:
        for name in sorted(scores.keys() - SCORES):
            raise unknown_name("setting for tracking", name, SCORES)
        self.network, self.scene = network, network.scene
        if cameras is not None:
            self.scene.check_cameras(cameras)
        self._cameras = dict(cameras or zip(self.scene.names, self.scene.cameras, strict=True))
        self._device = next(network.parameters()).device
        self.engine = Tracker.from_recipe(
            recipe_for(self.scene.settings.replace(**scores), self.offsets), 1 / self.scene.step
        )
        self.reset()

    @classmethod
    def load(
        cls,
        path: PathLike,
        cameras: Mapping[str, Camera] | None = None,
        device: str | None = None,
        **scores: Any,
    ) -> Self:
        """From a trained network. `cameras`, if given, must be the ones it was trained for."""
        return cls(load_network(path).to(torch_device(device)).eval(), cameras, **scores)

    def reset(self) -> None:
        self.engine.reset()
        self._before: Encoded | None = None
        self._now: Encoded | None = None
        self.heatmap: Floats | None = None  # the last step's, as (rows along y, columns along x)

    def update(
        self,
        images: Mapping[str, Image | None],
        timestamp: float | Mapping[str, float] | None = None,
    ) -> People:
        """Track one step, from every camera's BGR frame.

        Args:
            images: by camera.
            timestamp: seconds, for all or by camera. By default, the usual step after the last.
        """
        if not isinstance(images, Mapping):
            raise InputError("images must be a dictionary by camera name.")
        time = self._shared_time(timestamp)
        return self.follow(np.array(resized(images, self._cameras, self.scene)), time)

    def prime(self, images: Mapping[str, Image | None]) -> None:
        """Encode a step that the engine has tracked already, as after loading its state."""
        self._encode(np.array(resized(images, self._cameras, self.scene)))

    @torch.no_grad()
    def _encode(self, views: Image) -> Encoded:
        pixels = torch.from_numpy(views).to(self._device).permute(0, 3, 1, 2)
        self._before, self._now = self._now, self.network.encode(pixels[None], self._now)
        return self._now

    @torch.no_grad()
    def follow(self, views: Image, time: float | None) -> People:
        """The same for views that are in order and at the network's size already."""
        network, earlier = self.network, (self._before, self._now)
        output = network.head(self._encode(views).ground)[0]
        places, scores = (each.cpu().double().numpy() for each in network.head.people(output))
        try:
            tracks = self.engine.update(
                Detections.from_points(self.scene.to_metres(places), scores), timestamp=time
            )
        except InputError:
            self._before, self._now = earlier
            raise
        self.heatmap = (
            output.sigmoid().cpu().numpy() if self.scene.settings.head == "heatmap" else None
        )
        return People(tracks)

    @torch.no_grad()
    def offsets(self, xy: Floats, dt: float) -> Floats:
        """How far those who stood at (N, 2) places one step before the last have moved since."""
        if self._before is None or self._now is None or not len(xy):
            return np.zeros_like(xy)
        unit = self.scene.to_unit(xy)
        places, bodies = (
            torch.from_numpy(a).float().to(self._device)
            for a in (unit, self.scene.project(unit, BODY_CENTRE))
        )
        return np.asarray(
            self.network.offsets(self._before, self._now, places, bodies, dt).cpu(), np.float64
        )

    def _shared_time(self, timestamp: Any) -> float | None:
        if not isinstance(timestamp, Mapping):
            return None if timestamp is None else float(timestamp)
        for name in set(self.scene.names) - timestamp.keys():
            raise InputError(f"The view {name!r} has no timestamp.")
        first = min(timestamp, key=timestamp.__getitem__)
        last = max(timestamp, key=timestamp.__getitem__)
        if (skew := timestamp[last] - timestamp[first]) > max(MAX_SKEW * self.scene.step, 0.05):
            raise InputError(
                f"The views are not synchronized: {first!r} is {skew:.3f} s behind {last!r}."
            )
        return float(np.mean(list(timestamp.values())))
