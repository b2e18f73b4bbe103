"""Pieces of an HTML page: tables, bar charts and pictures. All text is escaped here."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import ceil, isnan
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Image

COLOURS = "#2166ac", "#e08214"
WIDTH, HEIGHT, LEFT, BOTTOM, TOP = 520, 200, 44, 26, 10
MAX_LABELS = 6


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else escape(str(value))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Columns that are empty throughout are left out."""
    body = [list(row) for row in rows]
    kept = [k for k in range(len(header)) if any(cell_text(row[k]) for row in body)]
    is_text = {k: all(isinstance(row[k], str) for row in body) for k in kept}

    def line(tag: str, row: Sequence[Any]) -> str:
        kinds = {k: "text" if is_text[k] else "number" for k in kept}
        return "".join(f'<{tag} class="{kinds[k]}">{cell_text(row[k])}</{tag}>' for k in kept)

    lines = [line("th", header), *(line("td", row) for row in body)]
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in lines)}</table>" if body else ""


def picture(image: Image, caption: str) -> str:
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    data = base64.b64encode(jpeg.tobytes()).decode()
    return _figure(
        f'<img alt="{escape(caption)}" src="data:image/jpeg;base64,{data}">', escape(caption)
    )


def bar_chart(caption: str, labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> str:
    """A group of bars for each label, which stands at the group's left edge."""
    top = 2 * ceil(max(1, *map(max, series.values())) / 2)
    group, floor = (WIDTH - LEFT) / len(labels), HEIGHT - BOTTOM
    parts, width, unit = [], 0.85 * group / len(series), (floor - TOP) / top
    for value in (0, top // 2, top):
        y = floor - value * unit
        parts.append(f'<line x1="{LEFT}" x2="{WIDTH}" y1="{y:.1f}" y2="{y:.1f}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{value:,}</text>')
    for k in range(0, len(labels), ceil(len(labels) / MAX_LABELS)):
        x = LEFT + k * group
        parts.append(f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{floor}" y2="{floor + 16}"/>')
        parts.append(f'<text x="{x + 3:.1f}" y="{floor + 16}">{escape(labels[k])}</text>')
    for n, (values, colour) in enumerate(zip(series.values(), COLOURS, strict=False)):
        for k in np.flatnonzero(values).tolist():
            x, height = LEFT + k * group + n * width, values[k] * unit
            parts.append(
                f'<rect x="{x:.1f}" y="{floor - height:.1f}" width="{width:.1f}" fill="{colour}" '
                f'height="{height:.1f}"><title>{escape(labels[k])}: {values[k]:g}</title></rect>'
            )
    keys = (
        f' <span style="color:{colour}">&#9632;</span> {escape(name)}'
        for name, colour in zip(series, COLOURS, strict=False)
        if name
    )
    svg = f'<svg role="img" viewBox="0 0 {WIDTH} {HEIGHT}">{"".join(parts)}</svg>'
    return _figure(svg, escape(caption) + "".join(keys))


def _figure(content: str, caption: str) -> str:
    return f"<figure><figcaption>{caption}</figcaption>{content}</figure>"
