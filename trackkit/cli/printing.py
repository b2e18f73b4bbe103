"""What the commands print."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trackkit.evaluation import Evaluation, GroundScores
    from trackkit.multicam.agreement import Agreement
    from trackkit.pipeline.run import Summary

RATIOS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
COUNTS = ("IDSW", "FP", "FN")
MAX_PAIRS = 28


def say(message: str) -> None:
    """A remark for people. Standard output is kept for results."""
    print(message, file=sys.stderr)


def wrote(*paths: object) -> str:
    """A sentence to add, naming those that are files."""
    *others, last = [str(path) for path in paths if path and str(path) != "-"] or [""]
    return f" Wrote {', '.join(others)}{' and ' if others else ''}{last}." if last else ""


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, if Numba turns out to have nothing cached."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        done = False

        def on_start(self, _: Any) -> None:
            if not self.done:
                self.done = True
                say("Compiling for this machine: up to 20 s, the first time a feature is used.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def print_scores(evaluation: "Evaluation") -> None:
    rows = {name: scores.to_dict() for name, scores in evaluation.sequences.items()}
    if len(rows) > 1:
        rows["combined"] = evaluation.combined.to_dict()
    width = max(len(name) for name in [*rows, "sequence"])
    print("sequence".ljust(width) + "".join(f" {metric:>7}" for metric in RATIOS + COUNTS))
    for name, scores in rows.items():
        cells = [f" {scores[m]:7.2f}" for m in RATIOS] + [f" {scores[m]:7}" for m in COUNTS]
        print(name.ljust(width) + "".join(cells))
    used = dict.fromkeys(evaluation.rules.values())
    for rules in used:
        names = [name for name, theirs in evaluation.rules.items() if theirs == rules]
        print(f"Scored with {rules}" + (f": {', '.join(names)}." if len(used) > 1 else "."))


def print_ground_scores(scores: "GroundScores") -> None:
    values = scores.to_dict()
    cells = {name: f"{values[name]:.2f}" for name in ("MOTA", "IDF1")}
    cells |= {name: str(values[name]) for name in (*COUNTS, "MT", "ML")}
    cells |= {
        k: "-" if values[k] is None else f"{values[k]:.3f}" for k in ("MOTP", "RMSE", "mean", "max")
    }
    for row in (cells, cells.values()):
        print("".join(f"{cell:>8}" for cell in row))
    print(
        f"Scored on {scores.frames} annotated frames at a {scores.gate:g} m gate; errors in metres."
    )


def say_site(summary: "Summary", *paths: object) -> None:
    _say_agreement(summary.agreement)
    say_counts(summary.counts)
    say(
        f"{summary.people} IDs in {summary.steps} steps, in {summary.seconds:.1f} s.{wrote(*paths)}"
    )


def _say_agreement(agreement: "Agreement | None") -> None:
    if agreement is None:
        return
    worst = sorted(agreement.medians().items(), key=lambda item: -item[1])
    for (a, b), metres in worst[:MAX_PAIRS]:
        say(f"{a} and {b} place people {metres:.2f} m apart (median).")
    if len(worst) > MAX_PAIRS:
        say(f"The other {len(worst) - MAX_PAIRS} pairs agree better.")
    for name in agreement.suspects():
        say(f"Warning: {name} agrees with no other camera. Check its calibration and its clock.")
    if loners := agreement.loners():
        say(f"Not checked, for want of people in a shared view: {', '.join(loners)}.")


def say_counts(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        name = row["name"] if row["class"] == "all" else f"  {row['class']}"
        stay = f", at most {row['peak']} at once"
        stay += f", {row['mean_dwell']:.1f} s a visit" if row["mean_dwell"] > 0 else ""
        say(f"{name}: {row['in']} in, {row['out']} out{stay if row['kind'] == 'zone' else ''}.")
