"""A run that waits for the whole video before it answers. It keeps boxes, never frames."""

from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np

from trackkit.io.trajectories import Trajectories
from trackkit.linking.gaps import filled
from trackkit.linking.refining import link_tracklets, refine
from trackkit.linking.tracklets import Tracklets
from trackkit.pipeline.job import Job, TrackedFrame
from trackkit.tracks import DetectionStatus, Tracks

FAINTEST = 0.05  # confidence of the spare boxes worth keeping
BATCH = 1000  # frames; small arrays are joined as they come


def tracked_and_spare(results: Iterable[tuple[int, Tracks]]) -> tuple[Trajectories, Trajectories]:
    """The detections that got an ID, with their embeddings, and those that did not."""
    batches, parts = [Trajectories.from_tracks([])], []
    for frame, tracks in results:
        found, ids = tracks.detections, tracks.detection_ids
        classes, seen = found.class_ids, tracks[~tracks.is_predicted]
        classes[seen.detection_index] = seen.class_ids
        looks = None if found.embeddings is None else found.embeddings.astype(np.float16)
        rows = Trajectories(np.full(len(ids), frame), ids, found.xyxy, found.scores, classes, looks)
        is_free = np.isin(
            tracks.detection_status, (DetectionStatus.LOW_SCORE, DetectionStatus.UNCONFIRMED)
        )
        parts.append(rows[(ids > 0) | (is_free & (found["confidence"] > FAINTEST))])
        if len(parts) == BATCH:
            batches, parts = [*batches, Trajectories.stacked(parts)], []
    rows = Trajectories.stacked(batches + parts)
    return rows[rows.ids > 0], rows.replace(embeddings=None)[rows.ids < 0]


def with_hindsight(
    job: Job, frames: Iterable[TrackedFrame], by_the_paper: bool, with_images: bool
) -> Iterator[TrackedFrame]:
    """The job's frames again, with offline tracks. Images are decoded a second time."""
    times: list[float] = []

    def results() -> Iterator[tuple[int, Tracks]]:
        for frame in frames:
            times.append(frame.time)
            if frame.detections is not None:
                yield (frame.number - 1) // job.stride + 1, frame.tracks

    tracked, spare = tracked_and_spare(results())
    camera, fps = job.tracker.camera, job.fps / job.stride
    if by_the_paper:
        whole = link_tracklets(tracked, fps, spare=spare)
    else:
        whole = refine(
            tracked, fps, spare=spare, warps=job.warps if job.stride == 1 else None, camera=camera
        )
    if job.stride > 1:
        spread = whole.replace(frames=(whole.frames - 1) * job.stride + 1)
        whole = filled(Tracklets.of(spread), job.stride - 1).numbered()
    numbers = range(1, len(times) + 1)
    images = (image for _, image in job.source.frames or ()) if with_images else repeat(None)
    for number, time, image, tracks in zip(
        numbers, times, images, whole.by_frame(numbers, job.fps, camera), strict=False
    ):
        yield TrackedFrame(number, time, image, None, tracks)
