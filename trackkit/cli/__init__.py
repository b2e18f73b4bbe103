"""The `trackkit` command: argument parsing and printing, nothing else.

Commands import what they run only once they run, so that `--help` is instant.
"""

import signal
import sys

import typer

from trackkit.cli import calibrate, demo, evaluate, multicam, mvtrack, refine, track, tune
from trackkit.errors import InputError, MissingExtraError, without_secrets

app = typer.Typer(
    help="Multi-object tracking by detection.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.command)
app.command("track")(track.command)
app.command("multicam")(multicam.command)
app.command("refine")(refine.command)
app.command("eval")(evaluate.command)
app.command("tune")(tune.command)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(mvtrack.app, name="mvtrack")


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    try:
        app(arguments, prog_name="trackkit")
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(cause: str) -> None:
    print(f"Error: {without_secrets(cause)}", file=sys.stderr)
    raise SystemExit(1)
