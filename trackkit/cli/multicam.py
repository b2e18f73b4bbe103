"""`trackkit multicam`."""

from pathlib import Path
from typing import Annotated

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say_site


def command(
    rig: options.Rig,
    *,
    out: options.GroundOut,
    render: Annotated[
        Path | None, options.file("A video of the views beside a floor plan.")
    ] = None,
    refine: options.Refine = False,
    detector: options.DetectorName = None,
    weights: options.Weights = None,
    classes: options.Classes = None,
    device: options.Device = None,
    zones: options.Zones = None,
    counts: options.Counts = None,
    events: options.Events = None,
) -> None:
    """Follow people across calibrated cameras, with one ID for each."""
    from trackkit.pipeline.site_run import track_site

    with announcing_compilation():
        summary = track_site(
            rig,
            out=out,
            render=render,
            refine=refine,
            zones=zones,
            counts=counts,
            events=events,
            detector=detector,
            weights=weights,
            classes=",".join(classes or []),
            device=device,
            progress=True,
        )
    say_site(summary, out, render, counts, events)
