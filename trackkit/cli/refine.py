"""`trackkit refine`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say
from trackkit.files import refuse_overwriting


def command(
    tracks: Annotated[Path, Argument(help="Any tracker's MOTChallenge result.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .txt, .csv or .jsonl.")],
    fps: Annotated[float, Option(help="The video's frame rate.")],
    warps: options.Warps = None,
    camera: Annotated[Path | None, options.file("A calibration: adds metres.")] = None,
) -> None:
    """Improve a finished result: link its pieces, fill its gaps and smooth it."""
    from trackkit.io import read_camera, read_warps
    from trackkit.linking.refining import refine

    refuse_overwriting([out], [tracks, warps, camera])
    view = read_camera(camera) if camera else None
    with announcing_compilation():
        refined = refine(tracks, fps, warps=read_warps(warps) if warps else None, camera=view)
    refined.save(out, fps, view)
    say(f"{refined.ids.max(initial=0)} tracks, {len(refined)} boxes. Wrote {out}.")
