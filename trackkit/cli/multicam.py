"""`trackkit multicam`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say_site
from trackkit.cli.study import files_of, with_study


@with_study
def command(
    rig: options.Rig,
    *,
    out: options.GroundOut,
    form: options.Format = None,
    render: Annotated[
        Path | None, options.file("A video of the views beside a floor plan.")
    ] = None,
    lag: options.Lag = None,
    refine: options.Refine = False,
    detector: options.DetectorName = None,
    weights: options.Weights = None,
    classes: options.Classes = None,
    device: options.Device = None,
    batch: options.Batch = 1,
    stride: options.Stride = "1",
    tiles: options.Tiles = False,
    tile_size: options.TileSize = None,
    save_detections: Annotated[
        Path | None, Option(metavar="DIR", help="Gets CAMERA.csv, for the rig's `detections`.")
    ] = None,
    reid: options.Reid = None,
    tracker: Annotated[str | None, options.file("A recipe across cameras, as TOML.")] = None,
    settings: options.Settings = None,
    checkpoint: options.Checkpoint = None,
    overwrite: options.Overwrite = False,
    study: Any,
) -> None:
    """Follow people across calibrated cameras, with one ID for each."""
    from trackkit.pipeline.tracking import track_site

    with announcing_compilation():
        summary = track_site(
            rig,
            out=out,
            render=render,
            refine=refine,
            detector=detector,
            weights=weights,
            classes=",".join(classes or []),
            device=device,
            format=form,
            batch=batch,
            stride=stride,
            tiles=tile_size or tiles,
            lag=lag,
            save_detections=save_detections,
            reid=reid,
            tracker=tracker,
            tracker_options=options.parsed(settings),
            checkpoint=checkpoint,
            overwrite=overwrite,
            progress=True,
            **study,
        )
    say_site(summary, study.get("units"), out, summary.video, save_detections, *files_of(study))
