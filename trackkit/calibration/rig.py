"""`calibrate_rig`: from a site's footage to a folder with its rig file, cameras and pictures."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from trackkit.calibration.footage import Footage, tracked_views
from trackkit.calibration.known import Known
from trackkit.calibration.results import RigCalibration
from trackkit.calibration.solving import solve_rig
from trackkit.core.defaults import CALIBRATION_SECONDS, MAX_OFFSET, STATURE
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike, logger
from trackkit.drawing.ground import draw_grid, draw_site
from trackkit.drawing.plan import FLOOR
from trackkit.io.images import write_image
from trackkit.io.protection import protect
from trackkit.io.site import Site, View, check_file_names, write_rig
from trackkit.io.suffixes import VIDEO_SUFFIXES
from trackkit.io.urls import is_live
from trackkit.pipeline.detection import DetectorOptions
from trackkit.pipeline.site_job import is_site, open_site
from trackkit.pipeline.synchronizing import SiteFeeds

RIG_FILE, FLOOR_PICTURE = "rig.toml", "floor.jpg"
MAX_CAMERAS, LONGEST_OFFSET = 100, 300.0


def calibrate_rig(
    rig: PathLike | Site | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    stature: float = STATURE,
    known: Sequence[Known] = (),
    max_offset: float = MAX_OFFSET,
    seconds: float = CALIBRATION_SECONDS,
    overwrite: bool = False,
    progress: bool = False,
    **options: Unpack[DetectorOptions],
) -> RigCalibration:
    """Put fixed cameras on one floor and one clock, from the people who walk through their views.

    Args:
        rig: a rig file, in which cameras need no calibration; or the videos, or their folder.
        out: a folder, for rig.toml, each CAMERA.toml and CAMERA-grid.jpg, and floor.jpg.
        stature: people's mean height in metres. It sets the scale, if nothing else does.
        known: `KnownLength`s and `KnownHeight`s, which set the scale better.
        max_offset: the most seconds by which two cameras' clocks may be wrong.
        seconds: how much of the footage is used, from its start.
        overwrite: replace the files that `out` has already.
        progress: show a progress bar on a terminal.
        **options: `detector`, `weights`, `classes`, `device` and `batch`, as for `track`.
    """
    for name in sorted(options.keys() - DetectorOptions.__annotations__.keys()):
        raise unknown_name("option", name, DetectorOptions.__annotations__)
    if not (0.2 <= stature <= 5 and 0 <= max_offset <= LONGEST_OFFSET and 0 < seconds < np.inf):
        raise InputError(
            f"--stature must be from 0.2 to 5 m, --max-offset from 0 to {LONGEST_OFFSET:g} s, and "
            "--seconds positive. Give larger offsets roughly, as each camera's `offset` in the rig."
        )
    site = _site_of(rig)
    _check(site, known)
    feeds = SiteFeeds(site, needs_cameras=False)
    if out is not None:
        _protect(Path(out), site, feeds.files, overwrite)
    footage = tracked_views(site, feeds, dict(options), seconds, progress)
    result = solve_rig(footage.tracklets, footage.anchors, known, stature, max_offset)
    if out is not None:
        _write(Path(out), site, footage, result)
    return result


def _site_of(rig: PathLike | Site | Sequence[PathLike]) -> Site:
    if isinstance(rig, Site):
        return rig
    sources = [rig] if isinstance(rig, str | os.PathLike) else list(rig)
    if len(sources) == 1 and is_site(sources[0]):
        return open_site(sources[0])
    if len(sources) == 1 and (folder := Path(sources[0])).is_dir():
        sources = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in VIDEO_SUFFIXES]
    names = ["" if is_live(source) else Path(source).absolute().stem for source in sources]
    if len({name.lower() for name in names} - {""}) < len(names):
        names = [f"camera{k}" for k in range(1, len(names) + 1)]
    return Site({name: View(None, source) for name, source in zip(names, sources, strict=True)})


def _check(site: Site, known: Sequence[Known]) -> None:
    if not 2 <= len(site.views) <= MAX_CAMERAS:
        raise InputError(
            f"A rig is calibrated from 2 to {MAX_CAMERAS} cameras, not {len(site.views)}. "
            "For one, use `trackkit calibrate people`."
        )
    for each in known:
        if each.camera not in site.views:
            raise unknown_name("camera", each.camera, site.views)
        if any(view.camera for view in site.views.values()):
            raise InputError("A calibrated camera sets the scale; leave out --length and --height.")


def _protect(out: Path, site: Site, inputs: Sequence[PathLike], overwrite: bool) -> None:
    check_file_names(site.views)
    if out.is_file():
        raise InputError(f"{out} is a file; give a folder to write to.")
    own = (name + end for name in site.views for end in (".toml", "-grid.jpg"))
    paths = [out / name for name in (RIG_FILE, FLOOR_PICTURE, *own)]
    protect(paths, inputs, overwrite)
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Write to another folder, or give --overwrite.")


def _write(out: Path, site: Site, footage: Footage, result: RigCalibration) -> None:
    views = {}
    for name, placed in result.cameras.items():
        camera, frame, view = placed.camera, footage.frames[name], site.views[name]
        blank = np.full((*camera.image_size[::-1], 3), FLOOR, np.uint8)
        write_image(out / f"{name}-grid.jpg", draw_grid(blank if frame is None else frame, camera))
        # Recordings that were in step stay so, to the frame.
        is_wrong = abs(placed.offset.value) > placed.offset.error
        offset = round(view.offset + placed.offset.value, 3) if is_wrong else view.offset
        views[name] = replace(view, camera=camera, offset=offset, rescale=False)
    cameras = {name: placed.camera for name, placed in result.cameras.items()}
    paths = {name: placed.paths for name, placed in result.cameras.items()}
    write_image(out / FLOOR_PICTURE, draw_site(cameras, paths))
    if site.area and not footage.anchors:
        logger.warning("The rig's `area` is left out, as the floor has new axes.")
    area = site.area if footage.anchors else None
    write_rig(out / RIG_FILE, replace(site, views=views, area=area, detection=footage.detection))
