"""`trackkit tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from trackkit.cli.printing import announcing_compilation
from trackkit.core.defaults import TUNING_HOLD_OUT, TUNING_TRIALS
from trackkit.core.errors import InputError
from trackkit.core.files import replacing

if TYPE_CHECKING:
    from trackkit.training.splits import Tuning


def command(
    sequences: Annotated[
        list[Path], Argument(help="Sequence folders with gt/gt.txt, or folders of them; or a rig.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The tuned recipe, a .toml.")],
    tracker: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The recipe to start from.")
    ] = None,
    detections: Annotated[
        str, Option(metavar="NAME", help="The file in each sequence's det/ folder.")
    ] = "det.txt",
    truth: Annotated[Path | None, Option(metavar="FILE", help="A rig's ground tracks.")] = None,
    trials: Annotated[int, Option(help="How many settings to try.")] = TUNING_TRIALS,
    hold_out: Annotated[float, Option(help="The share kept out of the search.")] = TUNING_HOLD_OUT,
    benchmark: Annotated[
        str | None, Option(metavar="NAME", help="Whose distractor rules apply, as in eval.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Fixes the split and the search.")] = 0,
) -> None:
    """Tune a recipe on labelled sequences, and score it on some that it did not see."""
    from trackkit.io.protection import protect
    from trackkit.io.site import read_rig
    from trackkit.training.tuning import tune

    if out.suffix.lower() != ".toml":
        raise InputError(f"A recipe is TOML: {out} must end in .toml.")
    rigs = (read_rig(path) for path in sequences if path.suffix == ".toml")
    protect([out], [truth, *(file for rig in rigs for file in rig.files)])
    with replacing(out) as draft, announcing_compilation():  # an unwritable path fails at once
        tuning = tune(
            sequences,
            tracker=tracker,
            detections=detections,
            truth=truth,
            trials=trials,
            hold_out=hold_out,
            benchmark=benchmark,
            seed=seed,
            progress=True,
        )
        tuning.recipe.save(draft)
    print_tuning(tuning, out)


def print_tuning(tuning: "Tuning", out: Path, verb: str = "Tuned") -> None:
    for label, split in ((f"{verb} on", tuning.tuned_on), ("Held out", tuning.held_out)):
        changes = (
            f"{m} {split.before[m]:.2f} -> {split.after[m]:.2f}" for m in ("HOTA", "MOTA", "IDF1")
        )
        print(f"{label} {', '.join(dict.fromkeys(split.names))}\n  {', '.join(changes)}")
    print(f"Wrote {out}; use it with --tracker {out}.")
    if tuning.held_out.after["HOTA"] <= tuning.held_out.before["HOTA"]:
        print("It is no better on the held-out data, so prefer the original recipe.")
