"""One camera's frames and recorded detections, each with its time."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, repeat
from math import isclose
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from trackkit.core.arrays import Floats, Image
from trackkit.core.defaults import DEFAULT_FPS, RECONNECT_TIMEOUT
from trackkit.core.errors import InputError
from trackkit.core.files import logger
from trackkit.data.trajectories import Trajectories
from trackkit.engine.clock import checked_fps
from trackkit.io.columns import MAX_FRAME
from trackkit.io.images import ImageFolder
from trackkit.io.pictures import Picture
from trackkit.io.reading import read_recording
from trackkit.io.site import View
from trackkit.io.sources import Source, open_source
from trackkit.linking.timeline import frame_rate, frame_times
from trackkit.pipeline.threads import prefetched

UNCONVERTED_DEPTH = 16  # frames; the decoder works through a stride while the detector runs
ASPECT_TOLERANCE = 0.01  # 854 x 480 is 16:9 too


class Shot(NamedTuple):
    """One camera's frame."""

    number: int  # of this camera's frames, from 1
    time: float  # seconds
    picture: Picture | None
    detections: Any  # None until it is detected, and between strides
    is_due: bool = True  # for detection

    @property
    def image(self) -> Image | None:
        return self.picture.image() if self.picture else None

    @property
    def thumbnail(self) -> Image | None:
        return self.picture.thumbnail() if self.picture else None


class Feed:
    """Everything is opened and checked here. A frame of another size is resized to the first's.

    Attributes:
        knows_fps: false if the frame rate is only assumed.
        is_tied_to_pixels: a calibration or zones depend on the frame's aspect.
        converts_ahead: the decoder's thread converts each picture before it is asked for.
        stride: with which its recorded detections were saved.
        failure: why frames were refused, if any were.
    """

    def __init__(
        self,
        view: View,
        source: Source,
        fallback_fps: float | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> None:
        self.view, self.source, self._given_size = view, source, image_size or view.image_size
        self.recorded: Trajectories | None = None
        self.class_names: Sequence[str] = ()
        self.converts_ahead = True
        self._first: Picture | None = None
        self.stride: int | str = 1
        self._detected: Container[int] = ()
        last_recorded = 0
        if view.detections is not None:
            if source.live:
                raise InputError("--detections cannot go with a live source.")
            self.recorded, self.stride, frames, has_ids = read_recording(
                view.detections, view.columns, self.image_size
            )
            self._detected = set(frames.tolist()) if self.stride != 1 else ()
            if has_ids:
                logger.warning(
                    "%s has IDs, which are ignored: its boxes are tracked afresh. "
                    "`trackkit count` and `trackkit render` keep them.",
                    view.detections,
                )
            last_recorded = int(frames.max(initial=0))
            self.class_names = self.recorded.class_names
        recorded_fps = None if self.recorded is None else frame_rate(self.recorded)
        fps = source.fps or recorded_fps or fallback_fps if view.fps is None else view.fps
        self.fps = checked_fps(DEFAULT_FPS if fps is None else fps)
        self.knows_fps = fps is not None or bool(source.live)
        is_timed_by_rows = recorded_fps and not (view.fps or view.timing or source.fps)
        self._timed_rows = self.recorded if is_timed_by_rows else None
        if view.timing == "timestamps" and (source.frames is None or not source.fps):
            raise InputError("its source has no timestamps.")
        self._last_recorded = last_recorded
        self._numbers = self._file_numbers() if view.timing == "file_numbers" else None
        self._recorded_frames = self._numbering()
        self.length = source.length or self._last_recorded or None
        self.size: tuple[int, int] | None = None  # of the frames that are given out
        self.is_tied_to_pixels, self.failure = view.camera is not None, ""

    @classmethod
    def open(cls, view: View, reconnect_timeout: float = RECONNECT_TIMEOUT) -> "Feed":
        given = view.source
        return cls(view, Source() if given is None else open_source(given, reconnect_timeout))

    @cached_property
    def image_size(self) -> tuple[int, int] | None:
        """Of the first frame, or else as it was given or calibrated."""
        calibrated = self.view.camera.image_size if self.view.camera else None
        return self.source.image_size() or calibrated or self._given_size

    def first_image(self) -> Image | None:
        """Of a live source, the first that was taken."""
        if self.source.live:
            return self._first.image() if self._first else None
        return next((image for _, image in self.source.frames or ()), None)

    def shots(self, with_images: bool = True, done: int = 0) -> Iterator[Shot]:
        """Its frames, up to one of another aspect. A live source's count on from `done`."""
        recorded, number = self.recorded, 0
        found = repeat(None) if recorded is None else recorded.detections(self._recorded_frames)
        frames = zip(self._timed(with_images), found, strict=False)
        for number, ((time, picture), boxes) in enumerate(frames, done + 1):
            if picture is not None and (picture := self.conformed(picture)) is None:
                return
            yield Shot(number, time + self.view.offset, picture, boxes)
        if not (self._numbers or self.source.live):
            self._check_length(number)

    def frame_times(self, length: int) -> Floats:
        """Of its frames, without decoding them: a video's are taken to be evenly spaced."""
        numbers = np.arange(1, length + 1)
        if self._timed_rows is not None and not self._numbers:
            return frame_times(self._timed_rows, numbers, self.fps) + self.view.offset
        return np.asarray((np.array(self._numbers or numbers) - 1) / self.fps + self.view.offset)

    def was_detected(self, number: int) -> bool:
        """Whether this frame was due when its detections were saved with a stride."""
        return number in self._detected

    def conformed(self, picture: Picture) -> Picture | None:
        """At the feed's size; None if its aspect has changed and that matters."""
        width, height = picture.size
        self._first = self._first or picture
        self.size = size = self.size or (width, height)
        if (width, height) == size:
            return picture
        if isclose(width / height, size[0] / size[1], rel_tol=ASPECT_TOLERANCE):
            method = cv2.INTER_AREA if width > size[0] else cv2.INTER_LINEAR
            return Picture.of(cast(Image, cv2.resize(picture.image(), size, interpolation=method)))
        if not self.is_tied_to_pixels:
            return picture
        self.failure = (
            f"The frames changed from {size[0]} x {size[1]} to {width} x {height}, another shape, "
            "which the calibration, lines and zones do not fit."
        )
        return None

    def _timed(self, with_images: bool) -> Iterable[tuple[float, Picture | None]]:
        view, source = self.view, self.source
        frames: Iterable[tuple[float, Picture | None]]
        if source.frames is None or (source.sequence and not with_images):
            frames = ((k / self.fps, None) for k in range(self.length or 0))
        elif source.live:
            frames = source.timed(self.fps, by_timestamps=True)
        else:
            is_counted = view.timing or view.fps or (source.sequence and source.sequence.fps)
            pictures = source.timed(self.fps, view.timing == "timestamps" or not is_counted)
            if self.converts_ahead:
                frames = prefetched(map(_converted, pictures))
            else:
                frames = prefetched(pictures, UNCONVERTED_DEPTH)
        if self._numbers:
            times = (np.array(self._numbers) - 1) / self.fps
        elif self._timed_rows is not None:
            times = frame_times(self._timed_rows, np.arange(1, (self.length or 0) + 1), self.fps)
        else:
            return frames
        later = (times[-1] + k / self.fps for k in count(1))
        pairs = zip(chain(times.tolist(), () if self._numbers else later), frames, strict=False)
        return ((time, picture) for time, (_, picture) in pairs)

    def _check_length(self, length: int) -> None:
        if self._last_recorded > length:
            raise InputError(
                f"{self.view.detections} goes on to frame {self._last_recorded}, "
                f"but the source has {length} frames."
            )

    def _numbering(self) -> Iterable[int]:
        """What the detections file calls each frame: its file's number, or its place from 1."""
        if not self._numbers:
            return range(1, MAX_FRAME + 1)
        for shift in (1, 0) if self._numbers[0] == 0 else (0,):  # a file from 0 is read from 1
            numbers = [number + shift for number in self._numbers]
            if self.recorded is None or np.isin(self.recorded.frames, numbers).all():
                return numbers
        self._check_length(len(self._numbers))
        return range(1, len(self._numbers) + 1)

    def _file_numbers(self) -> list[int]:
        if isinstance(self.source.frames, ImageFolder):
            return self.source.frames.numbers()
        if self.source.frames is not None or self.recorded is None:
            raise InputError("timing by file numbers needs a folder of images.")
        return list(np.unique(self.recorded.frames).tolist())


def _converted(frame: tuple[float, Picture]) -> tuple[float, Picture]:
    frame[1].image()
    return frame
