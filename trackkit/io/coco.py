"""COCO JSON of one video, with track IDs as TAO, COCO-VID and CVAT add them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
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
        return Trajectories(
            frames=np.array([frame_of[box["image_id"]] for box in boxes], np.int64),
            ids=np.array(list(map(_track_id, boxes)), np.int64),
            xyxy=np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]),
            scores=np.array([box.get("score", box.get("conf", 1)) for box in boxes], np.float64),
            class_ids=np.array([box.get("category_id", -1) for box in boxes], np.int64),
            class_names=[] if all(name.isdecimal() for name in names) else names,
            data={IS_IGNORE_REGION: is_region} if is_region.any() else {},
        )
    except KeyError as error:
        raise InputError(f"{path} is not whole COCO JSON: it lacks {error}.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is not COCO JSON of one video: {error}.") from None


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
