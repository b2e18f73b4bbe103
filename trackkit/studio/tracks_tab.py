"""Tracks to look at, count and correct."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.counting.shapes import Line, Shape
from trackkit.counting.steps import step_frames
from trackkit.data.shapes import POINT
from trackkit.data.trajectories import Rows
from trackkit.drawing.annotator import colour_of
from trackkit.geometry.overlap import feet_of
from trackkit.io.classes import class_name
from trackkit.linking.doubts import Doubt, find_doubts
from trackkit.linking.editing import DELETED, Editor
from trackkit.pipeline.stored import Stored, StoredOptions
from trackkit.pipeline.studies import totals
from trackkit.studio.outputs import Output
from trackkit.studio.scene import THE_FLOOR, Scene

MAX_PATHS, PATH_POINTS = 300, 60
MAX_WINDOW = 600.0  # seconds of the timeline
MAX_AGE = 1.0  # seconds for which a site's last step is shown


class TracksTab:
    ACTIONS = (
        *("at", "paths", "timeline", "doubts", "check"),
        *("merge", "split", "swap", "delete", "relabel", "undo", "save"),
    )

    def __init__(self, scene: Scene, rows: Rows, out: Path, options: StoredOptions) -> None:
        self._scene, self._options, self.output = scene, options, Output(out, were_read=False)
        self._editor, self._saved_change = Editor(rows), None
        self._is_on_ground = rows.xyxy is None
        self._stored: dict[int, Stored] = {}  # by the floor's version
        self._counts: dict[Any, Any] = {}
        self._checked: set[int] = set()
        # A site's steps need not be consecutive.
        self._steps = step_frames(rows) if self._is_on_ground else None

    def at(self, surface: int, frame: int) -> list[dict[str, Any]]:
        """Each object's box, or its position twice over, in the surface's pixels."""
        editor, rows = self._editor, self._editor.original
        if self._steps is not None and (step := self._steps.searchsorted(frame, "right")):
            latest = int(self._steps[step - 1])
            frame = latest if frame - latest <= MAX_AGE * self._scene.fps else frame
        part = next(rows.slices([frame]))
        corners = rows.places[part]
        if surface == THE_FLOOR or self._is_on_ground or POINT in rows.data:
            corners = np.tile(self._spots(surface, part), 2)
        columns = editor.ids[part].tolist(), editor.class_ids[part].tolist(), corners
        return [
            self._described(track) | {"box": box, "class": self._class(label)}
            for track, label, box in zip(*columns, strict=True)
            if track != DELETED and np.isfinite(box).all()
        ]

    def paths(self, surface: int) -> list[dict[str, Any]]:
        """Of some IDs from all through the recording."""
        ids = self._editor.ids
        tracks = np.unique(ids[:: len(ids) // 50_000 + 1])
        tracks = tracks[tracks != DELETED][:: len(tracks) // MAX_PATHS + 1]
        rows = np.flatnonzero(np.isin(ids, tracks))
        rows = rows[ids[rows].argsort(kind="stable")]
        paths = np.split(rows, ids[rows].searchsorted(tracks[1:])) if len(rows) else []
        return [
            self._described(int(ids[path[0]]))
            | {"pixels": self._spots(surface, path[:: len(path) // PATH_POINTS + 1]).round(1)}
            for path in paths
        ]

    def timeline(self, first: int, last: int) -> list[dict[str, Any]]:
        """Each ID's runs of frames among these."""
        frames = self._editor.original.frames
        last = min(last, first + round(MAX_WINDOW * self._scene.fps))
        part = slice(*frames.searchsorted((first, last + 1)))
        order = self._editor.ids[part].argsort(kind="stable")
        ids, frames = self._editor.ids[part][order], frames[part][order]
        steps = np.unique(frames) if self._steps is None else self._steps
        is_first = np.ones(len(ids), bool)
        is_first[1:] = (ids[1:] != ids[:-1]) | (np.diff(steps.searchsorted(frames)) > 1)
        runs: dict[int, list[Any]] = {}
        ends = ids[is_first].tolist(), frames[is_first], frames[np.roll(is_first, -1)]
        for track, start, end in zip(*ends, strict=True):
            runs.setdefault(track, []).append((start, end))
        return [self._described(k) | {"runs": each} for k, each in runs.items() if k != DELETED]

    def doubts(self) -> list[dict[str, Any]]:
        """They are found once, so that the list holds still. Each has its objects' IDs of now."""
        ids = self._editor.ids
        return [
            {"kind": doubt.kind, "frame": doubt.frame, "checked": k in self._checked}
            | {"ids": [track for track in ids[rows].tolist() if track != DELETED]}
            for k, (doubt, rows) in enumerate(self._doubts)
        ]

    def check(self, doubt: int) -> None:
        self._checked.add(doubt)

    def counted(self, shape: Shape) -> Any:
        """Its totals as `trackkit count` gives them, or why there are none."""
        shape = shape.replace(distances=None) if isinstance(shape, Line) else shape
        version = self._scene.version * shape.ground
        if (key := (shape, version)) not in self._counts:
            try:
                self._counts[key] = totals(self._timed(version), {"it": shape})
            except InputError as error:
                return str(error)
        return self._counts[key]

    def merge(self, kept: int, other: int) -> str:
        dropped = self._editor.merge(kept, other)
        rows = f" Its {dropped} rows in frames that both had are dropped." * (dropped > 0)
        return self._edited(f"{other} is now {kept}.{rows}")

    def split(self, track: int, frame: int) -> str:
        return self._edited(f"From here on, {track} is {self._editor.split(track, frame)}.")

    def swap(self, a: int, b: int, frame: int) -> str:
        self._editor.swap(a, b, frame)
        return self._edited(f"From here on, {a} and {b} are swapped.")

    def delete(self, track: int) -> str:
        self._editor.delete(track)
        return self._edited(f"{track} is deleted.")

    def relabel(self, track: int, name: str) -> str:
        self._editor.relabel(track, name)
        return self._edited(f"{track} is now labelled {name}.")

    def undo(self) -> str:
        self._editor.undo()
        return self._edited("The last edit is undone.")

    def save(self, replace: bool = False) -> str:
        path, size = self.output.paths[0], self._options.get("image_size")
        self.output.save(
            lambda: self._editor.rows().save(path, self._options.get("fps"), image_size=size),
            replace,
        )
        self._saved_change = self._last_change()
        return "trackkit count, render and eval read it; so does train, with its --detections."

    def state(self) -> dict[str, Any]:
        return {"classes": self._editor.class_names, "edits": len(self._editor.changes)}

    @cached_property
    def _doubts(self) -> list[tuple[Doubt, list[int]]]:
        """Each with a row of each of its objects, the nearest in time."""
        rows = self._editor.original
        doubts, reach = find_doubts(rows, self._scene.fps), round(10 * self._scene.fps)

        def nearest(track: int, frame: int) -> int:
            start, stop = rows.frames.searchsorted((frame - reach, frame + reach))
            own = start + np.flatnonzero(rows.ids[start:stop] == track)
            own = own if len(own) else np.flatnonzero(rows.ids == track)
            return int(own[np.abs(rows.frames[own] - frame).argmin()])

        return [(doubt, [nearest(track, doubt.frame) for track in doubt.ids]) for doubt in doubts]

    def _timed(self, version: int) -> Stored:
        """For pixels, version 0; for metres, the floor's."""
        if version not in self._stored:
            options, scene = self._options.copy(), self._scene
            if version and not self._is_on_ground:
                options["camera"] = scene.screens[0].camera
            self._stored = {k: v for k, v in self._stored.items() if not (k and version)}
            self._stored[version] = Stored(self._editor.rows(), None, options)
            self._stored[version].length = scene.span()[1]
        return self._stored[version]

    def _spots(self, surface: int, part: Any) -> Any:
        rows = self._editor.original
        if POINT in rows.data:
            spots = rows.data[POINT][part]
        else:
            spots = rows.xy[part] if self._is_on_ground else feet_of(rows.xyxy[part])
        return self._scene.to_pixels(surface, spots, self._is_on_ground)

    def _class(self, label: int) -> str:
        return (
            class_name(self._editor.class_names, label)
            if self._editor.class_names or label > 0
            else ""
        )

    @staticmethod
    def _described(track: int) -> dict[str, Any]:
        return {"id": track, "colour": "#{2:02x}{1:02x}{0:02x}".format(*colour_of(track))}

    def _last_change(self) -> Any:
        return self._editor.changes[-1] if self._editor.changes else None

    def _edited(self, news: str) -> str:
        self._stored, self._counts = {}, {}
        self.output.is_unsaved = self._last_change() is not self._saved_change
        return news
