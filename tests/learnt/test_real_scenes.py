"""What the default tracker must do in scenes that users meet, over random sizes and speeds."""

import numpy as np
import pytest
from scipy.special import logit

from trackkit import create_tracker, track
from trackkit.counting import Counter, Line
from trackkit.evaluation import RULES, score_sequence
from trackkit.io import Trajectories
from trackkit.learnt import columns
from trackkit.simulation import simulate

VIEW = np.array([1280, 720, 1280, 720])
PERSON, BICYCLE, CAR, TRUCK, DOG, HELMET = 0, 1, 2, 7, 16, 80


@pytest.fixture(params=range(8))
def random(request):
    return np.random.default_rng(request.param)


def seen(random, x, y, width, height, score=0.9, label=0):
    """A detection around this centre, whose edges jitter by 2% of its size."""
    size = np.array([width, height] * 2)
    edges = np.array([x, y] * 2) + size * random.normal([-0.5, -0.5, 0.5, 0.5], 0.02)
    return np.array([*edges, score, label])


def cut(row):
    """As far as it is in view; None until a quarter is."""
    inside = row[:4].clip(0, VIEW)
    share = np.prod(inside[2:] - inside[:2]) / np.prod(row[2:4] - row[:2])
    return np.array([*inside, *row[4:]]) if share >= 0.25 else None


def ids_by_object(frames, fps=30, tracker=None):
    """For frames of {object: row or None}, each object's ID wherever it has a row; 0 if none."""
    tracker, ids = tracker or create_tracker(fps=fps), {}
    for frame in frames:
        rows = {name: row for name, row in frame.items() if row is not None}
        tracks = tracker.update(np.reshape(list(rows.values()), (-1, 6)))
        given = dict(zip(tracks.detection_index.tolist(), tracks.ids.tolist(), strict=True))
        for index, name in enumerate(rows):
            ids.setdefault(name, []).append(given.get(index, 0))
    return ids


def distinct(ids):
    return set(ids) - {0}


def assert_one_id_each(ids, least_share=0.8):
    assert [len(distinct(each)) for each in ids.values()] == [1] * len(ids)
    assert len({max(each) for each in ids.values()}) == len(ids)
    assert np.mean(np.concatenate(list(ids.values())) > 0) >= least_share


def test_items_that_ride_into_view_keep_their_ids(random):
    size = random.uniform(45, 80)
    gap, speed = size * random.uniform(1.4, 2), size * random.uniform(0.25, 0.45)
    way, start = (1, -size) if random.random() < 0.5 else (-1, 1280 + size)
    frames = [
        {
            k: cut(seen(random, start + way * (speed * t - gap * k), 360, size, size))
            for k in range(40)
        }
        for t in range(int((40 * gap + 1400) / speed))
    ]
    assert_one_id_each(ids_by_object(frames), 0.95)


def test_one_that_leaves_at_speed_does_not_hand_its_id_to_one_that_enters(random):
    size, speed, wait = random.uniform(50, 120), random.uniform(12, 25), random.integers(3, 15)
    leaving = [
        cut(seen(random, x, 360, size, size)) for x in np.arange(400, 1280 + size / 2, speed)
    ]
    entering = [
        cut(seen(random, x, 360, size, size)) for x in np.arange(1280 + size / 2, 600, -speed)
    ]
    frames = [{"out": row} for row in leaving] + [{}] * wait + [{"in": row} for row in entering]
    assert_one_id_each(ids_by_object(frames))


def test_a_lone_walker_who_turns_back_unseen_keeps_their_id(random):
    scale, speed, turn = random.uniform(0.6, 1.5), random.uniform(5, 11), random.integers(15, 60)
    missed = turn + random.integers(0, 3)
    frames = [
        {"walker": seen(random, 900 - speed * scale * abs(t - turn), 400, 70 * scale, 170 * scale)}
        if t != missed
        else {}
        for t in range(turn + 30)
    ]
    assert_one_id_each(ids_by_object(frames, fps=10), 0.95)


def test_a_small_fast_ball_that_bounces_has_at_most_two_ids(random):
    size, angle, start = (
        random.uniform(10, 16),
        random.uniform(0.2, 1.3),
        random.uniform(100, 600, 2),
    )
    step, room = random.uniform(40, 65) * np.array([np.cos(angle), np.sin(angle)]), VIEW[:2] - 20
    places = [10 + np.abs((start + t * step + room) % (2 * room) - room) for t in range(200)]
    ids = ids_by_object([{"ball": seen(random, *xy, size, size)} for xy in places])["ball"]
    assert len(distinct(ids)) <= 2 and np.mean(np.array(ids) > 0) > 0.9


@pytest.mark.parametrize("at_once", [False, True])
def test_a_car_that_is_also_called_a_truck_is_one_object(random, at_once):
    size, speed, fps = random.uniform(80, 200), random.uniform(5, 15), random.choice([10, 30])
    tracker, counter = create_tracker(fps=fps), Counter({"gate": Line([(640, 0), (640, 720)])})
    ids, crossings, is_truck = set(), 0, False
    for x in np.arange(150, 1100, speed):
        is_truck = random.random() < (0.5 if is_truck else 0.2)
        scores = {CAR: 0.8, TRUCK: 0.55} if not is_truck else {TRUCK: 0.7, CAR: 0.5}
        rows = [seen(random, x, 400, size, 0.6 * size, s, label) for label, s in scores.items()]
        tracks = tracker.update(rows if at_once else rows[:1])
        crossings += len(counter.update(tracks))
        ids |= set(tracks.ids.tolist())
    assert (ids, tracks.class_ids.tolist(), crossings) == ({1}, [CAR], 1)


def test_a_rider_and_their_bicycle_stay_two(random):
    scale, speed = random.uniform(0.6, 2), random.uniform(2, 10)
    frames = [
        {
            "rider": seen(random, 200 + speed * t, 300, 60 * scale, 130 * scale, 0.85, PERSON),
            "bicycle": seen(
                random, 200 + speed * t, 300 + 35 * scale, 100 * scale, 90 * scale, 0.7, BICYCLE
            ),
        }
        for t in range(80)
    ]
    assert_one_id_each(ids_by_object(frames), 0.95)


def test_a_dog_where_a_person_was_lost_gets_its_own_id(random):
    fps, width, height = random.choice([5, 10, 30]), *random.uniform(40, 150, 2)
    person = [{"person": seen(random, 600, 400, width, height, label=PERSON)} for _ in range(30)]
    dog = [{"dog": seen(random, 600, 400, width, height, label=DOG)} for _ in range(30)]
    assert_one_id_each(ids_by_object(person + [{}] * fps + dog, fps))


def test_a_helmet_on_a_person_is_tracked_as_it_is_alone(random):
    size, speed, score = random.uniform(18, 35), random.uniform(1, 6), random.uniform(0.45, 0.75)
    frames = [
        {
            "person": seen(random, 200 + speed * t, 400, 3 * size, 7 * size, 0.9, PERSON),
            "helmet": seen(random, 200 + speed * t, 400 - 3 * size, size, size, score, HELMET),
        }
        for t in range(120)
    ]
    together = ids_by_object(frames)
    alone = ids_by_object([{"helmet": frame["helmet"]} for frame in frames])
    assert_one_id_each(together, 0.95)
    assert together["helmet"].count(0) <= alone["helmet"].count(0) + 3


def walkers(random, count, frames, score, wild_from=np.inf):
    starts, speeds = random.uniform(200, 1000, count), random.uniform(-3, 3, count)
    return [
        {
            k: seen(
                random,
                starts[k] + speeds[k] * t,
                100 + 130 * k,
                45,
                110,
                score if t < wild_from else 85,
            )
            for k in range(count)
        }
        for t in range(frames)
    ]


def test_a_steady_faint_walker_among_sure_ones_is_tracked(random):
    frames, faint = walkers(random, 5, 200, 0.9), walkers(random, 1, 200, random.uniform(0.45, 0.6))
    for frame, own in zip(frames[60:], faint, strict=False):
        frame["faint"] = own[0] + [0, 700, 0, 700, 0, 0]
    assert_one_id_each({"faint": ids_by_object(frames)["faint"]}, 0.75)  # within a second


def random_boxes(random):
    return {
        -k: seen(random, *random.uniform(0, 720, 2), *random.uniform(20, 300, 2), random.random())
        for k in range(1, 30)
    }


PASTS = {
    "a parked car": lambda random: [
        {-1: seen(random, 1100, 650, 200, 100, 0.95)} for _ in range(1800)
    ],
    "wild scores": lambda random: walkers(random, 2, 100, 0.8, wild_from=90),
    "percentages": lambda random: walkers(random, 4, 600, 80),
    "random boxes": lambda random: [random_boxes(random) for _ in range(30)],
}


@pytest.mark.parametrize("past", PASTS)
def test_the_past_does_not_spoil_the_present(random, past):
    tracker, present = create_tracker(), walkers(random, 4, 450, 0.4)
    ids_by_object(PASTS[past](random), tracker=tracker)
    if past == "a parked car":
        present = [frame | {-1: seen(random, 1100, 650, 200, 100, 0.95)} for frame in present]
    else:
        ids_by_object(present[:300], tracker=tracker)
    assert_one_id_each(ids_by_object(present[300:], tracker=tracker), 0.9)


@pytest.mark.parametrize("score", [-1, 0, 1])
def test_scores_that_say_nothing_count_as_sure(random, score):
    assert_one_id_each(ids_by_object(walkers(random, 4, 40, score)), 1.0)


@pytest.mark.parametrize(
    "form", [lambda p: 100 * p, logit, np.log], ids=["percent", "logit", "log"]
)
@pytest.mark.parametrize("kind", ["people", "vehicles", "animals"])
def test_every_form_of_a_probability_tracks_alike(kind, form):
    scene = simulate(3, kind, fps=15, frames=150, scores="probability")

    def hota(form):
        update = create_tracker(fps=15).update
        results = (
            update(np.column_stack([r[:, :4], form(r[:, 4]), r[:, 5]])) for r in scene.detections
        )
        return score_sequence(
            scene.truth, Trajectories.from_tracks(enumerate(results, 1)), RULES["mot15"]
        )["HOTA"]

    assert hota(form) == pytest.approx(hota(np.copy), abs=1)


def test_still_objects_keep_their_ids_while_the_camera_rolls(random):
    grid = np.mgrid[-2.5:3, -2:3].reshape(2, -1).T
    places = (110 * (grid + random.uniform(-0.15, 0.15, grid.shape))) @ [1, 1j]
    size, calm, turn = (
        random.uniform(25, 60),
        random.integers(10, 90),
        np.radians(random.choice([-50, 50])),
    )
    angles = turn * ((np.arange(calm + 60) - calm) / 30).clip(0, 1)
    frames = [
        {
            k: seen(random, 640 + z.real, 360 + z.imag, size, size)
            for k, z in enumerate(places * np.exp(1j * angle))
        }
        for angle in angles
    ]
    assert_one_id_each(ids_by_object(frames), 0.98)


@pytest.mark.parametrize("fps", [0.2, 0.5, 1, 5, 60])
def test_one_miss_keeps_the_id_at_any_frame_rate(random, fps):
    frames = walkers(random, random.integers(1, 4), 20, 0.9)
    del frames[random.integers(2, 17)][0]
    assert_one_id_each(ids_by_object(frames, fps), 0.95)


def test_two_vehicles_leave_the_junction(data, extra):
    """YOLOX-Nano calls one a car, a truck and a bus, and gives its bonnet a box too."""
    extra("onnxruntime")
    counter = Counter({"gate": Line([(100, 190), (330, 330)])})
    weights = data / "models" / "yolox_nano.onnx"
    track(data / "roads" / "junction.mp4", detector="yolox", weights=weights, zones=counter)
    assert counter.count("gate").outs == 2


def test_a_faint_box_on_a_part_of_a_car_is_not_reported(random):
    size, speed = random.uniform(100, 200), random.uniform(1, 6)
    frames = [
        {
            "car": seen(random, 200 + speed * t, 400, size, size, 0.8 if t > 20 else 0.01),
            "bonnet": seen(
                random, 200 + speed * t + size / 4, 400, size / 3, size / 3, 0.2 if t > 20 else 0.5
            ),
        }
        for t in range(120)
    ]
    ids = ids_by_object(frames)
    assert all(ids["car"][60:]) and not any(ids["bonnet"][60:])


def test_logits_that_start_with_a_huge_one_are_not_taken_for_percentages_for_ever(random):
    tracker = create_tracker()
    ids_by_object(walkers(random, 2, 10, 30), tracker=tracker)
    assert_one_id_each(ids_by_object(walkers(random, 4, 300, 2.5), tracker=tracker), 0.5)


def test_a_stated_kind_of_score_is_not_guessed(random):
    frames = walkers(random, 3, 60, 8)
    for kind, count in (("percentage", 0), ("logit", 3)):
        ids = ids_by_object(frames, tracker=create_tracker(scores=kind))
        assert sum(map(any, ids.values())) == count


def test_strict_classes_keep_two_classes_in_one_place(random):
    rows = [seen(random, 200 + 2 * t, 300, 60, 120) for t in range(30)]
    frames = [{"rider": row, "bicycle": row + np.array([1, 0, 1, 0, 0, 1])} for row in rows]
    assert_one_id_each(ids_by_object(frames, tracker=create_tracker(strict_classes=True)))


@pytest.mark.parametrize("row", [-1e9, 64, 1e18, np.nan])
def test_a_damaged_class_row_reads_no_stray_memory(row):
    tracker, frames = create_tracker(), walkers(np.random.default_rng(0), 3, 40, 0.9)
    ids_by_object(frames[:20], tracker=tracker)
    tracker._tracks[columns.STATISTICS][:, columns.CLASS_ROW] = row
    tracker.update([])
    assert_one_id_each(ids_by_object(frames[21:], tracker=tracker))
