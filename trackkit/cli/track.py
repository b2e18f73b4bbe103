"""`trackkit track`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options as shared
from trackkit.cli.options import file
from trackkit.cli.printing import announcing_compilation, say, say_counts, wrote
from trackkit.cli.study import OUTPUTS, with_study
from trackkit.core.defaults import RECONNECT_TIMEOUT
from trackkit.core.errors import InputError


@with_study
def command(
    sources: Annotated[
        list[str] | None,
        Argument(
            help="A video, an image or sequence folder, a URL or a camera's index; "
            "or many videos, or a benchmark's folder."
        ),
    ] = None,
    *,
    out: Annotated[
        Path | None,
        file("Tracks, in the format of its suffix, or - (stdout); for many, a folder or a .zip."),
    ] = None,
    form: shared.Format = None,
    render: Annotated[Path | None, file("A video with boxes, IDs and trails.")] = None,
    detector: shared.DetectorName = None,
    weights: shared.Weights = None,
    classes: shared.Classes = None,
    device: shared.Device = None,
    batch: shared.Batch = 1,
    stride: shared.Stride = "1",
    tiles: shared.Tiles = False,
    tile_size: shared.TileSize = None,
    detections: shared.SavedDetections = None,
    columns: shared.Columns = None,
    size: shared.Size = None,
    save_detections: Annotated[Path | None, file("A CSV for later runs' --detections.")] = None,
    group: Annotated[
        list[str] | None, Option(metavar="A,B", help="Classes that may continue one another.")
    ] = None,
    tracker: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="adaptive (default), bytetrack, ... or a .toml."),
    ] = None,
    settings: shared.Settings = None,
    optical_flow: Annotated[
        bool | None, Option(help="Add or remove camera-motion compensation from the images.")
    ] = None,
    reid: shared.Reid = None,
    camera: Annotated[Path | None, file("A calibration: adds metres and a top-down view.")] = None,
    warps: shared.Warps = None,
    fps: Annotated[float | None, Option(help="Overrides the source's frame rate.")] = None,
    lag: shared.Lag = None,
    refine: shared.Refine = False,
    link: Annotated[
        bool, Option("--link", help="Use the tracklet-linking paper's method.")
    ] = False,
    checkpoint: shared.Checkpoint = None,
    overwrite: shared.Overwrite = False,
    patience: Annotated[
        float, Option(min=0, metavar="SECONDS", help="To keep trying a stream that broke off.")
    ] = RECONNECT_TIMEOUT,
    workers: Annotated[
        int | None, Option(min=1, help="Processes for many videos; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run many videos on this Dask cluster.")
    ] = None,
    study: Any,
) -> None:
    """Track the objects in a video, a stream, or many videos."""
    from trackkit.pipeline.batch import is_pattern, sequences_under
    from trackkit.pipeline.detection import checked_stride

    options: dict[str, Any] = {
        "out": out,
        "format": form,
        "render": render,
        "detector": detector,
        "weights": weights,
        "classes": ",".join(classes or []),
        "device": device,
        "batch": batch,
        "stride": checked_stride(stride),
        "tiles": tile_size or tiles,
        "lag": lag,
        "detections": detections,
        "columns": columns,
        "image_size": shared.image_size(size),
        "save_detections": save_detections,
        "class_groups": [names.split(",") for names in group or []],
        "tracker": tracker,
        "tracker_options": {"optical_flow": optical_flow} | shared.parsed(settings),
        "reid": reid,
        "camera": camera,
        "warps": warps,
        "fps": fps,
        "refine": refine,
        "link": link,
        "zones": None,
        "checkpoint": checkpoint,
        "patience": patience,
        "overwrite": overwrite,
    } | study
    sources = sources or []
    if (
        len(sources) > 1
        or any(map(is_pattern, sources))
        or any(map(sequences_under, sources))
        or workers
        or scheduler
        or (
            sources
            and out
            and (out.suffix.lower() == ".zip" or (out.is_dir() and form != "ultralytics"))
        )
    ):
        _many(sources, workers, scheduler, options)
    else:
        _one(sources[0] if sources else None, options)


def _one(source: str | None, options: dict[str, Any]) -> None:
    from trackkit.io.formats import SUFFIXES, checked_format
    from trackkit.io.sources import open_source
    from trackkit.io.urls import is_live
    from trackkit.pipeline.tracking import track

    outputs = ("out", "render", "save_detections", *OUTPUTS)
    if not any(options.get(name) for name in outputs):
        if source is None or is_live(source):
            options["out"] = "-"
        else:
            name = f"{Path(source).resolve().stem}-tracks"
            options["out"] = name + SUFFIXES[checked_format(options["format"] or "txt")]
            options["render"] = None if open_source(source).frames is None else f"{name}.mp4"
    with announcing_compilation():
        summary = track(source, progress=True, **options)
    say_counts(summary.counts, options.get("units"))
    files = options | {"render": summary.video}
    rate = "" if summary.is_fps_assumed else f" of {summary.fps:.4g} fps video"
    say(
        f"{summary.tracks} tracks in {summary.frames} frames{rate}, "
        f"in {summary.seconds:.1f} s.{wrote(*(files.get(name) for name in outputs))}"
    )


def _many(
    sources: list[str], workers: int | None, scheduler: str | None, options: dict[str, Any]
) -> None:
    from trackkit.pipeline.batch import track_many
    from trackkit.pipeline.workers import executor_for

    out = options.pop("out") or Path("tracks")
    if str(out) == "-":
        raise InputError("For many videos --out is a folder, not standard output.")
    with executor_for(workers, scheduler) as executor:
        batch = track_many(sources, out, executor=executor, progress=True, **options)
    for source, cause in sorted(batch.failed.items()):
        say(f"Failed: {source}: {cause}")
    say(
        f"{len(batch.done)} tracked, {len(batch.skipped)} done before, "
        f"{len(batch.failed)} failed.{f' See {out}.' if Path(out).exists() else ''}"
    )
    if batch.failed:
        raise SystemExit(1)
