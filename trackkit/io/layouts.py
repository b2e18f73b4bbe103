"""The folders of public multi-camera data sets, each read as a site and its ground truth."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Paths
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.reading import read_paths
from trackkit.io.site import Site, View

_WILDTRACK_VIEWS = ("CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3")
_SIDES = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class Dataset:
    name: str
    site: Site
    truth: Paths
    boxes: Floats | None = None  # (len(truth), views, 4), where annotated; NaN if out of view
    gate: float = 1.0  # metres, as its benchmark scores
    test_from: int | None = None  # the first frame of its test split


def read_dataset(folder: PathLike, layout: str | None = None) -> Dataset:
    """Read a folder as one of `LAYOUTS`; by default, the one that its files show."""
    folder = Path(folder)
    layout = layout_of(folder) if layout is None else layout.lower()
    if layout is None:
        raise InputError(f"{folder} is not laid out as any of {', '.join(LAYOUTS)}.")
    if layout not in LAYOUTS:
        raise unknown_name("layout", layout, LAYOUTS)
    return LAYOUTS[layout](folder)


def layout_of(folder: Path) -> str | None:
    marks = {
        "cmc": "Cam_1.npz",
        "terrace": "calibration/terrace-tsai-c0.xml",
        "wildtrack": "calibrations/extrinsic/extr_CVLab1.xml",
    }
    by_count = {6: "multiviewx", 7: "mvcrowdtrack", 3: "citytrack"}.get(len(_camera_names(folder)))
    return next((name for name, mark in marks.items() if (folder / mark).exists()), by_count)


def _camera_names(folder: Path) -> list[str]:
    """N or CameraN, for each intr_*.xml."""
    names = (
        path.stem.removeprefix("intr_") for path in folder.glob("calibrations/intrinsic/intr_*.xml")
    )
    return sorted(names, key=lambda name: (len(name), name))


def _cmc(folder: Path) -> Dataset:
    matrices = _json(folder.resolve().parent / "projection_matrices.json").values()
    views = {
        f"cam{k}": View(Camera.from_projection(p, (1920, 1024)), None, folder / f"Cam_{k}.npz", 4)
        for k, p in enumerate(matrices, 1)
    }
    return Dataset(folder.name, Site(views, (0, 0, 7.67, 3.41)), read_paths(folder / "gt.txt"))


def _terrace(folder: Path) -> Dataset:
    files = (folder / f"calibration/terrace-tsai-c{k}.xml" for k in range(4))
    cameras = [read_camera(file).rescaled((360, 288)) for file in files]
    site = _site(folder, cameras, 25, (-0.5, -1.5, 7, 9.5))
    return Dataset("Terrace", site, read_paths(folder / "ground_tracks.csv"), test_from=3400)


def _wildtrack(folder: Path) -> Dataset:
    cameras = [_opencv(folder, "intrinsic_zero", name, "cm") for name in _WILDTRACK_VIEWS]
    site = _site(folder, cameras, 10, (-3, -9, 9, 27))
    truth = _annotations(folder, lambda k: (-3 + k % 480 / 40, -9 + k // 480 / 40))
    return Dataset("Wildtrack", site, *truth, test_from=1800)


def _multiviewx(folder: Path) -> Dataset:
    cameras = [_opencv(folder, "intrinsic", f"Camera{k}", "m") for k in range(1, 7)]
    truth = _annotations(folder, lambda k: (k % 1000 / 40, k // 1000 / 40))
    return Dataset("MultiviewX", _site(folder, cameras, 2, (0, 0, 25, 16)), *truth, test_from=360)


def _mvcrowdtrack(folder: Path) -> Dataset:
    cameras = [_opencv(folder, "intrinsic", k, "cm", (5312, 2988)) for k in _camera_names(folder)]
    truth = _annotations(folder, lambda k: (k // 800 / 10, k % 800 / 10))
    return Dataset("MVCrowdTrack", _site(folder, cameras, 4, (0, 0, 120, 80)), *truth, 2.0, 3297)


def _citytrack(folder: Path) -> Dataset:
    def metres(x: int, y: int) -> tuple[float, float]:
        return 0.07625 * (x - 281.6), 0.07625 * (y - 417.6)

    cameras = [_opencv(folder, "intrinsic", k, "mm", (2704, 1520)) for k in _camera_names(folder)]
    site = _site(folder, cameras, 4, (*metres(0, 0), *metres(640, 768)))
    return Dataset(
        "CityTrack", site, *_annotations(folder, lambda k: metres(*divmod(k, 768))), 2.0, 1948
    )


LAYOUTS = {
    read.__name__[1:]: read
    for read in (_cmc, _terrace, _wildtrack, _multiviewx, _mvcrowdtrack, _citytrack)
}


def _opencv(
    folder: Path, intrinsics: str, name: str, units: str, size: tuple[int, int] = (1920, 1080)
) -> Camera:
    files = f"{intrinsics}/intr_{name}.xml", f"extrinsic/extr_{name}.xml"
    paths = (folder / "calibrations" / file for file in files)
    return read_camera(*paths, units=units, image_size=size)


def _site(folder: Path, cameras: list[Camera], fps: float, area: Any) -> Site:
    """`fps` is that of the numbers in the images' names."""
    views = {
        f"C{k}": View(
            camera, folder / f"Image_subsets/C{k}", None, fps, "file_numbers", rescale=True
        )
        for k, camera in enumerate(cameras, 1)
    }
    return Site(views, area, {"classes": ["person"]})


def _annotations(folder: Path, metres: Callable[[int], Any]) -> tuple[Paths, Floats]:
    rows, boxes = [], []
    files = [p for p in folder.glob("annotations_positions/*.json") if re.fullmatch(r"\d+", p.stem)]
    if not files:
        raise InputError(f"{folder} has no annotations_positions/*.json.")
    for file in sorted(files, key=lambda path: int(path.stem)):
        try:
            for person in _json(file):
                rows.append((int(file.stem), person["personID"], *metres(person["positionID"])))
                boxes.append([[view[side] for side in _SIDES] for view in person["views"]])
        except (KeyError, TypeError) as error:
            raise InputError(f"{file} is not a list of annotated people: {error}.") from None
    corners = np.array(boxes, np.float64)
    corners[(corners == -1).all(axis=-1)] = np.nan
    return Paths.from_rows(rows), corners


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
