"""Trackers that work on the ground."""

from typing import Annotated

from pydantic import Field

from trackkit.core.defaults import STATURE, TYPICAL_FOV
from trackkit.core.errors import InputError
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.motion.kalman import USUAL_NOISE
from trackkit.parts import (
    BoxFlow,
    Footprints,
    GroundMapping,
    IoU,
    Kalman,
    Lifecycle,
    Mahalanobis,
    OpticalFlow,
    RegionDensity,
    Stage,
)

# For walkers and vehicles alike: the filter must not lag behind a fast newcomer.
ANY_MOVER = USUAL_NOISE["ground"].replace(velocity=(1.0,) * 4, initial_velocity=(20,) * 4)


def rlm(
    *,
    high_score: float = 0.6,
    low_score: float = 0.3,
    birth_score: float = 0.7,
    max_lost_seconds: float = 1.0,
    fov: float = TYPICAL_FOV,
    stature: float = STATURE,
) -> Recipe:
    """RLM-Tracking (Ren, Hu and Xi): ByteTrack on the ground, steered by the crowd's density.

    It takes `create_tracker`'s camera, or else calibrates itself from `fov` and `stature`.
    """
    sure = 0.5 * IoU(min_iou=0.1, weigh_by_score=True) + 0.5 * Footprints(weigh_by_score=True)
    doubtful = 0.5 * IoU(min_iou=0.3) + 0.5 * Footprints()
    return Recipe(
        motion=Kalman("xywh"),
        components=[
            OpticalFlow(),
            Kalman("ground"),
            GroundMapping(fov=fov, stature=stature),
            RegionDensity(high_score=high_score, low_score=low_score),
        ],
        stages=[
            Stage(sure, tracks="confirmed", min_score=high_score, max_cost=0.8),
            Stage(
                doubtful,
                tracks="active",
                min_score="low_threshold",
                below_score=high_score,
                max_cost=0.45,
            ),
            Stage(sure, tracks="tentative", min_score=min(high_score, birth_score), max_cost=0.7),
            BoxFlow(),
        ],
        lifecycle=Lifecycle(birth_score=birth_score, max_lost_seconds=max_lost_seconds),
    )


def points(
    *,
    min_score: float = 0.5,
    position_noise: Annotated[float, Field(gt=0)] = 0.15,
    max_lost_seconds: float = 1.5,
) -> Recipe:
    """Bare ground points of people, from `Detections.from_points`. The noise is in metres."""
    levels = (position_noise,) * 4
    noise = USUAL_NOISE["ground"].replace(measurement=levels, initial_position=levels)
    near = Mahalanobis("ground")
    return Recipe(
        motion=Kalman("ground", noise=noise),
        stages=[
            Stage(near, tracks="active", min_score=min_score, max_cost=9.2),
            Stage(near, min_score=min_score, max_cost=9.2),
        ],
        lifecycle=Lifecycle(
            birth_score=min_score, max_lost_seconds=max_lost_seconds, report_lost_seconds=0.5
        ),
    )


def with_camera(recipe: Recipe, camera: Camera) -> Recipe:
    """The recipe with this calibration, so that its tracks have positions and speeds in metres."""
    if recipe.motion.on_ground:
        raise InputError("This tracker takes ground points; map them with camera.to_ground.")
    parts = [
        part.replace(camera=camera) if isinstance(part, GroundMapping) else part
        for part in recipe.components
    ]
    if not any(isinstance(part, GroundMapping) for part in parts):
        parts += [GroundMapping(camera)]
    if not any(isinstance(part, Kalman) and part.on_ground for part in parts):
        parts += [Kalman("ground", noise=ANY_MOVER)]
    return with_image_size(recipe.replace(components=parts), camera.image_size)


def with_image_size(recipe: Recipe, size: tuple[int, int]) -> Recipe:
    """The recipe, told the image's size wherever it would have had to guess."""
    parts = [
        part.replace(image_size=size)
        if isinstance(part, GroundMapping | RegionDensity) and part.image_size is None
        else part
        for part in recipe.components
    ]
    return recipe.replace(components=parts)
