"""A training's history, as a table and as curves."""

from pathlib import Path

from matplotlib.figure import Figure

from trackkit.core.files import replacing
from trackkit.io.writers import RowWriter

History = list[dict[str, float]]
TABLE, CURVES = "history.csv", "curves.png"
PANELS = {"loss": ("ground", "view", "offset"), "validation, %": ("MOTA", "IDF1")}


def write_history(folder: Path, history: History) -> None:
    with RowWriter(folder / TABLE, dict.fromkeys(history[0], ".5g")) as table:
        table.write_rows(list(row.values()) for row in history)
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    panels = {title: names for title, names in PANELS.items() if names[0] in history[0]}
    for k, (title, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), k, xlabel="epoch", title=title)
        for name in names:
            axes.plot(
                [row["epoch"] for row in history], [row[name] for row in history], ".-", label=name
            )
        axes.legend()
    with replacing(folder / CURVES) as draft:
        figure.savefig(draft)
