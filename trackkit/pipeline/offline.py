"""A run that waits for the whole video before it answers. It keeps boxes, never frames."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from trackkit.core.arrays import Ints
from trackkit.data.detections import Detections
from trackkit.data.tracks import DetectionStatus, People, Tracks
from trackkit.data.trajectories import Paths, Rows, Trajectories
from trackkit.linking.gaps import filled
from trackkit.linking.refining import link_tracklets, refine
from trackkit.linking.timeline import Timeline
from trackkit.linking.tracklets import Tracklets
from trackkit.pipeline.job import Job, TrackedStep
from trackkit.pipeline.site_job import GroundJob

FAINTEST = 0.05  # confidence of the unmatched boxes worth keeping
BATCH = 1000  # frames; small arrays are joined as they come
MIN_STEP = 1e-3  # seconds
ONLINE_ID = "online_id"


def tracked_and_unmatched(
    results: Iterable[tuple[int, Tracks]],
) -> tuple[Trajectories, Trajectories]:
    """The detections that got an ID, with their embeddings, and those that did not."""
    batches, parts = [Trajectories.from_tracks([])], []
    for frame, tracks in results:
        found, ids = tracks.detections, tracks.detection_ids
        classes, seen = found.class_ids, tracks[~tracks.is_predicted]
        boxes = found.xyxy.copy()
        classes[seen.detection_index], boxes[seen.detection_index] = seen.class_ids, seen.xyxy
        embeddings = None if found.embeddings is None else found.embeddings.astype(np.float16)
        rows = Trajectories(np.full(len(ids), frame), ids, boxes, found.scores, classes, embeddings)
        is_free = np.isin(
            tracks.detection_status, (DetectionStatus.LOW_SCORE, DetectionStatus.UNCONFIRMED)
        )
        parts.append(rows[(ids > 0) | (is_free & (found["confidence"] > FAINTEST))])
        if len(parts) == BATCH:
            batches, parts = [*batches, Trajectories.stacked(parts)], []
    rows = Trajectories.stacked(batches + parts)
    return rows[rows.ids > 0], rows.replace(embeddings=None)[rows.ids < 0]


def with_hindsight(
    job: Job, steps: Iterable[TrackedStep], by_the_paper: bool, with_images: bool
) -> Iterator[TrackedStep]:
    """The job's steps again, with offline tracks. Images are decoded a second time."""
    numbers, times, detected = list[int](), list[float](), list[int]()
    views: dict[int, dict[str, Detections]] = {}  # by step, a site's boxes with their online IDs

    def results() -> Iterator[tuple[int, Any]]:
        for index, step in enumerate(steps, 1):
            numbers.append(step.number)
            times.append(step.time)
            if step.detections:
                detected.append(index)
                if with_images and is_site:
                    views[index] = _boxes_with_ids(step)
                yield index, step.tracks

    is_site, fps = isinstance(job, GroundJob), job.feeds.fps / job.stride
    rows, unmatched = _ground_rows(results()) if is_site else tracked_and_unmatched(results())
    if not detected:
        return
    seconds = np.array(times)
    detected_seconds = seconds[np.array(detected) - 1]
    if is_site and len(detected) > 1:  # its steps may be sparser than any camera's frames
        fps = 1 / max(float(np.median(np.diff(detected_seconds))), MIN_STEP)
    timeline = Timeline.of(np.array(detected), fps, detected_seconds)
    ticks: Any = timeline.to_ticks(rows)
    spare = unmatched and timeline.to_ticks(unmatched)
    whole: Rows
    if by_the_paper:
        whole = link_tracklets(ticks, fps, spare=spare)
    else:
        warps = timeline.warps_by_tick(dict(job.warps)) if job.stride == 1 else None
        whole = refine(ticks, fps, spare=spare, warps=warps, camera=job.camera)
    whole = timeline.to_frames(whole)
    if job.stride > 1:
        whole = filled(Tracklets.of(whole), int(np.diff(detected).max(initial=1)) - 1).numbered()
    whole = whole.replace(times=seconds[whole.frames - 1])
    by_step = whole.by_frame(range(1, len(times) + 1), camera=job.camera)
    images = (m.images for m in job.moments(with_images=True)) if with_images else repeat({})
    for index, (tracks, pictures) in enumerate(zip(by_step, images, strict=False), 1):
        found = views.pop(index, {})
        if found:
            tracks.detection_ids = _refined_ids(found, tracks)
        yield TrackedStep(numbers[index - 1], times[index - 1], pictures, found, tracks)


def _ground_rows(results: Iterable[tuple[int, People]]) -> tuple[Paths, None]:
    paths = Paths.from_people(results)
    return paths.replace(data={ONLINE_ID: paths.ids}), None


def _boxes_with_ids(step: TrackedStep) -> dict[str, Detections]:
    ids = step.tracks.detection_ids
    return {
        name: Detections(found.xyxy, found.scores, data={ONLINE_ID: ids[name]})
        for name, found in step.detections.items()
    }


def _refined_ids(views: dict[str, Detections], people: People) -> dict[str, Ints]:
    renamed = dict(zip(people[ONLINE_ID].tolist(), people.ids.tolist(), strict=True))
    return {
        name: np.array([renamed.get(k, -1) for k in found.data[ONLINE_ID].tolist()], np.int64)
        for name, found in views.items()
    }
