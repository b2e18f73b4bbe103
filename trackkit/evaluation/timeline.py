"""A picture with a line for each true track, coloured by the ID that it was given."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import ceil, floor, log10

import cv2
import numpy as np

from trackkit.core.arrays import Image
from trackkit.drawing.annotator import FONT, colour_of
from trackkit.evaluation.errors import FALSE_TRACK, SWITCH, Error, Runs

WIDTH, LEFT, RIGHT, TOP, LINE = 1400, 130, 30, 74, 18  # pixels
MAX_TRUE_LINES, MAX_FALSE_LINES = 200, 40  # past these, the worst are shown
TICKS = 12  # at most
BLACK, GREY, FAINT = (0, 0, 0), (190, 190, 190), (235, 235, 235)
TEXT_SCALE = 0.4
KEY = "Colour and number: the ID given. Thin grey: missed. Black mark: a switch."


def write(canvas: Image, text: str, x: int, y: int, scale: float = TEXT_SCALE) -> None:
    plain = text.encode("ascii", "replace").decode()  # OpenCV's font has no more
    cv2.putText(canvas, plain, (x, y), FONT, scale, BLACK, 1, cv2.LINE_AA)


def timeline(name: str, classes: Mapping[str, Runs], errors: list[Error]) -> Image:
    false = [error for error in errors if error.kind == FALSE_TRACK]
    starts = [k for runs in classes.values() for k in runs.first_frames.tolist()]
    ends = [k for runs in classes.values() for k in runs.last_frames.tolist()]
    first = min(starts + [error.before[0] for error in false], default=1)
    last = max(ends + [error.after[0] for error in false], default=1)

    def x_of(frame: int) -> int:
        return LEFT + round((frame - first) / (last + 1 - first) * (WIDTH - LEFT - RIGHT))

    tracks, spoiled = defaultdict(list), Counter[tuple[str, int | None]]()
    for label, runs in classes.items():
        columns = (
            runs.true_ids,
            runs.first_frames,
            runs.last_frames,
            runs.found_ids,
            runs.is_matched,
        )
        for track, start, end, given, is_matched in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            tracks[label, track].append((x_of(start), x_of(end + 1), given if is_matched else None))
    for error in errors:
        spoiled[error.class_name, error.true_id] += error.length
    shown = sorted(sorted(tracks, key=lambda key: -spoiled[key])[:MAX_TRUE_LINES])
    shown_false = sorted(false, key=lambda error: -error.length)[:MAX_FALSE_LINES]
    shown_false.sort(key=lambda error: error.before[0])

    canvas = np.full((TOP + LINE * (len(shown) + len(shown_false) + 1), WIDTH, 3), 255, np.uint8)
    counts = _some(len(shown), len(tracks)), _some(len(shown_false), len(false))
    write(canvas, f"{name}: {counts[0]} true tracks, {counts[1]} false tracks", 8, 20, 0.55)
    write(canvas, KEY, 8, 40)
    write(canvas, "frame", 8, TOP - 10)
    step = _tick_step(last + 1 - first)
    for frame in range(ceil(first / step) * step, last + 1, step):
        cv2.line(canvas, (x_of(frame), TOP - 6), (x_of(frame), len(canvas)), FAINT)
        write(canvas, str(frame), x_of(frame) - 4 * len(str(frame)), TOP - 10)

    tops: dict[tuple[str, int | None], int] = {key: TOP + LINE * k for k, key in enumerate(shown)}
    for label, track in shown:
        write(canvas, f"{label[:12] or 'true'} {track}", 8, tops[label, track] + LINE - 6)
        for left, right, given in tracks[label, track]:
            _bar(canvas, left, right, tops[label, track], given)
    for error in errors:
        if error.kind == SWITCH and (top := tops.get((error.class_name, error.true_id))):
            x = x_of(error.after[0])
            cv2.rectangle(canvas, (x - 1, top), (x, top + LINE - 2), BLACK, cv2.FILLED)
    for k, error in enumerate(shown_false, len(shown)):
        top = TOP + LINE * k + LINE // 2
        write(canvas, f"false {error.class_name[:10]}", 8, top + LINE - 6)
        left, right = x_of(error.before[0]), x_of(error.after[0] + 1)
        if not _bar(canvas, left, right, top, error.found_id):
            write(canvas, str(error.found_id), right + 3, top + LINE - 6)
    return canvas


def _some(shown: int, count: int) -> str:
    return str(count) if shown == count else f"the worst {shown} of {count}"


def _tick_step(frames: int) -> int:
    power = 10 ** max(floor(log10(frames / TICKS)), 0)
    return next(int(k * power) for k in (1, 2, 5, 10) if k * power * TICKS >= frames)


def _bar(canvas: Image, left: int, right: int, top: int, given: int | None) -> bool:
    """Returns whether the ID fitted on it."""
    inset, colour = (LINE // 2 - 2, GREY) if given is None else (2, colour_of(given))
    corners = (left, top + inset), (max(left, right - 1), top + LINE - 2 - inset)
    cv2.rectangle(canvas, *corners, colour, cv2.FILLED)
    fits = cv2.getTextSize(str(given), FONT, TEXT_SCALE, 1)[0][0] + 4 <= right - left
    if given is not None and fits:
        write(canvas, str(given), left + 3, top + LINE - 6)
    return fits
