"""Other libraries' detections, known by their attributes so that none of them is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trackkit.core.arrays import as_floats
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED
from trackkit.geometry.keypoints import boxes_around
from trackkit.geometry.masks import Mask
from trackkit.geometry.rotated import from_corners, hulls_of

SUPERVISION_CORNERS = "xyxyxyxy"
Columns = tuple[Any, Any, Any, dict[str, Any]]  # xyxy, scores, classes and data


def foreign_columns(value: Any) -> Columns | None:
    if isinstance(value, list) and len(value) == 1 and hasattr(value[0], "boxes"):
        value = value[0]  # Ultralytics returns a list, even for one image
    if hasattr(value, "boxes") or (hasattr(value, "conf") and hasattr(value, "cls")):
        return _of_ultralytics(value)
    if hasattr(value, "confidence") or hasattr(value, "keypoint_confidence"):
        return _of_supervision(value)
    if isinstance(value, Mapping) and {"boxes", "scores"} <= value.keys():  # torchvision
        shapes = {name: value[name] for name in (MASKS, KEYPOINTS) if name in value}
        return value["boxes"], value["scores"], value.get("labels"), shapes
    return None


def _of_ultralytics(result: Any) -> Columns:
    """`Results`, or their `boxes` or `obb`."""
    boxes: Any = getattr(result, "boxes", result)
    if boxes is None:
        boxes = result.obb
    if hasattr(boxes, "xywhr"):
        xywhr = as_floats("xywhr", boxes.xywhr)
        return hulls_of(xywhr), boxes.conf, boxes.cls, {ROTATED: xywhr}
    xyxy, data = as_floats("xyxy", boxes.xyxy), dict[str, Any]()
    if (keypoints := getattr(result, "keypoints", None)) is not None and len(xyxy):
        data[KEYPOINTS] = keypoints.data
    if (masks := getattr(result, "masks", None)) is not None:
        data[MASKS] = _unpadded(masks.cpu().numpy().data, xyxy, masks.orig_shape[1::-1])
    return xyxy, boxes.conf, boxes.cls, data


def _unpadded(masks: Any, xyxy: Any, size: tuple[int, int]) -> Any:
    """Ultralytics' masks are of the network's letterboxed input, unless `retina_masks` is set."""
    shape = np.array(masks.shape[:0:-1])
    if tuple(shape) == size:
        return masks
    scale = (shape / size).min()
    affine = np.column_stack([scale * np.eye(2), (shape - np.round(scale * np.array(size))) // 2])
    pairs = zip(masks, xyxy, strict=True)
    return [Mask.sampled(mask.astype(np.float32) - 0.5, affine, box, size) for mask, box in pairs]


def _of_supervision(found: Any) -> Columns:
    data = dict(getattr(found, "data", None) or {})
    if not hasattr(found, "xyxy"):  # its KeyPoints
        if not len(found.xy):
            return [], [], None, {}
        xy = np.reshape(found.xy, (len(found.xy), -1, 2))
        sure = getattr(found, "keypoint_confidence", None)
        sure = getattr(found, "confidence", None) if sure is None else sure
        data[KEYPOINTS] = joints = np.dstack([xy, xy.any(axis=2) if sure is None else sure])
        scores = getattr(found, "detection_confidence", None)
        scores = joints[..., 2].max(axis=1) if scores is None else scores
        margin = np.array([-1, -1, 1, 1])  # pixels, so that joints in one line have a box
        return boxes_around(joints) + margin, scores, found.class_id, data
    xyxy = found.xyxy
    if SUPERVISION_CORNERS in data:
        data[ROTATED] = from_corners(np.reshape(data.pop(SUPERVISION_CORNERS), (-1, 4, 2)))
        xyxy = hulls_of(data[ROTATED])
    if getattr(found, "mask", None) is not None:
        data[MASKS] = found.mask
    scores = np.ones(len(xyxy)) if found.confidence is None else found.confidence
    return xyxy, scores, found.class_id, data
