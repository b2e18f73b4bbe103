"""Detectors: anything that takes a BGR image and returns what `Tracker.update` takes."""

from pathlib import Path
from typing import Any

from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.detectors.adapter import Adapter, Classes, Detector, FunctionDetector, class_ids_of
from trackkit.detectors.background import MotionDetector
from trackkit.detectors.download import default_weights
from trackkit.detectors.onnx_model import OnnxModel
from trackkit.detectors.reid import Reid
from trackkit.detectors.tiles import Tiled
from trackkit.detectors.torch_models import FasterRcnn, HuggingFace, Ultralytics
from trackkit.detectors.yolov8 import Yolov8
from trackkit.detectors.yolox import Yolox

__all__ = [
    "Adapter",
    "Detector",
    "FasterRcnn",
    "HuggingFace",
    "MotionDetector",
    "Reid",
    "Tiled",
    "Ultralytics",
    "Yolov8",
    "Yolox",
    "class_ids_of",
    "create_detector",
    "is_ultralytics",
]

NAMES = ("yolox", "yolox-mot", "yolov8", "fasterrcnn", "motion")
_BYTETRACK: dict[str, Any] = {"nms_iou": 0.7, "normalized": True}


def create_detector(
    name: str | Detector | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    classes: Classes = None,
    **options: Any,
) -> Adapter:
    """Build a detector. With no arguments it is YOLOX-S, which is fetched the first time.

    Args:
        name: one of `NAMES`, a Hugging Face model's name or folder, or a function of an image.
            By default, the kind that `weights` is.
        weights: an ONNX file, Ultralytics' .pt, or a torchvision state dictionary.
        device: "cpu", "cuda", "cuda:1" or "mps"; by default the best there is.
        classes: keep only these, by name or number.
        options: the adapter's own, such as `min_score`.

    >>> import numpy as np
    >>> detect = create_detector(lambda image: [[0, 0, 40, 100, 0.9, 2]], classes=[2])
    >>> detect(np.zeros((240, 320, 3), np.uint8)).xyxy.tolist()
    [[0.0, 0.0, 40.0, 100.0]]
    """
    if name is not None and not isinstance(name, str):
        if weights is not None:
            raise InputError("--weights goes with a detector's name, such as --detector yolox.")
        return (name if isinstance(name, Adapter) else FunctionDetector(name)).only(classes)
    return _named(name or _kind_of(weights), weights, options | {"device": device}).only(classes)


def _named(name: str, weights: PathLike | None, options: dict[str, Any]) -> Adapter:
    kind = name.lower()
    if Path(kind).suffix in (".onnx", ".pt", ".pth"):
        raise InputError(f"{name} is a weights file: pass it as --weights.")
    if kind == "yolox":
        return Yolox(default_weights() if weights is None else weights, **options)
    if kind == "fasterrcnn":
        return FasterRcnn(weights, **options)
    if kind in ("yolox-mot", "yolov8"):
        if weights is None:
            raise InputError(f"The {kind} detector needs its file: pass --weights FILE.")
        if kind == "yolox-mot":
            return Yolox(weights, **(_BYTETRACK | options))
        is_torch = Path(weights).suffix.lower() == ".pt"
        return Ultralytics(weights, **options) if is_torch else Yolov8(weights, **options)
    if kind != "motion" and "/" not in name and not Path(name).is_dir():
        raise unknown_name("detector", kind, NAMES)
    if weights is not None:
        raise InputError(f"The detector {name} takes no --weights.")
    if kind == "motion":
        return MotionDetector(**{k: v for k, v in options.items() if k != "device"})
    return HuggingFace(name, **options)


def is_ultralytics(weights: PathLike) -> bool:
    """Their files alone say what they are."""
    is_torch = Path(weights).suffix.lower() == ".pt"
    return is_torch or "names" in OnnxModel(weights, device="cpu").metadata


def _kind_of(weights: PathLike | None) -> str:
    if weights is None:
        return "yolox"
    if is_ultralytics(weights):
        return "yolov8"
    raise InputError(f"Say what {weights} is: --detector yolox, yolox-mot or yolov8.")
