"""Score trackers on benchmark suites, and print a Markdown table."""

import argparse
import sys
from pathlib import Path

from entrants import entrant, installed_peers
from suites import SUITES, Clip, available

from trackkit import InputError
from trackkit.recipes import RECIPES

METRICS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def has_warps(clip: Clip) -> bool:
    return clip.frames.step == 1 and bool(clip.folder) and (clip.folder / "gmc.txt").exists()


def main(suites: list[str], description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=suites, choices=SUITES, metavar="NAME")
    parser.add_argument(
        "--trackers",
        nargs="+",
        default=list(RECIPES),
        metavar="NAME",
        help="recipes, TOML files or peers (pyx:bytetrack); NAME+gmc also gets gmc.txt",
    )
    parser.add_argument("--peers", action="store_true", help="add every installed peer")
    arguments = parser.parse_args()

    names = arguments.trackers + (installed_peers() if arguments.peers else [])
    print_header("suite", "tracker", *METRICS, "IDSW")
    for suite, clips in available(arguments.data, arguments.suites):
        for name in names:
            if name.endswith("+gmc") and not all(map(has_warps, clips)):
                continue
            try:
                scores = entrant(name).score(clips)
            except (InputError, OSError) as error:
                raise SystemExit(f"Error: {error}") from None
            except ValueError as error:  # some peers refuse scores above 1
                print(f"Leaving out {name} on {suite}: {error}", file=sys.stderr)
                continue
            print_row(suite, name, *(scores[metric] for metric in METRICS), scores["IDSW"])


if __name__ == "__main__":
    main(list(SUITES), __doc__)
