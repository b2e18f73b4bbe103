"""How well each two cameras agree on where people stand. It needs no tracks."""

from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.data.detections import as_detections
from trackkit.geometry.camera import Camera
from trackkit.geometry.overlap import feet_of

SURE_SCORE = 0.5
MIN_SAMPLES, MAX_SAMPLES = 20, 2000  # for each pair of cameras
BAD_METRES, BAD_RATIO = 0.5, 1.4  # a camera is named if it is this far off, and worse than others


class Agreement:
    """Measures how far each sure box's feet are from the nearest in another view of that ground."""

    def __init__(self, cameras: Mapping[str, Camera]) -> None:
        self._cameras = dict(cameras)
        fields = {name: camera.field() for name, camera in cameras.items()}
        self._pairs = [
            (a, b)
            for a, b in combinations(cameras, 2)
            if np.all(fields[a][:2] < fields[b][2:]) and np.all(fields[b][:2] < fields[a][2:])
        ]
        self._gaps: dict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=MAX_SAMPLES)
        )

    def add(self, detections: Mapping[str, Any]) -> None:
        """Take one step's detections, by camera."""
        places = {name: self._places(name, found) for name, found in detections.items()}
        for a, b in self._pairs:
            if len(places.get(a, ())) and len(places.get(b, ())):
                ours, theirs = places[a], places[b]
                gaps = np.linalg.norm(ours[:, None] - theirs, axis=-1)
                there = gaps.min(axis=1)[self._cameras[b].sees(ours)]
                back = gaps.min(axis=0)[self._cameras[a].sees(theirs)]
                self._gaps[a, b].extend([*there.tolist(), *back.tolist()])

    def medians(self) -> dict[tuple[str, str], float]:
        """Metres, for the pairs that have seen enough people in common."""
        enough = (pair for pair in self._pairs if len(self._gaps[pair]) >= MIN_SAMPLES)
        return {pair: float(np.median(self._gaps[pair])) for pair in enough}

    def suspects(self) -> list[str]:
        """The cameras that agree well with no other, although others agree better."""
        medians, named = self.medians(), []
        for name in self._cameras:
            ours = [gap for pair, gap in medians.items() if name in pair]
            others = [gap for pair, gap in medians.items() if name not in pair]
            usual = min(float(np.median(others)), BAD_METRES) if others else BAD_METRES
            if ours and min(ours) > max(BAD_METRES, BAD_RATIO * usual):
                named.append(name)
        return named

    def loners(self) -> list[str]:
        """The cameras that could be compared with no other."""
        compared = {name for pair in self.medians() for name in pair}
        return [name for name in self._cameras if name not in compared]

    def _places(self, name: str, detections: Any) -> Floats:
        found = as_detections(detections)
        points = self._cameras[name].to_ground(feet_of(found.xyxy[found.scores >= SURE_SCORE]))
        return np.asarray(points[np.isfinite(points[:, 0])])
