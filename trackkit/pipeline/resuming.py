"""A run's checkpoint: the tracker's, with notes of how far the run and its files had got."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, portable_path, remove_drafts
from trackkit.core.part import Part
from trackkit.engine.checkpoint import restoring
from trackkit.engine.recipe import Recipe
from trackkit.io.writers import RowWriter
from trackkit.pipeline.delay import Delay
from trackkit.pipeline.fingerprints import fingerprint
from trackkit.pipeline.job import Job
from trackkit.pipeline.study_files import StudyFiles
from trackkit.pipeline.synchronizing import SINGLE_CAMERA

SECONDS, LIVE_SECONDS = 1.0, 0.25  # between checkpoints
NOTES_VERSION = 2


class Progress(Part):
    """The notes. Those of version 1 do not say how the tracker was chosen."""

    version: int = 1
    run: dict[str, Any] = {}  # what must be the same to carry on  # noqa: RUF012
    frames: NonNegativeInt = 0
    time: float = 0.0  # of the last frame
    saved_at: float = 0.0  # by the wall clock
    boxes: NonNegativeInt = 0
    last_id: NonNegativeInt = 0
    sizes: dict[str, NonNegativeInt] = {}  # of the files of rows, in bytes  # noqa: RUF012
    counter: dict[str, Any] | None = None
    image_size: tuple[PositiveInt, PositiveInt] | None = None  # of one camera's first frame

    def reached(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("frames", "time", "boxes", "last_id")}


class Resumer:
    """Restores a job and its counter from `path`, if that exists, and saves them there."""

    def __init__(
        self,
        path: PathLike,
        job: Job,
        study: StudyFiles,
        files: Mapping[str, PathLike | None],
        form: str | None,
        delay: Delay | None,
    ) -> None:
        self._path, self._job, self._study = Path(path), job, study
        self._counter = counter = study.counter
        self._only, self._version = job.feeds.feeds.get(SINGLE_CAMERA), NOTES_VERSION
        settings = job.identity | {"format": form, "zones": counter and counter.shapes}
        self._run: dict[str, Any] = {name: fingerprint(value) for name, value in settings.items()}
        self._run["lag"] = delay and delay.hindsight.lag
        self._run |= {"tiles": job.tiles or None} | study.identity
        self._delay, self._stateful = delay, job.stateful | ({"hindsight": delay} if delay else {})
        choices = list(map(fingerprint, job.tracker_identity))
        self._run["tracker"] = None if None in choices else fingerprint(choices)
        for name, file in files.items():  # from the checkpoint, so that their folder may move
            if name != "render":
                self._run[name] = file and portable_path(file, self._path.parent)
        self._due, self.progress = 0.0, Progress()
        if self._path.exists():
            self._restore()
        remove_drafts(self._path)

    @property
    def start(self) -> float:
        """A live source's time now: the world went on while we were down."""
        down = max(time.time() - self.progress.saved_at, 1 / self._job.feeds.fps)
        last = self._delay.hindsight.time if self._delay else self.progress.time
        return last + down if self.done else 0.0

    @property
    def done(self) -> int:
        """Steps that the tracker had had: those written, and those held back."""
        return self.progress.frames + (self._delay.hindsight.waiting if self._delay else 0)

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, writers: Mapping[str, RowWriter], **reached: Any) -> None:
        sizes = {name: writer.settle() for name, writer in writers.items()}
        counted = self._counter.state() if self._counter else None
        notes = Progress(
            version=self._version,
            image_size=self._only.size if self._only else None,
            run=self._run,
            saved_at=time.time(),
            sizes=sizes,
            counter=counted,
            **reached,
        )
        arrays = {name: part.state() for name, part in self._stateful.items()}
        arrays |= {} if self._study.is_idle else {"study": self._study.study.state()}
        self._job.tracker.save(self._path, dict(notes), arrays)
        self._due = time.monotonic() + (LIVE_SECONDS if self._job.feeds.is_live else SECONDS)

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)

    def _restore(self) -> None:
        stored = self._job.tracker.read_checkpoint(self._path)
        self.progress = Progress(**stored.header.notes)
        theirs, self._version = self.progress.run, self.progress.version
        for name, value in self._run.items():
            if name != "tracker" and theirs.get(name) != value:
                raise self._differs(name)
        if stored.header.recipe != self._job.tracker.recipe.to_dict():
            # The same choice may give another recipe since an upgrade. The run keeps its own.
            ours = self._run["tracker"]
            if not ours or theirs.get("tracker", ours) != ours:
                raise self._differs("tracker")
            self._job.use_recipe(Recipe.from_dict(stored.header.recipe))
        self._job.tracker.load_state(stored)
        with restoring(stored):
            for name, part in self._stateful.items():
                part.restore(stored.arrays[name])
        if self._only:
            self._only.size = self.progress.image_size
        if self._counter and self.progress.counter:
            self._counter.restore(self.progress.counter)
        with restoring(stored):
            self._study.study.restore(stored.arrays.get("study"))

    def _differs(self, name: str) -> InputError:
        return InputError(
            f"{self._path} is from a run whose {name} differed. Delete it to start afresh."
        )
