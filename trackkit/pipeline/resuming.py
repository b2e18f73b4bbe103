"""A run's checkpoint: the tracker's, with notes of how far the run and its files had got."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from trackkit.counting import Counter
from trackkit.engine import checkpoint
from trackkit.errors import InputError
from trackkit.files import PathLike, remove_drafts
from trackkit.io.writers import RowWriter
from trackkit.part import Part
from trackkit.pipeline.fingerprints import fingerprint
from trackkit.pipeline.job import Job

SECONDS, LIVE_SECONDS = 1.0, 0.25  # between checkpoints


class Progress(Part):
    """Version 1 of the notes."""

    run: dict[str, Any] = {}  # what must be the same to carry on  # noqa: RUF012
    frames: NonNegativeInt = 0
    time: float = 0.0  # of the last frame
    saved_at: float = 0.0  # by the wall clock
    boxes: NonNegativeInt = 0
    last_id: NonNegativeInt = 0
    sizes: dict[str, NonNegativeInt] = {}  # of the files of rows, in bytes  # noqa: RUF012
    counter: dict[str, Any] | None = None

    def reached(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("frames", "time", "boxes", "last_id")}


class Resumer:
    """Restores a job and its counter from `path`, if that exists, and saves them there."""

    def __init__(
        self,
        path: PathLike,
        job: Job,
        counter: Counter | None,
        files: Mapping[str, PathLike | None],
        form: str | None,
    ) -> None:
        self._path, self._job, self._counter = Path(path), job, counter
        named = ("detector", "weights", "detections", "classes", "reid", "warps")
        settings: dict[str, Any] = {name: job.options.get(name) or None for name in named}
        settings |= {"source": job.origin, "stride": job.stride, "format": form}
        settings |= {
            "fps": None if job.source.live else job.fps,
            "zones": counter and counter.shapes,
        }
        self._run: dict[str, Any] = {name: fingerprint(value) for name, value in settings.items()}
        for name, file in files.items():  # from the checkpoint, so that their folder may move
            if name != "render":
                self._run[name] = file and os.path.relpath(file, self._path.parent)
        self._due, self.progress = 0.0, Progress()
        if self._path.exists():
            self._restore()
        remove_drafts(self._path)

    @property
    def start(self) -> float:
        """A live source's time now: the world went on while we were down."""
        down = max(time.time() - self.progress.saved_at, 1 / self._job.fps)
        return self.progress.time + down if self.progress.frames else 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, writers: Mapping[str, RowWriter], **reached: Any) -> None:
        sizes = {name: writer.settle() for name, writer in writers.items()}
        counted = self._counter.state() if self._counter else None
        notes = Progress(
            run=self._run, saved_at=time.time(), sizes=sizes, counter=counted, **reached
        )
        self._job.tracker.save(self._path, notes=dict(notes))
        self._due = time.monotonic() + (LIVE_SECONDS if self._job.source.live else SECONDS)

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)

    def _restore(self) -> None:
        header = checkpoint.read(self._path).header
        self.progress = Progress(**header.notes)
        theirs = self.progress.run | {"tracker": header.recipe}
        for name, value in (self._run | {"tracker": self._job.tracker.recipe.to_dict()}).items():
            if theirs.get(name) != value:
                raise InputError(
                    f"{self._path} is from a run whose {name} differed. Delete it to start afresh."
                )
        self._job.tracker.load_state(self._path)
        if self._counter and self.progress.counter:
            self._counter.restore(self.progress.counter)
