"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.core.errors import InputError


def file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


DetectorName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="yolox, yolox-mot, yolov8, fasterrcnn, a Hugging Face model such as "
        "facebook/detr-resnet-50, or motion for a fixed camera. By default YOLOX-S.",
    ),
]
Weights = Annotated[
    Path | None, file("The detector's weights; any but Ultralytics' need --detector.")
]
SavedDetections = Annotated[
    Path | None, file("Saved detections; by default a sequence's det/det.txt.")
]
Warps = Annotated[Path | None, file("Known camera motion, one affine a frame.")]
Rig = Annotated[Path, Argument(help="A rig file, or a data set's folder.")]
GroundOut = Annotated[
    Path, file("Ground positions: .csv, .jsonl, .parquet, or - for standard output.")
]
Classes = Annotated[
    list[str] | None, Option(metavar="A,B", help="Keep only these, by name or number.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, mps. By default the best.")
]
Refine = Annotated[bool, Option("--refine", help="Improve the result with hindsight.")]
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="txt, csv, jsonl, parquet, cvat, coco, kitti, mots or ultralytics; else by suffix.",
    ),
]
Columns = Annotated[
    str | None,
    Option(metavar="A,B", help="A table's columns, such as frame,x1,y1,x2,y2,score; - skips one."),
]
Size = Annotated[str | None, Option(metavar="WxH", help="The image size, where nothing says it.")]
Batch = Annotated[int, Option(help="Images in each call of the detector.")]
Stride = Annotated[
    str, Option(metavar="N|auto", help="Detect on every Nth frame, or only when it is needed.")
]
Lag = Annotated[
    float | None, Option(metavar="SECONDS", help="Answer this much later, with hindsight.")
]
Tiles = Annotated[bool, Option("--tiles", help="Also detect in crops, for small objects.")]
TileSize = Annotated[
    int | None, Option(min=1, metavar="PIXELS", help="Their side; by default 640.")
]
Reid = Annotated[Path | None, file("An ONNX ReID model, in place of colours.")]
Checkpoint = Annotated[Path | None, file("Lets the same command carry on after a kill.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A tracker option, such as max_lost_seconds=2."),
]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace a video that is not our render, or a sequence's files."),
]
Frames = Annotated[str | None, Option(metavar="FIRST-LAST", help="Only these, such as 302-600.")]


def frame_range(text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)[-:](\d+)", text)
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"--frames takes FIRST-LAST, such as 302-600, not {text!r}.")
    return range(int(match[1]), int(match[2]) + 1)


def parsed(settings: list[str] | None) -> dict[str, Any]:
    pairs = [text.partition("=") for text in settings or []]
    for text, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {text!r}.")
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in pairs}


def pair(option: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*) *[x,] *([1-9]\d*)", text.lower())
    if not match:
        raise InputError(f"{option} takes two whole numbers, as in 9x6, not {text!r}.")
    return int(match[1]), int(match[2])


def image_size(text: str | None) -> tuple[int, int] | None:
    return pair("--size", text) if text else None
