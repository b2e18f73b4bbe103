"""A run's cameras, brought into step: each moment has the frames of one time."""

import heapq
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import repeat, takewhile
from math import floor
from pathlib import Path
from typing import NamedTuple

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.geometry.camera import Camera
from trackkit.io.pictures import Picture
from trackkit.io.site import Site, View
from trackkit.pipeline.feeds import Feed, Shot

SINGLE_CAMERA = ""  # the name of the camera in a run that has one
LIVE_SKEW = 1.5  # frames, between the live views of a complete moment
MAX_OPENING = 16  # streams that are opened at once


class Moment(NamedTuple):
    number: int  # of one camera, its frame; of a site, 1 at time zero, at the fastest camera's rate
    shots: dict[str, Shot]  # by camera; one with no new frame is left out

    @property
    def time(self) -> float:
        return max(shot.time for shot in self.shots.values())

    @property
    def images(self) -> dict[str, Image | None]:
        return {name: shot.image for name, shot in self.shots.items()}


class Feeds:
    """Each camera's `Feed`, by name."""

    def __init__(self, feeds: Mapping[str, Feed]) -> None:
        self.feeds = dict(feeds)
        self._live = {name: feed.source.live for name, feed in feeds.items() if feed.source.live}
        if 0 < len(self._live) < len(feeds):
            raise InputError("A rig cannot mix live sources and recordings: they share no clock.")
        self.fps, self.is_live = max(feed.fps for feed in feeds.values()), bool(self._live)
        self.length = max(feed.length or 0 for feed in feeds.values()) or None
        self._is_stopped, self._warned = False, set[str]()

    def __iter__(self) -> Iterator[Moment]:
        return self.moments()

    def moments(
        self, with_images: bool = True, done: int = 0, start: float = 0
    ) -> Iterator[Moment]:
        """Live sources go on from `done` moments and `start` seconds; recordings from the first."""
        if SINGLE_CAMERA in self.feeds:
            shots = self.feeds[SINGLE_CAMERA].shots(with_images, done if self.is_live else 0)
            if self.is_live:
                shots = (shot._replace(time=start + shot.time) for shot in shots)
            return (Moment(shot.number, {SINGLE_CAMERA: shot}) for shot in shots)
        return self._as_they_come(start) if self.is_live else self._in_order(with_images)

    def complete(self, moments: Iterable[Moment], frames: range | None = None) -> Iterator[Moment]:
        """The moments, among `frames`, that have an image from every view."""
        for name, feed in self.feeds.items():
            if feed.source.frames is None:
                raise InputError(f"Camera {name!r} has no frames; the network needs images.")
        if frames is not None:
            earlier = takewhile(lambda moment: moment.number < frames.stop, moments)
            moments = (moment for moment in earlier if moment.number >= frames.start)
        return self._gathered(moments) if self.is_live else _shared_span(moments, set(self.feeds))

    def stop(self) -> None:
        self._is_stopped = True
        for stream in self._live.values():
            stream.stop()

    def _in_order(self, with_images: bool) -> Iterator[Moment]:
        named = (zip(repeat(name), self._shots(name, with_images)) for name in self.feeds)
        moment = None
        for name, shot in heapq.merge(*named, key=lambda pair: pair[1].time):
            number = floor(shot.time * self.fps + 0.5 + 1e-6) + 1
            if moment is not None and (number > moment.number or name in moment.shots):
                yield moment
                moment = Moment(max(number, moment.number + 1), {})
            moment = moment or Moment(number, {})
            moment.shots[name] = shot
        if moment is not None:
            yield moment

    def _shots(self, name: str, with_images: bool) -> Iterator[Shot]:
        yield from self.feeds[name].shots(with_images)
        self._warn_of_failure(name)

    def _as_they_come(self, start: float) -> Iterator[Moment]:
        """Each camera's newest frame, timed by its arrival. None waits for another."""
        origin, number = time.monotonic() - start, int(start * self.fps)
        counts = dict.fromkeys(self._live, 0)
        with ExitStack() as stack:
            for stream in self._live.values():
                stack.enter_context(stream.running(forever=True))
            while not self._is_stopped:
                time.sleep(max(origin + number / self.fps - time.monotonic(), 0))
                number, shots = max(number, int((time.monotonic() - origin) * self.fps)) + 1, {}
                for name, stream in self._live.items():
                    feed, arrival = self.feeds[name], stream.take()
                    if arrival and (picture := feed.conformed(Picture.of(arrival.image()))):
                        counts[name] += 1
                        seconds = arrival.clock - origin + feed.view.offset
                        shots[name] = Shot(counts[name], seconds, picture, None)
                    self._warn_of_failure(name)
                if shots:
                    yield Moment(number, shots)

    def _gathered(self, moments: Iterable[Moment]) -> Iterator[Moment]:
        """Live views are waited for."""
        longest, shots = (
            LIVE_SKEW / min(feed.fps for feed in self.feeds.values()),
            dict[str, Shot](),
        )
        for moment in moments:
            shots = {
                k: s for k, s in (shots | moment.shots).items() if moment.time - s.time <= longest
            }
            if len(shots) == len(self.feeds):
                yield Moment(moment.number, shots)
                shots = {}

    def _warn_of_failure(self, name: str) -> None:
        if (failure := self.feeds[name].failure) and name not in self._warned:
            self._warned.add(name)
            logger.warning("Camera %r is left out. %s", name, failure)


class SiteFeeds(Feeds):
    """A site's, with each one's calibration for the size of its frames."""

    def __init__(self, site: Site, needs_cameras: bool = True) -> None:
        for name, view in site.views.items():
            if view.camera is None and needs_cameras:
                raise InputError(
                    f"Camera {name!r}: it needs either a calibration file or a projection. "
                    "`trackkit calibrate rig` finds them from the people in view."
                )
        with ThreadPoolExecutor(MAX_OPENING) as pool:  # a stream takes seconds to answer
            opened = dict(
                zip(site.views, pool.map(_open, site.views, site.views.values()), strict=True)
            )
        super().__init__({name: feed for name, (feed, _) in opened.items()})
        self.cameras = {name: camera for name, (_, camera) in opened.items() if camera}
        named = (path for view in site.views.values() for path in (view.source, view.detections))
        self.files = [*(Path(path) for path in named if path), *site.files]


def _open(name: str, view: View) -> tuple[Feed, Camera | None]:
    try:
        if name == SINGLE_CAMERA:
            raise InputError("it needs a name.")
        feed, camera = Feed.open(view), view.camera
        if not feed.knows_fps:
            raise InputError("its source does not give a frame rate, so it needs `fps`.")
        feed.size = size = feed.source.image_size()
        if camera is None:
            return feed, None
        if view.rescale and not size:
            raise InputError("`rescale` needs frames. Use `trackkit calibrate convert --rescale`.")
        if size and size != camera.image_size and not view.rescale:
            raise InputError(
                "its frames are {} x {} but its calibration is for {} x {}. If they were "
                "resized, declare `rescale = true`.".format(*size, *camera.image_size)
            )
    except InputError as error:
        raise InputError(f"Camera {name!r}: {error}") from None
    return feed, camera.rescaled(size) if size and size != camera.image_size else camera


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
