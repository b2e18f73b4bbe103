"""The evidence for a link: where two tracklets were heading, and their appearance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trackkit.appearance import odds
from trackkit.association.solver import optimal_sparse
from trackkit.core.arrays import Floats, Ints
from trackkit.linking.tracklets import Tracklets, local_lines, units_of

VELOCITY_SECONDS, EMBEDDING_SECONDS = 0.4, 2.0
CHUNK = 500_000  # pairs
LAGS = np.array([0.0, 0.2, 0.5, 1.0, 2.0, 4.0])  # seconds at which errors are measured
FLOOR = 0.04  # box sizes; nothing is predicted better


@dataclass(frozen=True)
class Ends:
    """The state of some tracklets at one end: centre and size, and its change a frame."""

    frames: Ints
    boxes: Floats
    slopes: Floats

    @classmethod
    def at(cls, tracklets: Tracklets, boxes: Floats, rows: Ints, fps: float, side: int) -> "Ends":
        span = np.array(max(VELOCITY_SECONDS * fps, 1.5))
        return cls(tracklets.rows.frames[rows], *local_lines(tracklets, boxes, rows, span, side))


def misfits(tails: Ends, heads: Ends, i: Ints, j: Ints) -> Floats:
    """How far each end's course misses the other (x, y) in `units_of`, and any change of size."""
    gap = (heads.frames[j] - tails.frames[i])[:, None]
    before, after = tails.boxes[i], heads.boxes[j]
    old, new = units_of(before), units_of(after)
    moved = after[:, :2] - before[:, :2]
    forwards, backwards = moved - gap * tails.slopes[i, :2], moved - gap * heads.slopes[j, :2]
    errors = np.hypot(forwards, backwards) / (old + new) * 2**0.5, np.abs(np.log(new / old))
    return np.hstack(errors)[:, : before.shape[1]]


def usual_misfits(tracklets: Tracklets, boxes: Floats, fps: float) -> Floats:
    """For each of LAGS, the median misfit of true links, from pretend gaps inside tracklets."""
    frames, labels = tracklets.rows.frames, tracklets.labels
    starts = tracklets.sample()
    tails, usual = Ends.at(tracklets, boxes, starts, fps, -1), []
    for lag in LAGS:
        ends = np.minimum(starts + max(1, round(lag * fps)), len(frames) - 1)
        i = np.flatnonzero((labels[ends] == labels[starts]) & (ends > starts))
        found = misfits(tails, Ends.at(tracklets, boxes, ends[i], fps, 1), i, np.arange(len(i)))
        guess = (
            np.array([0.3, 0.15, 0.1, 0.1])[: boxes.shape[1]] * lag
        )  # for a stream too short to tell
        usual.append(np.median(found, axis=0) if len(i) >= 20 else guess)
    return np.hypot(np.maximum.accumulate(usual), FLOOR)


def candidates(tails: Ends, heads: Ends, max_gap: int) -> Iterator[tuple[Ints, Ints]]:
    """Every pair in which the head starts after the tail ends, within `max_gap`, in chunks."""
    order = np.argsort(heads.frames, kind="stable")
    low = heads.frames[order].searchsorted(tails.frames + 1)
    counts = heads.frames[order].searchsorted(tails.frames + max_gap + 1) - low
    cuts = np.flatnonzero(np.diff(counts.cumsum() // CHUNK)) + 1
    for rows in np.split(np.arange(len(counts)), cuts):
        yield np.repeat(rows, counts[rows]), order[spans(low[rows], counts[rows])]


def spans(starts: Ints, counts: Ints) -> Ints:
    """range(start, start + count) for each, end to end."""
    return np.asarray(
        np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    )


def mean_embeddings(tracklets: Tracklets, rows: Ints, fps: float, side: int) -> Floats | None:
    """The unit mean embedding on one side of each row; zeros where there is none."""
    embeddings = tracklets.rows.embeddings
    if embeddings is None:
        return None
    labels, total = tracklets.labels[rows], np.zeros((len(rows), embeddings.shape[1]))
    for step in np.unique(np.linspace(0, EMBEDDING_SECONDS * fps, 12).astype(int)):
        total += embeddings[
            (rows + side * step).clip(tracklets.first[labels], tracklets.last[labels])
        ]
    return np.asarray(total / np.maximum(np.linalg.norm(total, axis=1, keepdims=True), 1e-9))


def log_distances(a: Floats, b: Floats) -> Floats:
    """Log cosine distances, row by row; NaN where either has no embedding."""
    distance = np.log(np.maximum(1 - np.einsum("ij,ij->i", a, b), 0) + odds.CLOSEST)
    return np.where(a.any(axis=1) & b.any(axis=1), distance, np.nan)


def appearance_line(tracklets: Tracklets, fps: float) -> tuple[float, float]:
    """The slope and midpoint of the log odds that two embeddings are of different objects."""
    frames, labels = tracklets.rows.frames, tracklets.labels
    rows = tracklets.sample()
    later = np.minimum(rows + round(fps), len(frames) - 1)
    before, after = (
        mean_embeddings(tracklets, rows, fps, -1),
        mean_embeddings(tracklets, later, fps, 1),
    )
    if before is None or after is None:
        return 0.0, 0.0
    mixed = np.random.default_rng(0).permutation(len(rows))
    same = log_distances(before, after)[labels[rows] == labels[later]]
    other = log_distances(before, after[mixed])[labels[rows] != labels[later][mixed]]
    same, other = same[np.isfinite(same)], other[np.isfinite(other)]
    if min(len(same), len(other)) < 20:
        return 0.0, 0.0
    ours, theirs = ((float(np.median(each)), float(each.var())) for each in (same, other))
    slope, midpoint, _ = odds.odds_line(ours, theirs, odds.DRIFT)
    return slope, midpoint


def best_successors(count: int, edges: list[tuple[Ints, Ints, Floats]]) -> Ints:
    """The cheapest set of links, from edges whose costs are negative. -1 marks no successor."""
    i, j, costs = (np.concatenate(column) for column in zip(*edges, strict=True))
    return optimal_sparse(i, j, costs, (count, count))
