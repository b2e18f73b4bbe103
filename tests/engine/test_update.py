"""What `update` takes and returns."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenes import box
from suites import crowd

from trackkit import Detections, DetectionStatus, InputError, create_tracker
from trackkit.association import matching
from trackkit.recipes import RECIPES


def test_detection_index_points_into_the_callers_array(recipe):
    tracker = create_tracker(recipe)
    for detections in crowd(40, frames=20).detections:
        detections[::7, 2] = np.nan
        tracks = tracker.update(detections)
        seen = tracks[~tracks.is_predicted]
        np.testing.assert_array_equal(seen.detection_xyxy, detections[seen.detection_index, :4])
        np.testing.assert_array_equal(seen.scores, detections[seen.detection_index, 4])
        np.testing.assert_array_equal(seen.ids, tracks.detection_ids[seen.detection_index])
        assert (tracks.detection_ids > 0).sum() == len(seen)
    assert len(seen) > 5


def test_the_caller_learns_why_a_detection_has_no_id(caplog):
    tracker = create_tracker("bytetrack")
    tracker.update([box()])
    broken = [box(600, width=0), box(700, height=-5), box(np.nan), box(800, score=np.nan)]
    tracks = tracker.update([*broken, box(200, score=0.3), box(400), box()])
    assert [DetectionStatus(status).name for status in tracks.detection_status] == [
        *["INVALID"] * 4,
        *["LOW_SCORE", "UNCONFIRMED", "TRACKED"],
    ]
    assert tracks.detection_ids.tolist() == [-1] * 6 + [1]
    assert "Skipped 4 invalid" in caplog.text


@pytest.mark.parametrize("name", ["bytetrack", "ocsort"])
def test_detected_filtered_and_predicted_boxes(name):
    tracker = create_tracker(name)
    for x in (0, 10, 20, 30, 37):
        tracks = tracker.update([box(x)])
    assert tracks.detection_xyxy[0, 0] == 37 != tracks.filtered_xyxy[0, 0]
    reported = tracks.detection_xyxy if name == "ocsort" else tracks.filtered_xyxy
    np.testing.assert_array_equal(tracks.xyxy, reported)
    lost = tracker.update([]).lost
    assert (lost.ids.tolist(), lost.detection_index.tolist()) == ([1], [-1])
    assert lost.xyxy[0, 0] > 40 and np.isnan(lost.detection_xyxy).all()


@pytest.mark.parametrize("wrong", [np.ones((2, 4)), np.ones((2, 7)), np.ones(5), None, [["a"] * 5]])
def test_a_wrong_shape_names_the_columns(wrong):
    with pytest.raises(InputError, match="x1, y1, x2, y2, score"):
        create_tracker().update(wrong)


def test_swapped_score_and_class_are_noticed():
    with pytest.raises(InputError, match="class is not a whole number"):
        create_tracker().update(np.array([[0, 0, 10, 10, 2, 0.9]]))


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        read_only,
        np.asfortranarray,
        lambda a: a.astype(int),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a.tolist(),
        lambda a: Detections(a[:, :4], a[:, 4], a[:, 5]),
        lambda a: SimpleNamespace(xyxy=a[:, :4], confidence=a[:, 4], class_id=a[:, 5]),
        lambda a: SimpleNamespace(boxes=SimpleNamespace(xyxy=a[:, :4], conf=a[:, 4], cls=a[:, 5])),
        lambda a: {"boxes": a[:, :4], "scores": a[:, 4], "labels": a[:, 5]},
    ],
)
def test_every_kind_of_input_gives_the_same_tracks(convert):
    rows = np.array([box(score=1, label=3), box(-20, 300, score=1)], float)
    given = rows.copy()
    tracks = create_tracker("botsort").update(convert(given))
    np.testing.assert_array_equal(given, rows)
    np.testing.assert_allclose(tracks.xyxy, rows[:, :4])  # and not clipped to the image
    assert tracks.class_ids.tolist() == [3, 0]


def test_results_never_alias_the_state(recipe):
    tracker, twin = create_tracker(recipe), create_tracker(recipe)
    kept = []
    for detections in crowd(10, frames=10).detections:
        tracks, expected = tracker.update(detections), twin.update(detections)
        np.testing.assert_array_equal(tracks.xyxy, expected.xyxy)
        tracks.data[:] = -7
        kept.append((expected, expected.xyxy.copy()))
    for result, boxes in kept:
        np.testing.assert_array_equal(result.xyxy, boxes)


def test_unknown_names_get_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'min_iou'"):
        create_tracker("sort", min_io=0.3)
    with pytest.raises(InputError, match="Did you mean 'bytetrack'"):
        create_tracker("bytetrak")
    with pytest.raises(InputError, match=r"sort\.min_iou: .* less than or equal to 1"):
        create_tracker("sort", min_iou=30)
    with pytest.raises(InputError, match="fps"):
        create_tracker(fps=0)


@pytest.mark.parametrize("name", RECIPES)
@settings(max_examples=60)
@given(
    st.lists(
        arrays(
            np.float64,
            st.tuples(st.integers(0, 6), st.just(5)),
            elements=st.sampled_from([0, 1, 1e-6, 0.5, 30, 1e8, -1e8]) | st.floats(),
        ),
        max_size=8,
    )
)
def test_any_numbers_give_finite_boxes_and_unique_ids(name, frames):
    tracker = create_tracker(name)
    for frame in frames * 2:
        tracks = tracker.update(frame)
        assert np.isfinite(tracks.xyxy).all()
        assert len(set(tracks.ids)) == len(tracks)


def test_too_many_pairs_are_refused_and_tracking_goes_on():
    pile = np.tile(box(), (int(matching.MAX_PAIRS**0.5) + 2, 1))
    tracker = create_tracker("bytetrack")
    tracker.update(pile)
    with pytest.raises(InputError, match="Remove duplicate boxes"):
        tracker.update(pile)
    assert len(tracker.update(pile[:3])) == 3
