"""`trackkit count` and `trackkit render`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say, say_counts, wrote
from trackkit.cli.study import files_of, with_study
from trackkit.core.errors import InputError

TracksFile = Annotated[Path, Argument(help="Boxes or ground positions with IDs, in any format.")]
Video = Annotated[str | None, Argument(help="Their video, image folder or rig file.")]
CameraFile = Annotated[Path | None, options.file("A calibration: adds metres and speeds.")]
Points = Annotated[bool, Option("--points", help="The file's x and y are pixels, not metres.")]
Fps = Annotated[float | None, Option(help="The frame rate, in place of the file's or the video's.")]


@with_study
def count(
    tracks: TracksFile,
    video: Video = None,
    *,
    camera: CameraFile = None,
    fps: Fps = None,
    classes: options.Classes = None,
    columns: options.Columns = None,
    size: options.Size = None,
    points: Points = False,
    overwrite: options.Overwrite = False,
    study: Any,
) -> None:
    """Count finished tracks: at lines and zones, with movements, speeds, heatmaps and a report."""
    from trackkit.pipeline import studies

    if not (files_of(study) or "zones" in study):
        raise InputError("Give --zones FILE, or an output such as --report study.html.")
    reading = _reading(camera, fps, classes, columns, size)
    with announcing_compilation():
        tables = studies.count(
            tracks, video, points=points, overwrite=overwrite, **reading, **study
        )
    say_counts(tables.counts, study.get("units"))
    say(f"{len(tables.objects)} objects.{wrote(*files_of(study))}")


@with_study
def render(
    tracks: TracksFile,
    video: Video = None,
    *,
    out: Annotated[Path | None, options.file("The video; by default TRACKS-render.mp4.")] = None,
    camera: CameraFile = None,
    fps: Fps = None,
    classes: options.Classes = None,
    columns: options.Columns = None,
    size: options.Size = None,
    points: Points = False,
    overwrite: options.Overwrite = False,
    study: Any,
) -> None:
    """Draw finished tracks on their video, or on a floor plan."""
    from trackkit.pipeline import studies

    out, reading = (
        out or Path(f"{tracks.stem}-render.mp4"),
        _reading(camera, fps, classes, columns, size),
    )
    with announcing_compilation():
        tables = studies.render(
            tracks, video, out, True, points=points, overwrite=overwrite, **reading, **study
        )
    say_counts(tables.counts, study.get("units"))
    say(f"{len(tables.objects)} objects.{wrote(out, *files_of(study))}")


def _reading(camera: Any, fps: Any, classes: Any, columns: Any, size: Any) -> dict[str, Any]:
    chosen = {"classes": ",".join(classes or []), "image_size": options.image_size(size)}
    return chosen | {"camera": camera, "fps": fps, "columns": columns}
