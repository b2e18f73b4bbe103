"""Calibrations as other programs store them."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from trackkit.core.arrays import Floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.geometry.lens import Lens
from trackkit.io.headers import axis_of
from trackkit.io.tables import read_cells
from trackkit.io.writers import RowWriter

Size = tuple[int, int]

# What OpenCV's samples, ROS and the data sets call each thing, in lower case.
_OPENCV_NAMES = {
    "matrix": r"camera_?matrix|mtx|k|m",
    "distortion": r"dist(?!.*model).*|d",
    "rotation": r"rvec|r",
    "translation": r"tvec|t",
    "width": r"image_?width",
    "height": r"image_?height",
}
OFF_CENTRE = 0.1  # a principal point further off than this belongs to another image size
_CAM_PARA_BLOCKS = {"rotationmatrices": 9, "translationvectors": 3, "intrinsicmatrix": 9}


def read_camera(
    path: PathLike,
    *more: PathLike,
    units: str | None = None,
    image_size: Size | None = None,
) -> Camera:
    """Read our TOML, Tsai XML, cam_para.txt, OpenCV XML or YAML, or a 3 x 4 projection as text.

    Args:
        path: the file.
        more: further OpenCV files, where intrinsics and extrinsics are kept apart.
        units: of the world, such as "cm". Tsai and cam_para.txt default to their "mm"; OpenCV
            files and projections do not say, so it must be given.
        image_size: width and height that the calibration is for, where the file does not say.
    """
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    is_opencv = re.search(r"<opencv_storage|%YAML", text, re.IGNORECASE)
    if more and not is_opencv:
        raise InputError(f"{path} is not an OpenCV file, so it cannot be joined with {more[0]}.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if Path(path).suffix.lower() == ".toml":
        return Camera.load(path)
    if not (is_opencv or re.search(r"<Camera\b|(?i:RotationMatrices)", text)):
        expected = "a 3 x 4 projection matrix"
        projection = read_cells(path, expected).matrix(4, expected)
    try:
        if re.search(r"<Camera\b", text):
            return _tsai(text, units or "mm")
        if "rotationmatrices" in text.lower():
            return _cam_para(text, units or "mm", image_size)
        if is_opencv:
            return _opencv([path, *more], units, image_size)
        return Camera.from_projection(projection, _size(image_size), units=_units(units))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_lens(path: PathLike, image_size: Size | None = None) -> Lens:
    """Read intrinsics from our TOML, or from OpenCV XML or YAML."""
    if Path(path).suffix.lower() == ".toml":
        return Lens.load(path)
    try:
        return _lens(_opencv_values([path]), image_size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_point_pairs(path: PathLike, expected: str) -> tuple[Floats, Floats]:
    """Two (N, 2) arrays of points. A header says which columns are x and y, and which pixels."""
    cells = read_cells(path)
    axes = [(k, *found) for k, name in enumerate(cells.header) if (found := axis_of(name))]
    # Pixels before the ground; otherwise as they stand.
    xs, ys = (
        [k for k, axis, _ in sorted(axes, key=lambda a: a[2]) if axis == name] for name in "xy"
    )
    if len(xs) == len(ys) == 2:
        values = np.column_stack([cells.numbers(k) for k in (xs[0], ys[0], xs[1], ys[1])])
    else:
        values = cells.matrix(4, expected)
    cells.refuse(~np.isfinite(values).all(axis=1), "a number is not finite.")
    return values[:, :2], values[:, 2:]


def write_point_pairs(path: PathLike, pairs: Floats) -> None:
    """From (N, 4): pixels, then metres."""
    with RowWriter(path, dict.fromkeys(("pixel x", "pixel y", "ground x", "ground y"), "")) as file:
        file.write_rows(pairs.tolist())


def _tsai(text: str, units: str) -> Camera:
    from scipy.spatial.transform import Rotation

    try:
        root = ElementTree.fromstring(text.strip())
        v = {name: float(value) for child in root for name, value in child.attrib.items()}
        focal = v["focal"]
        matrix = (focal * v["sx"] / v["dpx"], 0, v["cx"]), (0, focal / v["dpy"], v["cy"]), (0, 0, 1)
        size, distortion = (int(v["width"]), int(v["height"])), (v["kappa1"] * focal**2,)
        angles, translation = [v["rx"], v["ry"], v["rz"]], [v["tx"], v["ty"], v["tz"]]
        rotation = Rotation.from_euler("xyz", angles).as_matrix()
    except KeyError as error:
        raise InputError(f"the Tsai calibration lacks {error}.") from None
    except (ElementTree.ParseError, ValueError, ArithmeticError) as error:
        raise InputError(f"not a Tsai calibration: {error}.") from None
    lens = Lens(matrix, image_size=size, distortion=distortion, model="tsai")
    return Camera.from_pose(lens, rotation, translation, units=units)


def _cam_para(text: str, units: str, image_size: Size | None) -> Camera:
    blocks = []
    for name, count in _CAM_PARA_BLOCKS.items():
        found = re.search(rf"{name}((?:[\s,;]+[-+.\d][-+.\de]*)*)", text.lower())
        words = re.split(r"[\s,;]+", found[1].strip(" \t\n,;")) if found else []
        try:
            blocks.append(np.array(words, np.float64).reshape(count // 3, 3))
        except ValueError:
            raise InputError(
                f"expected {count} numbers, with decimal points, after {name}."
            ) from None
    rotation, translation, matrix = blocks
    centred = round(2 * matrix[0, 2]), round(2 * matrix[1, 2])  # the format's convention
    fits = image_size is not None and np.allclose(image_size, centred, rtol=OFF_CENTRE)
    return Camera.from_pose(
        matrix, rotation, translation, image_size if fits else centred, units=units
    )


def _opencv(paths: list[PathLike], units: str | None, image_size: Size | None) -> Camera:
    values = _opencv_values(paths)
    lens = _lens(values, image_size)
    if not {"rotation", "translation"} <= values.keys():
        raise InputError("it has no rvec and tvec. Add the file with the extrinsics.")
    return Camera.from_pose(lens, values["rotation"], values["translation"], units=_units(units))


def _lens(values: dict[str, Any], image_size: Size | None) -> Lens:
    if "matrix" not in values:
        raise InputError("it has no camera_matrix. Add the file with the intrinsics.")
    if {"width", "height"} <= values.keys():
        image_size = int(values["width"]), int(values["height"])
    distortion = np.trim_zeros(np.ravel(values.get("distortion", [])), "b")
    return Lens(values["matrix"], image_size=_size(image_size), distortion=distortion)


def _opencv_values(paths: list[PathLike]) -> dict[str, Any]:
    values = {}
    for path in paths:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip() + "\n"
        try:
            storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            for name in storage.root().keys():  # noqa: SIM118
                for meaning, pattern in _OPENCV_NAMES.items():
                    if re.fullmatch(pattern, name.lower()):
                        values[meaning] = _node_value(storage.getNode(name))
        except (cv2.error, SystemError):
            raise InputError(f"{Path(path).name} is not a whole OpenCV XML or YAML file.") from None
    return values


def _node_value(node: Any) -> Any:
    if node.isMap():
        return node.mat()
    if node.isSeq():
        return np.array([_node_value(node.at(k)) for k in range(node.size())])
    if not (node.isReal() or node.isInt()):
        raise InputError(f"{node.string()!r} is not a number.")
    return node.real()


def _size(image_size: Size | None) -> Size:
    if image_size is None:
        raise InputError("it does not say what image size it is for; give that (--size).")
    return image_size


def _units(units: str | None) -> str:
    if units is None:
        raise InputError("it does not say its units; give them (--units m, cm or mm).")
    return units
