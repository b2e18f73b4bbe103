"""`trackkit train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trackkit.cli.printing import announcing_compilation
from trackkit.cli.tune import print_tuning
from trackkit.core.defaults import TRAINING_SCENES, TUNING_HOLD_OUT
from trackkit.core.errors import InputError
from trackkit.core.files import replacing


def command(
    out: Annotated[Path, Option(metavar="FILE", help="The recipe with its weights, a .toml.")],
    sequences: Annotated[
        list[Path] | None,
        Argument(help="Corrected tracks, or sequence folders with gt/gt.txt; none to simulate."),
    ] = None,
    tracker: Annotated[
        str | None, Option(metavar="FILE", help="The recipe to start from; by default, adaptive.")
    ] = None,
    detections: Annotated[
        str, Option(metavar="NAME", help="The file beside the tracks, or in det/.")
    ] = "det.txt",
    hold_out: Annotated[float, Option(help="The share kept out of training.")] = TUNING_HOLD_OUT,
    benchmark: Annotated[
        str | None, Option(metavar="NAME", help="Whose distractor rules apply, as in eval.")
    ] = None,
    scenes: Annotated[
        int, Option(help="How many to simulate, without sequences.")
    ] = TRAINING_SCENES,
    seed: Annotated[int, Option(min=0, help="Fixes the split, the scenes and the fit.")] = 0,
) -> None:
    """Fine-tune the default tracker on labelled sequences, or train it anew in simulation."""
    from trackkit.training.training import train

    if out.suffix.lower() != ".toml":
        raise InputError(f"A recipe is TOML: {out} must end in .toml.")
    with replacing(out) as draft, announcing_compilation():  # an unwritable path fails at once
        training = train(
            sequences or (),
            tracker=tracker,
            detections=detections,
            hold_out=hold_out,
            benchmark=benchmark,
            scenes=scenes,
            seed=seed,
            progress=True,
        )
        training.recipe.save(draft)
    print_tuning(training, out, "Trained")
