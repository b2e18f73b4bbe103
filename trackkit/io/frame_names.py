"""Frame numbers from the names of images."""

import re
from collections.abc import Iterable
from itertools import pairwise

# A suffix, or what Roboflow puts in its place: _jpg.rf.HASH.jpg.
_ENDING = re.compile(r"(\.rf\.[0-9a-f]+)?\.[a-z]\w*$", re.I)


def frames_in(names: Iterable[str]) -> dict[str, int] | None:
    """By name, the last of its numbers that differs between the names.

    None unless it counts them in order, as it does not for several videos or for clock times.
    """
    numbers = {
        name: tuple(map(int, re.findall(r"\d{1,18}", _ENDING.sub("", name)))) for name in set(names)
    }
    shared = min(map(len, numbers.values()), default=0)
    if not shared:
        return None
    ordered = sorted(numbers.values())
    place = next((k for k in range(-1, -shared - 1, -1) if len({n[k] for n in ordered}) > 1), -1)
    if any(before[place] >= after[place] for before, after in pairwise(ordered)):
        return None
    return {name: own[place] for name, own in numbers.items()}
