"""The files of one run, written a frame at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from trackkit.detections import as_detections
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.io.video import VideoWriter
from trackkit.io.writers import DetectionWriter, TrackWriter
from trackkit.pipeline.film import painter
from trackkit.pipeline.job import Job, TrackedFrame
from trackkit.pipeline.overlap import in_background
from trackkit.pipeline.resuming import Progress
from trackkit.pipeline.tally import Tally


class Outputs:
    """Opens the files on `stack`. With `before`, they are written in place, from there on."""

    def __init__(
        self,
        stack: ExitStack,
        job: Job,
        files: Mapping[str, PathLike | None],
        form: str | None,
        tally: Tally,
        before: Progress | None,
    ) -> None:
        def keep(name: str) -> int | None:
            return None if before is None else before.sizes.get(name, 0)

        self._tally, self.progress = tally, (before or Progress()).reached()
        self.video = None if files["render"] is None else Path(files["render"])
        if self.video and job.source.frames is None:
            raise InputError("The source has no frames to render on.")
        if self.video and before and before.frames:  # a video cannot be added to
            self.video = self.video.with_stem(f"{self.video.stem}-from-{before.frames + 1}")
        # Every name is checked before any file is touched.
        self.writers: dict[str, Any] = {}
        if out := files["out"]:
            self.writers["out"] = TrackWriter(
                out, job.tracker.is_on_ground, form=form, keep=keep("out")
            )
        if saved := files["save_detections"]:
            self.writers["save_detections"] = DetectionWriter(
                saved, job.class_names, keep("save_detections")
            )
        video = self.video and VideoWriter(self.video, job.fps, in_place=before is not None)
        for writer in filter(None, [*self.writers.values(), video]):
            stack.enter_context(writer)
        self.writers |= stack.enter_context(tally.writing(keep("events")))
        self._encode = video and stack.enter_context(in_background(video.write))
        self._paint = painter(job, tally.counter)

    def saving_detections(self, frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
        for frame in frames:
            if "save_detections" in self.writers and frame.detections is not None:
                self.writers["save_detections"].write(frame.number, as_detections(frame.detections))
            yield frame

    def write(self, frame: TrackedFrame, is_guess: bool) -> None:
        """A guess, between strides, is not counted: it may overshoot a line."""
        tracks, progress = frame.tracks, self.progress
        if not is_guess:
            self._tally.add(frame.number, tracks, frame.time)
        if "out" in self.writers:
            self.writers["out"].write(frame.number, tracks, frame.time)
        if self._encode:
            self._encode(self._paint(frame), frame.time)
        progress["frames"], progress["time"] = frame.number, frame.time
        progress["boxes"] += len(tracks)
        progress["last_id"] = int(tracks.ids.max(initial=progress["last_id"]))
