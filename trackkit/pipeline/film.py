"""A run's annotated video."""

from collections.abc import Callable

import cv2
import numpy as np

from trackkit.arrays import Image
from trackkit.counting import Counter
from trackkit.drawing import Annotator, TopDownView
from trackkit.drawing.shapes import draw_shapes
from trackkit.pipeline.job import Job, TrackedFrame

TRAIL_SECONDS = 2


def painter(job: Job, counter: Counter | None) -> Callable[[TrackedFrame], Image]:
    """Draws each frame in turn: tracks, lines and zones, and a plan if there is a ground."""
    trail, plan = round(TRAIL_SECONDS * job.fps), None
    has_several = job.detector is not None and len(job.detector.class_ids) > 1
    annotate = Annotator(trail, job.class_names if has_several else ())

    def paint(frame: TrackedFrame) -> Image:
        nonlocal plan
        assert frame.image is not None
        picture, camera = annotate(frame.image, frame.tracks), job.tracker.camera
        draw_shapes(picture, counter, camera.to_image if camera else None)
        if not job.tracker.is_on_ground:
            return picture
        plan = plan or TopDownView(len(picture), trail)
        above = cv2.resize(plan(frame.tracks, camera), (len(picture),) * 2)
        return np.hstack([picture, above], dtype=np.uint8)

    return paint
