"""A picture of the worst errors: for each, a strip of crops from before it to after it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.core.errors import InputError
from trackkit.drawing.annotator import draw_box
from trackkit.drawing.outlines import FAR
from trackkit.evaluation.errors import BREAK, MISSED, SWITCH, Error
from trackkit.evaluation.matching import Matching
from trackkit.evaluation.timeline import write

WORST = 8
TILE, GAP, CAPTION = 240, 4, 42  # pixels
TILES = 5
LEAD = 5  # frames shown before a switch or break, and after
CONTEXT = 1.6  # a crop's side, over the longer side of the box
WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def strips(
    errors: list[Error],
    classes: Mapping[str, Matching],
    frames: Iterable[tuple[Any, Image]],
    source: object,
) -> Image:
    worst, height = _worst(errors), CAPTION + TILE + GAP
    canvas = np.full((CAPTION + height * len(worst), GAP + (TILE + GAP) * TILES, 3), 255, np.uint8)
    key = "White: the true box. Colour and number: the tracker's boxes."
    write(canvas, key if worst else "No errors.", GAP, 24, 0.5)
    wanted = defaultdict(list)
    for line, error in enumerate(worst):
        top = CAPTION + height * line
        write(canvas, _caption(error), GAP, top + 18, 0.5)
        for k, (frame, box, note) in enumerate(_moments(error, classes[error.class_name])):
            left = GAP + (TILE + GAP) * k
            write(canvas, f"frame {frame}{note}", left, top + CAPTION - 6)
            wanted[frame].append((canvas[top + CAPTION :, left:][:TILE, :TILE], error, box))
    number = 0
    for number, (_, image) in enumerate(frames if wanted else (), 1):
        for tile, error, box in wanted.pop(number, ()):
            tile[:] = _crop(image, number, box, error, classes[error.class_name])
        if not wanted:
            break
    if wanted:
        raise InputError(f"{source} has {number} frames, but the tracks go on to {max(wanted)}.")
    return canvas


def _worst(errors: list[Error]) -> list[Error]:
    """A break that ends in a switch is shown once."""
    switches = {(e.class_name, e.true_id, e.after[0]) for e in errors if e.kind == SWITCH}
    others = (
        e
        for e in errors
        if e.kind != BREAK or (e.class_name, e.true_id, e.after[0]) not in switches
    )
    return sorted(others, key=lambda error: -error.length)[:WORST]


def _caption(error: Error) -> str:
    what = f"{error.class_name or 'true'} {error.true_id}"
    if error.kind == SWITCH:
        what += f" goes from ID {error.previous_id} to {error.found_id}"
    elif error.kind != MISSED:
        what = f"{what}, ID {error.found_id}" if error.kind == BREAK else f"ID {error.found_id}"
    return f"{error.kind}: {what}; spoils {error.length} frames; overlap {error.overlap:.2f}"


def _moments(error: Error, matching: Matching) -> list[tuple[int, Floats, str]]:
    """The frames to show, with the track's box in each and a note."""
    if error.true_id is None:
        track = matching.results.of(error.found_id or 0)
    else:
        track = matching.truth.of(error.true_id)
    first, last = track.frames.searchsorted([error.before[0], error.after[0]]).tolist()
    notes = {}
    if error.is_whole_track:
        rows = np.linspace(first, last, TILES).round().astype(int).tolist()
    else:
        end = len(track) - 1
        rows = [max(first - LEAD, 0), first, (first + last) // 2, last, min(last + LEAD, end)]
        notes = {first: ", before", last: ", after"}
    return [(int(track.frames[k]), track.xyxy[k], notes.get(k, "")) for k in sorted(set(rows))]


def _crop(image: Image, frame: int, box: Floats, error: Error, matching: Matching) -> Image:
    box = box.clip(-FAR, FAR)
    scale = TILE / (CONTEXT * max((box[2:] - box[:2]).max(), 1))
    offset = TILE / 2 - scale * (box[:2] + box[2:]) / 2
    tile: Any = cv2.warpAffine(image, np.column_stack([scale * np.eye(2), offset]), (TILE, TILE))
    if error.true_id is not None:
        x1, y1, x2, y2 = (
            (scale * box + np.tile(offset, 2)).round().clip(-FAR, FAR).astype(int).tolist()
        )
        for colour, thickness in ((BLACK, 4), (WHITE, 2)):
            cv2.rectangle(tile, (x1, y1), (x2, y2), colour, thickness)
    found = matching.results[next(matching.results.slices([frame]))]
    involved = np.isin(found.ids, [k for k in (error.previous_id, error.found_id) if k is not None])
    for k in np.argsort(involved, kind="stable").tolist():  # those involved go on top
        corners, track = scale * found.xyxy[k] + np.tile(offset, 2), int(found.ids[k])
        if (corners[:2] < TILE).all() and (corners[2:] > 0).all():
            draw_box(tile, corners, track, str(track), 2 if involved[k] else 1)
    return np.asarray(tile)
