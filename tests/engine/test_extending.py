"""Parts that users write."""

import runpy

import numpy as np
import pytest
from scenes import box, ids_over
from support import ROOT

import trackkit
from trackkit import Detections, InputError, Tracker
from trackkit.parts import (
    Component,
    Cosine,
    IoU,
    Kalman,
    Lifecycle,
    Mahalanobis,
    MotionModel,
    Stage,
    TrackStatus,
)

OVERLAP = [Stage(IoU(), max_cost=0.8)]


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("composed_tracker", "IDs after 20 frames: [1, 2]"),
        ("custom_cost", "are [2, 1]\nBy distance and height, the adult and the child are [1, 2]"),
        ("cross_camera_cost", "red loses its ID\nBy distance and team, red keeps its ID"),
        ("filterpy_motion", "IDs: [1], falling at 800 px/s^2"),
    ],
)
def test_examples(example, expected, capsys, extra):
    extra("filterpy")
    runpy.run_path(ROOT / "examples" / f"{example}.py")
    assert expected in capsys.readouterr().out


class BestScore(Component):
    def columns(self):
        return {"_scratch": (2, 2), "best": ()}

    def update(self, tracks, frame):
        tracks["best"] = np.maximum(tracks["best"], tracks.scores)


def test_a_components_columns_follow_their_tracks_into_results_and_checkpoints(tmp_path):
    def build():
        return Tracker(Kalman(), OVERLAP, Lifecycle(max_lost_frames=0), [BestScore()])

    tracker, later = build(), build()
    tracker.update([box(0, score=0.6), box(200, score=0.8)])
    tracker.update([box(200, score=0.7)])
    tracker.save(tmp_path / "state")
    later.load_state(tmp_path / "state")
    tracks = later.update([box(200, score=0.5)])
    assert (tracks.ids.tolist(), tracks["best"].tolist()) == ([2], [0.8])
    with pytest.raises(InputError, match=r"BestScore is your own code.*load_state"):
        Tracker.load(tmp_path / "state")
    with pytest.raises(InputError, match="your own code"):
        tracker.recipe.save(tmp_path / "recipe.toml")
    assert not (tmp_path / "recipe.toml").exists()


def test_thresholds_can_differ_by_detection():
    class EasierOnTheLeft(Component):
        def detection_columns(self):
            return {"floor": ()}

        def observe(self, tracks, frame):
            frame.detections["floor"] = np.where(frame.detections.xyxy[:, 0] < 100, 0.2, 0.8)

    stages = [Stage(IoU(), min_score="floor", max_cost=0.8)]
    tracker = Tracker(Kalman(), stages, Lifecycle(birth_score="floor"), [EasierOnTheLeft()])
    frames = [[box(0, score=0.3), box(200, score=0.9), box(400, score=0.5)]]
    frames.append([box(0, score=0.3), box(200, score=0.5)])
    assert ids_over(tracker, frames) == [[1, 2], [1]]
    with pytest.raises(InputError, match="Unknown detection column 'floor'"):
        Tracker(Kalman(), stages)


def test_a_lifecycle_can_be_extended():
    class EndsAtTheDoor(Lifecycle):
        def advance(self, tracks, frame):
            super().advance(tracks, frame)
            tracks["status"][tracks.xyxy[:, 0] > 15] = TrackStatus.ENDED

    tracker = Tracker(Kalman(), OVERLAP, EndsAtTheDoor())
    ended = [tracker.update([box(x)]).ended_ids.tolist() for x in (0, 10, 20, 30)]
    assert ended == [[], [], [], [1]]


def test_a_motion_model_without_warp_refuses_one():
    tracker = Tracker(MotionModel(), OVERLAP)
    assert ids_over(tracker, [[box()], [box(5)]]) == [[1], [1]]
    with pytest.raises(InputError, match="needs a `warp` method"):
        tracker.update([box()], warp=np.eye(2, 3))


def test_a_failing_cost_loses_only_its_frame():
    def fragile(tracks, detections):
        raise KeyError

    stages = [*OVERLAP, Stage(fragile, max_cost=1)]
    tracker = Tracker(Kalman(), stages)
    tracker.update([box(), box(200)])
    with pytest.raises(KeyError):
        tracker.update([box(900), box(800), box()])
    assert tracker.update([box(200)]).detection_ids.tolist() == [2]


def test_bare_ground_points():
    tracker = Tracker(Kalman("ground"), [Stage(Mahalanobis("ground"), max_cost=9.2)], fps=2)
    for step in range(10):
        tracks = tracker.update(Detections.from_points([[5 - 0.6 * step, 1], [0.6 * step, 0]]))
    assert tracks.ids.tolist() == [1, 2]
    np.testing.assert_allclose(tracks.xy, [[-0.4, 1], [5.4, 0]], atol=0.01)


def test_parts_are_frozen_and_copies_take_new_settings():
    original = Lifecycle(birth_score=0.5)
    assert ids_over(Tracker(Kalman(), OVERLAP, original), [[box(score=0.6)]]) == [[1]]
    stricter = original.model_copy(update={"birth_score": 0.8})
    assert ids_over(Tracker(Kalman(), OVERLAP, stricter), [[box(score=0.6)]]) == [[]]
    with pytest.raises(ValueError, match="frozen"):
        original.birth_score = 0.1
    with pytest.raises(InputError, match="Did you mean 'max_cost'"):
        Stage(IoU(), maxcost=1)


def test_a_component_can_supply_embeddings_in_any_layout():
    class Embedder(Component):
        def observe(self, tracks, frame):
            angles = frame.detections.scores
            frame.detections.embeddings = np.float32([np.cos(angles), np.sin(angles), angles]).T

    tracker = Tracker(Kalman(), [Stage(Cosine(), max_cost=0.01)], components=[Embedder()])
    tracker.update([box(score=1), box(score=3)])
    assert tracker.update([box(score=3), box(score=1)]).detection_ids.tolist() == [2, 1]


def test_a_recipes_parts_are_picked_by_kind():
    parts, whole = trackkit.parts, trackkit.create_tracker().recipe
    assert len(whole.without(parts.BoxFlow).stages) == len(whole.stages) - 1
    assert whole.changed(parts.Lifecycle, birth_score=0.7).lifecycle.birth_score == 0.7
    changed = whole.changed(parts.LearntStatus, confirm_odds=1)
    assert changed != whole == changed.changed(parts.LearntStatus, confirm_odds=0)
    for kind, cause in (parts.Coasting, "no such part"), (parts.Statistics, "needs"):
        with pytest.raises(trackkit.InputError, match=cause):
            whole.without(kind)
