"""Why a run tracked nothing."""

from collections import Counter
from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from trackkit.data.detections import as_detections
from trackkit.data.tracks import DetectionStatus, People, Result

_CAUSES = {
    DetectionStatus.INVALID: "most boxes are empty, inverted or not finite. Check the columns",
    DetectionStatus.LOW_SCORE: "most score too low to start a track (the best is {best:.3g})",
    DetectionStatus.UNCONFIRMED: "none was followed for long enough. Check --fps and --stride",
    DetectionStatus.SUPPRESSED: "the tracker set most of them aside",
}
_ACROSS_CAMERAS = (
    "no position was supported by enough views inside the area (the best score is {best:.3g}). "
    "Check the rig's area, the calibrations' units and the boxes' scores"
)


class Diagnosis:
    """Notes what becomes of the detections, until the first track is reported."""

    def __init__(self) -> None:
        self._has_tracks = self._is_site = False
        self._boxes, self._best, self._statuses = 0, -inf, Counter[int]()

    def add(self, found: Mapping[str, Any], tracks: Result) -> None:
        self._has_tracks = self._has_tracks or len(tracks) > 0
        if self._has_tracks:
            return
        for scores in (as_detections(boxes).scores for boxes in found.values()):
            self._boxes += len(scores)
            self._best = np.fmax.reduce(scores, initial=self._best)
        self._is_site = isinstance(tracks, People)
        self._statuses.update(tracks.detections["status"].astype(int).tolist())

    def explanation(self, settings: Mapping[str, Any]) -> str:
        if self._boxes:
            cause = _ACROSS_CAMERAS
            if not self._is_site:
                cause = _CAUSES[DetectionStatus(self._statuses.most_common(1)[0][0])]
            return (
                f"None of {self._boxes:,} detections was tracked: {cause.format(best=self._best)}."
            )
        kind = f" of the classes {settings['classes']}" if settings.get("classes") else ""
        if file := settings.get("detections"):
            return f"Nothing was tracked: {file} has no detections{kind}."
        return (
            f"Nothing was tracked: there were no detections{kind}. "
            "Check that the weights suit the detector, and that it knows these objects."
        )
