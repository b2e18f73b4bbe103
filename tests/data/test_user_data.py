"""`Detections(data=...)`, and what every result offers."""

import numpy as np
import pytest
from scenes import RING, box, seen

import trackkit
from trackkit import Detections, InputError, MultiCameraTracker, Paths, Tracker, Trajectories
from trackkit.io import read_paths, read_tracks
from trackkit.parts import CentreDistance, Component, Kalman, Stage


def at(xs, **data):
    return Detections([box(x)[:4] for x in xs], [0.9] * len(xs), data=data)


def test_a_cost_reads_text_from_tracks_and_detections():
    def other_team(tracks, detections):
        return np.where(tracks["team"][:, None] == detections["team"], 0, np.inf)

    tracker = Tracker(Kalman(), [Stage(CentreDistance() + other_team, max_cost=99)])
    tracker.update(at([0, 30], team=["red", "blue"]))
    assert tracker.update(at([0, 30], team=["blue", "red"])).detection_ids.tolist() == [2, 1]


def test_a_component_reads_it_even_in_an_empty_frame():
    class Totals(Component):
        def observe(self, tracks, frame):
            totals.append(frame.detections["depth"].sum())

    totals, tracker = [], Tracker(Kalman(), [Stage(CentreDistance(), max_cost=9)], None, [Totals()])
    tracker.update(at([0, 99], depth=[2, 3])), tracker.update([])
    assert totals == [5, 0]


@pytest.mark.parametrize("seed", range(3))
def test_each_track_has_its_last_detections_values(recipe, seed, tmp_path):
    random, tracker, last = np.random.default_rng(seed), trackkit.create_tracker(recipe, fps=5), {}
    for k in range(60):
        xs = random.permutation(8)[: random.integers(7)] * 300
        serials = 2**60 + 1000 * k + xs  # float64 could not hold them
        tracks = tracker.update(at(xs, serial=serials, pair=np.column_stack([xs, -xs])))
        found = tracks[~tracks.is_predicted]
        assert found["serial"].tolist() == serials[found.detection_index].tolist()
        assert found["pair"][:, 0].tolist() == xs[found.detection_index].tolist()
        last |= dict(zip(found.ids.tolist(), found["serial"].tolist(), strict=True))
        assert (tracks.lost["serial"] >= [last[k] for k in tracks.lost.ids.tolist()]).all()
        if k % 20 == 10:
            tracker.save(tmp_path / "state")
            tracker = Tracker.load(tmp_path / "state")
    assert len(last) > 2


def test_supervisions_data_follows_to_a_whole_result(extra):
    rows = np.array([box(0), box(300)])
    theirs = extra("supervision").Detections(rows[:, :4], data={"name": ["a", "bb"], "id": [7, 8]})
    tracks = trackkit.create_tracker().update(theirs)
    assert Trajectories.from_tracks([(1, tracks)]).data["name"].tolist() == ["a", "bb"]
    assert trackkit.interop.to_supervision(tracks).data["name"].tolist() == ["a", "bb"]


def test_across_cameras_it_is_the_surest_boxs():
    views = seen([4, 4])
    for k, (name, found) in enumerate(views.items()):
        found.scores[0], found.data = 0.9 - 0.1 * abs(k - 2), {"by": np.array([name])}
    assert MultiCameraTracker(RING).update(views)["by"].tolist() == ["camera3"]


def test_bad_data_is_refused_or_named(caplog):
    with pytest.raises(InputError, match="a row for each of 2"):
        at([0, 99], team=["red"])
    assert trackkit.create_tracker().update(at([0], score=[7]))["score"].tolist() == [0.9]
    views = {name: at([300], views=[7], camera=[name]) for name in list(RING)[:1]}
    assert MultiCameraTracker(RING).update(views).detections["camera"].tolist() == ["camera1"]
    assert "data['score'] is left out" in caplog.text and "data['views'] is left" in caplog.text


def test_embeddings_that_are_all_alike_are_pointed_out(caplog):
    for spread, warnings in ((1.0, 0), (1e-3, 1)):
        tracker, random = trackkit.create_tracker(), np.random.default_rng(0)
        for _ in range(20):
            embeddings = 1 + spread * random.normal(size=(2, 16))
            tracker.update(Detections([box()[:4], box(99)[:4]], [0.9, 0.9], None, embeddings))
        assert caplog.text.count("cannot tell boxes apart") == warnings


def test_every_result_saves_plots_and_makes_a_frame(extra, tmp_path):
    extra("pandas"), extra("matplotlib")
    tracks = trackkit.create_tracker().update(at([0, 99], team=["red", "blue"]))
    people = MultiCameraTracker(RING).update(seen([[2, 2], [5, 5]]))
    wholes = Trajectories.from_tracks([(1, tracks)]), Paths.from_people([(1, people)])
    for result, read in zip([tracks, people, *wholes], [read_tracks, read_paths] * 2, strict=True):
        result.save(tmp_path / "a.csv")
        saved, table = read(tmp_path / "a.csv"), result.to_dataframe()
        columns = ["x1", "y1", "x2", "y2"] if read is read_tracks else ["x", "y"]
        np.testing.assert_allclose(saved.places, table[columns], atol=0.01)
        assert saved.ids.tolist() == table["id"].tolist() == [1, 2] and saved.times is None
        assert len(result.plot().axes[0].lines) == 2
    assert tracks.to_dataframe()["team"].tolist() == ["red", "blue"]
