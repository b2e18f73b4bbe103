"""Each view of an uncalibrated site, tracked on its own."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from trackkit.calibration.tracklets import Tracklets
from trackkit.core.arrays import Floats, Image
from trackkit.core.errors import InputError
from trackkit.core.progress import with_progress
from trackkit.geometry.camera import Camera
from trackkit.io.site import Site
from trackkit.pipeline.site_job import site_detection
from trackkit.pipeline.synchronizing import SiteFeeds
from trackkit.recipes import create_tracker

DETECTION_RATE = 5.0  # frames a second, at the least, that a detector is given
MIN_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Footage:
    tracklets: dict[str, Tracklets]
    anchors: dict[str, Camera]  # the calibrations that were given, for the frames' size
    frames: dict[str, Image | None]  # each view's first
    detection: dict[str, Any]  # the detector, weights and classes that were used


def tracked_views(
    site: Site, feeds: SiteFeeds, options: dict[str, Any], seconds: float, progress: bool
) -> Footage:
    """The first so many seconds, from when the last camera starts."""
    sizes = {}
    for name, feed in feeds.feeds.items():
        if feed.image_size is None:
            raise InputError(f"Camera {name!r} has no frames, so it needs `image_size = [w, h]`.")
        sizes[name] = feed.image_size
    if all(feed.recorded is None for feed in feeds.feeds.values()):
        slowest = min(feed.fps for feed in feeds.feeds.values())
        options = {"stride": max(int(feeds.fps / min(DETECTION_RATE, slowest)), 1)} | options
    detection, chosen = site_detection(site, feeds, options)
    detection.convert_ahead(False)
    trackers = {name: create_tracker(fps=detection.fps) for name in sizes}
    rows: dict[str, list[Floats]] = {name: [np.empty((0, 6))] for name in sizes}
    end = seconds + max(view.offset for view in site.views.values())
    moments = takewhile(lambda each: each.time <= end, feeds.moments(detection.uses_images))
    total = min(feeds.length or np.inf, round(seconds * feeds.fps))
    for moment in with_progress(detection.detected(moments), "Tracking", int(total), progress):
        found = {
            k: shot.detections for k, shot in moment.shots.items() if shot.detections is not None
        }
        for name, boxes in found.items():
            time = moment.shots[name].time
            tracks = trackers[name].update(boxes, timestamp=time)
            is_sure = ~tracks.is_predicted & (tracks["confidence"] >= MIN_CONFIDENCE)
            columns = tracks.ids, np.full(len(tracks), time), tracks.detection_xyxy
            rows[name].append(np.column_stack(columns)[is_sure])
    tables = {name: np.vstack(parts) for name, parts in rows.items()}
    return Footage(
        {
            k: Tracklets.of(t[:, 0].astype(np.int64), t[:, 1], t[:, 2:], sizes[k])
            for k, t in tables.items()
        },
        feeds.cameras,
        {name: feed.first_image() for name, feed in feeds.feeds.items()},
        {name: chosen.get(name) for name in ("detector", "weights", "classes")},
    )
