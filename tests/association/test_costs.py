"""Costs against dense NumPy formulas, which also shows that no reach drops a pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import box, random_boxes

from trackkit import Detections, InputError, Tracker
from trackkit.parts import (
    Appearance,
    CentreDistance,
    Cosine,
    Doubt,
    Function,
    GroundDistance,
    Heading,
    IoU,
    Kalman,
    Lifecycle,
    Likelihood,
    Mahalanobis,
    Minimum,
    ScoreDifference,
    SizeChange,
    Stage,
)


def matrix_of(cost, limit, frames, motion=None, components=()):
    """The last frame's costs as the solver sees them. Until then, row k matches row k."""
    seen = []

    def record(matrix, max_cost):
        seen.append(matrix)
        return np.arange(min(matrix.shape)), np.arange(min(matrix.shape))

    stages, lifecycle = [Stage(cost, max_cost=limit)], Lifecycle(birth_score=0)
    tracker = Tracker(motion or Kalman(), stages, lifecycle, components, solver=record)
    for frame in frames:
        tracker.update(frame)
    return seen[-1]


def overlaps(a, b, buffer=0.0):
    def grown(rows):
        sizes = rows[:, 2:4] - rows[:, :2]
        return np.hstack([rows[:, :2] - buffer * sizes, rows[:, 2:4] + buffer * sizes])

    a, b = grown(a)[:, None], grown(b)[None]
    inner = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    outer = np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])
    union = sum((r[..., 2:] - r[..., :2]).prod(-1) for r in (a, b)) - inner.prod(-1)
    return inner.prod(-1) / union, inner[..., 1] / outer[..., 1], 1 - union / outer.prod(-1)


def iou(a, b):
    return overlaps(a, b)[0]


def offsets(a, b):
    return (b[None, :, :2] + b[None, :, 2:4] - a[:, None, :2] - a[:, None, 2:4]) / 2


def distance(a, b):
    return np.linalg.norm(offsets(a, b), axis=-1)


def relative_distance(a, b):
    return np.linalg.norm(offsets(a, b) / (a[:, None, 2:4] - a[:, None, :2]), axis=-1)


def score_gap(a, b):
    return np.abs(a[:, None, 4] - b[:, 4])


def growth(a, b):
    return np.abs(
        np.log((b[None, :, 2:4] - b[None, :, :2]) / (a[:, None, 2:4] - a[:, None, :2]))
    ).sum(-1)


def reward(tracks, detections):
    return -np.outer(tracks.scores, detections.scores)


CASES = {
    "iou": (IoU(), lambda a, b: 1 - iou(a, b)),
    "min_iou": (IoU(min_iou=0.2), lambda a, b: np.where(iou(a, b) < 0.2, np.inf, 1 - iou(a, b))),
    "buffered": (IoU(buffer=0.4), lambda a, b: 1 - overlaps(a, b, 0.4)[0]),
    "score": (IoU(weigh_by_score=True), lambda a, b: 1 - iou(a, b) * b[:, 4]),
    "height": (IoU(weigh_by_height=True), lambda a, b: 1 - iou(a, b) * overlaps(a, b)[1]),
    "generalized": (
        IoU(generalized=True, buffer=0.2),
        lambda a, b: 1 - overlaps(a, b, 0.2)[0] + overlaps(a, b, 0.2)[2],
    ),
    "pixels": (0.01 * CentreDistance(), lambda a, b: distance(a, b) / 100),
    "relative": (CentreDistance(relative=True), relative_distance),
    "sum": (IoU() + 2 * ScoreDifference(), lambda a, b: 1 - iou(a, b) + 2 * score_gap(a, b)),
    "negative function": (IoU() + reward, lambda a, b: 1 - iou(a, b) - np.outer(a[:, 4], b[:, 4])),
    "minimum": (
        Minimum([IoU(), 0.01 * CentreDistance()]),
        lambda a, b: np.minimum(1 - iou(a, b), distance(a, b) / 100),
    ),
    "nested weights": (
        0.5 * (2 * Doubt() + 3 * (0.1 * SizeChange() + Minimum([Doubt(), 2 * ScoreDifference()]))),
        lambda a, b: (
            1 - b[:, 4] + 0.15 * growth(a, b) + 1.5 * np.minimum(1 - b[:, 4], 2 * score_gap(a, b))
        ),
    ),
    "gate": (
        ScoreDifference().gated(CentreDistance(), max_cost=80),
        lambda a, b: np.where(distance(a, b) > 80, np.inf, score_gap(a, b)),
    ),
}


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_costs_equal_their_formulas(case, seed):
    random = np.random.default_rng(seed)
    cost, formula = CASES[case]
    a, b = (random_boxes(random, random.integers(1, 60), 600) for _ in range(2))
    limit, expected = random.uniform(0.1, 2.1), formula(a, b)
    expected[expected > limit] = np.inf
    np.testing.assert_allclose(matrix_of(cost, limit, [a, b]), expected, atol=1e-9)


@pytest.mark.parametrize("on", ["box", "centre", "ground"])
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_the_reach_of_mahalanobis_drops_no_pair(on, seed):
    random, frames = np.random.default_rng(seed), []
    for _ in range(2):
        rows, roots = random_boxes(random, 50), random.normal(0, 0.5, (50, 2, 2))
        ground = {"xy": rows[:, :2] / 10, "xy_covariance": roots @ roots.transpose(0, 2, 1)}
        frames.append(Detections(rows[:, :4], rows[:, 4], **ground))
    motion = Kalman("ground" if on == "ground" else "xywh")
    everything = matrix_of(Mahalanobis(on), 1e7, frames, motion)
    near = matrix_of(Mahalanobis(on), 60, frames, motion)
    np.testing.assert_allclose(near, np.where(everything > 60, np.inf, everything), atol=1e-6)


def test_likelihood_is_students_t_but_for_a_constant():
    from scipy.stats import t

    frames = [[box()], [box(), box(6, -9), box(width=50), box(90)]]
    still, moved, stretched, far = matrix_of(Likelihood(tail=5), 99, frames)[0]
    spread = (1 / 10**2 + 1 / 16**2 + 2 / 20**2) ** 0.5 * np.array([40, 100])  # BoT-SORT's noise
    assert moved - still == pytest.approx(2 * t.logpdf(0, 5) - t.logpdf([6, 9] / spread, 5).sum())
    assert stretched - still == pytest.approx(t.logpdf(0, 5) - t.logpdf(10 / spread[0], 5))
    assert far == np.inf


def test_ground_distance():
    frames = [Detections.from_points([[0, 0]]), Detections.from_points([[3, 4], [6, 0]])]
    found = matrix_of(GroundDistance(), 5, frames, Kalman("ground"))
    assert found.tolist() == [[pytest.approx(5), np.inf]]


def test_heading_prefers_straight_on():
    walk = [[box(10 * k)] for k in range(5)]
    turns = [box(60), box(20, 50), box(-30)]  # as seen from three frames ago, at x = 20
    assert matrix_of(Heading(), 1, [*walk, turns])[0] == pytest.approx([-0.5, 0, 0.5])


def looks(*embeddings):
    return Detections([box()[:4]] * len(embeddings), [1] * len(embeddings), embeddings=embeddings)


def test_cosine_takes_the_nearest_of_a_gallery_that_forgets():
    frames = [looks([1, 0, 0]), looks([0, 2, 0]), looks([0, 0, 3]), looks(*np.eye(3), [0, -1, -1])]
    found = matrix_of(Cosine(), 2, frames, components=[Appearance(gallery=2, momentum=0)])
    assert found[0] == pytest.approx([1, 0, 0, 1 + 0.5**0.5])


def test_cosine_blends_with_momentum():
    found = matrix_of(Cosine(), 2, [looks([1, 0]), looks([0, 1]), looks([0.9, 0.1])])
    assert found[0] == pytest.approx([0], abs=1e-9)


def test_a_missing_embedding_leaves_the_pair_to_the_other_terms():
    frames = [looks([1, 0]), looks([0, 1], [0, 0], [np.nan, 1])]
    assert matrix_of(IoU() + Cosine(), 2, frames)[0] == pytest.approx([1, 0, 0])
    assert matrix_of(Cosine(), 2, frames)[0] == pytest.approx([1, np.inf, np.inf])


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"returned the shape \(1,\)"):
        matrix_of(Function(lambda t, d: [0]), 1, [[box()], [box()]])
    with pytest.raises(InputError, match=r"a part such as IoU\(\)"):
        Stage(IoU, max_cost=1)
    with pytest.raises(InputError, match=r'needs Kalman\("ground"\)'):
        Tracker(Kalman(), [Stage(Mahalanobis("ground"), max_cost=1)])
