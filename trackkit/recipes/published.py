"""Published trackers, with their papers' settings."""

from typing import Annotated

from pydantic import Field

from trackkit.engine.recipe import Recipe
from trackkit.parts import (
    Appearance,
    Cosine,
    Heading,
    IoU,
    Kalman,
    Lifecycle,
    Mahalanobis,
    Minimum,
    OpticalFlow,
    Signatures,
    Stage,
)

Overlap = Annotated[float, Field(gt=0, le=1)]


def sort(*, min_score: float = 0.3, min_iou: Overlap = 0.3, max_lost_frames: int = 1) -> Recipe:
    """SORT (Bewley et al., 2016): a Kalman filter and one round of IoU."""
    return Recipe(
        motion=Kalman("xysr", hold_lost_size=False),
        stages=[Stage(IoU(min_iou=min_iou), min_score=min_score, max_cost=1)],
        lifecycle=Lifecycle(
            birth_score=min_score,
            confirm_hits=4,
            reconfirm_hits=3,
            keep_tentative=True,
            max_lost_frames=max_lost_frames,
        ),
    )


def deepsort(
    *,
    min_score: float = 0.3,
    min_iou: Overlap = 0.3,
    max_cosine_distance: float = 0.2,
    max_lost_seconds: float = 1.0,
) -> Recipe:
    """DeepSORT (Wojke et al., 2017): appearance within a motion gate, then IoU for the rest."""
    appearance = Cosine().gated(Mahalanobis(), max_cost=9.4877)
    return Recipe(
        motion=Kalman("xyah", hold_lost_size=False),
        components=[Appearance(gallery=100, momentum=0)],
        stages=[
            Stage(
                appearance,
                tracks="confirmed",
                min_score=min_score,
                max_cost=max_cosine_distance,
                cascade=True,
            ),
            Stage(IoU(), tracks="recent", min_score=min_score, max_cost=1 - min_iou),
        ],
        lifecycle=Lifecycle(
            birth_score=min_score, confirm_hits=3, max_lost_seconds=max_lost_seconds
        ),
    )


def bytetrack(
    *,
    high_score: float = 0.6,
    low_score: float = 0.1,
    birth_score: float = 0.7,
    min_iou: Overlap = 0.1,
    max_lost_seconds: float = 1.0,
) -> Recipe:
    """ByteTrack (Zhang et al., 2022): low-scored boxes get a second round with active tracks."""
    sure, doubtful = IoU(min_iou=min_iou, weigh_by_score=True), IoU(min_iou=min_iou)
    return Recipe(
        motion=Kalman("xyah"),
        stages=[
            Stage(sure, tracks="confirmed", min_score=high_score, max_cost=max(0.9, 1 - min_iou)),
            Stage(
                doubtful, tracks="active", min_score=low_score, below_score=high_score, max_cost=0.5
            ),
            Stage(sure, tracks="tentative", min_score=min(high_score, birth_score), max_cost=0.7),
        ],
        lifecycle=Lifecycle(birth_score=birth_score, max_lost_seconds=max_lost_seconds),
    )


def ocsort(
    *,
    min_score: float = 0.6,
    min_iou: Overlap = 0.3,
    heading_weight: float = 0.2,
    max_lost_seconds: float = 1.0,
) -> Recipe:
    """OC-SORT (Cao et al., 2023): trusts the detections over the filter, above all after a gap."""
    overlap = IoU(min_iou=min_iou)
    cost = overlap + heading_weight * Heading(weigh_by_score=True) if heading_weight else overlap
    return Recipe(
        motion=Kalman("xysr", hold_lost_size=False, replay=True),
        stages=[
            Stage(cost, min_score=min_score, max_cost=1),
            Stage(IoU(min_iou=min_iou, box="last_seen"), min_score=min_score, max_cost=1),
        ],
        lifecycle=Lifecycle(
            birth_score=min_score,
            confirm_hits=4,
            reconfirm_hits=3,
            keep_tentative=True,
            max_lost_seconds=max_lost_seconds,
            report_box="detection",
        ),
    )


def botsort(
    *,
    high_score: float = 0.6,
    low_score: float = 0.1,
    birth_score: float = 0.7,
    min_iou: Overlap = 0.2,
    max_lost_seconds: float = 1.0,
) -> Recipe:
    """BoT-SORT (Aharon et al., 2022): ByteTrack plus camera motion and, if given, embeddings."""
    alike = 0.5 * Cosine().gated(Cosine(), max_cost=0.5).gated(IoU(), max_cost=0.5)
    sure = Minimum([IoU(min_iou=min_iou, weigh_by_score=True), alike])
    doubtful = IoU(min_iou=min_iou)
    return Recipe(
        motion=Kalman("xywh"),
        components=[OpticalFlow()],
        stages=[
            Stage(sure, tracks="confirmed", min_score=high_score, max_cost=max(0.8, 1 - min_iou)),
            Stage(
                doubtful, tracks="active", min_score=low_score, below_score=high_score, max_cost=0.5
            ),
            Stage(sure, tracks="tentative", min_score=min(high_score, birth_score), max_cost=0.7),
        ],
        lifecycle=Lifecycle(birth_score=birth_score, max_lost_seconds=max_lost_seconds),
    )


def tracklets(*, min_score: float = 0.5, min_iou: Overlap = 0.3) -> Recipe:
    """The first step of Dorai et al. (2017): overlap and HSV similarity, up to 4 missing nodes."""
    return Recipe(
        motion=Kalman("xywh"),
        components=[Signatures()],
        stages=[Stage(IoU(min_iou=min_iou) + Cosine(), min_score=min_score, max_cost=1.0)],
        lifecycle=Lifecycle(birth_score=min_score, confirm_hits=1, max_lost_frames=4),
    )
