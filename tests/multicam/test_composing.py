"""A tracker across cameras is composed from parts, as any other is."""

from itertools import islice

import numpy as np
import pytest
from scenes import RING, seen
from support import STORED

import trackkit
from trackkit import InputError, MultiCameraTracker, Recipe, parts
from trackkit.parts import Component, Lifecycle, Stage
from trackkit.simulation.site import strolls

WALK = list(islice(strolls(4, 8.0, 10), 60))


def gap(tracks, detections):
    return np.linalg.norm(tracks.xy[:, None] - detections.xy, axis=-1)


@pytest.mark.parametrize(
    "cost",
    [gap, parts.GroundDistance(), parts.CoordinateConstraint(), gap + parts.Cosine()],
    ids=["function", "distance", "constraint", "cosine"],
)
@pytest.mark.parametrize("lifecycle", [None, Lifecycle()], ids=["usual", "plain"])
def test_any_ground_cost_and_lifecycle_follow_walkers(cost, lifecycle):
    rig = MultiCameraTracker(RING, 10, stages=[Stage(cost, max_cost=1.0)], lifecycle=lifecycle)
    results = [rig.update(seen(xy, embeddings=np.eye(4))) for xy in WALK]
    order = np.linalg.norm(results[0].xy[:, None] - WALK[0], axis=-1).argmin(axis=1)
    assert {tuple(people.ids) for people in results} == {(1, 2, 3, 4)}
    np.testing.assert_allclose(results[-1].xy, WALK[-1][order], atol=0.25)


def test_the_stages_decide_the_match():
    rig = MultiCameraTracker(RING, 10, stages=[Stage(parts.GroundDistance(), max_cost=0.05)])
    ids = [rig.update(seen([2 + 0.3 * k, 4])).detection_ids["camera1"][0] for k in range(3)]
    assert ids == [1, 2, 3]


@pytest.mark.parametrize("metres", [0.1, 0.35, 0.49, 0.51, 0.8])
def test_the_constraint_costs_what_its_density_says(metres):
    constraint = parts.CoordinateConstraint()
    peak, score = constraint([[0, 0]], [[0, 0], [metres, 0]])[0]
    tracker = trackkit.Tracker(parts.Kalman("ground"), [Stage(constraint, max_cost=2.0)])
    tracker.update(trackkit.Detections.from_points([[0, 0]]))
    tracks = tracker.update(trackkit.Detections.from_points([[metres, 0]]))
    assert (tracks.detection_ids[0] == 1) == (np.log(peak / score) <= 2.0)


def test_components_are_added_or_replace_their_kind():
    class MostViews(Component):
        def columns(self):
            return {"views": ()}

        def update(self, tracks, frame):
            rows, detections = tracks.born()
            tracks["views"][rows] = frame.detections["views"][detections]

    rig = MultiCameraTracker(RING, components=[MostViews(), parts.Fusion(method="mean")])
    assert rig.update(seen([4, 4]))["views"].tolist() == [4]
    assert [p.method for p in rig.recipe.components if isinstance(p, parts.Fusion)] == ["mean"]


def test_the_recipe_goes_through_toml_and_only_to_its_own_tracker(tmp_path):
    ours = MultiCameraTracker(RING, 10, fusion="mean", max_speed=4)
    ours.recipe.save(tmp_path / "site.toml")
    theirs = MultiCameraTracker(RING, 10, recipe=tmp_path / "site.toml")
    assert Recipe.load(tmp_path / "site.toml") == ours.recipe == theirs.recipe
    with pytest.raises(InputError, match="for MultiCameraTracker"):
        trackkit.create_tracker(tmp_path / "site.toml")
    with pytest.raises(InputError, match="Projection, Clustering and Fusion"):
        MultiCameraTracker(RING, recipe=trackkit.create_tracker().recipe)


def test_a_cost_of_boxes_is_refused():
    with pytest.raises(InputError, match="IoU needs boxes"):
        MultiCameraTracker(RING, stages=[Stage(parts.GroundDistance() + parts.IoU(), max_cost=1)])


def test_predicting_changes_nothing():
    ours, theirs = (MultiCameraTracker(RING, 10) for _ in range(2))
    for k in range(20):
        a, b = (rig.update(seen([2 + 0.1 * k, 4]), k / 10) for rig in (ours, theirs))
        ahead = ours.predict(k / 10 + 0.5)
        assert a.xy.tolist() == b.xy.tolist()
    assert ahead.xy[0] == pytest.approx([4.4, 4], abs=0.05)


def test_version_1_carries_on_as_the_release_did():
    """The release saved it in the middle of a hand-over, and gave these answers afterwards."""
    rig = MultiCameraTracker.load(STORED / "handover-1.npz")
    for k in range(30):
        people = rig.update(seen([[6, 2 + 0.05 * k], [2, 6]], embeddings=np.eye(8)[[0, 1]] + 0.05))
    assert people.detection_ids["camera1"].tolist() == [1, 2]
    assert people.xy[0] == pytest.approx([6, 3.45], abs=0.02)
