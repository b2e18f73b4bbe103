import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import multicam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import RING, seen
from scipy.special import logit
from support import ROOT

from trackkit import Camera, InputError, MultiCameraTracker, Paths, Tracker, track_site
from trackkit.evaluation import score_paths
from trackkit.io.site import Site
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.fusion import auxiliary_lines, fused_positions
from trackkit.multicam.refining import refine_paths
from trackkit.simulation import rigs
from trackkit.simulation.site import SimulatedDetector, boxes_of, camera_at, ring, strolls

A, B, C, D = RING


def crowd(steps, people=6, seed=0):
    detect = SimulatedDetector(seed=seed)
    for xy in islice(strolls(people, 8.0, 10, seed), steps):
        yield xy, {name: detect(boxes_of(camera, xy)) for name, camera in RING.items()}


def test_two_views_a_little_apart_give_one_id():
    rig = MultiCameraTracker({A: RING[A], B: RING[B]}, fps=25)
    people = rig.update({A: seen([4, 4])[A], B: seen([4.1, 4])[B]}, {A: 0.0, B: 0.04})
    assert people.ids.tolist() == [1] and people.xy[0] == pytest.approx([4.05, 4], abs=0.06)
    assert [people.detection_ids[name].tolist() for name in (A, B)] == [[1], [1]]


def test_two_boxes_of_one_camera_never_share_an_id():
    rig = MultiCameraTracker(RING, fps=10)
    for _ in range(5):
        people = rig.update(seen([4, 4]) | {A: seen([[4, 4], [4.02, 4]])[A]})
        assert np.count_nonzero(people.detection_ids[A] == 1) == 1


def test_the_order_and_names_of_the_cameras_do_not_matter():
    renamed = dict(zip(reversed(RING), "zyxw", strict=True))
    ours = MultiCameraTracker(RING, 10)
    theirs = MultiCameraTracker({v: RING[k] for k, v in renamed.items()}, 10)
    for _, views in crowd(40):
        a, b = ours.update(views), theirs.update({v: views[k] for k, v in renamed.items()})
        assert (a.ids.tolist(), a.xy.tolist()) == (b.ids.tolist(), b.xy.tolist())


@pytest.mark.parametrize("options", multicam.VARIANTS.values(), ids=multicam.VARIANTS)
def test_a_simulated_crowd(options):
    rig, truth, results = MultiCameraTracker(RING, 10, **options), [], []
    for frame, (xy, views) in enumerate(crowd(100)):
        truth += [(frame, k, *place) for k, place in enumerate(xy)]
        results.append((frame, rig.update(views)))
    scores = score_paths(Paths.from_rows(truth), Paths.from_people(results))
    assert scores["IDF1"] > 97 and scores["RMSE"] < 0.1 and 0 < rig.constraint.mean < 0.2


def rescored_crowd(form):
    rig, truth, results = MultiCameraTracker(RING, 10), [], []
    for frame, (xy, views) in enumerate(crowd(100)):
        truth += [(frame, k, *place) for k, place in enumerate(xy)]
        views = {name: np.column_stack([v[:, :4], form(v[:, 4])]) for name, v in views.items()}
        results.append((frame, rig.update(views)))
    return score_paths(Paths.from_rows(truth), Paths.from_people(results))["IDF1"]


@pytest.mark.parametrize(
    "form", [lambda p: 100 * p, logit, np.log], ids=["percent", "logit", "log"]
)
def test_every_form_of_a_probability_tracks_alike(form):
    assert rescored_crowd(form) == pytest.approx(rescored_crowd(np.copy), abs=1)


def test_a_timid_detector_finds_the_crowd():
    assert rescored_crowd(lambda p: 0.35 * p) > 92


@pytest.mark.parametrize("score", [-1, 0, 1])
def test_scores_that_say_nothing_count_as_sure(score):
    views = {name: [[*found.xyxy[0], score]] for name, found in seen([4, 4]).items()}
    assert MultiCameraTracker(RING, 10).update(views).ids.tolist() == [1]


def test_faint_boxes_that_flicker_in_an_empty_site_start_nobody():
    rig, views = MultiCameraTracker(RING, 10), seen([4, 4])
    faint = {name: [[*found.xyxy[0], 0.25]] * (name == A) for name, found in views.items()}
    assert not any(len(rig.update(faint if k % 3 else dict.fromkeys(RING, ()))) for k in range(200))


def test_velocities_paths_and_detection_indices():
    rig = MultiCameraTracker(RING, fps=10)
    results = [(k, rig.update(seen([[6, 6], [2 + 0.1 * k, 3]]))) for k in range(30)]
    people = results[-1][1]
    walker = people[people.xy[:, 1] < 4]
    assert walker.velocity[0] == pytest.approx([1, 0], abs=0.03)
    assert walker.detection_index(C).tolist() == [1]
    path = Paths.from_people(results).of(walker.ids[0])
    np.testing.assert_allclose(path.xy[:, 0], 2 + 0.1 * np.arange(30), atol=0.06)


@pytest.mark.parametrize("silence", [None, []], ids=["absent", "empty"])
def test_a_silent_camera_stops_nothing_and_rejoins(silence):
    rig = MultiCameraTracker(RING, fps=10)
    for k in range(60):
        people = rig.update(seen([1 + 0.1 * k, 4]) | ({D: silence} if 10 < k < 50 else {}))
        assert people.ids.tolist() == [1]
    assert people.detection_ids[D].tolist() == [1]


def test_cameras_at_different_rates_and_out_of_step():
    rig = MultiCameraTracker({A: RING[A], C: RING[C]}, fps=30)
    ticks = [(k / 30, k / 30, A) for k in range(90)] + [(k / 7 + 0.1, k / 7, C) for k in range(21)]
    for _, time, name in sorted(ticks):  # C's frames arrive 0.1 s late
        people = rig.update({name: seen([2 + 1.4 * time, 4])[name]}, {name: time})
        assert people.ids.tolist() == [1]
    assert people.xy[0] == pytest.approx([2 + 1.4 * 89 / 30, 4], abs=0.05)


def test_hidden_feet_in_one_view():
    rig = MultiCameraTracker({A: RING[A], B: RING[B]}, fps=10)
    for k in range(20):
        views = seen([3 + 0.05 * k, 4], rig.cameras)
        views[A].xyxy[:, 3] -= 0.35 * (views[A].xyxy[:, 3] - views[A].xyxy[:, 1])
        people = rig.update(views)
        assert people.ids.tolist() == people.detection_ids[A].tolist() == [1]
    assert people.xy[0] == pytest.approx([3.95, 4], abs=0.15)


@pytest.mark.parametrize("count", [3, 4])
def test_a_false_box_that_other_views_contradict(count):
    rig = MultiCameraTracker(ring(count, 8.0), fps=10)
    for k in range(100):
        real = [2 + 0.04 * k, 6]
        people = rig.update(seen(real, rig.cameras) | {A: seen([real, [4, 2.5]], rig.cameras)[A]})
        assert people.detection_ids[A].tolist() == [1, -1]


def test_cameras_behind_a_wall_learn_not_to_contradict():
    rig, walk = MultiCameraTracker(RING, fps=10), islice(strolls(3, 8.0, 10), 1200)
    counts = [len(rig.update(dict.fromkeys(RING, ()) | {A: seen(xy)[A]})) for xy in walk]
    assert np.mean(counts[-200:]) > 2.6


ROOMS = {"west": camera_at(-5, 0, (0, 0)), "east": camera_at(25, 0, (20, 0))}


def walk_through(pause, look, **settings):
    """The ID of someone who shows in the east, `pause` seconds after ID 1 left the west."""
    rig, random = MultiCameraTracker(ROOMS, fps=10, **settings), np.random.default_rng(0)

    def step(places, looks):
        noisy = np.eye(16)[looks] + random.normal(0, 0.04, (len(looks), 16))
        return rig.update(seen(places, ROOMS, noisy))

    for k in range(30):
        first = step([[0.1 * k, 0], *[[1, 3]] * (k > 0)], [0, 1][: k + 1])
    for _ in range(round(10 * pause)):
        step([[1, 3]], [1])
    for k in range(10):
        people = step([[17 + 0.1 * k, 0], [1, 3]], [look, 1])
    assert first.ids.tolist() == [1, 2]
    return people.detection_ids["east"][0]


def test_hand_over_across_a_gap_takes_looks_and_walking_time():
    assert walk_through(10, look=0) == 1
    assert walk_through(10, look=5) == 3
    assert walk_through(1, look=0) == 3
    assert walk_through(10, look=0, handover_seconds=5) == 3
    assert walk_through(10, look=0, appearance=False) == 3


def test_the_area_classes_and_endings():
    rig = MultiCameraTracker(RING, fps=10, area=[0, 0, 5, 8])
    views = seen([[2, 2], [2, 2], [7, 4]])
    for found in views.values():
        found.class_ids[1] = 16
    assert sorted(rig.update(views).class_ids) == [0, 16]
    ended = [k for _ in range(60) for k in rig.update(dict.fromkeys(RING, ())).ended_ids]
    assert sorted(ended) == [1, 2] and len(rig._tracks) == 0


def test_a_checkpoint_carries_on_in_a_new_process(tmp_path):
    script = """
import sys, pickle, trackkit
rig = trackkit.MultiCameraTracker.load(sys.argv[1])
print([(p.ids.tolist(), p.xy.tolist()) for p in map(rig.update, pickle.load(sys.stdin.buffer))])
"""
    steps = [
        seen(xy[: 3 + k // 20], embeddings=np.eye(8)[: 3 + k // 20] + 0.1)
        for k, (xy, _) in enumerate(crowd(100, 8))
    ]
    rig = MultiCameraTracker(RING, 10, fusion="mean", area=[0, 0, 8, 8])
    for views in steps[:50]:
        rig.update(views)
    rig.save(tmp_path / "rig.npz")
    command = [sys.executable, "-c", script, tmp_path / "rig.npz"]
    theirs = subprocess.check_output(command, input=pickle.dumps(steps[50:])).decode()
    assert theirs.strip() == str(
        [(p.ids.tolist(), p.xy.tolist()) for p in map(rig.update, steps[50:])]
    )
    with pytest.raises(InputError, match=r"MultiCameraTracker\.load"):
        Tracker.load(tmp_path / "rig.npz")


def test_the_first_released_checkpoint_opens():
    rig = MultiCameraTracker.load(ROOT / "tests" / "stored" / "multicam-1.npz")
    assert rig.update(seen([[5, 5], [2, 2]], embeddings=np.eye(2)[::-1])).detection_ids[
        A
    ].tolist() == [
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({"camera9": []},), "Unknown camera 'camera9'"),
        (([[0, 0, 1, 1, 1]],), "dictionary by camera"),
        (({A: [[1, 2]]},), f"Camera '{A}': Detections must be"),
        (({A: []}, 0.5), "backwards"),
        (({A: []}, {B: 2.0}), "needs a timestamp"),
        (({A: []}, float("nan")), "needs a timestamp"),
        (({A: []}, None, {A: np.zeros((180, 320, 3), np.uint8)}), "320 x 180"),
        ((seen([4, 4], embeddings=np.ones((1, 3))),), "had 2 numbers"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, cause):
    rig = MultiCameraTracker(RING, fps=10)
    rig.update(seen([4, 4], embeddings=np.ones((1, 2))), 1.0)
    with pytest.raises(InputError, match=cause):
        rig.update(*arguments)
    assert rig.update(seen([4, 4]), 1.01).ids.tolist() == [1]


def test_bad_settings():
    with pytest.raises(InputError, match="'door' has no calibration"):
        MultiCameraTracker({"door": None})
    with pytest.raises(InputError, match="Did you mean 'fusion'"):
        MultiCameraTracker(RING, fuson="mean")


WILD = st.sampled_from([np.nan, np.inf, -np.inf, 0, 1e-300, 1e8, -1e300]) | st.floats(0, 640)


@settings(max_examples=80)
@given(
    st.lists(
        st.tuples(
            st.dictionaries(
                st.sampled_from(list(RING)),
                st.lists(st.lists(WILD, min_size=5, max_size=5), max_size=6),
            ),
            st.sampled_from([0, 0.1, 1e9]),
        ),
        max_size=6,
    ),
    st.sampled_from(list(multicam.VARIANTS.values())),
)
def test_wild_boxes_give_finite_people_with_distinct_ids(steps, options):
    rig, time = MultiCameraTracker(RING, **options), 0.0
    rig.update(seen([[4, 4], [3, 5]]), time)
    for views, dt in steps:
        people = rig.update(views, time := time + dt)
        assert np.isfinite(people.xy).all() and len(set(people.ids)) == len(people)


def test_thousands_of_identical_boxes_are_refused():
    with pytest.raises(InputError, match="pairs"):
        MultiCameraTracker(RING).update(seen([[4, 4]] * 3000))


def test_the_papers_table_picks_candidate_1_only_with_the_constraint():
    places = (
        np.array([[405, 345], [1520, 284], [536, 308], [986, 878], [591, 1146], [386, 517]]) / 100
    )
    looks = np.array([0.414, 0.157, 0.428, 7.249e-5, 0.0005, 7.199e-6])
    assert (looks.argmax(), CoordinateConstraint()([[4.56, 3.48]], places, looks).argmax()) == (
        2,
        0,
    )


def test_the_constraint_is_a_normal_density_held_flat_below_its_mean():
    from scipy.stats import norm

    gaps = np.array([0.1, 0.3, 0.2, 0.6])
    constraint = CoordinateConstraint.fit(np.zeros((4, 2)), np.column_stack([gaps, 0 * gaps]))
    expected = norm.pdf([0.3, 0.3, 0.7], 0.3, gaps.std(ddof=1))
    np.testing.assert_allclose(constraint([[0, 0]], [[0, 0], [0, 0.3], [0.7, 0]])[0], expected)


def test_the_auxiliary_line_hands_over_without_a_jump():
    def above(x):
        return Camera.from_projection(
            [[100, 0, 0, 300 - 100 * x], [0, -100, 0, 200], [0, 0, -0.1, 1]], (600, 400)
        )

    cameras = [above(0), above(4)]  # they see x from -3 to 3, and from 1 to 7
    np.testing.assert_allclose(auxiliary_lines(cameras)[0, 1], [[0, 0], [1, 0], [3, 0]], atol=0.03)
    xy = np.array([[[x, 0.2], [x, -0.2]] for x in (1, 1.5, 2, 3)])
    covariances = np.broadcast_to(np.array([1, 3.0])[:, None, None] * np.eye(2), (4, 2, 2, 2))
    for method, y in (("auxiliary_line", [0.2, 0.1, 0, -0.2]), ("mean", 0), ("covariance", 0.1)):
        np.testing.assert_allclose(
            fused_positions(cameras, xy, covariances, method)[:, 1], y, atol=0.01
        )


def test_a_shifted_calibration_is_named():
    shift = np.eye(4)
    shift[0, 3] = 1.2
    shifted = RING | {C: RING[C].replace(projection=RING[C].projection @ shift)}
    rigs = MultiCameraTracker(RING, 10), MultiCameraTracker(shifted, 10)
    for _, views in crowd(80):
        rigs[0].update(views), rigs[1].update(views)
    good, bad = (rig.agreement for rig in rigs)
    assert (good.suspects(), bad.suspects()) == ([], [C]) and max(good.medians().values()) < 0.3


@pytest.mark.parametrize("seed", range(4))
def test_a_knocked_camera_is_left_out_until_it_is_put_back(seed, caplog, tmp_path):
    random, name = np.random.default_rng(seed), list(RING)[seed]
    knock = np.r_[np.tile(random.choice([-1, 1], 2) * random.uniform(30, 60, 2), 2), 0]
    rig, truth, results, left_out = MultiCameraTracker(RING, 10), [], [], {}
    for frame, (xy, views) in enumerate(crowd(700, seed=seed)):
        views[name] += knock * (200 <= frame < 500)
        if frame == 350:
            rig.save(tmp_path / "rig.npz")
            rig = MultiCameraTracker.load(tmp_path / "rig.npz")
        results.append((frame, rig.update(views)))
        truth += [(frame, k, *place) for k, place in enumerate(xy)] * (300 <= frame < 500)
        left_out[frame] = rig.misaligned
    assert [left_out[k] for k in (199, 300, 350, 499, 699)] == [[], [name], [name], [name], []]
    assert caplog.text.count(repr(name)) == 2
    assert score_paths(Paths.from_rows(truth), Paths.from_people(results))["MOTA"] > 97


def test_a_dead_camera_does_not_vouch_for_a_knocked_one():
    rig = MultiCameraTracker(RING, 10)
    for frame, (_, views) in enumerate(crowd(450)):
        views[D] += np.array([50, 40, 50, 40, 0]) * (frame > 250)
        rig.update(views | {C: views[C] if frame < 200 else None})
    assert rig.misaligned == [D]


def test_a_slight_overlap_is_not_taken_for_a_knock(tmp_path, caplog):
    true = rigs.corridor(1, cameras=5, spacing=10, seconds=120)
    views = true.saved(tmp_path).views
    site = {k: replace(v, camera=true.cameras[k], offset=true.offsets[k]) for k, v in views.items()}
    assert track_site(Site(site)).people > 10 and "agrees" not in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_boxes_that_flicker_where_one_camera_sees_get_no_id(seed):
    random, rig, ids = np.random.default_rng(seed), MultiCameraTracker({A: RING[A]}, 4), set()
    for frame in range(200):
        false = random.uniform(5, 8, (int(frame > 4 and frame % 5 == 0), 2))
        ids |= set(rig.update({A: seen([[2, 2], *false])[A]}).ids.tolist())
    assert ids == {1}


def test_refining_links_fills_and_drops_but_keeps_a_hand_over():
    frames = [*range(0, 100, 2), *range(112, 200, 2), *range(400, 440, 2)]
    rows = [(k, 1 + (k > 100), 0.05 * k, 0) for k in frames] + [(50, 9, 7, 7)]
    paths = refine_paths(Paths.from_rows(rows), 10, range(0, 440, 2))
    assert set(paths.ids) == {1} and paths.frames.tolist() == [
        *range(0, 200, 2),
        *range(400, 440, 2),
    ]
    np.testing.assert_allclose(paths.xy[:, 0], 0.05 * paths.frames, atol=0.02)


@pytest.mark.parametrize("room", ["CMC1", "CMC3"])
def test_cmc(data, room):
    scores = multicam.recorded(data / "CMC" / room).score()
    assert scores["MOTA"] >= 92 and scores["IDF1"] >= 85


@pytest.mark.parametrize("name", ["Wildtrack", "MultiviewX"])
def test_simulated_detections_of_annotated_people(data, name):
    assert multicam.simulated(data / name, 0.01, 0.05, 0.02).score()["MOTA"] >= 88


def test_a_hole_in_the_recording_parts_two_people():
    frames = [*range(1, 100), *range(6000, 6100)]
    rows = [(k, 1 + (k > 100), 0.1 * n, 0) for n, k in enumerate(frames)]
    assert refine_paths(Paths.from_rows(rows), 10, frames).ids.max() == 2
    rig = MultiCameraTracker(RING, fps=10)
    ids = [rig.update(seen([4, 4]), time).ids.tolist() for time in (0, 0.1, 0.2, 0.3, 9)]
    assert ids == [[1]] * 4 + [[2]]


@pytest.mark.parametrize("fps", [2, 10])
def test_runners_keep_their_id_at_a_higher_max_speed(fps):
    rig = MultiCameraTracker(ring(4, 14.0), fps, max_speed=8)
    ids = [
        rig.update(seen([2 + 6 * k / fps, 7], rig.cameras)).ids.tolist()
        for k in range(int(1.6 * fps) + 1)
    ]
    assert ids == [[1]] * len(ids)
