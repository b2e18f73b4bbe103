"""The pictures of a run's annotated video."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from trackkit.core.arrays import Image
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.counting import Counter
from trackkit.drawing import Annotator, TopDownView
from trackkit.drawing.mosaic import Mosaic
from trackkit.drawing.plan import PlanPicture
from trackkit.drawing.shapes import draw_shapes
from trackkit.geometry.camera import Camera
from trackkit.io.images import read_image

TRAIL_SECONDS, PLAN_SIZE = 2, 720
MARK_SHARE = 0.008  # of a view's width: half the side of the mark at a ground position
Painter = Callable[[Any], Image]  # of a `TrackedStep`


@dataclass(frozen=True)
class Style:
    counter: Counter | None
    plan: PlanPicture | None
    units: str


def read_plan(path: PathLike | None, area: str | Sequence[float] | None) -> PlanPicture | None:
    if path is None and area is None:
        return None
    try:
        numbers = area.split(",") if isinstance(area, str) else area or ()
        x_min, y_min, x_max, y_max = map(float, numbers)
    except ValueError:
        x_min = y_min = x_max = y_max = 0
    if path is None or not (0 < x_max - x_min < np.inf and 0 < y_max - y_min < np.inf):
        raise InputError(
            "--plan FILE and --plan-area go together. The area is what the picture shows, "
            "in metres: x_min,y_min,x_max,y_max."
        )
    return PlanPicture(read_image(path), (x_min, y_min, x_max, y_max))


def camera_painter(
    camera_in_use: Callable[[], Camera | None],
    has_plan: bool,
    fps: float,
    class_names: Sequence[str],
    style: Style,
) -> Painter:
    """Tracks, lines and zones on the frame, beside a plan if there is a ground."""
    trail, plan = round(TRAIL_SECONDS * fps), None
    annotate = Annotator(trail, class_names)

    def paint(step: Any) -> Image:
        nonlocal plan
        (image,), camera = step.images.values(), camera_in_use()
        picture = annotate(image, step.tracks)
        draw_shapes(picture, style.counter, camera.to_image if camera else None)
        if not has_plan:
            return picture
        plan = plan or TopDownView(len(picture), trail, style.plan, style.units)
        above = cv2.resize(plan(step.tracks, camera), (len(picture),) * 2)
        return np.hstack([picture, above], dtype=np.uint8)

    return paint


def site_painter(cameras: Mapping[str, Camera], area: Any, style: Style) -> Painter:
    """The views with their boxes, beside a plan with the lines and zones."""
    mosaic = Mosaic(cameras, area, picture=style.plan, units=style.units)

    def paint(step: Any) -> Image:
        ids = step.tracks.detection_ids
        views = {k: (step.images[k], found.xyxy, ids[k]) for k, found in step.detections.items()}
        picture = mosaic(step.tracks, views, step.heatmap)
        draw_shapes(picture[:, -len(picture) :], style.counter, mosaic.plan.to_plan, None)
        return picture

    return paint


def ground_painter(cameras: Mapping[str, Camera], area: Any, style: Style) -> Painter:
    """For positions without boxes: a mark in each calibrated view, and a plan."""
    plan = TopDownView(PLAN_SIZE, picture=style.plan, units=style.units)
    plan.lay_floor({}, area)
    mosaic = Mosaic(cameras, area, picture=style.plan, units=style.units) if cameras else None

    def marks(name: str, people: Any) -> tuple[Any, Any]:
        pixels, half = cameras[name].to_image(people.xy), MARK_SHARE * cameras[name].image_size[0]
        is_seen = np.isfinite(pixels).all(axis=1)
        return np.hstack([pixels - half, pixels + half])[is_seen], people.ids[is_seen]

    def paint(step: Any) -> Image:
        if mosaic:
            views = {k: (image, *marks(k, step.tracks)) for k, image in step.images.items()}
            picture = mosaic(step.tracks, views)
        else:
            frames = [image for image in step.images.values() if image is not None]
            sizes = ((round(f.shape[1] * PLAN_SIZE / len(f)), PLAN_SIZE) for f in frames)
            picture = np.hstack(
                [*map(cv2.resize, frames, sizes), plan(step.tracks)], dtype=np.uint8
            )
        to_plan = (mosaic.plan if mosaic else plan).to_plan
        draw_shapes(picture[:, -len(picture) :], style.counter, to_plan, None)
        return picture

    return paint
