"""`trackkit studio`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say
from trackkit.core.errors import import_extra


def command(
    source: Annotated[str, Argument(help="A video, an image folder, a stream or a rig file.")],
    tracks: Annotated[Path | None, options.file("Tracks to count and correct.")] = None,
    zones: Annotated[Path | None, options.file("To open and save; NAME-zones.toml.")] = None,
    camera: Annotated[
        Path | None,
        options.file("To open and save; NAME-camera.toml, or for a rig NAME-calibrated/rig.toml."),
    ] = None,
    out: Annotated[Path | None, options.file("The corrected tracks; TRACKS-edited.csv.")] = None,
    fps: Annotated[float | None, Option(help="The frame rate, in place of the video's.")] = None,
    columns: options.Columns = None,
    port: Annotated[int, Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Draw zones, calibrate and correct tracks by pointing, in a local web page."""
    from trackkit.studio.session import Session

    server = import_extra("trackkit.studio.server", "studio")
    with announcing_compilation():
        session = Session.open(source, tracks, zones, camera, out, fps, columns)
        studio = server.Studio(session, port)
        for tab in session.zones, session.camera:
            if tab.output.paths[0].exists():
                say(f"Opened {tab.output.paths[0]}.")
        print(studio.link, flush=True)
        say("The studio is at that link, on this machine only. Ctrl-C stops it.")
        studio.serve_forever(browser)
