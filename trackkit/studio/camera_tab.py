"""Floor points in each view, and the calibrations that they give."""

from dataclasses import replace as replaced
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from trackkit.core.errors import InputError
from trackkit.drawing.ground import grid_lines
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_point_pairs, write_point_pairs
from trackkit.io.site import Site, write_rig
from trackkit.studio.outputs import Output
from trackkit.studio.scene import THE_FLOOR, Scene

Number = Annotated[float, Field(allow_inf_nan=False)]
Pair = tuple[Number, Number, Number | None, Number | None]  # pixels; metres, once they are given
MAX_POINTS = 500


class CameraTab:
    """`path` is one camera's calibration, or the rig file to write with the calibrations beside it.

    Each view's points are saved too, in the form that `trackkit calibrate ground` reads.
    """

    ACTIONS = "show", "set_points", "metres_at", "save"

    def __init__(self, scene: Scene, path: Path, site: Site | None) -> None:
        self._scene, self._site = scene, site
        cameras = [path.with_name(f"{each.name}.toml") if site else path for each in scene.screens]
        self._point_files = [each.with_name(f"{each.stem}-points.csv") for each in cameras]
        self.output = Output(*dict.fromkeys([path, *cameras, *self._point_files]))
        self._first = [each.camera for each in scene.screens]
        self._problems = [""] * len(cameras)
        self.points: list[list[Pair]] = [
            np.hstack(read_point_pairs(file, "pixel x, pixel y, ground x, ground y")).tolist()
            if file.exists()
            else []
            for file in self._point_files
        ]
        self._revisions = [0] * len(cameras)
        for view, first in enumerate(self._first):
            if first is None:
                self._fit(view)

    def show(self, view: int) -> dict[str, Any]:
        camera = self._scene.screen(view).camera
        table = np.array(self.points[view], np.float64).reshape(-1, 4)
        places = camera.to_ground(table[:, :2]) if camera else np.nan
        lines = grid_lines(camera) if camera else (1, [])
        return {
            "points": self.points[view],
            "revision": self._revisions[view],
            "on_floor": self._scene.to_pixels(THE_FLOOR, table[:, 2:], True),
            "errors": np.linalg.norm(places - table[:, 2:], axis=1),
            "problem": self._problems[view],
            "step": lines[0],
            "grid": [{"axis": axis, "pixels": pixels.round(1)} for axis, pixels in lines[1]],
        }

    def set_points(
        self, view: int, points: Annotated[list[Pair], Field(max_length=MAX_POINTS)], revision: int
    ) -> None:
        """`revision` is that of the points which they replace."""
        self._scene.screen(view)
        if revision != self._revisions[view]:
            raise InputError("These points were changed in another window. Reload the page.")
        self.points[view], self.output.is_unsaved = points, True
        self._revisions[view] += 1
        self._fit(view)

    def metres_at(self, surface: int, pixel: tuple[Number, Number]) -> Any:
        return self._scene.from_pixels(surface, pixel, True)[0]

    def save(self, replace: bool = False) -> str:
        for screen, problem, points in zip(
            self._scene.screens, self._problems, self.points, strict=True
        ):
            if problem or (screen.camera is None and (points or not self._site)):
                raise InputError(
                    f"{screen.name}: {problem or 'it needs four points with positions.'}"
                )
        self.output.save(self._write, replace)
        path = self.output.paths[0]
        return (
            f"Use it with trackkit multicam {path}"
            if self._site
            else f"Use it with --camera {path}"
        )

    def _fit(self, view: int) -> None:
        """Without four points that fit, the view has the calibration that it began with."""
        screen, camera, self._problems[view] = self._scene.screen(view), self._first[view], ""
        if len(table := self._complete(view)) >= 4:
            try:
                camera = Camera.from_points(
                    table[:, :2], table[:, 2:], screen.size, lens=camera.lens if camera else None
                )
            except InputError as error:
                self._problems[view] = str(error)
        if camera != screen.camera:
            screen.camera = camera
            self._scene.lay_floor()

    def _complete(self, view: int) -> Any:
        table = np.array(self.points[view], np.float64).reshape(-1, 4)
        return table[np.isfinite(table).all(axis=1)]

    def _write(self) -> None:
        path, cameras, site = self.output.paths[0], self._scene.cameras, self._site
        for view, file in enumerate(self._point_files):
            if len(table := self._complete(view)) or file.exists():
                write_point_pairs(file, table)
        if site:
            views = {k: replaced(v, camera=cameras.get(k)) for k, v in site.views.items()}
            write_rig(path, replaced(site, views=views))
        else:
            next(iter(cameras.values())).save(path)
