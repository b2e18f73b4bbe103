"""Ready-made trackers, by name."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from trackkit.association.matcher import Solver
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike
from trackkit.core.part import called, plain_errors
from trackkit.engine.recipe import Recipe
from trackkit.engine.tracker import Tracker
from trackkit.geometry.camera import Camera
from trackkit.motion.optical_flow import OpticalFlow
from trackkit.recipes.default import adaptive, particles
from trackkit.recipes.ground import points, rlm, with_camera
from trackkit.recipes.published import botsort, bytetrack, deepsort, ocsort, sort, tracklets

RECIPES: dict[str, Callable[..., Recipe]] = {
    recipe.__name__: recipe
    for recipe in (adaptive, sort, deepsort, bytetrack, ocsort, botsort, rlm)
}
SPECIAL_RECIPES: dict[str, Callable[..., Recipe]] = {
    recipe.__name__: recipe for recipe in (particles, points, tracklets)
}
DEFAULT_RECIPE = "adaptive"
_COMMON_OPTIONS = ("fps", "camera", "class_groups", "optical_flow", "solver")


def create_tracker(
    name: PathLike | Recipe | None = None,
    *,
    fps: float = DEFAULT_FPS,
    camera: Camera | None = None,
    class_groups: Sequence[Sequence[int]] | None = None,
    optical_flow: bool | None = None,
    solver: Solver | None = None,
    **options: Any,
) -> Tracker:
    """Build a tracker from a recipe's name, a TOML file or a `Recipe`.

    Args:
        name: by default, the best tracker we have.
        fps: frames a second; the time step when `update` gets no timestamp.
        camera: gives the tracks positions and speeds in metres.
        class_groups: lists of classes that may continue one another, such as car and truck.
        optical_flow: add or remove camera-motion compensation from images.
        solver: "optimal", "greedy" or a function.
        options: the named recipe's own, such as `min_iou`.

    >>> create_tracker("bytetrack", fps=25, max_lost_seconds=2).fps
    25.0
    """
    recipe = _find_recipe(DEFAULT_RECIPE if name is None else name, options)
    changes = {"class_groups": class_groups, "solver": solver}
    recipe = recipe.replace(**{key: value for key, value in changes.items() if value is not None})
    if optical_flow is not None:
        with plain_errors("optical_flow"):
            optical_flow = TypeAdapter(bool).validate_python(optical_flow)
    others = [part for part in recipe.components if not isinstance(part, OpticalFlow)]
    if optical_flow is False:
        recipe = recipe.replace(components=others)
    elif optical_flow and len(others) == len(recipe.components):
        recipe = recipe.replace(components=[OpticalFlow(), *others])
    recipe = recipe if camera is None else with_camera(recipe, camera)
    try:
        return Tracker.from_recipe(recipe, fps)
    except InputError as error:
        is_file = isinstance(name, str | os.PathLike) and Path(name).is_file()
        raise InputError(f"{name}: {error}" if is_file else str(error)) from None


def _find_recipe(name: PathLike | Recipe, options: dict[str, Any]) -> Recipe:
    declare = (RECIPES | SPECIAL_RECIPES).get(name.lower()) if isinstance(name, str) else None
    if declare:
        return called(declare, options, *_COMMON_OPTIONS)
    if not (isinstance(name, Recipe | os.PathLike) or Path(name).suffix):
        raise unknown_name("tracker", name, RECIPES | SPECIAL_RECIPES)
    for option in sorted(options):
        raise unknown_name("option", option, _COMMON_OPTIONS)
    return name if isinstance(name, Recipe) else Recipe.load(name)
