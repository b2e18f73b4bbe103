"""`trackkit demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation
from trackkit.cli.scores import print_ground_scores, print_scores


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path("trackkit-demo"),
    cameras: Annotated[int, Option(min=1, max=16, help="With several, one ID across them.")] = 1,
    seed: Annotated[int, Option(min=0, help="Another seed gives another scene.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Track a simulated scene. Needs no network and no weights."""
    from trackkit.pipeline.demo import VIDEO, demo, site_demo

    with announcing_compilation():
        if cameras == 1:
            print_scores(demo(out, seed, progress=True, overwrite=overwrite))
        else:
            print_ground_scores(site_demo(out, cameras, seed, progress=True, overwrite=overwrite))
    what = "The scene is" if cameras == 1 else "The scene and its detections are"
    print(f"{what} simulated. Watch it tracked: {out / VIDEO}")
