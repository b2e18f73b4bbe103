"""CVAT's XML, for video or for images, and UA-DETRAC's."""

from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger
from trackkit.data.trajectories import IS_IGNORE_REGION, Trajectories
from trackkit.io.classes import UNNAMED, labels_of, numbered_classes
from trackkit.io.columns import MAX_FRAME, MAX_ID

Row = tuple[int, int, str, float, list[float]]  # frame, ID, label, score, corners
MAX_ROWS = 50_000_000
_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_REGION = "ignored region"


def read_xml(path: PathLike) -> Trajectories:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag not in ("annotations", "sequence"):
            raise ValueError(f"its root is <{root.tag}>")
        rows = _cvat_rows(path, root) if root.tag == "annotations" else _detrac_rows(root)
        if any(not (0 < frame <= MAX_FRAME and abs(track) < MAX_ID) for frame, track, *_ in rows):
            raise ValueError("a frame or an ID is out of range")
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: a box lacks its {error}.") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{path} is not CVAT's or UA-DETRAC's XML, or is cut short: {error}."
        ) from None
    frames, ids, labels, scores, boxes = zip(*rows, strict=True) if rows else [()] * 5
    known = [name.text or "" for name in root.findall("meta/*/labels/label/name")]
    class_ids, names = numbered_classes(labels, known)
    is_region = np.array([label == _REGION for label in labels], bool)
    return Trajectories(
        frames=np.array(frames, np.int64),
        ids=np.array(ids, np.int64),
        xyxy=np.reshape(boxes, (-1, 4)),
        scores=np.array(scores, np.float64),
        class_ids=class_ids,
        class_names=names,
        data={IS_IGNORE_REGION: is_region} if is_region.any() else {},
    )


def _cvat_rows(path: PathLike, root: Element) -> list[Row]:
    """Frames count from 0. A track is interpolated between its boxes, until one is outside."""
    if len(tasks := {part.attrib["task_id"] for part in root if "task_id" in part.attrib}) > 1:
        raise InputError(f"{path} holds {len(tasks)} of a project's tasks; export each by itself.")
    rows: list[Row] = []
    for track in root.findall("track"):
        number, label, before = int(track.attrib["id"]), track.attrib["label"], None
        for box in sorted(track.findall("box"), key=lambda box: int(box.attrib["frame"])):
            row = _cvat_row(box, int(box.attrib["frame"]) + 1, number, label)
            if before and len(rows) + row[0] - before[0] > MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} boxes")
            if before and row[0] > before[0] + 1:
                between = np.linspace(before[4], row[4], row[0] - before[0] + 1)[1:-1].tolist()
                rows += [(k, *before[1:4], each) for k, each in enumerate(between, before[0] + 1)]
            before = None if box.get("outside") == "1" else row
            rows += [before] if before else []
    for image in root.findall("image"):
        for box in image.findall("box"):
            number = int(box.findtext("attribute[@name='track_id']") or box.get("track_id", "-1"))
            rows.append(_cvat_row(box, int(image.attrib["id"]) + 1, number, box.attrib["label"]))
    shapes = {shape.tag for parent in root for shape in parent if parent.tag in ("track", "image")}
    if others := shapes - {"box", "attribute"}:
        logger.warning("%s: only boxes are read, not its %s.", path, ", ".join(sorted(others)))
    return rows


def _cvat_row(box: Element, frame: int, track: int, label: str) -> Row:
    x1, y1, x2, y2 = (float(box.attrib[name]) for name in _CORNERS)
    if angle := np.radians(float(box.get("rotation", 0))):  # the upright box around it
        cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        dx, dy = (cos * (x2 - x1) + sin * (y2 - y1)) / 2, (sin * (x2 - x1) + cos * (y2 - y1)) / 2
        x1, y1, x2, y2 = x - dx, y - dy, x + dx, y + dy
    return (
        frame,
        track,
        label,
        float(box.findtext("attribute[@name='score']") or 1),
        [x1, y1, x2, y2],
    )


def _detrac_rows(root: Element) -> list[Row]:
    def corners(box: Any) -> list[float]:
        left, top, width, height = (float(box[name]) for name in ("left", "top", "width", "height"))
        return [left, top, left + width, top + height]

    rows: list[Row] = []
    for frame in root.findall("frame"):
        for target in frame.iter("target"):
            parts = {child.tag: child.attrib for child in target}
            label = parts.get("attribute", {}).get("vehicle_type", UNNAMED)
            number, track = int(frame.attrib["num"]), int(target.attrib["id"])
            rows.append((number, track, label, 1.0, corners(parts["box"])))
    regions = [corners(box.attrib) for box in root.findall("ignored_region/box")]
    last = max((row[0] for row in rows), default=0)
    if last * len(regions) > MAX_ROWS or last > MAX_FRAME:
        raise ValueError("a frame is out of range")
    return rows + [(k, -1, _REGION, 0.0, box) for k in range(1, last + 1) for box in regions]


def write_cvat(path: Path, rows: Trajectories) -> None:
    """CVAT for video 1.1. A track has one label, so it gets its commonest."""
    root, labels, last = Element("annotations"), labels_of(rows), int(rows.frames.max(initial=0))
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    SubElement(task, "size").text, SubElement(task, "mode").text = str(last), "interpolation"
    listed, has_scores = SubElement(task, "labels"), bool(np.any(rows.scores != 1))
    for name in dict.fromkeys([*rows.class_names, *sorted(set(labels))]):
        label = SubElement(listed, "label")
        SubElement(label, "name").text, attributes = name, SubElement(label, "attributes")
        if has_scores:
            attribute = SubElement(attributes, "attribute")
            fields = {
                "name": "score",
                "mutable": "True",
                "input_type": "text",
                "default_value": "1",
            }
            for key, text in (fields | {"values": "1"}).items():
                SubElement(attribute, key).text = text
    # A box without an ID becomes a track of its own.
    ids = np.where(rows.ids < 0, rows.ids.max(initial=0) + 1 + np.arange(len(rows)), rows.ids)
    order = np.lexsort((rows.frames, ids))
    for own in filter(len, np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)):
        ((name, _),) = Counter(labels[k] for k in own).most_common(1)
        track = SubElement(root, "track", id=str(ids[own[0]]), label=name)
        frames = rows.frames[own].tolist()
        for k, frame, following in zip(own, frames, [*frames[1:], last + 1], strict=True):
            place = {n: f"{side:.2f}" for n, side in zip(_CORNERS, rows.xyxy[k], strict=True)}
            for outside in range(1 + (following > frame + 1)):  # a second box ends the run
                state = {"outside": str(outside), "occluded": "0", "keyframe": "1"}
                box = SubElement(track, "box", {"frame": str(frame - 1 + outside)} | state | place)
                if has_scores:
                    SubElement(box, "attribute", name="score").text = f"{rows.scores[k]:.6g}"
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
