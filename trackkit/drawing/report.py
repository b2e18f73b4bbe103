"""A study as one HTML file, which loads nothing and runs nothing."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib.metadata import version
from math import isnan

import numpy as np

from trackkit.counting import Line, Zone
from trackkit.counting.distribution import Distribution
from trackkit.counting.heat import DWELL, PRESENCE
from trackkit.counting.study import EITHER, MAX_PATHS, UNITS, Study
from trackkit.counting.tallies import ALL
from trackkit.drawing.charts import bar_chart, picture, table
from trackkit.drawing.maps import Surface

BINS = 12
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2em auto;
  padding: 0 1em; background: #fff }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(340px, 48%)); gap: 1em 3% }
table { border-collapse: collapse; grid-column: 1 / -1; justify-self: start }
th, td { padding: .2em .8em; border-bottom: 1px solid #e4e4e4; overflow-wrap: anywhere }
.text { text-align: left } .number { text-align: right; font-variant-numeric: tabular-nums }
figure { margin: 0; break-inside: avoid } figcaption { font-weight: 600 } img, svg { width: 100% }
svg text { font-size: 12px; fill: #555 } svg line { stroke: #ddd }
p { grid-column: 1 / -1; margin: 0 }
"""


def report(
    study: Study, surfaces: Sequence[Surface], origin: Mapping[str, str], remarks: Sequence[str]
) -> str:
    """`origin` says how the tracks were made; its first value is the title."""
    sections = {
        "The scene": _scene(surfaces),
        "Counts": _counts(study),
        "Counts over time": _over_time(study),
        "Movements": _movements(study),
        "Speeds": _speeds(study),
        "Dwell": _dwell(study),
        "Heatmaps": _heatmaps(surfaces),
        "How it was made": _method(study, origin),
    }
    contents = {name: "".join(parts) for name, parts in sections.items()}
    body = "".join(f"<h2>{k}</h2><section>{html}</section>" for k, html in contents.items() if html)
    title = escape(f"Study of {next(iter(origin.values()))}")
    warnings = "".join(f"<p><strong>{escape(remark)}</strong></p>" for remark in remarks)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLE}</style>"
        f"<h1>{title}</h1><p>{escape(_summary(study))}</p>{warnings}{body}</html>"
    )


def _summary(study: Study) -> str:
    ledger, clock = study.ledger, study.clock
    count = f"{ledger.kinds.get('', '').count + len(ledger.records):,} objects"
    if isnan(ledger.time) or not clock.knows_time:
        return f"{count}. Times are not known."
    holes = "; ".join(f"{clock.text(a)} to {clock.text(b)}" for a, b in ledger.holes)
    span = f"{count}, from {clock.text(ledger.first_time)} to {clock.text(ledger.time)}."
    return f"{span} There was no footage from {holes}." if holes else span


def _scene(surfaces: Sequence[Surface]) -> Iterator[str]:
    for surface in surfaces:
        if surface.study.shapes:
            yield picture(surface.shapes(), "Lines and zones")
        yield picture(surface.paths(), f"Paths, of the last {MAX_PATHS} objects at most")


def _heatmaps(surfaces: Sequence[Surface]) -> Iterator[str]:
    for surface in surfaces:
        yield picture(surface.heatmap(PRESENCE), "Where objects pass")
        yield picture(surface.heatmap(DWELL), "Where they spend their time")


def _counts(study: Study) -> Iterator[str]:
    tallies = study.ledger.totals
    classes = sorted({label for _, _, label, _ in tallies.rows if label is not ALL})
    classes = classes if len(classes) > 1 else []
    rows = (
        [name, shape.name_of(way), *(tallies.get(name, way, k).count for k in (ALL, *classes))]
        for name, shape in study.shapes.items()
        for way in ("in", "out")
    )
    yield table(["line or zone", "direction", "count", *map(study.class_name, classes)], rows)


def _over_time(study: Study) -> Iterator[str]:
    ledger, clock, length = study.ledger, study.clock, study.ledger.history.seconds
    if isnan(ledger.time) or not clock.knows_time:
        return
    first, last = (clock.interval_of(time, length) for time in (ledger.first_time, ledger.time))
    bars = range(first, last + 1)
    labels = [clock.text(clock.start_of(k, length)) for k in bars]
    if clock.start:  # the day and the minute, or the time of day
        part = slice(5, 16) if ledger.time - ledger.first_time > 86400 else slice(11, 19)
        labels = [label[part] for label in labels]
    for name, shape in study.shapes.items():
        counts = ledger.history.counts.get(name, {})
        series = {
            shape.name_of(way): [counts.get(way, {}).get(k, 0) for k in bars]
            for way in ("in", "out")
        }
        each = f"{length / 60:g} min" if length >= 60 else f"{length:g} s"
        yield bar_chart(f"{name}, each {each}:", labels, series)


def _movements(study: Study) -> Iterator[str]:
    header = "from", "to", "class", "count", "mean time, s", "median time, s"
    speeds = f"median speed, {study.units}", "85th percentile"
    yield table([*header, *speeds], (list(row.values()) for row in study.movements()))


def _speeds(study: Study) -> Iterator[str]:
    totals, kinds = study.ledger.totals, study.ledger.kinds
    lines = {name: shape for name, shape in study.shapes.items() if isinstance(shape, Line)}
    measured = {
        (name, shape.name_of(way)): totals.get(name, way)
        for name, shape in lines.items()
        for way in ("in", "out")
    }
    for label in kinds.classes("", ""):
        measured["along the whole path", study.class_name(label)] = kinds.get("", "", label)
    yield table(
        ["where", "direction or class", "measured", f"median, {study.units}", "85th percentile"],
        (
            [*key, tally.speeds.count, *study.speeds_of(tally).values()]
            for key, tally in measured.items()
            if tally.speeds.count
        ),
    )
    charts = {name: totals.get(name, EITHER) for name in lines} or {"Objects": kinds.get("", "")}
    for name, tally in charts.items():
        yield _histogram(f"{name}, {study.units}", tally.speeds, UNITS[study.units])


def _dwell(study: Study) -> Iterator[str]:
    zones = [name for name, shape in study.shapes.items() if isinstance(shape, Zone)]
    columns = "name", "class", "in", "occupancy", "peak", "mean_dwell", "max_dwell"
    yield table(
        ["zone", "class", "visits", "there at the end", "most at once", "mean, s", "longest, s"],
        ([row[k] for k in columns] for row in study.totals() if row["name"] in zones),
    )
    for name in zones:
        yield _histogram(f"{name}, seconds a visit", study.ledger.totals.get(name, "out").seconds)


def _histogram(caption: str, distribution: Distribution, factor: float = 1.0) -> str:
    if not distribution.count:
        return ""
    values, counts = distribution.values()
    rough = factor * values[-1] / BINS
    power = 10 ** np.floor(np.log10(rough))
    step = next(k * power for k in (1, 2, 5, 10) if k * power >= rough)
    bars = np.bincount((factor * values // step).astype(int), counts, BINS // 2).astype(int)
    return bar_chart(caption, [f"{k * step:g}" for k in range(len(bars))], {"": bars.tolist()})


def _method(study: Study, origin: Mapping[str, str]) -> Iterator[str]:
    rows = [*origin.items(), ("program", f"trackkit {version('trackkit')}")]
    for name, shape in study.shapes.items():
        points = ", ".join(f"({x:g}, {y:g})" for x, y in shape.points[:12])
        points += ", ..." * (len(shape.points) > 12)
        unit = "metres" if shape.ground else f"pixels, by each box's {shape.anchor}"
        apart = (getattr(shape, "distances", None) or {}).items()
        rows.append(
            (name, f"{points} in {unit}" + "".join(f"; {m:g} m from {k}" for k, m in apart))
        )
    yield table(["what", "was"], rows)
    yield (
        "<p>An object counts once it has stayed across a line, or in a zone, for a few frames. "
        "A movement is its way from one line or zone to the next. The figures are as good as the "
        "tracks: an object that was missed is not counted, and one that got two IDs may be "
        "counted twice.</p>"
    )
