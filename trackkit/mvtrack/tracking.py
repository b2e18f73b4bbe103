"""`track`: a trained network over a site's recordings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trackkit.detections import Detections
from trackkit.errors import InputError
from trackkit.files import PathLike, refuse_overwriting
from trackkit.geometry.camera import Camera
from trackkit.io.site import Site
from trackkit.multicam.people import People
from trackkit.mvtrack.scene import TALLEST
from trackkit.mvtrack.storage import MODEL
from trackkit.mvtrack.tracker import MultiViewTracker
from trackkit.pipeline.feeds import Feeds, Moment
from trackkit.pipeline.site_run import SiteSummary, TrackedStep, open_site, write_steps
from trackkit.pipeline.tally import Tally
from trackkit.progress import with_progress

RAGGED_SECONDS = 1.0  # recordings may start and end this far apart


def whole_moments(feeds: Feeds, frames: range | None = None) -> Iterator[Moment]:
    """The moments that every view has. Live views are waited for."""
    for name, feed in feeds.feeds.items():
        if feed.source.frames is None:
            raise InputError(f"Camera {name!r} has no frames; the network needs images.")
    waiting, has_begun = None, False
    for moment in feeds:
        if frames is not None and moment.number >= frames.stop:
            return
        if frames is not None and moment.number < frames.start:
            continue
        if feeds.is_live and waiting:
            moment = Moment(moment.number, waiting.shots | moment.shots)
        if len(moment.shots) == len(feeds.feeds) and not (
            waiting and has_begun and not feeds.is_live
        ):
            yield moment
            waiting, has_begun = None, True
        elif feeds.is_live or waiting is None:
            waiting = moment
        elif len(moment.shots) == len(feeds.feeds) or moment.time - waiting.time > RAGGED_SECONDS:
            missing = ", ".join(sorted(feeds.feeds.keys() - waiting.shots.keys()))
            raise InputError(
                f"At {waiting.time:.2f} s there is no frame from {missing}: "
                "a view is missing or not synchronized. Check the cameras' `fps` and `offset`."
            )


def track(
    rig: PathLike | Site,
    model: PathLike,
    *,
    out: PathLike | None = None,
    render: PathLike | None = None,
    frames: range | None = None,
    device: str | None = None,
    progress: bool = False,
) -> SiteSummary:
    """Track a site with a network that was trained for it, and write what `track_site` would.

    Args:
        rig: a rig file, or a data set's folder.
        model: the network's file, or the folder that it was trained into.
        out: a .csv or .jsonl file for the ground positions.
        render: a video of the views beside a floor plan with the heatmap.
        frames: track only these.
        device: "cpu", "cuda" and so on; by default the best there is.
        progress: show a progress bar on a terminal.
    """
    site = open_site(rig)
    feeds = Feeds(site)
    tracker = MultiViewTracker.load(model, feeds.cameras, device)
    refuse_overwriting([out, render], [*feeds.files, model, f"{model}/{MODEL}"])

    def steps() -> Iterator[TrackedStep]:
        for moment in with_progress(
            whole_moments(feeds, frames), "Tracking", feeds.length, progress
        ):
            images = {name: shot.image for name, shot in moment.shots.items()}
            people = tracker.update(
                images, {name: shot.time for name, shot in moment.shots.items()}
            )
            boxes = {name: standing_boxes(feeds.cameras[name], people) for name in images if render}
            shown = replace(people, detection_ids=dict.fromkeys(boxes, people.ids))
            yield TrackedStep(moment.number, moment.time, images, boxes, shown, tracker.heatmap)

    return write_steps(steps(), feeds, replace(site, area=tracker.scene.area), out, render, Tally())


def standing_boxes(camera: Camera, people: People) -> Detections:
    """Boxes to draw, as the network gives none."""
    heads = np.column_stack(
        [people.xy, np.full(len(people), TALLEST * np.sign(camera.position[2]))]
    )
    (x, bottom), top = camera.to_image(people.xy).T, camera.to_image(heads)[:, 1]
    half = 0.18 * (bottom - top)
    return Detections(
        np.nan_to_num(np.column_stack([x - half, top, x + half, bottom]), nan=-1e5), people.scores
    )
