"""The pictures of a run's annotated video."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Image
from trackkit.counting import Counter
from trackkit.drawing import Annotator, TopDownView
from trackkit.drawing.mosaic import Mosaic
from trackkit.drawing.shapes import draw_shapes
from trackkit.engine.tracker import Tracker
from trackkit.geometry.camera import Camera
from trackkit.pipeline.job import Painter, TrackedStep

TRAIL_SECONDS = 2


def camera_painter(
    tracker: Tracker, fps: float, class_names: Sequence[str], counter: Counter | None
) -> Painter:
    """Tracks, lines and zones on the frame, beside a plan if there is a ground."""
    trail, plan = round(TRAIL_SECONDS * fps), None
    annotate = Annotator(trail, class_names)

    def paint(step: TrackedStep) -> Image:
        nonlocal plan
        (image,), camera = step.images.values(), tracker.camera
        assert image is not None
        picture = annotate(image, step.tracks)
        draw_shapes(picture, counter, camera.to_image if camera else None)
        if not tracker.is_on_ground:
            return picture
        plan = plan or TopDownView(len(picture), trail)
        above = cv2.resize(plan(step.tracks, camera), (len(picture),) * 2)
        return np.hstack([picture, above], dtype=np.uint8)

    return paint


def site_painter(cameras: Mapping[str, Camera], area: Any, counter: Counter | None) -> Painter:
    """The views with their boxes, beside a plan with the lines and zones."""
    mosaic = Mosaic(cameras, area)

    def paint(step: TrackedStep) -> Image:
        ids = step.tracks.detection_ids
        views = {k: (step.images[k], found.xyxy, ids[k]) for k, found in step.detections.items()}
        picture = mosaic(step.tracks, views, step.heatmap)
        draw_shapes(picture[:, -len(picture) :], counter, mosaic.plan.to_plan, None)
        return picture

    return paint
