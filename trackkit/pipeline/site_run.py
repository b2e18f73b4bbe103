"""`track_site`: all of a site's cameras in one call."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trackkit.arrays import Floats, Image
from trackkit.counting import Counter
from trackkit.detections import Detections, as_detections
from trackkit.detectors import Adapter, Detector, create_detector, is_ultralytics
from trackkit.detectors.adapter import people_among
from trackkit.drawing.mosaic import Mosaic
from trackkit.drawing.shapes import draw_shapes
from trackkit.errors import InputError, unknown_name
from trackkit.files import Interrupted, PathLike, logger, refuse_overwriting
from trackkit.io.layouts import read_dataset
from trackkit.io.paths import Paths
from trackkit.io.site import Site, read_rig
from trackkit.io.video import VideoWriter
from trackkit.io.writers import GroundWriter
from trackkit.multicam.agreement import Agreement
from trackkit.multicam.people import People
from trackkit.multicam.refining import refine_paths
from trackkit.multicam.rig import Rig
from trackkit.multicam.tracker import MultiCameraTracker
from trackkit.pipeline.feeds import Feeds, Moment
from trackkit.pipeline.overlap import in_background, spread
from trackkit.pipeline.recorded import of_classes
from trackkit.pipeline.stopping import Stop
from trackkit.pipeline.tally import Tally
from trackkit.progress import with_progress

AGREEMENT_SECONDS = 0.5  # between the steps that it is measured on


class TrackedStep(NamedTuple):
    number: int
    time: float
    images: dict[str, Image | None]  # by camera, for those in this step
    detections: dict[str, Detections]
    people: People
    heatmap: Floats | None = None  # over the site's area, from the multi-view network


@dataclass(frozen=True)
class SiteSummary:
    steps: int
    people: int
    seconds: float
    agreement: Agreement | None = None
    counts: list[dict[str, Any]] = field(default_factory=list)


def open_site(rig: PathLike | Site) -> Site:
    """A rig file, or a data set's folder."""
    if isinstance(rig, Site):
        return rig
    return read_dataset(rig).site if Path(rig).is_dir() else read_rig(rig)


class SiteJob:
    """Everything is opened and checked here, before the first step."""

    def __init__(self, rig: PathLike | Site, device: str | None = None, **detection: Any) -> None:
        self.site = site = open_site(rig)
        self.feeds = Feeds(site)
        given = {name: value for name, value in detection.items() if value}
        stored = dict(site.detection)
        if given.get("detector", stored.get("detector")) != stored.get("detector"):
            stored.pop("weights", None)  # they were for the rig's own detector
        keeps_yolox = "detector" not in given and str(stored.get("detector")).startswith("yolox")
        if keeps_yolox and "weights" in given and is_ultralytics(given["weights"]):
            stored["detector"] = "yolov8"
        chosen = stored | given
        self._detectors, self._threads = self._open_detectors(device, **chosen)
        self._keep_recorded(chosen.get("classes"))
        self.inputs = [*self.feeds.files, chosen.get("weights")]
        allowed = [k for k in Rig.model_fields if k not in ("names", "cameras", "area")]
        for name in sorted(site.tracker.keys() - allowed):
            raise unknown_name("[tracker] setting", name, allowed)
        self.tracker = MultiCameraTracker(
            self.feeds.cameras, self.feeds.fps, area=site.area, **site.tracker
        )
        self.agreement = Agreement(self.feeds.cameras)

    def __iter__(self) -> Iterator[TrackedStep]:
        measured = -np.inf
        for moment, found in spread(self._detect_all, self.feeds, self._threads):
            images = {name: shot.image for name, shot in moment.shots.items()}
            times = {name: shot.time for name, shot in moment.shots.items()}
            people = self.tracker.update(found, times, images)
            if moment.time - measured >= AGREEMENT_SECONDS and len(found) > 1:
                self.agreement.add(found)
                measured = moment.time
            yield TrackedStep(moment.number, moment.time, images, found, people)

    def _detect_all(self, moment: Moment) -> tuple[Moment, dict[str, Detections]]:
        return moment, {name: self._detect(name, *shot[1:]) for name, shot in moment.shots.items()}

    def _detect(self, name: str, image: Image | None, recorded: Any) -> Detections:
        if recorded is not None or image is None:
            return as_detections([] if recorded is None else recorded)
        return self._detectors[name](image)

    def _keep_recorded(self, classes: Any) -> None:
        for feed in self.feeds.feeds.values():
            rows, names = feed.recorded, feed.class_names
            # A file without classes is left alone: `classes` may be for the other cameras.
            if rows is not None and (names or rows.class_ids.any()):
                chosen = of_classes(rows, classes or people_among(names), names)
                feed.recorded = chosen if classes or len(chosen) else rows

    def _open_detectors(
        self, device: str | None, detector: Any = None, weights: Any = None, classes: Any = None
    ) -> tuple[dict[str, Adapter], int]:
        """One for each camera that needs it, and how many steps can be detected at once."""
        names = [name for name, feed in self.feeds.feeds.items() if feed.recorded is None]
        if not names:
            return {}, 1
        shared = create_detector(detector, weights, device)
        shared = shared.only(classes or people_among(shared.class_names))
        shared, threads = (shared, 1) if self.feeds.is_live else shared.side_by_side()
        return {name: shared.fresh() for name in names}, threads


def iter_site(rig: PathLike | Site, **options: Any) -> Iterator[TrackedStep]:
    """Like `track_site`, but yields each `TrackedStep`."""
    return iter(SiteJob(rig, **options))


def track_site(
    rig: PathLike | Site,
    *,
    out: PathLike | None = None,
    render: PathLike | None = None,
    refine: bool = False,
    zones: PathLike | Counter | None = None,
    counts: PathLike | None = None,
    events: PathLike | None = None,
    progress: bool = False,
    detector: str | Detector | None = None,
    weights: PathLike | None = None,
    classes: Any = None,
    device: str | None = None,
) -> SiteSummary:
    """Follow everyone across a site's cameras. The options are those of `trackkit.track`.

    Args:
        rig: a rig file, or a data set's folder.
        out: a .csv or .jsonl file for the ground positions, or "-" for standard output.
        render: a video of the views beside a floor plan.
    """
    job = SiteJob(rig, device, detector=detector, weights=weights, classes=classes)
    if refine and job.feeds.is_live:
        raise InputError("--refine needs recordings, not live sources.")
    tally = Tally(zones, counts, events)
    if not tally.is_all_on_ground:
        raise InputError("Across cameras, every line and zone needs `ground = true`.")
    refuse_overwriting([out, render, counts, events], [*job.inputs, tally.file])
    steps = with_progress(job, "Tracking", job.feeds.length, progress)
    improve = partial(_with_hindsight, job, with_images=render is not None) if refine else iter
    summary = write_steps(steps, job.feeds, job.site, out, render, tally, improve)
    if not summary.people:
        logger.warning(
            "Nobody was reported. Check the rig's area and units, and the boxes' scores."
        )
    return replace(summary, agreement=job.agreement)


def write_steps(
    steps: Iterable[TrackedStep],
    feeds: Feeds,
    site: Site,
    out: PathLike | None,
    render: PathLike | None,
    tally: Tally,
    improve: Callable[[Iterator[TrackedStep]], Iterator[TrackedStep]] = iter,
) -> SiteSummary:
    started, count, ids = time.perf_counter(), 0, 0
    keep = 0 if feeds.is_live else None
    with ExitStack() as stack:
        stop = stack.enter_context(Stop(feeds.stop))
        rows = None if out is None else stack.enter_context(GroundWriter(out, keep=keep))
        stack.enter_context(tally.writing(keep))
        if render is not None:
            video = stack.enter_context(VideoWriter(render, feeds.fps, feeds.is_live))
            encode = stack.enter_context(in_background(video.write))
            mosaic = Mosaic(feeds.cameras, site.area)
        for step in improve(stop.until(steps)):
            people, count = step.people, count + 1
            ids = int(people.ids.max(initial=ids))
            tally.add(step.number, people, step.time)
            if rows:
                rows.write(step.number, people, step.time)
            if render is not None:
                views = {
                    k: (step.images[k], v.xyxy, people.detection_ids[k])
                    for k, v in step.detections.items()
                }
                picture = mosaic(people, views, step.heatmap)
                draw_shapes(picture[:, -len(picture) :], tally.counter, mosaic.plan.to_plan, None)
                encode(picture, step.time)
        if stop.has_cut and not feeds.is_live:
            raise Interrupted
        if not (count or feeds.is_live):
            raise InputError("There are no frames to track.")
    return SiteSummary(count, ids, time.perf_counter() - started, counts=tally.totals())


def _with_hindsight(
    job: SiteJob, steps: Iterable[TrackedStep], with_images: bool
) -> Iterator[TrackedStep]:
    """The steps again, refined. Images are decoded a second time."""
    kept = []
    for step in steps:
        boxes = {k: Detections(v.xyxy, v.scores) for k, v in step.detections.items() if with_images}
        kept.append(step._replace(images={}, detections=boxes))
    if not kept:
        return
    numbers, times = np.array([s.number for s in kept]), np.array([s.time for s in kept])
    online = Paths.from_people((step.number, step.people) for step in kept)
    usual = np.median(np.diff(times)) if len(times) > 1 else 1.0
    paths = refine_paths(online, 1 / max(float(usual), 1e-3), numbers)
    classes: dict[int, int] = {}
    refined = People.along(paths, numbers, times)
    moments: Any = job.feeds if with_images else (Moment(0, {}) for _ in kept)
    for step, people, moment in zip(kept, refined, moments, strict=False):
        images = {name: shot.image for name, shot in moment.shots.items()}
        yield step._replace(images=images, people=people.in_place_of(step.people, classes))
