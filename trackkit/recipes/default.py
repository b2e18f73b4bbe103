"""Our own tracker."""

from trackkit.adaptation.probabilities import ScoreKind
from trackkit.engine.recipe import Recipe
from trackkit.parts import (
    OKS,
    AdaptiveKalman,
    BoxFlow,
    CentreDistance,
    ClassVotes,
    Departures,
    Doubt,
    KeypointComparison,
    LearntCost,
    LearntStatus,
    Lifecycle,
    MaskComparison,
    MaskIoU,
    NoDuplicates,
    PairNetwork,
    PointLikelihood,
    PointMotion,
    Resemblance,
    Signatures,
    SizeChange,
    Stage,
    Statistics,
)


def adaptive(
    *,
    max_lost_seconds: float = 3.0,
    signatures: bool = True,
    strict_classes: bool = False,
    scores: ScoreKind = "auto",
) -> Recipe:
    """One configuration for every detector, frame rate and scene: two small networks decide.

    It uses embeddings if it gets any, or else, with `signatures`, the colours in the image.
    """
    # An object that comes back after a long absence, beyond the network's reach.
    distance = CentreDistance(relative=True)
    alike = Resemblance(required=True).gated(distance, max_cost=12)
    comeback = (0.3 * distance + 2.3 * SizeChange() + Resemblance()).gated(alike, max_cost=-0.5)
    return Recipe(
        motion=AdaptiveKalman(),
        components=[
            Statistics(scores=scores, same_object_iou=1.0)
            if strict_classes
            else Statistics(scores=scores),
            ClassVotes(),
            PairNetwork(),
            LearntStatus(merged_seconds=1.0),
            Departures(),
            MaskComparison(centred=True),
            KeypointComparison(centred=True),
            *([Signatures()] if signatures else []),
        ],
        stages=[
            Stage(
                LearntCost()
                + 1.5 * Doubt()
                + 0.5 * Resemblance()
                + 3 * MaskIoU(neutral=0)
                + 4 * OKS(neutral=0),
                max_cost=0.0,
                across_classes=not strict_classes,
            ),
            Stage(comeback, tracks="lost", min_score=0.5, max_cost=1.4, needs_embeddings=True),
            BoxFlow(roll=True, rematch_shift=0.1),
            NoDuplicates(discount=0.0),
        ],
        lifecycle=Lifecycle(
            birth_score=0.33,
            confirm_hits=1,
            propose_only=True,
            keep_tentative=True,
            sort_births=True,
            max_lost_seconds=max_lost_seconds,
            min_lost_frames=1,
        ),
        for_points=particles(),
    )


def particles(*, max_lost_frames: int = 10) -> Recipe:
    """For bare points in any unit. `adaptive` becomes this when it is given some."""
    return Recipe(
        motion=PointMotion(),
        stages=[Stage(PointLikelihood(), max_cost=0.0)],
        lifecycle=Lifecycle(
            birth_score=-1e9, confirm_hits=1, sort_births=True, max_lost_frames=max_lost_frames
        ),
    )
