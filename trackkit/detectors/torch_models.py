"""Detectors that run on PyTorch. Each leaves resizing and normalising to its own library."""

import inspect
import pickle
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError, import_extra
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections, as_detections
from trackkit.detectors.adapter import MIN_SCORE, Adapter

MAX_BOXES = 1000  # an image; the libraries' own caps of 100 and 300 lose people in a crowd
_LOADING = threading.Lock()


def torch_device(name: str | None, extra: str = "torch") -> Any:
    """The named device, checked; by default a CUDA GPU if there is one."""
    torch = import_extra("torch", extra=extra)
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.ones(1, device=device).cpu()  # runs a kernel, which an unsupported GPU cannot
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {name!r}: {_first_line(error)}") from None
    return device


class Ultralytics(Adapter):
    """YOLOv8 and its successors through `ultralytics`: a .pt file, or a loaded `YOLO`.

    A file may hold only tensors and the layers of torch and Ultralytics, so that it runs no code.
    """

    def __init__(
        self, weights: Any, min_score: float = MIN_SCORE, device: str | None = None, **options: Any
    ) -> None:
        chosen = torch_device(device, extra="ultralytics")
        self._model = weights if hasattr(weights, "predict") else _load_yolo(weights)
        if self._model.task not in ("detect", "obb", "segment", "pose"):
            raise InputError(
                f"This model is for the task {self._model.task!r}, which finds no objects."
            )
        self.class_names = _in_order(self._model.names)
        self._options = {"conf": min_score, "max_det": MAX_BOXES, "verbose": False}
        self._options |= options | {"device": chosen}

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        return [
            as_detections(found) for found in self._model.predict(list(images), **self._options)
        ]


def _load_yolo(weights: PathLike) -> Any:
    library = import_extra("ultralytics", extra="ultralytics")
    tasks: Any = import_extra("ultralytics.nn.tasks", extra="ultralytics")
    _require_safe_torch("ultralytics")
    if not hasattr(tasks, "SAFE_LOAD"):
        raise InputError(
            f"Ultralytics {library.__version__} would run any code in {weights}. "
            "Run `pip install --upgrade ultralytics`."
        )
    # ULTRALYTICS_SAFE_LOAD is read into this flag on import, which may have happened already.
    with _LOADING:
        before, tasks.SAFE_LOAD = tasks.SAFE_LOAD, True
        try:
            model = library.YOLO(weights)
            _ = model.names  # some files are opened only on first use
            return model
        except Exception as error:  # a bad pickle can raise anything
            if isinstance(error.__cause__ or error, pickle.UnpicklingError):
                raise InputError(
                    f"{weights} is damaged, or holds more than weights and known layers and "
                    "could run code. If you trust it, export it to ONNX with Ultralytics."
                ) from None
            raise InputError(f"Ultralytics cannot load {weights}: {_first_line(error)}") from None
        finally:
            tasks.SAFE_LOAD = before


def _require_safe_torch(extra: str) -> None:
    # Before 2.6 `weights_only` can be got round (CVE-2025-32434), and Ultralytics leaves it off.
    installed = import_extra("torch", extra=extra).__version__
    if tuple(map(int, installed.split(".")[:2])) < (2, 6):
        raise InputError(
            f"torch {installed} cannot load a file safely. Run `pip install --upgrade torch`."
        )


class FasterRcnn(Adapter):
    """torchvision's Faster R-CNN.

    Args:
        weights: a state dictionary's file, or a built model. By default, torchvision's for COCO.
        architecture: its builder's name in `torchvision.models.detection`.
    """

    def __init__(
        self,
        weights: Any = None,
        min_score: float = MIN_SCORE,
        device: str | None = None,
        architecture: str = "fasterrcnn_resnet50_fpn",
    ) -> None:
        self._torch, self._device = import_extra("torch", extra="torch"), torch_device(device)
        models = import_extra("torchvision.models", extra="torch")
        model = weights if callable(weights) else self._built(models, architecture, weights)
        model.roi_heads.score_thresh, model.roi_heads.detections_per_img = min_score, MAX_BOXES
        self._model = model.eval().to(self._device)
        coco = models.get_model_weights(architecture).DEFAULT.meta["categories"]
        is_coco = model.roi_heads.box_predictor.cls_score.out_features == len(coco)
        self.class_names = tuple(coco) if is_coco else ()

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        pixels = (self._torch.from_numpy(_rgb(image)).to(self._device) for image in images)
        with self._torch.inference_mode():
            found = self._model([image.permute(2, 0, 1) / 255 for image in pixels])
        return [as_detections(each) for each in found]

    def _built(self, models: Any, architecture: str, weights: PathLike | None) -> Any:
        if weights is None:
            try:
                return models.get_model(architecture, weights="DEFAULT")
            except OSError as error:
                raise InputError(
                    f"Could not fetch torchvision's weights ({error}). Pass --weights FILE."
                ) from None
        if not Path(weights).is_file():
            raise InputError(f"The weights file {weights} does not exist.")
        _require_safe_torch("torch")
        try:
            state = self._torch.load(weights, map_location="cpu", weights_only=True)
            classes = len(state["roi_heads.box_predictor.cls_score.bias"])
            model = models.get_model(architecture, weights_backbone=None, num_classes=classes)
            model.load_state_dict(state)
        except Exception as error:  # as above
            raise InputError(
                f"{weights} is not a state dictionary of {architecture}: {_first_line(error)}"
            ) from None
        return model


class HuggingFace(Adapter):
    """An object detection model from the Hugging Face Hub, by name, or from a folder."""

    def __init__(self, name: str, min_score: float = MIN_SCORE, device: str | None = None) -> None:
        import_extra("timm", extra="huggingface")  # for the backbones of DETR and its kin
        library = import_extra("transformers", extra="huggingface")
        self._torch, self._device = import_extra("torch", extra="huggingface"), torch_device(device)
        _require_safe_torch("huggingface")
        try:
            self._processor = library.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            model = library.AutoModelForObjectDetection.from_pretrained(
                name, trust_remote_code=False, weights_only=True
            )
        except pickle.UnpicklingError:
            raise InputError(
                f"{name} is damaged, or holds more than weights and could run code."
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load {name} as a detection model: {_first_line(error)}"
            ) from None
        self._model, self._min_score = model.eval().to(self._device), min_score
        self.class_names = _in_order(model.config.id2label)
        self._decode = self._processor.post_process_object_detection
        # Deformable and Conditional DETR keep 100 boxes unless told otherwise.
        has_cap = "top_k" in inspect.signature(self._decode).parameters
        self._cap = {"top_k": MAX_BOXES} if has_cap else {}

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        inputs = self._processor(
            [_rgb(i) for i in images], return_tensors="pt", input_data_format="channels_last"
        )
        with self._torch.inference_mode():
            outputs = self._model(**inputs.to(self._device))
        sizes = [image.shape[:2] for image in images]
        found = self._decode(outputs, self._min_score, sizes, **self._cap)
        return [as_detections(each) for each in found]


def _rgb(image: Image) -> Image:
    return np.ascontiguousarray(image[..., ::-1])


def _in_order(names: dict[int, str]) -> tuple[str, ...]:
    return tuple(str(names.get(k, k)) for k in range(max(names, default=-1) + 1))


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]
