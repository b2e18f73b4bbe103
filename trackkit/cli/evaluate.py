"""`trackkit eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say
from trackkit.cli.scores import print_comparison, print_ground_scores, print_scores
from trackkit.core.errors import InputError

MAX_SHIFT = 10_000_000


def command(
    ground_truth: Annotated[
        Path, Argument(help="A file, a sequence, a folder of either, or ground positions.")
    ],
    results: Annotated[
        list[Path],
        Argument(help="A file, or a folder with one for each sequence. Several are compared."),
    ],
    benchmark: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Whose rules apply: mot15, mot16, mot17, mot20, dancetrack or kitti. "
            "By default, those that the ground truth implies.",
        ),
    ] = None,
    frames: options.Frames = None,
    by_class: Annotated[
        bool | None,
        Option(
            "--by-class/--no-by-class",
            help="Whether a match needs the same class. By default, if the classes compare.",
        ),
    ] = None,
    shift: Annotated[
        int | None,
        Option(
            metavar="N",
            min=-MAX_SHIFT,
            max=MAX_SHIFT,
            help="Add this to the results' frame numbers; 0 insists on them.",
        ),
    ] = None,
    errors: Annotated[
        Path | None, Option(metavar="DIR", help="Write a list and pictures of the errors.")
    ] = None,
    video: Annotated[
        Path | None, options.file("The frames for --errors; by default a sequence's own.")
    ] = None,
    gate: Annotated[
        float | None,
        Option(
            metavar="METRES", help="Score ground positions, which match within this; 1 by default."
        ),
    ] = None,
    columns: options.Columns = None,
    size: options.Size = None,
    as_json: Annotated[bool, Option("--json", help="Print every metric as JSON.")] = False,
) -> None:
    """Score results with HOTA, CLEAR and identity metrics."""
    from trackkit.evaluation import compare, compare_ground, evaluate, evaluate_ground
    from trackkit.evaluation.ground import is_on_ground

    given: dict[str, Any] = {
        "frames": options.frame_range(frames),
        "shift": shift,
        "errors": errors,
        "columns": columns,
    }
    steps: Sequence[Any]
    if gate is not None or is_on_ground(ground_truth, results[0], columns):
        for name, value in {"benchmark": benchmark, "by-class": by_class, "video": video}.items():
            if value:
                raise InputError(f"--{name} is for boxes, and these are ground positions.")
        given |= {"gate": gate}
        steps = [evaluate_ground, compare_ground, print_ground_scores]
    else:
        given |= {"benchmark": benchmark, "by_class": by_class, "video": video, "progress": True}
        given |= {"image_size": options.image_size(size)}
        steps = [evaluate, compare, print_scores]
    score_one, score_several, show = steps
    with announcing_compilation():
        if len(results) == 1:
            scores = score_one(ground_truth, results[0], **given)
        else:
            scores, show = score_several(ground_truth, results, **given), print_comparison
    if as_json:
        print(json.dumps(scores.to_dict(), indent=2))
    else:
        show(scores)
    if errors:
        say(f"Wrote the errors into {errors}.")
