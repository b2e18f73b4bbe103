"""`trackkit track`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli.printing import announcing_compilation, say
from trackkit.errors import InputError


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def command(
    source: Annotated[
        str | None, Argument(help="A video, an image folder or a MOTChallenge sequence folder.")
    ] = None,
    *,
    out: Annotated[Path, _file("Tracks: .txt (MOTChallenge), .csv or .jsonl.")],
    render: Annotated[Path | None, _file("A video with boxes, IDs and trails.")] = None,
    detector: Annotated[
        str | None, Option(metavar="NAME", help="yolox, yolov8, or motion for a fixed camera.")
    ] = None,
    weights: Annotated[Path | None, _file("The detector's ONNX file.")] = None,
    detections: Annotated[
        Path | None, _file("MOTChallenge detections; by default a sequence's det/det.txt.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="Keep only these, by name or number.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="A,B", help="Classes that may continue one another.")
    ] = None,
    tracker: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="adaptive (default), bytetrack, ... or a .toml."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A tracker option, such as min_iou=0.3."),
    ] = None,
    optical_flow: Annotated[
        bool | None, Option(help="Add or remove camera-motion compensation from the images.")
    ] = None,
    reid: Annotated[Path | None, _file("An ONNX ReID model, in place of colours.")] = None,
    camera: Annotated[Path | None, _file("A calibration: adds metres and a top-down view.")] = None,
    warps: Annotated[Path | None, _file("Known camera motion, one affine a frame.")] = None,
    refine: Annotated[bool, Option("--refine", help="Improve the result with hindsight.")] = False,
    link: Annotated[
        bool, Option("--link", help="Use the tracklet-linking paper's method.")
    ] = False,
    fps: Annotated[float | None, Option(help="Overrides the source's frame rate.")] = None,
) -> None:
    """Track the objects in a video, an image folder or a detections file."""
    from trackkit.pipeline.run import track

    with announcing_compilation():
        summary = track(
            source,
            out=out,
            render=render,
            detector=detector,
            weights=weights,
            detections=detections,
            classes=",".join(classes or []),
            class_groups=[names.split(",") for names in group or []],
            tracker=tracker,
            tracker_options={"optical_flow": optical_flow} | dict(map(_setting, settings or [])),
            reid=reid,
            camera=camera,
            warps=warps,
            refine=refine,
            link=link,
            fps=fps,
            progress=True,
        )
    written = " and ".join(str(path) for path in (out, render) if path)
    say(
        f"{summary.tracks} tracks in {summary.frames} frames at {summary.fps:.4g} fps, "
        f"in {summary.seconds:.1f} s. Wrote {written}."
    )


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, not {text!r}.")
    return name.strip().replace("-", "_"), value.strip()
