"""The one run: a job's steps, through hindsight if asked, into every output."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any, Unpack

from trackkit.core.errors import InputError
from trackkit.core.files import Interrupted, PathLike, locked, logger
from trackkit.core.progress import with_progress
from trackkit.io.protection import protect
from trackkit.multicam.agreement import Agreement
from trackkit.pipeline.delay import Delay, lag_of
from trackkit.pipeline.job import Job
from trackkit.pipeline.outputs import Outputs, detection_files
from trackkit.pipeline.resuming import Progress, Resumer
from trackkit.pipeline.stopping import Stop
from trackkit.pipeline.study_files import StudyFiles, StudyOptions, study_options
from trackkit.pipeline.synchronizing import SINGLE_CAMERA


class RunOptions(StudyOptions, total=False):
    """See `trackkit.track`."""

    out: PathLike | None
    format: str | None
    render: PathLike | None
    save_detections: PathLike | None
    checkpoint: PathLike | None
    refine: bool
    lag: float | None
    overwrite: bool
    progress: bool


@dataclass(frozen=True)
class Summary:
    """What a run did."""

    frames: int  # across cameras, steps
    tracks: int
    boxes: int  # rows written
    fps: float  # the source's frame rate, as given, read or assumed
    seconds: float
    counts: list[dict[str, Any]] = field(default_factory=list)  # the rows of the `counts` file
    video: Path | None = None
    is_fps_assumed: bool = False  # times, dwell and speeds were then left empty
    agreement: Agreement | None = None  # between a site's cameras

    @property
    def steps(self) -> int:
        return self.frames

    @property
    def people(self) -> int:
        return self.tracks


def split_options(options: Any) -> tuple[RunOptions, Any]:
    """Those of `run`, and the rest, which are the job's."""
    own: Any = {k: v for k, v in options.items() if k in RunOptions.__annotations__}
    return own, {k: v for k, v in options.items() if k not in own}


def run(job: Job, link: bool = False, **options: Unpack[RunOptions]) -> Summary:
    """A failed run leaves earlier files as they were. `link` refines by the paper's method."""
    started, is_live, checkpoint = time.perf_counter(), job.feeds.is_live, options.get("checkpoint")
    is_offline, form = bool(options.get("refine") or link), options.get("format")
    if (options.get("refine") and link) or (is_offline and (is_live or checkpoint)):
        raise InputError("--refine and --link exclude each other, a live source and --checkpoint.")
    if is_offline and options.get("lag"):
        raise InputError("--lag cannot go with --refine or --link, which wait for the whole video.")
    lag, draws = lag_of(job, options.get("lag")), options.get("render") is not None
    delay = Delay(job, inf if is_offline else lag, draws, link) if is_offline or lag else None
    study = StudyFiles(job.setting(options.get("zones") is not None), study_options(options))
    files = {"out": options.get("out"), "render": options.get("render")}
    saved = detection_files(job, options.get("save_detections"))
    written = [*files.values(), *saved.values(), *study.paths.values(), checkpoint]
    files |= study.streamed | saved
    inputs, overwrite = [*job.inputs, *study.inputs], options.get("overwrite", False)
    protect(written, inputs, overwrite, detections=saved.values())

    with ExitStack() as locks, ExitStack() as stack:
        for path in filter(None, written[::-1] if checkpoint or is_live else ()):
            locks.enter_context(locked(path))
        resumer = checkpoint and Resumer(checkpoint, job, study, files, form, delay)
        before = resumer.progress if resumer else Progress() if is_live else None
        if before and before.frames and (video := files["render"]):  # it cannot be added to
            files["render"] = Path(video).with_stem(f"{Path(video).stem}-from-{before.frames + 1}")
            protect([files["render"]], inputs, overwrite)
        if not job.knows_time:
            logger.warning(
                "The frame rate is not known, so %g fps was assumed for tracking. "
                "Times, dwell and speeds stay empty until --fps gives it.",
                job.feeds.fps,
            )
        stop = stack.enter_context(Stop(job.feeds.stop) if is_live else Stop())
        outputs = Outputs(stack, job, files, form, study, before, marks=lag > 0)
        done, start = (resumer.done, resumer.start) if resumer else (0, 0.0)
        running = job.steps(draws and not is_offline, done, start)
        steps = stop.until(stack.enter_context(closing(running)))
        left = job.feeds.length and job.feeds.length - done
        steps = with_progress(steps, "Tracking", left, options.get("progress", False))

        def flush() -> None:
            """A resumed run drops these rows again, and carries on from its checkpoint."""
            for due in delay.finish() if delay else ():
                outputs.write(due, is_predicted=False)
            study.finish()

        try:
            for step in steps:
                for due in delay.add(step) if delay else [step]:
                    outputs.write(due, is_predicted=not (step.detections or delay))
                if resumer and resumer.is_due():
                    resumer.save(outputs.writers, **outputs.progress)
        except InputError:
            if is_live:  # a stream that is given up loses nothing that was held back
                flush()
            raise
        if resumer:
            resumer.save(outputs.writers, **outputs.progress)
        if is_live or not (resumer and stop.has_cut):
            flush()
        if stop.has_cut and not is_live:
            if resumer:
                logger.warning("Stopped early. Run the same again to carry on.")
            raise Interrupted
        count, ids, boxes = (outputs.progress[name] for name in ("frames", "last_id", "boxes"))
        if not (count or is_live or SINGLE_CAMERA in job.feeds.feeds):
            raise InputError("There are no frames to track.")
        stack.close()
        if resumer and not is_live:
            resumer.finish()
    if SINGLE_CAMERA in job.feeds.feeds and (failure := job.feeds.feeds[SINGLE_CAMERA].failure):
        raise InputError(f"{failure} The results hold the {count} frames before that.")
    if not ids:
        logger.warning("%s", job.explain_no_tracks())
    seconds, agreement = time.perf_counter() - started, getattr(job.tracker, "agreement", None)
    return Summary(
        count,
        ids,
        boxes,
        job.feeds.fps,
        seconds,
        study.study.totals(),
        outputs.video,
        not job.knows_time,
        agreement,
    )
