"""A run's steps, held back for hindsight: for a lag, or until the end."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from math import inf
from typing import Any

from trackkit.core.defaults import AUTO_STRIDE, AUTO_STRIDE_LAG
from trackkit.data.detections import Detections
from trackkit.data.tracks import People
from trackkit.linking.hindsight import Hindsight, Late, checked_lag
from trackkit.linking.lagged import with_detections
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.site_job import GroundJob


def lag_of(job: Job, lag: float | None) -> float:
    """Seconds: as given, or what the job's stride needs, or 0."""
    if lag is None or (lag == 0 and job.stride != AUTO_STRIDE):
        return AUTO_STRIDE_LAG if job.stride == AUTO_STRIDE else 0.0
    return checked_lag(lag)


class Delay:
    """With a finite lag it holds the images; else they are decoded a second time."""

    def __init__(self, job: Job, lag: float, with_images: bool, by_the_paper: bool = False) -> None:
        self._job, self._with_images, self._is_site = job, with_images, isinstance(job, GroundJob)
        self.hindsight = Hindsight(
            lag, not self._is_site, lambda: job.camera, job.warps, by_the_paper
        )
        self._held, job.predicts = deque[TrackedStep | None](), False
        self._images = self._decoded_again()

    def add(self, step: TrackedStep) -> Iterator[TrackedStep]:
        """The steps that are now due."""
        if not self._with_images:
            self._held.append(None)
        else:
            self._held.append(step if self.hindsight.lag < inf else self._boxes_of(step))
        tracks = step.tracks if step.detections else None
        return map(self._step_of, self.hindsight.add(step.number, step.time, tracks))

    def finish(self) -> Iterator[TrackedStep]:
        return map(self._step_of, self.hindsight.finish())

    def applied_to(self, steps: Iterable[TrackedStep]) -> Iterator[TrackedStep]:
        for step in steps:
            yield from self.add(step)
        yield from self.finish()

    def state(self) -> dict[str, Any]:
        return self.hindsight.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self.hindsight.restore(state)
        self._held = deque([None] * self.hindsight.waiting)
        self._images = islice(self._images, self.hindsight.given, None)

    def _decoded_again(self) -> Iterator[Any]:
        if self._with_images and not self._job.feeds.is_live:
            yield from self._job.moments(with_images=True)

    def _boxes_of(self, step: TrackedStep) -> TrackedStep | None:
        """The little that a site's picture needs."""
        if not (self._is_site and step.detections):
            return None
        boxes = {name: Detections(d.xyxy, d.scores) for name, d in step.detections.items()}
        nobody = People(step.tracks[:0], step.tracks.detection_ids)
        nobody.detections = nobody.detections.take(nobody.ids)
        return TrackedStep(step.number, step.time, {}, boxes, nobody)

    def _step_of(self, late: Late) -> TrackedStep:
        step = self._held.popleft() or TrackedStep(late.number, late.time, {}, {}, None)
        if not step.images and (moment := next(self._images, None)):
            step = step._replace(images=moment.images)
        tracks = with_detections(late.tracks, step.tracks if step.detections else None)
        return step._replace(tracks=tracks)
