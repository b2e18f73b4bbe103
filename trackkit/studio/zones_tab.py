"""Lines and zones, and their counts."""

from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trackkit.core.errors import InputError, unknown_name
from trackkit.counting.shapes import Line, Shape, Zone, check_distances, read_shapes, write_shapes
from trackkit.studio.outputs import Output
from trackkit.studio.scene import THE_FLOOR, Scene
from trackkit.studio.tracks_tab import TracksTab

Pixel = tuple[float, float]
MAX_SHAPES = 500


class ZonesTab:
    """The page points in pixels. A shape that is drawn on the floor, or in a rig, is in metres."""

    ACTIONS = "show", "counts", "add", "move", "rename", "change", "delete", "undo", "save"

    def __init__(self, scene: Scene, path: Path, tracks: TracksTab | None) -> None:
        self._scene, self._tracks, self.output = scene, tracks, Output(path)
        self.shapes = self._saved = read_shapes(path) if path.exists() else {}
        self._earlier: list[dict[str, Shape]] = []

    def show(self, surface: int) -> dict[str, Any]:
        shapes = []
        for name, shape in self.shapes.items():
            pixels = self._scene.to_pixels(surface, shape.points, shape.ground)
            entry = {"name": name, "pixels": pixels, "ground": shape.ground, "anchor": shape.anchor}
            if isinstance(shape, Line):
                entry["arrow"] = self._scene.to_pixels(surface, shape.inward(), shape.ground)
                entry["directions"] = [shape.name_of("in"), shape.name_of("out")]
            shapes.append(entry)
        return {"shapes": shapes, "can_undo": bool(self._earlier)}

    def counts(self) -> dict[str, Any]:
        """By name, the rows of `trackkit count`, or why there are none."""
        tracks = self._tracks
        return (
            {name: tracks.counted(shape) for name, shape in self.shapes.items()} if tracks else {}
        )

    def add(self, kind: Literal["line", "zone"], surface: int, pixels: list[Pixel]) -> str:
        if len(self.shapes) >= MAX_SHAPES:
            raise InputError(f"The studio holds at most {MAX_SHAPES} lines and zones.")
        ground = surface == THE_FLOOR or self._scene.is_rig
        points = self._scene.from_pixels(surface, pixels, ground).tolist()
        name = next(f"{kind} {k}" for k in count(1) if f"{kind} {k}" not in self.shapes)
        self._set(self.shapes | {name: (Line if kind == "line" else Zone)(points, ground=ground)})
        return name

    def move(self, name: str, surface: int, pixels: list[Pixel | int]) -> None:
        """Its new corners. A number stands for that one of its present corners, which stays."""
        shape = self._shape(name)
        if not all(0 <= each < len(shape.points) for each in pixels if isinstance(each, int)):
            raise InputError("That shape has changed. Reload the page.")
        points = [
            shape.points[each]
            if isinstance(each, int)
            else self._scene.from_pixels(surface, each, shape.ground)[0]
            for each in pixels
        ]
        self._set(self.shapes | {name: shape.replace(points=np.array(points))})

    def rename(self, name: str, to: str) -> None:
        if not to.strip() or (to != name and to in self.shapes):
            raise InputError("Each line and zone needs a name of its own.")
        self._shape(name)
        self._set(_renamed(self.shapes, name, to))

    def change(
        self, name: str, anchor: str | None = None, directions: tuple[str, str] | None = None
    ) -> None:
        changes = {"anchor": anchor} if anchor else {"directions": directions}
        self._set(self.shapes | {name: self._shape(name).replace(**changes)})

    def delete(self, name: str) -> None:
        self._shape(name)
        self._set(_renamed(self.shapes, name, None))

    def undo(self) -> None:
        if self._earlier:
            self.shapes = self._earlier.pop()
            self.output.is_unsaved = self.shapes != self._saved

    def save(self, replace: bool = False) -> str:
        if not self.shapes:
            raise InputError("Draw a line or a zone first.")
        self.output.save(lambda: write_shapes(self.output.paths[0], self.shapes), replace)
        self._saved = self.shapes
        return f"Use it with --zones {self.output.paths[0]}"

    def _shape(self, name: str) -> Shape:
        if name not in self.shapes:
            raise unknown_name("line or zone", name, self.shapes)
        return self.shapes[name]

    def _set(self, shapes: dict[str, Shape]) -> None:
        check_distances(shapes)
        self._earlier.append(self.shapes)
        self.shapes, self.output.is_unsaved = shapes, shapes != self._saved


def _renamed(shapes: dict[str, Shape], old: str, new: str | None) -> dict[str, Shape]:
    """Also in other lines' distances. With no new name, it is left out."""

    def keyed(values: dict[str, Any]) -> dict[str, Any]:
        return {name: v for k, v in values.items() if (name := new if k == old else k) is not None}

    return {
        name: shape.replace(distances=keyed(shape.distances) or None)
        if isinstance(shape, Line) and shape.distances
        else shape
        for name, shape in keyed(shapes).items()
    }
