"""`trackkit mvtrack train` and `trackkit mvtrack track`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say, say_site
from trackkit.cli.study import files_of, with_study
from trackkit.core.defaults import TRAINING_HOLD_OUT, TRAINING_PRESET

app = Typer(
    help="Train and run the multi-view transformer.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("train")
def train_command(
    rig: options.Rig,
    *,
    out: Annotated[
        Path,
        Option(metavar="DIR", help="For the network, its curves and the state to resume from."),
    ],
    truth: Annotated[
        Path | None, options.file("Ground tracks, such as `trackkit multicam` writes.")
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help="small, or paper.")] = TRAINING_PRESET,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Such as epochs=20.")
    ] = None,
    frames: options.Frames = None,
    hold_out: Annotated[
        float, Option(help="The share of the frames, at the end, to hold out.")
    ] = TRAINING_HOLD_OUT,
    precision: Annotated[str | None, Option(metavar="NAME", help="bf16, fp16 or no.")] = None,
    device: options.Device = None,
) -> None:
    """Train a network for one site. Run it again to carry on after a stop."""
    from trackkit.mvtrack import Settings, train

    def report(row: dict[str, float]) -> None:
        shown = [name for name in ("ground", "view", "offset", "MOTA", "IDF1") if name in row]
        say(f"Epoch {row['epoch']}: " + ", ".join(f"{name} {row[name]:.2f}" for name in shown))

    changes = options.parsed(settings)
    Settings(**changes)  # so that a wrong name is not taken for one of the options above
    train(
        rig,
        out,
        truth=truth,
        preset=preset,
        frames=options.frame_range(frames),
        hold_out=hold_out,
        precision=precision,
        device=device,
        report=report,
        progress=True,
        **changes,
    )
    say(f"The network and its curves are in {out}.")


@app.command("track")
@with_study
def track_command(
    rig: options.Rig,
    *,
    model: Annotated[Path, Option(metavar="DIR|FILE", help="The trained network.")],
    out: options.GroundOut,
    render: Annotated[Path | None, options.file("A video of the views beside the heatmap.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="match_score or birth_score.")
    ] = None,
    frames: options.Frames = None,
    device: options.Device = None,
    form: options.Format = None,
    stride: Annotated[int, Option(help="Run on every Nth step, and predict between.")] = 1,
    lag: options.Lag = None,
    refine: options.Refine = False,
    checkpoint: options.Checkpoint = None,
    overwrite: options.Overwrite = False,
    study: Any,
) -> None:
    """Track a site with the network that was trained for it."""
    from trackkit.mvtrack import Settings, track

    changes = options.parsed(settings)
    Settings(**changes)

    with announcing_compilation():
        summary = track(
            rig,
            model,
            out=out,
            render=render,
            frames=options.frame_range(frames),
            device=device,
            format=form,
            stride=stride,
            lag=lag,
            refine=refine,
            checkpoint=checkpoint,
            overwrite=overwrite,
            progress=True,
            **changes,
            **study,
        )
    say_site(summary, study.get("units"), out, summary.video, *files_of(study))
