"""`trackkit eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import print_ground_scores, print_scores
from trackkit.core.errors import InputError


def command(
    ground_truth: Annotated[
        Path, Argument(help="A gt.txt, a sequence, a folder of them, or ground positions.")
    ],
    results: Annotated[Path, Argument(help="A file, or a folder with NAME.txt for each.")],
    benchmark: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Whose distractor rules apply: mot15, mot16, mot17, mot20 or dancetrack. "
            "By default, those that the ground truth implies.",
        ),
    ] = None,
    frames: options.Frames = None,
    gate: Annotated[
        float | None,
        Option(
            metavar="METRES", help="Score ground positions, which match within this; 1 by default."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every metric as JSON.")] = False,
) -> None:
    """Score results with HOTA, CLEAR and identity metrics."""
    from trackkit.evaluation import evaluate, evaluate_ground
    from trackkit.evaluation.ground import is_on_ground

    span = options.frame_range(frames)
    scores: Any
    if gate is not None or is_on_ground(ground_truth, results):
        if benchmark:
            raise InputError("--benchmark is for boxes, and these are ground positions.")
        scores = evaluate_ground(ground_truth, results, gate=gate, frames=span)
        show = print_ground_scores
    else:
        scores = evaluate(ground_truth, results, benchmark=benchmark, frames=span, progress=True)
        show = print_scores  # type: ignore[assignment]
    if as_json:
        print(json.dumps(scores.to_dict(), indent=2))
    else:
        show(scores)
