"""COCO JSON of one video, with track IDs as TAO, COCO-VID and CVAT add them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.user_data import UserData
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED, SHAPES
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.geometry.keypoints import are_seen
from trackkit.geometry.masks import MAX_MASK_PIXELS, Mask, as_column
from trackkit.geometry.rotated import hulls_of
from trackkit.io.classes import class_name, numbered_classes
from trackkit.io.columns import MAX_FRAME
from trackkit.io.frame_names import frames_in

# What to add to each; TAO's frame_index counts from 0. The first that the images have is taken.
_FRAME_KEYS = {"frame_index": 1, "frame": 0, "frame_id": 0}


def is_coco(stored: Any) -> bool:
    """A data set, or a list of results."""
    if isinstance(stored, list):
        return not stored or (
            isinstance(stored[0], dict) and {"image_id", "bbox"} <= stored[0].keys()
        )
    return isinstance(stored, dict) and "annotations" in stored


def read_coco(path: PathLike, stored: Any) -> Trajectories:
    stored = {"annotations": stored} if isinstance(stored, list) else stored
    try:
        boxes = stored["annotations"]
        images = stored.get("images") or [{"id": box["image_id"]} for box in boxes]
        if (
            len(videos := {each["video_id"] for each in [*images, *boxes] if "video_id" in each})
            > 1
        ):
            raise ValueError(f"it holds {len(videos)} videos; give a file for each")
        frame_of = _frames(images)
        if unlisted := [box["image_id"] for box in boxes if box["image_id"] not in frame_of]:
            raise ValueError(f"a box is on image {unlisted[0]}, which is not among its images")
        xywh = np.array([box["bbox"] for box in boxes], np.float64).reshape(len(boxes), 4)
        categories = {int(each["id"]): str(each["name"]) for each in stored.get("categories", ())}
        _, names = numbered_classes(list(categories.values()), (), np.array(list(categories), int))
        is_region = np.array([bool(int(box.get("iscrowd") or 0)) for box in boxes], bool)
        xyxy, data = _read_shapes(boxes, images, xywh)
        return Trajectories(
            frames=np.array([frame_of[box["image_id"]] for box in boxes], np.int64),
            ids=np.array(list(map(_track_id, boxes)), np.int64),
            xyxy=xyxy,
            scores=np.array([box.get("score", box.get("conf", 1)) for box in boxes], np.float64),
            class_ids=np.array([box.get("category_id", -1) for box in boxes], np.int64),
            class_names=[] if all(name.isdecimal() for name in names) else names,
            data=data | ({IS_IGNORE_REGION: is_region} if is_region.any() else {}),
        )
    except KeyError as error:
        raise InputError(f"{path} is not whole COCO JSON: it lacks {error}.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is not COCO JSON of one video: {error}.") from None


def _read_shapes(boxes: list[Any], images: list[Any], xywh: Floats) -> tuple[Floats, UserData]:
    """The upright boxes, and any shapes. As in CVAT, a "rotation" turns the box, in degrees."""
    xyxy, data = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), {}
    attributes = (box.get("attributes") for box in boxes)
    degrees = [each.get("rotation") or 0 if isinstance(each, dict) else 0 for each in attributes]
    if any(degrees):
        centres = xywh[:, :2] + xywh[:, 2:] / 2
        data[ROTATED] = np.column_stack([centres, xywh[:, 2:], np.radians(degrees)])
        xyxy = hulls_of(data[ROTATED])
    if count := max((len(box.get("keypoints") or ()) for box in boxes), default=0):
        joints = [box.get("keypoints") or [np.nan] * count for box in boxes]
        data[KEYPOINTS] = np.array(joints, np.float64).reshape(len(boxes), -1, 3)
    sizes = {image["id"]: (image.get("height"), image.get("width")) for image in images}
    masks = as_column(_mask(box.get("segmentation"), sizes[box["image_id"]]) for box in boxes)
    is_object = [not int(box.get("iscrowd") or 0) for box in boxes]
    return xyxy, data | ({MASKS: masks} if any(masks[np.array(is_object, bool)]) else {})


def _mask(segmentation: Any, size: tuple[Any, Any]) -> Mask | None:
    """From run lengths, or from polygons if the image's size is known."""
    if isinstance(segmentation, dict):
        return Mask.from_rle(segmentation)
    polygons = [polygon for polygon in segmentation or () if len(polygon) >= 6]
    if not (polygons and all(size) and size[0] * size[1] <= MAX_MASK_PIXELS):
        return None
    from pycocotools import mask as coco

    return Mask.from_rle(coco.merge(coco.frPyObjects(polygons, *size)))


def _shape_entries(rows: Trajectories) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = [{} for _ in range(len(rows))]
    for k, entry in enumerate(entries if rows.data.keys() & SHAPES else ()):
        if rows.xywhr is not None and np.isfinite(rows.xywhr[k]).all():
            x, y, width, height, angle = rows.xywhr[k].tolist()
            entry["bbox"] = np.round([x - width / 2, y - height / 2, width, height], 2).tolist()
            entry["attributes"] = {"rotation": round(np.degrees(angle) % 360, 3) or 360.0}
        if rows.keypoints is not None:
            joints = np.where(np.isfinite(rows.keypoints[k]).all(1)[:, None], rows.keypoints[k], 0)
            entry["keypoints"] = joints.round(3).ravel().tolist()
            entry["num_keypoints"] = int(are_seen(joints).sum())
        if rows.masks is not None and (mask := rows.masks[k]):
            entry |= {"segmentation": mask.to_rle(), "area": mask.area}
    return entries


def _track_id(box: dict[str, Any]) -> Any:
    attributes = box.get("attributes")
    known = attributes | box if isinstance(attributes, dict) else box
    return next((known[k] for k in ("track_id", "instance_id") if known.get(k) is not None), -1)


def _frames(images: list[dict[str, Any]]) -> dict[Any, int]:
    """By image ID, from 1: what the images say, else the numbers in their names, else their IDs."""
    ids = [image["id"] for image in images]
    names = [image.get("file_name", "") for image in images]
    if key := next((key for key in _FRAME_KEYS if all(key in image for image in images)), None):
        numbers = [int(image[key]) + _FRAME_KEYS[key] for image in images]
    elif len(set(names)) == len(names) and (frame_of := frames_in(names)):
        numbers = [frame_of[name] for name in names]
    elif len(folders := {Path(name).parent for name in names}) > 1:
        raise ValueError(f"its images are in {len(folders)} folders; give a file for each video")
    else:
        numbers = ids
    frames = list(map(int, numbers))
    shift = 0 in frames
    if not all(0 < frame + shift <= MAX_FRAME for frame in frames):
        raise ValueError(f"its frames must be from 0 to {MAX_FRAME:,}")
    if len(set(frames)) < len(set(ids)):
        raise ValueError("two images have the same frame number")
    return {image: frame + shift for image, frame in zip(ids, frames, strict=True)}


def write_coco(path: Path, rows: Trajectories, image_size: tuple[int, int] | None) -> None:
    size = dict(zip(("width", "height"), image_size or (), strict=False))
    images = [
        {"id": k, "video_id": 1, "frame_id": k, "frame_index": k - 1, "file_name": f"{k:06}.jpg"}
        | size
        for k in range(1, int(rows.frames.max(initial=0)) + 1)
    ]
    xywh = np.hstack([rows.xyxy[:, :2], rows.xyxy[:, 2:] - rows.xyxy[:, :2]]).round(2)
    regions, classes = rows.data.get(IS_IGNORE_REGION, np.zeros(len(rows))), rows.class_ids.clip(0)
    columns = (
        rows.frames,
        classes,
        xywh,
        xywh[:, 2:].prod(axis=1).round(2),
        rows.scores,
        regions.astype(int),
    )
    keys = "image_id", "category_id", "bbox", "area", "score", "iscrowd"
    boxes = [
        {"id": k, "video_id": 1}
        | dict(zip(keys, values, strict=True))
        | ({"track_id": track} if track >= 0 else {})
        for k, (track, *values) in enumerate(
            zip(rows.ids.tolist(), *(c.tolist() for c in columns), strict=True), 1
        )
    ]
    boxes = [box | shapes for box, shapes in zip(boxes, _shape_entries(rows), strict=True)]
    tracks = {box["track_id"]: box["category_id"] for box in boxes if "track_id" in box}
    used = sorted({*range(len(rows.class_names)), *classes.tolist()})
    stored = {
        "info": {},
        "videos": [{"id": 1, "name": "video"} | size],
        "images": images,
        "tracks": [{"id": k, "video_id": 1, "category_id": label} for k, label in tracks.items()],
        "annotations": boxes,
        "categories": [{"id": k, "name": class_name(rows.class_names, k)} for k in used],
    }
    path.write_text(json.dumps(stored), encoding="utf-8")
