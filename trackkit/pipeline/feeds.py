"""A site's cameras, brought into step: each step has the frames of one moment."""

import heapq
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trackkit.arrays import Image
from trackkit.defaults import DEFAULT_FPS
from trackkit.engine.tracker import checked_fps
from trackkit.errors import InputError
from trackkit.io.motchallenge import MAX_FRAME, read_named_detections
from trackkit.io.site import Site, View
from trackkit.io.sources import ImageFolder, Source, open_source
from trackkit.io.trajectories import Trajectories
from trackkit.pipeline.overlap import prefetched


class Shot(NamedTuple):
    time: float
    image: Image | None
    detections: Any  # recorded ones, or None


class Moment(NamedTuple):
    number: int  # 1 at time zero, counting at the fastest camera's rate
    shots: dict[str, Shot]  # by camera; one with no new frame is left out

    @property
    def time(self) -> float:
        return max(shot.time for shot in self.shots.values())


class Feed:
    """One camera's frames and recorded detections, opened and checked."""

    def __init__(self, view: View) -> None:
        self._view, self.camera = view, view.camera
        self.source = Source() if view.source is None else open_source(view.source)
        self.recorded: Trajectories | None = None
        self.class_names: list[str] = []
        if view.detections is not None:
            self.recorded, self.class_names = read_named_detections(view.detections)
        if self.source.live and self.recorded is not None:
            raise InputError("a live source cannot have a detections file.")
        if not (view.fps or self.source.fps or self.source.live):
            raise InputError("its source does not give a frame rate, so it needs `fps`.")
        self.fps = checked_fps(view.fps or self.source.fps or DEFAULT_FPS)
        self._numbers = self._file_numbers() if view.timing == "file_numbers" else None
        if view.timing == "timestamps" and (self.source.frames is None or not self.source.fps):
            raise InputError("its source has no timestamps.")
        self.length = self.source.length
        if self.source.frames is None and self.recorded is not None:
            self.length = int(self.recorded.frames.max(initial=0))
        size = self.source.image_size()
        if size and size != self.camera.image_size:
            if not view.rescale:
                raise InputError(
                    "its frames are {} x {} but its calibration is for {} x {}. If they were "
                    "resized, declare `rescale = true`.".format(*size, *self.camera.image_size)
                )
            self.camera = self.camera.rescaled(size)
        elif view.rescale and not size:
            raise InputError("`rescale` needs frames. Use `trackkit calibrate convert --rescale`.")
        self.offset, self._recorded_frames = view.offset, self._numbering()

    def shots(self) -> Iterator[Shot]:
        view, source = self._view, self.source
        by_stamps = view.timing == "timestamps" or not (view.timing or view.fps or source.sequence)
        frames: Any = ((k / self.fps, None) for k in range(self.length or 0))
        if source.frames is not None:
            frames = prefetched(source.timed(self.fps, by_stamps))
        numbers = self._numbers or count(1)
        found = (
            repeat(None)
            if self.recorded is None
            else self.recorded.detections(self._recorded_frames)
        )
        number = 0
        for number, (seconds, image), boxes in zip(numbers, frames, found, strict=False):
            seconds = (number - 1) / self.fps if self._numbers else seconds
            yield Shot(seconds + view.offset, image, boxes)
        if not self._numbers:
            self._check_length(number)

    def _check_length(self, length: int) -> None:
        if self.recorded is not None and self.recorded.frames.max(initial=0) > length:
            raise InputError(
                f"{self._view.detections} goes on past its source's last frame, {length}."
            )

    def _numbering(self) -> Iterable[int]:
        """What the detections file calls each frame: its file's number, or its place from 1."""
        if (
            not self._numbers
            or self.recorded is None
            or np.isin(self.recorded.frames, self._numbers).all()
        ):
            return self._numbers or range(1, MAX_FRAME + 1)
        self._check_length(len(self._numbers))
        return range(1, len(self._numbers) + 1)

    def _file_numbers(self) -> list[int]:
        if isinstance(self.source.frames, ImageFolder):
            return self.source.frames.numbers()
        if self.source.frames is not None or self.recorded is None:
            raise InputError("timing by file numbers needs a folder of images.")
        return list(np.unique(self.recorded.frames).tolist())


class Feeds:
    """All of a site's cameras."""

    def __init__(self, site: Site) -> None:
        self.feeds: dict[str, Feed] = {}
        for name, view in site.views.items():
            try:
                self.feeds[name] = Feed(view)
            except InputError as error:
                raise InputError(f"Camera {name!r}: {error}") from None
        feeds = self.feeds.values()
        self._live = {k: f.source.live for k, f in self.feeds.items() if f.source.live}
        if 0 < len(self._live) < len(feeds):
            raise InputError("A rig cannot mix live sources and recordings: they share no clock.")
        self.cameras = {name: feed.camera for name, feed in self.feeds.items()}
        self.fps, self.is_live = max(feed.fps for feed in feeds), bool(self._live)
        self.length = max(feed.length or 0 for feed in feeds) or None
        views = site.views.values()
        self.files = [Path(p) for v in views for p in (v.source, v.detections) if p] + list(
            site.files
        )
        self._is_stopped = False

    def __iter__(self) -> Iterator[Moment]:
        return self._as_they_come() if self.is_live else self._in_order()

    def stop(self) -> None:
        self._is_stopped = True

    def _in_order(self) -> Iterator[Moment]:
        named = (zip(repeat(name), feed.shots()) for name, feed in self.feeds.items())
        moment = None
        for name, shot in heapq.merge(*named, key=lambda pair: pair[1].time):
            number = int(np.floor(shot.time * self.fps + 0.5 + 1e-6)) + 1
            if moment is not None and (number > moment.number or name in moment.shots):
                yield moment
                moment = Moment(max(number, moment.number + 1), {})
            moment = moment or Moment(number, {})
            moment.shots[name] = shot
        if moment is not None:
            yield moment

    def _as_they_come(self) -> Iterator[Moment]:
        """Each camera's newest frame, timed by its arrival. None waits for another."""
        start, number = time.monotonic(), 0
        with ExitStack() as stack:
            for stream in self._live.values():
                stack.enter_context(stream.running(forever=True))
            while not self._is_stopped:
                time.sleep(max(start + number / self.fps - time.monotonic(), 0))
                number = max(number, int((time.monotonic() - start) * self.fps)) + 1
                shots = {
                    name: Shot(
                        arrival.clock - start + self.feeds[name].offset, arrival.image(), None
                    )
                    for name, stream in self._live.items()
                    if (arrival := stream.take())
                }
                if shots:
                    yield Moment(number, shots)
