"""`trackkit refine`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say
from trackkit.io.protection import protect


def command(
    tracks: Annotated[Path, Argument(help="Any tracker's boxes, or ground positions.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .txt, .csv or .jsonl.")],
    fps: Annotated[float | None, Option(help="The frame rate, if the file has no times.")] = None,
    warps: options.Warps = None,
    camera: Annotated[Path | None, options.file("A calibration: adds metres.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Improve a finished result: link its pieces, fill its gaps and smooth it."""
    from trackkit.io import read_camera, read_warps
    from trackkit.io.paths import has_ground_header, read_paths
    from trackkit.linking.refining import refine

    protect([out], [tracks, warps, camera], overwrite)
    rows: Any = read_paths(tracks) if has_ground_header(tracks) else tracks
    view = read_camera(camera) if camera else None
    with announcing_compilation():
        refined = refine(rows, fps, warps=read_warps(warps) if warps else None, camera=view)
    refined.save(out, fps, view)
    say(f"{refined.ids.max(initial=0)} tracks, {len(refined)} rows. Wrote {out}.")
