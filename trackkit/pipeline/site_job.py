"""The job of a site: several calibrated cameras over one floor."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Unpack, cast

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.counting.setting import Setting
from trackkit.data.detections import as_detections
from trackkit.detectors import is_ultralytics
from trackkit.detectors.adapter import people_among
from trackkit.engine.recipe import Recipe
from trackkit.io.layouts import layout_of, read_dataset
from trackkit.io.saving import open_writer
from trackkit.io.site import Site, read_rig
from trackkit.io.urls import is_live
from trackkit.multicam.tracker import MultiCameraTracker
from trackkit.pipeline.detection import DetectionOptions, DetectionStage, of_classes
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.rendering import Painter, Style, site_painter
from trackkit.pipeline.synchronizing import Moment, SiteFeeds


class SiteOptions(DetectionOptions, total=False):
    """See `trackkit.track_site`."""

    tracker: PathLike | Recipe | None
    tracker_options: dict[str, Any] | None


def is_site(path: PathLike) -> bool:
    """Whether it is for `open_site`, and not one camera's source."""
    return not is_live(path) and (
        Path(path).suffix.lower() == ".toml" or bool(layout_of(Path(path)))
    )


def open_site(rig: PathLike | Site) -> Site:
    """A rig file, or a data set's folder."""
    if isinstance(rig, Site):
        return rig
    return read_dataset(rig).site if Path(rig).is_dir() else read_rig(rig)


class GroundJob(Job):
    """A job whose tracks are ground positions, whatever finds them."""

    feeds: SiteFeeds

    def __init__(self, rig: PathLike | Site, options: Any, known: list[str]) -> None:
        super().__init__(options, known)
        self._rig, self.site = rig, open_site(rig)
        self.feeds, self.area = SiteFeeds(self.site), self.site.area
        self.inputs = list(self.feeds.files)
        self.identity = {"area": self.area}
        for name, view in self.site.views.items():
            timing = view.fps, view.timing, view.offset
            self.identity |= {f"source of {name}": view.source, f"timing of {name}": timing}
            self.identity |= {f"detections of {name}": view.detections}
            self.identity |= {f"calibration of {name}": view.camera}

    def setting(self, has_shapes: bool) -> Setting:
        feed = next(iter(self.feeds.feeds.values()))
        start = feed.source.start
        return Setting(
            False,
            True,
            class_names=self.class_names,
            cameras=self.feeds.cameras,
            area=self.area,
            start=start if self.feeds.is_live else start and start - timedelta(0, feed.view.offset),
            origin=self.origin(self._rig, self.tracker_identity[0]),
            **self.timing(),
        )

    def row_writer(self, path: PathLike, **options: Any) -> Any:
        return open_writer(path, has_boxes=False, on_ground=True, **options)

    def painter(self, style: Style) -> Painter:
        return site_painter(self.feeds.cameras, self.area, style)


class SiteJob(GroundJob):
    """Each camera's boxes, followed by a `MultiCameraTracker`."""

    tracker: MultiCameraTracker

    def __init__(self, rig: PathLike | Site, **options: Unpack[SiteOptions]) -> None:
        super().__init__(rig, options, list(SiteOptions.__annotations__))
        self.detection, chosen = site_detection(self.site, self.feeds, options)
        recipe, settings = options.get("tracker"), dict(options.get("tracker_options") or {})
        # A recipe takes the place of the rig's own settings.
        settings = {"recipe": recipe} | settings if recipe else self.site.tracker | settings
        for name in sorted(settings.keys() & {"cameras", "fps", "area"}):
            raise InputError(f"{name} is not a tracker option; it belongs to the rig.")
        fps = self.detection.fps
        self.tracker = MultiCameraTracker(self.feeds.cameras, fps, area=self.area, **settings)

        names = "detector", "weights", "classes", "reid"
        self.identity |= {name: chosen.get(name) for name in names} | {"stride": self.stride}
        self.tracker_identity = [settings.pop("recipe", None), settings]
        named = chosen.get("weights"), chosen.get("reid"), self.tracker_identity[0]
        self.inputs += [path for path in named if isinstance(path, str | Path)]

    def track(self, moment: Moment, found: dict[str, Any]) -> TrackedStep:
        found, images = {name: as_detections(boxes) for name, boxes in found.items()}, moment.images
        times = {name: shot.time for name, shot in moment.shots.items()}
        people = self.tracker.update(found, times, images) if found else None
        if not found and self.predicts:
            people = self.tracker.predict(times)
        return TrackedStep(moment.number, moment.time, images, found, people)

    def use_recipe(self, recipe: Recipe) -> None:
        cameras, fps = self.feeds.cameras, self.tracker.fps
        self.tracker = MultiCameraTracker(cameras, fps, area=self.area, recipe=recipe)


def site_detection(
    site: Site, feeds: SiteFeeds, options: Mapping[str, Any]
) -> tuple[DetectionStage, dict[str, Any]]:
    """Of the chosen classes, or else of people; and its options, with the rig's own filled in."""
    chosen = _with_rigs_detector(site, options)
    stage, classes = DetectionStage(feeds, cast(DetectionOptions, chosen)), chosen.get("classes")
    if detector := stage.detector:
        stage.detector = detector.only(classes or people_among(detector.class_names))
    for feed in feeds.feeds.values():
        rows, names = feed.recorded, feed.class_names
        if rows is not None and (names or rows.class_ids.any()):  # else it is left whole
            kept = of_classes(rows, classes or people_among(names), names)
            feed.recorded = kept if classes or len(kept) else rows
    return stage, chosen


def _with_rigs_detector(site: Site, options: Mapping[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {k: v for k, v in options.items() if v not in (None, "", [])}
    stored = dict(site.detection)
    if given.get("detector", stored.get("detector")) != stored.get("detector"):
        stored.pop("weights", None)  # they were for the rig's own detector
    keeps_yolox = "detector" not in given and str(stored.get("detector")).startswith("yolox")
    if keeps_yolox and "weights" in given and is_ultralytics(given["weights"]):
        stored["detector"] = "yolov8"
    return stored | given
