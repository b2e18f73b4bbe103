"""Each moment's detections: from a detector or from files, on every frame or every Nth."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypedDict

import numpy as np

from trackkit.core.arrays import as_floats
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import as_detections
from trackkit.data.trajectories import Trajectories
from trackkit.detectors import Adapter, Detector, class_ids_of, create_detector
from trackkit.detectors.adapter import Classes
from trackkit.detectors.reid import Embedder, Reid
from trackkit.pipeline.synchronizing import Feeds, Moment
from trackkit.pipeline.threads import spread

MAX_BATCH = 256
MAX_HELD_STRIDE = 8  # frames that are held for each one in a batch


class DetectionOptions(TypedDict, total=False):
    """See `trackkit.track`."""

    detector: str | Detector | None
    weights: PathLike | None
    device: str | None
    batch: int
    classes: Sequence[str | int] | str | None
    reid: PathLike | Embedder | None
    stride: int


class DetectionStage:
    """One detector serves all the cameras that have no recorded detections."""

    def __init__(self, feeds: Feeds, options: DetectionOptions) -> None:
        self._feeds, self.stride = feeds, checked_stride(options.get("stride", 1))
        self._batch, device, reid = (
            options.get("batch", 1),
            options.get("device"),
            options.get("reid"),
        )
        if not 1 <= self._batch <= MAX_BATCH:
            raise InputError(f"--batch must be from 1 to {MAX_BATCH}.")
        self._names = [name for name, feed in feeds.feeds.items() if feed.recorded is None]
        for name, feed in feeds.feeds.items():
            if feed.source.frames is None and name in self._names:
                raise InputError(
                    "There are no frames for a detector to see. Give a video, or --detections FILE."
                )
            if feed.source.frames is None and reid is not None:
                raise InputError("The source has no frames for --reid to see.")
        self.detector: Adapter | None = None
        if self._names:
            self.detector = create_detector(options.get("detector"), options.get("weights"), device)
        self._embed = reid if reid is None or callable(reid) else Reid(reid, device=device)

    @property
    def class_names(self) -> Sequence[str]:
        recorded = (feed.class_names for feed in self._feeds.feeds.values() if feed.class_names)
        return self.detector.class_names if self.detector else next(recorded, ())

    @property
    def uses_images(self) -> bool:
        return bool(self.detector or self._embed)

    def keep_only(self, classes: Classes) -> None:
        """Narrow the detector and every file to these classes, if any are given."""
        self.detector = self.detector and self.detector.only(classes)
        for feed in self._feeds.feeds.values():
            if feed.recorded is not None:
                feed.recorded = of_classes(feed.recorded, classes, feed.class_names)

    def detected(self, moments: Iterator[Moment], skipped: int = 0) -> Iterable[Moment]:
        """The moments after the `skipped` first, which a detector with a memory still sees."""
        shared, threads = self.detector, 1
        if shared and not self._feeds.is_live:  # a live frame waits for none, and gets every core
            shared, threads = shared.side_by_side(self._batch)
        detectors = {name: shared.fresh() for name in self._names} if shared else {}
        moments = self._scheduled(moments) if self.stride > 1 else moments
        for moment in islice(moments, skipped):
            if shared and shared.has_memory:
                self._detect(detectors, [moment])
        done = moments
        if detectors:
            size = 1 if self._feeds.is_live else self._batch * min(self.stride, MAX_HELD_STRIDE)
            groups = iter(lambda: list(islice(moments, size)), [])
            done = chain.from_iterable(spread(partial(self._detect, detectors), groups, threads))
        return map(self._embedded, done) if self._embed else done

    def _scheduled(self, moments: Iterator[Moment]) -> Iterator[Moment]:
        """Each camera's first frame in every `stride` steps is due, which keeps them together."""
        last: dict[str, int] = {}
        for moment in moments:
            period = (moment.number - 1) // self.stride
            for name, shot in moment.shots.items():
                if last.get(name) == period:
                    moment.shots[name] = shot._replace(detections=None, is_due=False)
                last[name] = period
            yield moment

    def _detect(self, detectors: dict[str, Adapter], moments: list[Moment]) -> list[Moment]:
        for name, detector in detectors.items():
            due = [m.shots for m in moments if name in m.shots and m.shots[name].is_due]
            images: list[Any] = [shots[name].image for shots in due]
            for shots, found in zip(due, detector.batch(images), strict=True):
                shots[name] = shots[name]._replace(detections=found)
        return moments

    def _embedded(self, moment: Moment) -> Moment:
        for name, shot in moment.shots.items():
            if self._embed and shot.is_due and shot.image is not None:
                found = as_detections(shot.detections)[:]
                found.embeddings = as_floats("embeddings", self._embed(shot.image, found.xyxy))
                moment.shots[name] = shot._replace(detections=found)
        return moment


def checked_stride(stride: int) -> int:
    if stride < 1:
        raise InputError("--stride must be 1 or more.")
    return stride


def of_classes(rows: Trajectories, classes: Classes, names: Sequence[str]) -> Trajectories:
    """The rows of these classes, or all if none is given."""
    if not classes:
        return rows
    wanted = class_ids_of(classes, names)
    if len(rows) and not (names or rows.class_ids.any() or 0 in wanted):
        raise InputError("The detections have no classes to choose from. Leave out --classes.")
    return rows[np.isin(rows.class_ids, wanted)]
