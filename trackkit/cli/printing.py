"""What the commands print."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trackkit.evaluation import Evaluation

RATIOS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
COUNTS = ("IDSW", "FP", "FN")


def say(message: str) -> None:
    """A remark for people. Standard output is kept for results."""
    print(message, file=sys.stderr)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, if Numba turns out to have nothing cached."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        done = False

        def on_start(self, _: Any) -> None:
            if not self.done:
                self.done = True
                say("Compiling the tracker for this machine: about 10 s, the first time only.")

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
