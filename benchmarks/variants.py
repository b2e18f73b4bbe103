"""Changed copies of a recipe, with a stage picked by its tracks."""

from trackkit import Recipe
from trackkit.parts import Stage


def stage_for(recipe: Recipe, tracks: str) -> Stage:
    """The first stage for these tracks, such as "confirmed"."""
    return next(s for s in recipe.stages if isinstance(s, Stage) and s.tracks == tracks)


def with_stage(recipe: Recipe, stage: Stage, **settings) -> Recipe:
    stages = [s.replace(**settings) if s is stage else s for s in recipe.stages]
    return recipe.replace(stages=stages)
