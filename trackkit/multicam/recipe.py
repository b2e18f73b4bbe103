"""The default recipe across cameras."""

from collections.abc import Sequence
from math import sqrt
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.association.stage import Stage
from trackkit.association.terms import Doubt, GroundLikelihood, TrackColumn
from trackkit.engine.lifecycle import Lifecycle
from trackkit.engine.recipe import Recipe
from trackkit.motion.kalman import Kalman, Noise
from trackkit.multicam.alignment import Alignment
from trackkit.multicam.appearance import ViewAppearance, ViewResemblance
from trackkit.multicam.clustering import Clustering
from trackkit.multicam.existence import Existence
from trackkit.multicam.fusion import Fusion, Method
from trackkit.multicam.handover import Handover
from trackkit.multicam.projection import Projection
from trackkit.multicam.scores import ViewScores
from trackkit.multicam.visibility import Visibility

WALKING_SPEED = 2.5  # metres a second, at the most


def across_cameras(
    *,
    appearance: bool = True,
    matching: Literal["covariance", "constraint"] = "covariance",
    fusion: Method = "covariance",
    class_groups: Sequence[Sequence[int]] = (),
    min_score: float = 0.1,
    max_lost_seconds: NonNegativeFloat = 2.0,
    handover_seconds: NonNegativeFloat = 30.0,
    max_speed: PositiveFloat = WALKING_SPEED,
) -> Recipe:
    """See `MultiCameraTracker` for what each setting means."""
    agility = max_speed / WALKING_SPEED
    noise = Noise(
        measurement=(1e-4,) * 4,  # each fused detection brings its own covariance
        position=(0.1,) * 4,
        velocity=(sqrt(0.15) * agility,) * 4,
        initial_position=(0,) * 4,
        initial_velocity=(sqrt(0.8) * agility,) * 4,
        per_second=True,
    )
    cost = GroundLikelihood() + 3.3 * Doubt() + 2.3 * TrackColumn("is_doubtful")
    return Recipe(
        motion=Kalman("ground", noise=noise),
        components=[
            ViewScores(),
            Projection(min_score=min_score),
            Alignment(),
            *[ViewAppearance(min_score=min_score)] * appearance,
            Clustering(by_constraint=matching == "constraint"),
            Fusion(method=fusion),
            Visibility(),
            Existence(confirm_odds=5.0),
            Handover(max_seconds=handover_seconds, max_speed=max_speed),
        ],
        stages=[Stage(cost + 1.2 * ViewResemblance() if appearance else cost, max_cost=4.65)],
        lifecycle=Lifecycle(
            birth_score="birth_threshold",
            confirm_score="confirm_threshold",
            confirm_hits=1,
            confirm_at_start=False,
            keep_tentative=True,
            max_lost_seconds=max_lost_seconds,
        ),
        class_groups=class_groups,
    )
