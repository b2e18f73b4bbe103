"""Score trackers on benchmark suites, and print a Markdown table."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from entrants import entrant, expanded, installed_peers, is_peer
from printing import print_header, print_row
from suites import SUITES, Clip, available

from trackkit import InputError
from trackkit.pipeline.workers import executor_for
from trackkit.recipes import RECIPES

METRICS = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
SUMMARY = {"HOTA": max, "MOTA": max, "IDF1": max, "CrossErr": min}
BYTETRACK = "pyx:bytetrack"


def has_warps(clip: Clip) -> bool:
    return clip.frames.step == 1 and bool(clip.folder) and (clip.folder / "gmc.txt").exists()


def score(name: str, clips: list[Clip]) -> dict | str:
    """The metrics, or why a peer refused."""
    try:
        return entrant(name).score(clips).to_dict()
    except InputError:
        raise
    except ValueError as error:  # some peers refuse scores above 1
        if not is_peer(name):
            raise
        return str(error)


def print_summary(suite: str, results: dict[str, dict]) -> None:
    peers = {name: scores for name, scores in results.items() if is_peer(name)}
    ours, best = next(iter(results.values())), max(peers, key=lambda name: peers[name]["HOTA"])
    pairs = [
        f"{ours[metric]:.1f} / {best_of(each[metric] for each in peers.values()):.1f}"
        for metric, best_of in SUMMARY.items()
    ]
    ids = (f"{each['IDs/GT']:.2f}" for each in (ours, peers.get(BYTETRACK)) if each)
    print_row(suite, *pairs, " / ".join(ids), best)


def main(suites: list[str], description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--suites", nargs="+", default=suites, choices=SUITES, metavar="NAME")
    parser.add_argument(
        "--trackers",
        nargs="+",
        default=list(RECIPES),
        metavar="NAME",
        help="recipes, TOML or Python files, or peers (pyx:bytetrack); NAME+gmc also gets gmc.txt",
    )
    parser.add_argument("--peers", action="store_true", help="add every installed peer")
    parser.add_argument("--summary", action="store_true", help="the first tracker / the best peer")
    parser.add_argument("--workers", type=int, help="local processes; by default one a core")
    parser.add_argument("--scheduler", help="a Dask cluster whose workers can import this folder")
    arguments = parser.parse_args()

    names = expanded(arguments.trackers) + (installed_peers() if arguments.peers else [])
    if arguments.summary and not any(map(is_peer, names)):
        parser.error("--summary needs a peer: install one, and add --peers")
    columns = (
        [*SUMMARY, "IDs/GT", "best peer by HOTA"]
        if arguments.summary
        else ["tracker", *METRICS, "IDSW"]
    )
    print_header("suite", *columns)
    alone = arguments.workers == 1 or (len(names) == 1 and not arguments.scheduler)
    with (
        ThreadPoolExecutor(1)
        if alone
        else executor_for(arguments.workers, arguments.scheduler) as executor
    ):
        for suite, clips in available(arguments.data, arguments.suites):
            entered = [n for n in names if not n.endswith("+gmc") or all(map(has_warps, clips))]
            try:
                results = dict(
                    zip(entered, executor.map(score, entered, [clips] * len(entered)), strict=True)
                )
            except (InputError, OSError) as error:
                raise SystemExit(f"Error: {error}") from None
            for name in [name for name in entered if isinstance(results[name], str)]:
                print(f"Leaving out {name} on {suite}: {results.pop(name)}", file=sys.stderr)
            if arguments.summary:
                print_summary(suite, results)
                continue
            for name, scores in results.items():
                print_row(
                    suite,
                    name.partition(".py, ")[2] or name,
                    *(scores[metric] for metric in METRICS),
                    scores["IDSW"],
                )


if __name__ == "__main__":
    main(list(SUITES), __doc__)
