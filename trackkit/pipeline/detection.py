"""Each moment's detections: from a detector or from files, on the frames that are due."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, TypedDict

import numpy as np

from trackkit.core.arrays import as_floats
from trackkit.core.defaults import AUTO_STRIDE
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import as_detections
from trackkit.data.tracks import Result
from trackkit.data.trajectories import Trajectories
from trackkit.detectors import Adapter, Detector, class_ids_of, create_detector
from trackkit.detectors.adapter import Classes
from trackkit.detectors.reid import Embedder, Reid
from trackkit.detectors.tiles import TILE_SIZE, Tiled
from trackkit.pipeline.scheduling import Scheduler
from trackkit.pipeline.synchronizing import Feeds, Moment
from trackkit.pipeline.threads import spread

MAX_BATCH = 256
AT_ONCE = 2  # moments that an automatic stride detects
MAX_HELD_STRIDE = 8  # frames that are held for each one in a batch


class DetectorOptions(TypedDict, total=False):
    """See `trackkit.track`."""

    detector: str | Detector | None
    weights: PathLike | None
    device: str | None
    batch: int
    classes: Sequence[str | int] | str | None


class DetectionOptions(DetectorOptions, total=False):
    """With those that depend on the tracker."""

    reid: PathLike | Embedder | None
    stride: int | str
    tiles: bool | int


class DetectionStage:
    """One detector serves all the cameras that have no recorded detections."""

    def __init__(self, feeds: Feeds, options: DetectionOptions) -> None:
        self._feeds, self.stride = feeds, _stride_for(feeds, options.get("stride", 1))
        tiles = options.get("tiles")
        self.tiles = TILE_SIZE if tiles is True else tiles or 0  # their side, or 0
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
        if self.tiles and not self.detector:
            raise InputError("--tiles needs a detector; it cannot go with --detections.")
        self._replayed = {name for name, feed in feeds.feeds.items() if feed.stride != 1}
        needs_every_frame = bool(self.detector and self.detector.has_memory)
        self._scheduler: Scheduler | None = None
        if self.stride == AUTO_STRIDE and not (self._replayed or needs_every_frame):
            self._scheduler = Scheduler(feeds.feeds, feeds.fps)

    @property
    def class_names(self) -> Sequence[str]:
        recorded = (feed.class_names for feed in self._feeds.feeds.values() if feed.class_names)
        return self.detector.class_names if self.detector else next(recorded, ())

    @property
    def uses_images(self) -> bool:
        return bool(self.detector or self._embed or self._scheduler)

    def keep_only(self, classes: Classes) -> None:
        """Narrow the detector and every file to these classes, if any are given."""
        self.detector = self.detector and self.detector.only(classes)
        for feed in self._feeds.feeds.values():
            if feed.recorded is not None:
                feed.recorded = of_classes(feed.recorded, classes, feed.class_names)

    @property
    def fps(self) -> float:
        """The most frames a second that are detected."""
        return self._feeds.fps / (self.stride if isinstance(self.stride, int) else 1)

    @cached_property
    def stateful(self) -> dict[str, Any]:
        """By name, the parts whose `state` a checkpoint must hold."""
        parts: dict[str, Any] = {}
        if self.detector and self.tiles:
            tiled = Tiled(self.detector, self.tiles)
            parts |= {f"tiles {k}": tiled.fresh() for k in range(len(self._names))}
        return parts | ({"scheduler": self._scheduler} if self._scheduler else {})

    def convert_ahead(self, all_are_used: bool) -> None:
        """Have the decoders' threads convert the frames, unless some will go unused."""
        for feed in self._feeds.feeds.values():
            feed.converts_ahead = all_are_used or self.stride == 1

    def detected(self, moments: Iterator[Moment], skipped: int = 0) -> Iterable[Moment]:
        """The moments after the `skipped` first, which a detector with a memory still sees."""
        shared, threads, is_live = self.detector, 1, self._feeds.is_live
        if shared and not (is_live or self.tiles):  # a live frame waits for none
            shared, threads = shared.side_by_side(self._batch, AT_ONCE if self._scheduler else None)
        detectors = self._for_each_camera(shared)
        if not self._scheduler:
            moments = self._strided(moments)
        for moment in islice(moments, skipped):
            if shared and shared.has_memory:
                self._detect(detectors, [moment])
        done = moments
        if self._scheduler:
            done = self._on_demand(self._scheduler, moments, detectors, threads)
        elif detectors:
            held = min(self.stride, MAX_HELD_STRIDE) if isinstance(self.stride, int) else 1
            size = 1 if is_live or self.tiles else self._batch * held
            groups = iter(lambda: list(islice(moments, size)), [])
            done = chain.from_iterable(spread(partial(self._detect, detectors), groups, threads))
        return map(self._embedded, done) if self._embed else done

    def observe(self, moment: Moment, found: dict[str, Any], tracks: Result) -> None:
        """Take the tracker's result for the moment that `detected` gave last."""
        if self._scheduler:
            self._scheduler.observe(moment, found, tracks)

    def _for_each_camera(self, shared: Adapter | None) -> dict[str, Adapter]:
        if shared and self.tiles:
            return {name: self.stateful[f"tiles {k}"] for k, name in enumerate(self._names)}
        return {name: shared.fresh() for name in self._names} if shared else {}

    def _strided(self, moments: Iterator[Moment]) -> Iterator[Moment]:
        """Each camera's first frame in every `stride` steps is due, which keeps them together.

        Saved detections are due where they were made.
        """
        feeds, last = self._feeds.feeds, dict[str, int]()
        for moment in moments:
            saved = {k for k, shot in moment.shots.items() if feeds[k].was_detected(shot.number)}
            due = saved | (moment.shots.keys() - self._replayed)
            if isinstance(self.stride, int):
                period = (moment.number - 1) // self.stride
                as_saved = {name for name in saved if feeds[name].stride == self.stride}
                due = {name for name in due if last.get(name) != period} | as_saved
                last |= dict.fromkeys(due, period)
            elif self._replayed and not saved:
                due = set()
            yield _with_due(moment, due)

    def _on_demand(
        self,
        scheduler: Scheduler,
        moments: Iterator[Moment],
        detectors: dict[str, Adapter],
        threads: int,
    ) -> Iterator[Moment]:
        """While things move, the next due moment is detected beside this one, for speed."""
        alone, ahead = self._for_each_camera(self.detector), deque[Moment]()
        may_book = not (self._feeds.is_live or self.tiles)
        while moment := ahead.popleft() if ahead else next(moments, None):
            due = scheduler.due(moment)
            _with_due(moment, due)
            later = scheduler.next_time(moment) if due and may_book else None
            if later is None:
                yield self._detect(alone, [moment])[0]
                continue
            for other in moments:
                ahead.append(other)
                if other.time >= later:
                    break
            pair = [[moment], [ahead[-1]]] if ahead else [[moment]]
            scheduler.booked = pair[-1][0].number
            deque(spread(partial(self._detect, detectors), pair, threads), 0)
            yield moment

    def _detect(self, detectors: dict[str, Adapter], moments: list[Moment]) -> list[Moment]:
        for name, detector in detectors.items():
            due = [m.shots for m in moments if name in m.shots and m.shots[name].is_due]
            due = [shots for shots in due if shots[name].detections is None]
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


def checked_stride(stride: int | str) -> int | str:
    text = str(stride).strip().lower()
    if text != AUTO_STRIDE and not (text.isdecimal() and int(text) >= 1):
        raise InputError(f"--stride must be 1 or more, or auto; not {stride!r}.")
    return text if text == AUTO_STRIDE else int(text)


def _stride_for(feeds: Feeds, given: int | str) -> int | str:
    """As given, or else the one that the saved detections were made with."""
    stride = checked_stride(given)
    for feed in feeds.feeds.values():
        saved, stride = feed.stride, feed.stride if stride == 1 else stride
        is_multiple = isinstance(saved, int) and isinstance(stride, int) and stride % saved == 0
        if not (saved in (1, stride) or is_multiple):
            raise InputError(
                f"{feed.view.detections} was saved with --stride {saved}, "
                f"so it lacks frames that --stride {stride} needs."
            )
    return stride


def _with_due(moment: Moment, due: set[str]) -> Moment:
    for name in moment.shots.keys() - due:
        moment.shots[name] = moment.shots[name]._replace(detections=None, is_due=False)
    return moment


def of_classes(rows: Trajectories, classes: Classes, names: Sequence[str]) -> Trajectories:
    """The rows of these classes, or all if none is given."""
    if not classes:
        return rows
    wanted = class_ids_of(classes, names)
    if len(rows) and not (names or rows.class_ids.any() or 0 in wanted):
        raise InputError("The detections have no classes to choose from. Leave out --classes.")
    return rows[np.isin(rows.class_ids, wanted)]
