"""Our own tracker."""

from trackkit.engine.recipe import Recipe
from trackkit.parts import (
    AdaptiveKalman,
    BoxFlow,
    CentreDistance,
    Coasting,
    Doubt,
    Evidence,
    IoU,
    Lifecycle,
    Likelihood,
    NoDuplicates,
    ScoreDifference,
    ScoreScale,
    SizeChange,
    Stage,
    TrackColumn,
    Turnover,
)


def adaptive(*, max_lost_seconds: float = 3.0) -> Recipe:
    """One configuration for every detector, frame rate and scene: it learns them as it goes."""
    cost = (
        Likelihood()
        + 2.4 * IoU()
        + 6.0 * Doubt()
        + 1.2 * ScoreDifference()
        + TrackColumn("handicap")
        + 0.089 * TrackColumn("sharpness")
    )
    # What no motion model expects: a jerk after a calm, a start from rest, a fast newcomer.
    jerk = IoU() + 0.2 * Doubt()
    start = IoU(box="last_seen") + 0.2 * Doubt()
    leap = CentreDistance(relative=True) + 4 * SizeChange()
    return Recipe(
        motion=AdaptiveKalman(),
        components=[ScoreScale(), Turnover(), Coasting()],
        stages=[
            Stage(cost, min_score=0.1, max_cost=12.7),
            Stage(jerk, tracks="recent", max_cost=0.5),
            Stage(start, tracks="active", min_score=0.8, max_cost=0.6),
            Stage(leap, tracks="new", min_score=0.8, max_cost=4),
            BoxFlow(),
            NoDuplicates(),
        ],
        lifecycle=Lifecycle(
            birth_score=0.29,
            confirm_hits=1,
            sort_births=True,
            evidence=Evidence(),
            max_lost_seconds=max_lost_seconds,
            report_box="midway",
        ),
    )
