"""Markdown tables and timings, for every benchmark."""

import time


def print_row(*cells: object) -> None:
    print("| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def seconds(job) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started
