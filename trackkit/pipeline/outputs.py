"""The files of one run, written a step at a time."""

from collections.abc import Mapping
from contextlib import ExitStack
from math import nan
from pathlib import Path
from typing import Any

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.counting.steps import Steps
from trackkit.data.detections import as_detections
from trackkit.io.protection import RENDER_TAG
from trackkit.io.site import check_file_names
from trackkit.io.video import VideoWriter
from trackkit.io.writers import DetectionWriter
from trackkit.pipeline.feeds import Shot
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.rendering import Style
from trackkit.pipeline.resuming import Progress
from trackkit.pipeline.study_files import StudyFiles
from trackkit.pipeline.synchronizing import SINGLE_CAMERA
from trackkit.pipeline.threads import in_background

SAVED = "save_detections"


def detection_files(job: Job, path: PathLike | None) -> dict[str, PathLike | None]:
    """By the name of each output: for one camera that file, and for a site CAMERA.csv in it."""
    if path is None or SINGLE_CAMERA in job.feeds.feeds:
        return {SAVED: path}
    if Path(path).is_file() or Path(path).suffix.lower() == ".csv":
        raise InputError(f"For a site --save-detections is a folder, not {path}.")
    check_file_names(job.feeds.feeds)
    return {SAVED + name: Path(path, f"{name}.csv") for name in job.feeds.feeds}


class Outputs:
    """Opens the files on `stack`. With `before`, they are written in place, from there on."""

    def __init__(
        self,
        stack: ExitStack,
        job: Job,
        files: Mapping[str, PathLike | None],
        form: str | None,
        study: StudyFiles,
        before: Progress | None,
        marks: bool,
    ) -> None:
        def keep(name: str) -> int | None:
            return None if before is None else before.sizes.get(name, 0)

        self._job, self._study, self.progress = job, study, (before or Progress()).reached()
        self._knows_time = job.knows_time
        self.video = None if files["render"] is None else Path(files["render"])
        self._paint = self.video and job.painter(
            Style(study.counter, study.plan, study.study.units)
        )
        # Every name is checked before any file is touched.
        self.writers: dict[str, Any] = {}
        # The files that a version 1 checkpoint began have no class names, or times of detections.
        is_old = before and before.frames and before.version == 1
        is_timed, names = self._knows_time and not is_old, () if is_old else job.class_names
        if out := files["out"]:
            self.writers["out"] = job.row_writer(
                out, form=form, class_names=names, keep=keep("out"), marks=marks
            )
        for name, feed in job.feeds.feeds.items():
            if saved := files.get(SAVED + name):
                names = job.class_names if feed.recorded is None else feed.class_names
                writer = DetectionWriter(
                    saved, names, keep(SAVED + name), is_timed, 1 if is_old else job.stride
                )
                self.writers[SAVED + name], job.on_detected = writer, self._save_detections
        is_in_place = before is not None
        video = self.video and VideoWriter(self.video, job.feeds.fps, is_in_place, RENDER_TAG)
        for each in filter(None, [*self.writers.values(), video]):
            stack.enter_context(each)
        self.writers |= stack.enter_context(study.writing(keep, bool(is_old)))
        self._encode = video and stack.enter_context(in_background(video.write))

    def write(self, step: TrackedStep, is_predicted: bool) -> None:
        """A prediction, between strides, is not counted: it may overshoot a line."""
        tracks, progress = step.tracks, self.progress
        if not self._knows_time and tracks.is_on_ground:
            tracks["velocity"] = nan
        if not (is_predicted or self._study.is_idle):
            self._study.add([step.number], Steps.of(tracks, step.time))
        if "out" in self.writers:
            self.writers["out"].write(step.number, tracks, step.time if self._knows_time else nan)
        if self._encode and self._paint and step.images:  # a live kill loses those held back
            self._encode(self._paint(step), step.time)
        progress["frames"] += 1
        progress["time"] = step.time
        progress["boxes"] += len(tracks)
        progress["last_id"] = int(tracks.ids.max(initial=progress["last_id"]))

    def _save_detections(self, name: str, shot: Shot) -> None:
        time = shot.time - self._job.feeds.feeds[name].view.offset
        self.writers[SAVED + name].write(shot.number, as_detections(shot.detections), time)
