"""The options of a study, which every command that counts has."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from trackkit.cli.options import file

OUTPUTS = "counts", "events", "movements", "objects", "heatmap", "dwell_heatmap", "report"


def _options(
    zones: Annotated[Path | None, file("Lines and zones to count at, as TOML.")] = None,
    counts: Annotated[Path | None, file("A CSV of their totals, or of each --interval.")] = None,
    events: Annotated[Path | None, file("A CSV of each crossing, entry and exit.")] = None,
    movements: Annotated[Path | None, file("A CSV of origins and destinations.")] = None,
    objects: Annotated[Path | None, file("A CSV with a row for each object.")] = None,
    heatmap: Annotated[Path | None, file("A picture of where objects pass.")] = None,
    dwell_heatmap: Annotated[Path | None, file("A picture of where they spend time.")] = None,
    report: Annotated[Path | None, file("An HTML file with the whole study.")] = None,
    interval: Annotated[str | None, Option(metavar="15m", help="Count in intervals.")] = None,
    start: Annotated[
        str | None, Option(metavar="DATE", help='Of the first frame, as in "2027-03-01 08:00".')
    ] = None,
    units: Annotated[str | None, Option(metavar="NAME", help="m/s (default), km/h or mph.")] = None,
    floor: Annotated[bool, Option("--floor", help="Draw heatmaps on the floor.")] = False,
    plan: Annotated[Path | None, file("A picture of the floor.")] = None,
    plan_area: Annotated[
        str | None, Option(metavar="X,Y,X,Y", help="Its lowest and highest corner, in metres.")
    ] = None,
) -> None: ...


def with_study(command: Callable[..., None]) -> Callable[..., None]:
    """Adds those options to a command, which gets the ones that were given as `study`."""
    shared = [
        p.replace(kind=Parameter.KEYWORD_ONLY) for p in signature(_options).parameters.values()
    ]
    own = [p for p in signature(command).parameters.values() if p.name != "study"]

    @wraps(command)
    def with_options(**given: Any) -> None:
        study = {p.name: value for p in shared if (value := given.pop(p.name))}
        command(**given, study=study)

    with_options.__signature__ = signature(command).replace(parameters=own + shared)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in own + shared}
    return with_options


def files_of(study: dict[str, Any]) -> list[Path]:
    return [study[name] for name in OUTPUTS if name in study]
