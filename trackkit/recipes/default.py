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
    Resemblance,
    ScoreDifference,
    ScoreScale,
    Signatures,
    SizeChange,
    Stage,
    TrackColumn,
    Turnover,
)


def adaptive(*, max_lost_seconds: float = 3.0, signatures: bool = True) -> Recipe:
    """One configuration for every detector, frame rate and scene: it learns them as it goes.

    It uses embeddings if it gets any, or else, with `signatures`, the colours in the image.
    """
    cost = (
        Likelihood()
        + 2.4 * IoU()
        + 6.0 * Doubt()
        + 1.2 * ScoreDifference()
        + TrackColumn("handicap")
        + 0.089 * TrackColumn("sharpness")
        + 0.67 * Resemblance()
    )
    # What no motion model expects: a jerk after a calm, a start from rest, a fast newcomer.
    unlike, distance = Resemblance(reward=0), CentreDistance(relative=True)
    jerk = IoU() + 0.2 * Doubt() + 0.1 * unlike
    start = IoU(box="last_seen") + 0.2 * Doubt() + 0.1 * unlike
    leap = distance + 4 * SizeChange() + unlike
    alike = Resemblance(required=True).gated(distance, max_cost=12)
    comeback = (0.3 * distance + 2.3 * SizeChange() + Resemblance()).gated(alike, max_cost=-0.5)
    return Recipe(
        motion=AdaptiveKalman(),
        components=[ScoreScale(), *([Signatures()] if signatures else []), Turnover(), Coasting()],
        stages=[
            Stage(cost, min_score=0.1, max_cost=12.7),
            Stage(jerk, tracks="recent", max_cost=0.5),
            Stage(start, tracks="active", min_score=0.8, max_cost=0.6),
            Stage(comeback, tracks="lost", min_score=0.5, max_cost=1.4, needs_embeddings=True),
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
