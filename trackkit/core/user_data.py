"""Arrays of the user's, of any type and shape, that follow detections into tracks and results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

UserData = dict[str, NDArray[Any]]


def rows_of(data: UserData, rows: Any) -> UserData:
    return {name: values[rows] for name, values in data.items()}


def blanks(like: NDArray[Any], count: int) -> NDArray[Any]:
    """Rows that stand for no value: NaN, None, or else zero or empty text."""
    shape = count, *like.shape[1:]
    if like.dtype.kind in "fO":
        return np.full(shape, np.nan if like.dtype.kind == "f" else None, like.dtype)
    return np.zeros(shape, like.dtype)


def joined(parts: Sequence[UserData | None], counts: Sequence[int]) -> UserData:
    """The rows of each part in turn. A part that lacks a name gets blanks.

    Where parts disagree on an array's shape, or on whether it is text, the last one decides.
    """
    filled = [part for part, count in zip(parts, counts, strict=True) if part and count]
    last = {
        name: values for part in [*filter(None, parts), *filled] for name, values in part.items()
    }
    whole = {}
    for name, like in last.items():
        given = ((part or {}).get(name) for part in parts)
        whole[name] = np.concatenate(
            [
                values if values is not None and n and _agree(values, like) else blanks(like, n)
                for values, n in zip(given, counts, strict=True)
            ]
        )
    return whole


def _agree(a: NDArray[Any], b: NDArray[Any]) -> bool:
    kinds = {a.dtype.kind, b.dtype.kind}
    return a.shape[1:] == b.shape[1:] and (len(kinds) == 1 or kinds <= set("biuf"))
