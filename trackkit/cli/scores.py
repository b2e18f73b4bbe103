"""Tables of scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trackkit.evaluation import Comparison, Difference, Evaluation, GroundScores

RATIOS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
COUNTS = ("IDSW", "FP", "FN")
COUNTING = ("IDs/GT", "CrossErr")
COLUMNS = RATIOS + COUNTS + COUNTING
METRES = ("MOTP", "RMSE", "mean", "max")
CELL = 7  # characters, at least
AVERAGED, POOLED = "class-averaged", "pooled"


def print_scores(evaluation: "Evaluation") -> None:
    rows = [_row(name, scores.to_dict()) for name, scores in evaluation.sequences.items()]
    if len(rows) > 1:
        rows.append(_row("combined", evaluation.combined.to_dict()))
    rows.insert(0, ["sequence", *COLUMNS])
    if len(evaluation.classes) > 1:
        first, *others = evaluation.classes.values()
        rows += [[], ["class", *COLUMNS]]
        rows += [_row(name, scores.to_dict()) for name, scores in evaluation.classes.items()]
        rows += [_row(AVERAGED, evaluation.class_averaged or {})]
        rows += [_row(POOLED, sum(others, first).to_dict())]
    _print_table(rows)
    print(*_remarks(evaluation), sep="\n")


def print_ground_scores(scores: "GroundScores") -> None:
    values = scores.to_dict()
    for names in (("MOTA", "IDF1", *COUNTS, "MT", "ML", *METRES), (*RATIOS[:3], *COUNTING)):
        _print_table([["", *names], _row("", values, names)])
    print(*_remarks(scores), sep="\n")


def print_comparison(comparison: "Comparison") -> None:
    from trackkit.evaluation import Evaluation
    from trackkit.evaluation.comparison import CONFIDENCE

    rows, averaged, remarks = [["results", *COLUMNS]], [], dict[str, None]()
    for label, scores in comparison.scores.items():
        is_boxes = isinstance(scores, Evaluation)
        rows.append(_row(label, scores.to_dict()["combined"] if is_boxes else scores.to_dict()))
        if isinstance(scores, Evaluation) and len(scores.classes) > 1:
            averaged.append(_row(label, scores.class_averaged or {}))
        remarks |= dict.fromkeys(_remarks(scores))
    for label, differences in comparison.differences.items():
        rows += [[], *_difference_rows(f"{label} - {comparison.baseline}", differences)]
    _print_table(rows + ([[], [AVERAGED, *COLUMNS], *averaged] if averaged else []))
    units = f"{comparison.units} {comparison.resampled}"
    if all(each["HOTA"].low is None for each in comparison.differences.values()):
        print(f"No intervals: {units} are too few to resample.")
    else:
        print(f"{CONFIDENCE:.0%} intervals, by a paired bootstrap over {units}; * leaves out 0.")
    print(*remarks, sep="\n")


def _difference_rows(label: str, differences: Mapping[str, "Difference"]) -> list[list[str]]:
    rows = [[label], ["  from"], ["  to"]]
    for name in COLUMNS:
        if each := differences.get(name):
            style = "+.0f" if name in COUNTS else "+.2f"
            for row, value in zip(rows, (each.value, each.low, each.high), strict=True):
                row.append("" if value is None else format(value, style))
            rows[0][-1] = "*" * each.is_clear + rows[0][-1]
    return [row for row in rows if any(row[1:])]


def _remarks(scores: "Evaluation | GroundScores") -> list[str]:
    from trackkit.evaluation.ground import CLASS_NOTE, GroundScores

    if isinstance(scores, GroundScores):
        where = f"{scores.frames} annotated frames at a {scores.gate:g} m gate"
        return [f"Scored on {where}; errors in metres.", f"{CLASS_NOTE}.", *scores.notes]
    rules = {name: f"Scored with {each}" for name, each in scores.rules.items()}
    classes = {name: str(use) for name, use in scores.class_use.items()}
    return [*_grouped(rules), *_grouped(classes), *scores.notes]


def _grouped(sentences: Mapping[str, str]) -> list[str]:
    """Each sentence once, with its sequences if they differ."""
    groups = {text: [k for k, v in sentences.items() if v == text] for text in sentences.values()}
    return [
        text + (f": {', '.join(names)}." if len(groups) > 1 else ".")
        for text, names in groups.items()
    ]


def _row(label: str, values: Mapping[str, Any], names: Sequence[str] = COLUMNS) -> list[str]:
    def cell(name: str) -> str:
        value = values.get(name)
        base = {"CrossErr": "Crossings", "IDs/GT": "GT_IDs"}.get(name)
        if value is None or (base and not values[base]):
            return "-"
        return str(value) if isinstance(value, int) else f"{value:.{3 if name in METRES else 2}f}"

    return [label, *map(cell, names)]


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(len(row[k]) for row in rows if k < len(row)) for k in range(len(rows[0]))]
    for label, *cells in (row or [""] for row in rows):
        padded = (cell.rjust(max(w, CELL)) for cell, w in zip(cells, widths[1:], strict=False))
        print(" ".join([label.ljust(widths[0]), *padded]).rstrip())
