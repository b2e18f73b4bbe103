import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import box

import trackkit
from trackkit.association.solver import optimal
from trackkit.parts import Kalman, Stage


@settings(max_examples=400)
@given(st.integers(0, 2**32), st.integers(1, 25), st.integers(1, 25), st.booleans())
def test_agrees_with_lap(extra, seed, rows, columns, with_ties):
    random = np.random.default_rng(seed)
    costs, limit = random.uniform(-0.5, 1, (rows, columns)), random.uniform(0.05, 1)
    costs[random.random(costs.shape) < random.random()] = 9
    if with_ties:
        costs = costs.round(1)
    theirs = extra("lap").lapjv(costs, extend_cost=True, cost_limit=limit)[1]
    their_rows = np.flatnonzero(theirs >= 0)
    i, j = optimal(costs, limit)
    assert len(set(j)) == len(j)
    expected = (costs[their_rows, theirs[their_rows]] - limit).sum()
    assert (costs[i, j] - limit).sum() == pytest.approx(expected)
    if not with_ties:
        assert (i.tolist(), j.tolist()) == (their_rows.tolist(), theirs[their_rows].tolist())


def test_a_dear_pair_does_not_displace_a_good_one():
    i, j = optimal([[0.1, 0.45], [0.55, 5.0]], max_cost=0.5)
    assert (i.tolist(), j.tolist()) == ([0], [0])


def test_nan_infinity_and_empty_matrices_match_nothing():
    assert len(optimal([[np.nan, np.inf, -np.inf]], 1)[0]) == 0
    assert len(optimal(np.empty((0, 3)), 1)[0]) == len(optimal(np.empty((3, 0)), 1)[0]) == 0


def matched_by(solver):
    stage = Stage(lambda tracks, detections: [[0.1, 0.2], [0.15, 0.9]], max_cost=1)
    tracker = trackkit.Tracker(Kalman(), [stage], solver=solver)
    tracker.update([box(), box(5)])
    return tracker.update([box(), box(5)]).detection_index.tolist()


def test_the_solver_can_be_replaced():
    from scipy.optimize import linear_sum_assignment

    assert matched_by("optimal") == [1, 0]
    assert matched_by("greedy") == [0, 1]
    assert matched_by(lambda costs, max_cost: linear_sum_assignment(costs)) == [1, 0]
    with pytest.raises(trackkit.InputError, match="twice"):
        matched_by(lambda costs, max_cost: ([0, 1], [0, 0]))
