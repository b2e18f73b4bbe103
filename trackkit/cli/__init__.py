"""The `trackkit` command: argument parsing and printing, nothing else.

Commands import what they run only once they run, so that `--help` is instant.
"""

import signal
import sys
from contextlib import redirect_stderr
from io import TextIOWrapper
from typing import Annotated, Any, TextIO

import typer

from trackkit.cli import (
    calibrate,
    convert,
    count,
    demo,
    evaluate,
    multicam,
    mvtrack,
    refine,
    studio,
    track,
    train,
    tune,
)
from trackkit.core.errors import InputError, MissingExtraError, without_secrets

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.command)
app.command("track")(track.command)
app.command("multicam")(multicam.command)
app.command("count")(count.count)
app.command("render")(count.render)
app.command("studio")(studio.command)
app.command("refine")(refine.command)
app.command("eval")(evaluate.command)
app.command("convert")(convert.command)
app.command("train")(train.command)
app.command("tune")(tune.command)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(mvtrack.app, name="mvtrack")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trackkit {version('trackkit')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Multi-object tracking by detection."""


class _Discreet:
    """A stream that shows no URL's password. Usage errors repeat the arguments they refuse."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # or it would be written to directly
            raise AttributeError(name)
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return self._stream.write(without_secrets(text))

    def flush(self) -> None:
        self._stream.flush()


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    try:
        with redirect_stderr(_Discreet(sys.stderr)):
            app(arguments, prog_name="trackkit")
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(cause: str) -> None:
    print(f"Error: {without_secrets(cause)}", file=sys.stderr)
    raise SystemExit(1)
