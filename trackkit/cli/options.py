"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


DetectorName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="yolox (the default), yolox-mot, yolov8, fasterrcnn, a Hugging Face model such as "
        "facebook/detr-resnet-50, or motion for a fixed camera.",
    ),
]
Weights = Annotated[Path | None, file("The detector's weights.")]
Classes = Annotated[
    list[str] | None, Option(metavar="A,B", help="Keep only these, by name or number.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, mps. By default the best.")
]
Refine = Annotated[bool, Option("--refine", help="Improve the result with hindsight.")]
Zones = Annotated[Path | None, file("Lines and zones to count at, as TOML.")]
Counts = Annotated[Path | None, file("A CSV of their totals.")]
Events = Annotated[Path | None, file("A CSV of each crossing, entry and exit.")]
