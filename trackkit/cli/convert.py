"""`trackkit convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import say, wrote


def command(
    source: Annotated[Path, Argument(help="Detections, tracks or ground positions.")],
    out: Annotated[Path, Argument(help="A .txt, .csv, .jsonl, .parquet, .xml or .json.")],
    form: options.Format = None,
    columns: options.Columns = None,
    size: options.Size = None,
    fps: Annotated[float | None, Option(help="Gives times to rows that have none.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a file in another format."""
    from trackkit.io.converting import convert

    image_size = options.image_size(size)
    rows = convert(
        source,
        out,
        format=form,
        columns=columns,
        image_size=image_size,
        fps=fps,
        overwrite=overwrite,
    )
    objects = rows.without_regions()
    ids, frames = set(objects.ids.tolist()) - {-1}, set(objects.frames.tolist())
    say(f"{len(objects)} rows with {len(ids)} IDs in {len(frames)} frames.{wrote(out)}")
