"""A site: several cameras over one floor, with where their frames come from. And its rig file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger, portable_path
from trackkit.core.part import Part, stored_toml, without_version, write_toml
from trackkit.geometry.area import Area
from trackkit.geometry.camera import Camera
from trackkit.geometry.lens import ImageSize, Rows
from trackkit.io.cameras import read_camera
from trackkit.io.urls import is_live, name_of

RIG_VERSION, MAX_REFERRALS = 1, 20
Timing = Literal["timestamps", "count", "file_numbers"]
Words = Annotated[Sequence[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


@dataclass(frozen=True)
class View:
    """One camera of a site. `_CameraEntry` says what each field means."""

    camera: Camera | None
    source: PathLike | None = field(default=None, repr=False)  # a URL may hold a password
    detections: PathLike | None = None
    fps: float | None = None
    timing: Timing | None = None
    offset: float = 0.0
    rescale: bool = False
    columns: str | Sequence[str] | None = None
    image_size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Site:
    views: dict[str, View]
    area: tuple[float, float, float, float] | None = None
    detection: dict[str, Any] = field(default_factory=dict)  # detector, weights and classes
    tracker: dict[str, Any] = field(default_factory=dict)  # `MultiCameraTracker`'s settings
    files: Sequence[PathLike] = ()  # that it was read from


class _CameraEntry(Part):
    source: str | int | None = None  # a video, a folder, a stream, a camera index or another rig
    detections: str | None = None
    columns: str | list[str] | None = None  # of that file, in place of its header
    calibration: Words = ()
    projection: Rows | None = None  # in place of a file
    units: str | None = None
    image_size: ImageSize | None = None  # where neither the calibration nor frames say
    rescale: bool = False  # the frames are a resized copy of what was calibrated
    fps: PositiveFloat | None = None
    timing: Timing | None = None  # by default timestamps, or a count if `fps` is given
    offset: Annotated[float, Field(ge=-1e6, le=1e6)] = 0.0  # seconds added to its times


class _RigFile(Part):
    cameras: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
    area: Area | None = None
    detector: str | None = None
    weights: str | None = None
    classes: Words | None = None
    tracker: dict[str, Any] = Field(default_factory=dict)


def read_rig(path: PathLike) -> Site:
    """Read a rig file. Paths in it count from its own folder."""
    folder, views, files = Path(path).parent, {}, [Path(path)]
    with stored_toml(path) as stored:
        rig = _RigFile(**without_version(stored, RIG_VERSION))
        for name, settings in rig.cameras.items():
            try:
                entry = _CameraEntry(**settings)
                views[name] = _view(entry, folder)
                if str(entry.source).lower().endswith(".toml") and not is_live(entry.source):
                    files.append(other := folder / str(entry.source))
                    views[name] = replace(views[name], source=_source_in(other, name))
            except InputError as error:
                raise InputError(f"camera {name!r}: {error}") from None
            files += [folder / file for file in entry.calibration]
    weights = rig.weights and folder / rig.weights
    detection = {"detector": rig.detector, "weights": weights, "classes": rig.classes}
    tracker = dict(rig.tracker)
    if "recipe" in tracker:
        tracker["recipe"] = folder / str(tracker["recipe"])
    return Site(views, rig.area, detection, tracker, files)


def _source_in(rig: Path, camera: str) -> PathLike | None:
    """That of the same camera in another rig, which may take it from a third."""
    for _ in range(MAX_REFERRALS):
        with stored_toml(rig) as stored:
            cameras = _RigFile(**without_version(stored, RIG_VERSION)).cameras
            source = _source(_CameraEntry(**cameras.get(camera, {})), rig.parent)
        if source is None:
            break
        if not (isinstance(source, Path) and source.suffix.lower() == ".toml"):
            return source
        rig = source
    raise InputError(f"{rig} has no source for it.")


def _source(entry: _CameraEntry, folder: Path) -> PathLike | None:
    if entry.source is None:
        return None
    local = folder / str(entry.source)
    return str(entry.source) if is_live(entry.source) and not local.is_dir() else local


def _view(entry: _CameraEntry, folder: Path) -> View:
    if entry.calibration and entry.projection is not None:
        raise InputError("it needs either a calibration file or a projection, not both.")
    if entry.source is None and entry.detections is None:
        raise InputError("it needs a source or a detections file.")
    camera = None
    if entry.calibration:
        files = [folder / name for name in entry.calibration]
        for file in files:
            if not file.is_file():
                raise InputError(f"its calibration {file} does not exist.")
        camera = read_camera(*files, units=entry.units, image_size=entry.image_size)
    elif entry.projection is not None and entry.image_size is None:
        raise InputError("a projection needs its image_size, as [width, height].")
    elif entry.projection is not None and entry.image_size:
        camera = Camera.from_projection(
            np.array(entry.projection), entry.image_size, units=entry.units or "m"
        )
    detections = None if entry.detections is None else folder / entry.detections
    return View(
        camera,
        _source(entry, folder),
        detections,
        entry.fps,
        entry.timing,
        entry.offset,
        entry.rescale,
        entry.columns,
        entry.image_size,
    )


def check_file_names(cameras: Iterable[str]) -> None:
    for name in cameras:
        if Path(name).name != name or name == "..":
            raise InputError(f"The camera {name!r} needs a name that a file can have.")


def write_rig(path: PathLike, site: Site) -> None:
    """With each calibration beside it, as CAMERA.toml. No URL is copied: any part may be secret."""
    folder, cameras = Path(path).parent, {}

    def stored(settings: dict[str, Any], *files: str) -> dict[str, Any]:
        kept = {name: value for name, value in settings.items() if value not in (None, "", {})}
        return kept | {k: portable_path(kept[k], folder) for k in files if k in kept}

    for name, view in site.views.items():
        entry = {k: getattr(view, k) for k in ("source", "detections", "columns", "fps", "timing")}
        entry = stored(entry | {"offset": view.offset or None}, "detections", "source")
        if is_live(view.source):
            entry["source"] = str(view.source)
        if "://" in entry.get("source", "") and site.files:
            entry["source"] = portable_path(site.files[0], folder)
        elif "://" in entry.get("source", ""):
            entry["source"] = f"{name_of(view.source)}/***"
            logger.warning(
                "A URL may hold a password. Put that of %r into %s yourself.", name, path
            )
        if view.camera:
            view.camera.save(folder / f"{name}.toml")
            entry["calibration"] = f"{name}.toml"
        elif view.image_size:
            entry["image_size"] = view.image_size
        cameras[name] = entry
    detection = {k: v for k, v in site.detection.items() if not callable(v)}
    if classes := detection.get("classes"):
        detection["classes"] = (
            classes.split(",") if isinstance(classes, str) else list(map(str, classes))
        )
    rig = detection | {"area": site.area, "tracker": stored(site.tracker, "recipe")}
    write_toml(path, {"version": RIG_VERSION} | stored(rig, "weights") | {"cameras": cameras})
