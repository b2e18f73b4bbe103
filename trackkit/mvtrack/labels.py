"""Reading a site's frames with their ground truth."""

from pathlib import Path

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.data.trajectories import Paths
from trackkit.io.layouts import read_dataset
from trackkit.io.reading import read_paths
from trackkit.io.site import Site
from trackkit.mvtrack.examples import Labelled, compressed
from trackkit.mvtrack.scene import Scene, resized
from trackkit.mvtrack.settings import Settings
from trackkit.pipeline.site_job import open_site
from trackkit.pipeline.synchronizing import SiteFeeds

STRAYS, BORDER = 0.5, 0.5  # per cent of the positions on each side; metres
MIN_STEP = 0.15  # seconds; frames closer than this add memory and time, and little else


def read_labelled(
    rig: PathLike | Site,
    truth: PathLike | Paths | None,
    frames: range | None,
    settings: Settings,
    progress: bool = False,
) -> tuple[Scene, list[Labelled]]:
    """The frames that the truth has. Of a data set, by default its training split."""
    if not isinstance(rig, Site) and Path(rig).is_dir():
        dataset = read_dataset(rig)
        truth = dataset.truth if truth is None else truth
        frames = range(-1, dataset.test_from) if frames is None and dataset.test_from else frames
    if truth is None:
        raise InputError(
            "Training needs --truth FILE: ground tracks, as `trackkit multicam` writes."
        )
    site = open_site(rig)
    feeds = SiteFeeds(site)
    if feeds.is_live:
        raise InputError("Training needs recordings, not live sources.")
    paths = truth if isinstance(truth, Paths) else read_paths(truth)
    scene = Scene.of(feeds.cameras, site.area or _area_around(paths), 1.0, settings)
    paths = _usable(paths, scene)
    labelled: list[Labelled] = []
    for moment in with_progress(
        feeds.complete(feeds, frames), "Reading frames", feeds.length, progress
    ):
        rows = paths[slice(*paths.frames.searchsorted((moment.number, moment.number + 1)))]
        if len(rows) and not (labelled and moment.time - labelled[-1].time < MIN_STEP):
            jpegs = compressed(resized(moment.images, feeds.cameras, scene))
            labelled.append(Labelled(moment.number, moment.time, jpegs, rows.ids, rows.xy))
        if moment.number >= paths.frames[-1]:
            break
    if len(labelled) < 2 * settings.clip:
        raise InputError(
            f"Only {len(labelled)} frames have ground truth inside the area. "
            "Do its frame numbers and units fit the rig?"
        )
    step = float(np.median(np.diff([frame.time for frame in labelled])))
    return scene.replace(step=step), labelled


def _area_around(truth: Paths) -> tuple[float, float, float, float]:
    """In whole metres, without the few strays."""
    if not len(truth):
        raise InputError("The ground truth has no rows.")
    low, high = np.percentile(truth.xy, [STRAYS, 100 - STRAYS], axis=0)
    return tuple(np.r_[np.floor(low - BORDER), np.ceil(high + BORDER)].tolist())


def _usable(truth: Paths, scene: Scene) -> Paths:
    inside = truth.within(scene.area)
    if len(inside) <= len(truth) / 2:
        raise InputError(
            f"Only {len(inside)} of the {len(truth)} true positions are inside the rig's area."
        )
    if len(np.unique(inside.ids)) == len(inside):
        raise InputError("No ID in the ground truth lasts two frames, so it shows no motion.")
    return inside
