"""`track`: a trained network over a site's recordings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from trackkit.detections import Detections
from trackkit.errors import InputError
from trackkit.files import PathLike, logger, refuse_overwriting
from trackkit.geometry.camera import Camera
from trackkit.io.site import Site
from trackkit.multicam.people import People
from trackkit.mvtrack.scene import TALLEST
from trackkit.mvtrack.storage import MODEL
from trackkit.mvtrack.tracker import MultiViewTracker
from trackkit.pipeline.feeds import Feeds, Moment, Shot
from trackkit.pipeline.site_run import SiteSummary, TrackedStep, open_site, write_steps
from trackkit.pipeline.tally import Tally
from trackkit.progress import with_progress

LIVE_SKEW = 1.5  # frames, between the live views of one step


def whole_moments(feeds: Feeds, frames: range | None = None) -> Iterator[Moment]:
    """The moments that every view has."""
    for name, feed in feeds.feeds.items():
        if feed.source.frames is None:
            raise InputError(f"Camera {name!r} has no frames; the network needs images.")
    moments: Iterable[Moment] = feeds
    if frames is not None:
        moments = (
            m
            for m in takewhile(lambda m: m.number < frames.stop, feeds)
            if m.number >= frames.start
        )
    return _gathered(moments, feeds) if feeds.is_live else _shared_span(moments, set(feeds.feeds))


def _gathered(moments: Iterable[Moment], feeds: Feeds) -> Iterator[Moment]:
    """Live views are waited for."""
    slowest, shots = min(feed.fps for feed in feeds.feeds.values()), dict[str, Shot]()
    for moment in moments:
        shots = {
            k: s
            for k, s in (shots | moment.shots).items()
            if moment.time - s.time <= LIVE_SKEW / slowest
        }
        if len(shots) == len(feeds.feeds):
            yield Moment(moment.number, shots)
            shots = {}


def _shared_span(moments: Iterable[Moment], names: set[str]) -> Iterator[Moment]:
    """Recordings may start and end apart, but must have every frame in between."""
    has_begun, lacking, left_out = False, None, 0
    for moment in moments:
        if moment.shots.keys() != names:
            missing = ", ".join(sorted(names - moment.shots.keys()))
            lacking = lacking or f"At {moment.time:.2f} s there is no frame from {missing}"
            left_out += 1
        elif has_begun and lacking:
            break
        else:
            has_begun, lacking = True, None
            yield moment
    else:
        if has_begun and left_out:
            logger.warning("Left out %d frames at the ends, which not every view has.", left_out)
        lacking = None if has_begun else lacking
    if lacking:
        raise InputError(
            f"{lacking}: a view is missing or not synchronized. See `fps` and `offset`."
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
    **scores: Any,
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
        **scores: `match_score` and `birth_score`, in place of the trained ones.
    """
    site = open_site(rig)
    feeds = Feeds(site)
    tracker = MultiViewTracker.load(model, feeds.cameras, device, **scores)
    if site.area and not np.allclose(site.area, tracker.scene.area):
        raise InputError(
            f"The network was trained for the area {tracker.scene.area}, not {site.area}."
        )
    refuse_overwriting([out, render], [*feeds.files, model, f"{model}/{MODEL}"])

    def steps() -> Iterator[TrackedStep]:
        for moment in with_progress(
            whole_moments(feeds, frames), "Tracking", feeds.length, progress
        ):
            images = {name: shot.image for name, shot in moment.shots.items()}
            people = tracker.update(images, moment.time)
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
