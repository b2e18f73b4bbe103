"""Detectors: anything that takes a BGR image and returns what `Tracker.update` takes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from trackkit.arrays import Image
from trackkit.detectors.background import MotionDetector
from trackkit.detectors.reid import Reid
from trackkit.detectors.yolov8 import Yolov8
from trackkit.detectors.yolox import Yolox
from trackkit.errors import InputError, unknown_name
from trackkit.files import PathLike

__all__ = [
    "Detector",
    "MotionDetector",
    "Reid",
    "Yolov8",
    "Yolox",
    "class_ids_of",
    "create_detector",
]

Detector = Callable[[Image], Any]
_NETWORKS: dict[str, Callable[[PathLike], Detector]] = {"yolox": Yolox, "yolov8": Yolov8}


def create_detector(name: str, weights: PathLike | None = None) -> Detector:
    """Build a detector by name: "yolox" or "yolov8", with an ONNX file, or "motion", with none."""
    name = name.lower()
    if name == "motion":
        if weights is not None:
            raise InputError("The motion detector takes no weights.")
        return MotionDetector()
    if name not in _NETWORKS:
        raise unknown_name("detector", name, [*_NETWORKS, "motion"])
    if weights is None:
        raise InputError(f"The {name} detector needs its ONNX file: pass --weights FILE.")
    return _NETWORKS[name](weights)


def class_ids_of(classes: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """Numbers for classes given by name or by number."""
    known = [name.lower() for name in names]
    ids = []
    for wanted in (str(item).strip().lower() for item in classes):
        if wanted in known:
            ids.append(known.index(wanted))
        elif wanted.isdecimal() and (not known or int(wanted) < len(known)):
            ids.append(int(wanted))
        elif known:
            raise unknown_name("class", wanted, known)
        else:
            raise InputError(f"These detections have no class names, so {wanted!r} means nothing.")
    return ids
