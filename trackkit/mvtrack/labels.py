"""Reading a site's frames with their ground truth."""

from pathlib import Path

import numpy as np

from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.io.layouts import read_dataset
from trackkit.io.paths import Paths, read_paths
from trackkit.io.site import Site
from trackkit.mvtrack.examples import Labelled, compressed
from trackkit.mvtrack.scene import Scene, resized
from trackkit.mvtrack.settings import Settings
from trackkit.mvtrack.tracking import whole_moments
from trackkit.pipeline.feeds import Feeds
from trackkit.pipeline.site_run import open_site
from trackkit.progress import with_progress


def read_labelled(
    rig: PathLike | Site,
    truth: PathLike | Paths | None,
    frames: range | None,
    settings: Settings,
    progress: bool = False,
) -> tuple[Scene, list[Labelled]]:
    """The frames that the truth has. Of a data set, by default its training split."""
    if truth is None:
        if isinstance(rig, Site) or not Path(rig).is_dir():
            raise InputError(
                "Training needs --truth FILE: ground tracks, as `trackkit multicam` writes."
            )
        dataset = read_dataset(rig)
        truth = dataset.truth
        frames = range(-1, dataset.test_from) if frames is None and dataset.test_from else frames
    site = open_site(rig)
    feeds, paths = Feeds(site), truth if isinstance(truth, Paths) else read_paths(truth)
    if feeds.is_live:
        raise InputError("Training needs recordings, not live sources.")
    scene, labelled = Scene.of(feeds.cameras, site.area, 1.0, settings), []
    paths = paths.within(scene.area)
    for moment in with_progress(
        whole_moments(feeds, frames), "Reading frames", feeds.length, progress
    ):
        rows = paths[slice(*paths.frames.searchsorted((moment.number, moment.number + 1)))]
        if len(rows):
            views = resized(
                {name: shot.image for name, shot in moment.shots.items()}, feeds.cameras, scene
            )
            labelled.append(
                Labelled(moment.number, moment.time, compressed(views), rows.ids, rows.xy)
            )
    if len(labelled) < 2 * settings.clip:
        raise InputError(
            f"Only {len(labelled)} frames have ground truth inside the area. "
            "Do its frame numbers and units fit the rig?"
        )
    return scene.replace(
        step=float(np.median(np.diff([frame.time for frame in labelled])))
    ), labelled
