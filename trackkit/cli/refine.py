"""`trackkit refine`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say
from trackkit.io.protection import protect


def command(
    tracks: Annotated[Path, Argument(help="Any tracker's boxes, or ground positions.")],
    out: Annotated[Path, Option(metavar="FILE", help="The result; its suffix chooses the format.")],
    fps: Annotated[float | None, Option(help="The frame rate, if the file has no times.")] = None,
    warps: options.Warps = None,
    camera: Annotated[Path | None, options.file("A calibration: adds metres.")] = None,
    form: options.Format = None,
    columns: options.Columns = None,
    size: options.Size = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Improve a finished result: link its pieces, fill its gaps and smooth it."""
    from trackkit.io import read_camera, read_warps
    from trackkit.io.reading import has_ground_header, read_paths, read_tracks
    from trackkit.linking.refining import refine

    protect([out], [tracks, warps, camera], overwrite)
    view = read_camera(camera) if camera else None
    image_size = options.image_size(size) or (view.image_size if view else None)
    is_ground = has_ground_header(tracks, columns)
    rows: Any = (
        read_paths(tracks, columns) if is_ground else read_tracks(tracks, columns, image_size)
    )
    with announcing_compilation():
        refined = refine(rows, fps, warps=read_warps(warps) if warps else None, camera=view)
    refined.save(out, fps, view, form, image_size)
    say(f"{refined.ids.max(initial=0)} tracks, {len(refined)} rows. Wrote {out}.")
