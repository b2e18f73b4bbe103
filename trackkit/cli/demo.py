"""`trackkit demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from trackkit.cli.printing import announcing_compilation, print_scores


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path("trackkit-demo"),
    seed: Annotated[int, Option(min=0, help="Another seed gives another scene.")] = 0,
) -> None:
    """Track a simulated scene. Needs no network and no weights."""
    from trackkit.pipeline.demo import VIDEO, demo

    with announcing_compilation():
        evaluation = demo(out, seed, progress=True)
    print_scores(evaluation)
    print(f"The scene is simulated. Watch it tracked: {out / VIDEO}")
