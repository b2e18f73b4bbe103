"""Tracks in other libraries' types. Their detections go straight into `Tracker.update`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError, import_extra
from trackkit.data.foreign import SUPERVISION_CORNERS
from trackkit.data.shapes import MASKS, ROTATED
from trackkit.data.tracks import Tracks
from trackkit.geometry.rotated import corners_of


def to_boxmot(tracks: Tracks) -> Floats:
    """Rows of x1, y1, x2, y2, ID, score, class and detection index.

    Rotated boxes have their five numbers in place of those four.
    """
    columns = tracks.ids, tracks.scores, tracks.class_ids, tracks.detection_index
    return np.column_stack([tracks.xyxy if tracks.xywhr is None else tracks.xywhr, *columns])


def to_supervision(tracks: Tracks, detections: Any = None) -> Any:
    """A `supervision.Detections` with `tracker_id`.

    Given the `detections` that went into `update`, it is their tracked rows, with their masks and
    data. Without, it is the tracks themselves, predicted ones included.
    """
    if detections is None:
        kind = import_extra("supervision", extra="supervision").Detections
        columns = tracks.xyxy.copy(), None, tracks.scores.copy(), tracks.class_ids, tracks.ids
        data = dict(tracks.placed_data())
        masks = data.pop(MASKS, None)
        if ROTATED in data:
            data[SUPERVISION_CORNERS] = corners_of(data.pop(ROTATED))
        result = kind(*columns, data=data)
        if masks is not None and (known := next(filter(None, masks), None)):
            result.mask = np.array([m.full() if m else known.full() & False for m in masks])
        return result
    seen = _seen(tracks, len(detections))
    chosen = detections[seen.detection_index]
    chosen.tracker_id = seen.ids
    return chosen


def to_ultralytics(tracks: Tracks, results: Any) -> Any:
    """The tracked rows of the `Results` that went into `update`, with `boxes.id` or `obb.id`."""
    name = "obb" if results.boxes is None else "boxes"
    seen = _seen(tracks, len(getattr(results, name)))
    chosen = results[seen.detection_index.tolist()]
    rows, like = (
        np.ascontiguousarray(to_boxmot(seen)[:, :-1], np.float32),
        getattr(results, name).data,
    )
    if len(seen) or name == "boxes":
        chosen.update(**{name: like.new_tensor(rows) if hasattr(like, "new_tensor") else rows})
    return chosen


def to_torchvision(tracks: Tracks, detections: Mapping[str, Any]) -> dict[str, Any]:
    """The tracked rows of the dictionary that went into `update`, with "ids" added."""
    seen = _seen(tracks, len(detections["boxes"]))
    chosen = {name: values[seen.detection_index.tolist()] for name, values in detections.items()}
    ids = import_extra("torch", extra="torch").as_tensor(
        seen.ids, device=detections["boxes"].device
    )
    return chosen | {"ids": ids}


def _seen(tracks: Tracks, count: int) -> Any:
    if count != len(tracks.detections):
        raise InputError(
            f"These are {count} detections, but `update` got {len(tracks.detections)}."
        )
    return tracks[~tracks.is_predicted]
