"""A track's class, by the weighted votes of its detections."""

from math import exp

from pydantic import PositiveFloat

from trackkit.core import columns as c
from trackkit.core.arrays import Floats
from trackkit.core.component import Component, Frame
from trackkit.core.jit import Direct, inline, kernel
from trackkit.core.table import Shapes, TrackTable

CLASS_VOTES, CANDIDATES = "_class_votes", 3
CLASS, GROUP, VOTES, WIDTH = range(4)


class ClassVotes(Component):
    """Labels each track with the class for which its detections' confidences add up highest."""

    uses_images = False

    memory_seconds: PositiveFloat = 30.0  # the time constant with which votes fade

    def columns(self) -> Shapes:
        return {CLASS_VOTES: (CANDIDATES, WIDTH)}

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        column, kept = tracks.layout[CLASS_VOTES].start, exp(-frame.dt / self.memory_seconds)
        _vote.call(tracks.data, frame.detections.data, column, kept)


@inline
def share_of_votes(votes: Floats, group: float) -> float:
    """The share of a track's votes that went to this class group."""
    own = total = 0.0
    for at in range(0, CANDIDATES * WIDTH, WIDTH):
        own += votes[at + VOTES] * (votes[at + GROUP] == group)
        total += votes[at + VOTES]
    return own / total


@Direct
@kernel
def _vote(tracks: Floats, detections: Floats, column: int, kept: float) -> None:
    """Add each matched detection's vote. A further class replaces the weakest candidate."""
    for track in tracks:
        if track[c.MATCH] < 0:
            continue
        detection, votes = detections[int(track[c.MATCH])], track[column:]
        voted, weakest, best = -1, 0, 0
        for at in range(0, CANDIDATES * WIDTH, WIDTH):
            voted = at if voted < 0 and votes[at + CLASS] == detection[c.CLASS] else voted
            weakest = at if votes[at + VOTES] < votes[weakest + VOTES] else weakest
            votes[at + VOTES] *= kept
        if voted < 0:
            voted, votes[weakest + VOTES] = weakest, 0.0
        votes[voted + CLASS], votes[voted + GROUP] = detection[c.CLASS], detection[c.GROUP]
        votes[voted + VOTES] += max(detection[c.CONFIDENCE], 1e-3)
        for at in range(0, CANDIDATES * WIDTH, WIDTH):
            best = at if votes[at + VOTES] > votes[best + VOTES] else best
        track[c.CLASS], track[c.GROUP] = votes[best + CLASS], votes[best + GROUP]
