"""Changed copies of a recipe, with its parts picked by kind."""

from trackkit import Recipe
from trackkit.parts import Stage


def changed(recipe: Recipe, kind: type, **settings) -> Recipe:
    parts = [p.replace(**settings) if isinstance(p, kind) else p for p in recipe.components]
    return recipe.replace(components=parts)


def without(recipe: Recipe, kind: type) -> Recipe:
    """Without the components and interludes of this kind."""
    lists = {"components": recipe.components, "stages": recipe.stages}
    kept = {name: [p for p in parts if not isinstance(p, kind)] for name, parts in lists.items()}
    assert any(len(kept[name]) < len(parts) for name, parts in lists.items()), kind
    return recipe.replace(**kept)


def stage_for(recipe: Recipe, tracks: str) -> Stage:
    """The first stage for these tracks, such as "confirmed"."""
    return next(s for s in recipe.stages if isinstance(s, Stage) and s.tracks == tracks)


def with_stage(recipe: Recipe, stage: Stage, **settings) -> Recipe:
    stages = [s.replace(**settings) if s is stage else s for s in recipe.stages]
    return recipe.replace(stages=stages)
