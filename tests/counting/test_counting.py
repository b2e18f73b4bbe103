import csv
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trackkit
from trackkit import Camera, InputError, Trajectories
from trackkit.counting import Counter, Line, Zone

GATE = Line([[0, 200], [400, 200]])
ROOM = Zone([[100, 100], [300, 100], [300, 300], [100, 300]])


def frames_of(feet, label=0):
    """One track with its feet at these places, a frame each; and then a frame in which it ends."""
    x, y = np.array(feet, float).T
    same = np.ones(len(x), np.int64)
    rows = Trajectories(
        same.cumsum(), same, np.column_stack([x - 20, y - 100, x + 20, y]), same, label * same
    )
    return list(rows.by_frame(range(1, len(x) + 2), 10))


def crossings(feet, shape=GATE, ends=False):
    counter = Counter({"it": shape}, fps=10)
    return [
        e.direction
        for tracks in frames_of(feet)[: len(feet) + ends]
        for e in counter.update(tracks)
    ]


@pytest.mark.parametrize("depth", [1, 50])
@pytest.mark.parametrize(
    ("sides", "x", "expected"),
    [
        ("AAABAAA", 50, []),
        ("AAABBB", 50, ["in"]),
        ("BBBAAA", 50, ["out"]),
        ("AAABBB", 500, []),
        ("AAA=BBB", 50, ["in"]),
    ],
)
def test_sides(sides, x, expected, depth):
    assert crossings([(x, 200 + depth * ("A=B".index(side) - 1)) for side in sides]) == expected


def test_around_the_end_and_back_through():
    assert crossings(
        [(500, 150)] * 3 + [(500, 250), (300, 250), (300, 250)] + [(300, 150)] * 3
    ) == ["out"]


def test_hovering_on_the_line_counts_once():
    sway = [(50, 200 + 3 * np.sin(k / 2 + 0.1)) for k in range(100)]
    assert crossings([(50, 150), *sway, *[(50, 250)] * 3]) == ["in"]
    assert crossings([(50, 150), *sway, *[(50, 150)] * 3]) == ["in", "out"]


def test_a_track_that_ends_well_across_has_crossed():
    assert crossings([(50, 150), (50, 250)], ends=True) == ["in"]
    assert crossings([(50, 150), (50, 202)], ends=True) == []


def test_occupancy_and_dwell_by_class():
    counter = Counter({"room": ROOM}, fps=10)
    for tracks in frames_of([(10 * k + 5, 200) for k in range(40)], label=2):
        counter.update(tracks)
        assert 0 <= counter.count("room").occupancy <= 1
    count = counter.count("room", 2)
    assert (count.ins, count.outs, count.peak, count.mean_dwell) == (1, 1, 1, pytest.approx(2.0))
    assert counter.count("room", 0).ins == 0 and counter.count("room") == count


def test_appearing_and_ending_inside_a_zone():
    assert crossings([(200, 200)] * 5, ROOM, ends=True) == ["in", "out"]


@given(st.integers(0, 2**32))
def test_inside_agrees_with_opencv(seed):
    random = np.random.default_rng(seed)
    corners, spot = random.uniform(0, 100, (7, 2)).astype(np.float32), random.uniform(0, 100, 2)
    expected = ["in"] * (cv2.pointPolygonTest(corners, spot, False) > 0)
    assert crossings([spot] * 3, Zone(corners)) == expected


@given(st.integers(0, 2**32), st.integers(1, 59))
def test_a_restored_counter_carries_on(seed, stop):
    frames = frames_of(200 + np.random.default_rng(seed).normal(0, 30, (60, 2)).cumsum(axis=0))
    straight, resumed = (Counter({"gate": GATE, "room": ROOM}) for _ in range(2))
    for tracks in frames[:stop]:
        straight.update(tracks)
    resumed.restore(json.loads(json.dumps(straight.state())))
    ours, theirs = (str(list(map(each.update, frames[stop:]))) for each in (straight, resumed))
    assert ours == theirs
    assert straight.count("room") == resumed.count("room") and resumed.count("room").occupancy == 0


def test_on_the_ground_in_is_still_from_left_to_right():
    camera = Camera.from_angles(fov=60, tilt=40, height=4, image_size=(640, 480))
    tracker = trackkit.create_tracker(camera=camera)
    counter = Counter({"it": Line([[0, 0], [0, 9]], ground=True)})
    for x, y in camera.to_image([[0.05 * k - 1, 5] for k in range(40)]):
        counter.update(tracker.update([[x - 15, y - 80, x + 15, y, 0.9]]))
    assert (counter.count("it").ins, counter.count("it").outs) == (1, 0)
    with pytest.raises(InputError, match="needs a camera"):
        counter.update(trackkit.create_tracker().update([]))


def test_the_files_keep_names_as_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.txt").write_text(
        "".join(f"{k},-1,50,{5 * k},40,100,0.9\n" for k in range(1, 40))
    )
    (tmp_path / "z.toml").write_text('[lines."=banana, east"]\npoints = [[0, 200], [400, 200]]')
    files = "--zones", "z.toml", "--counts", "c.csv", "--events", "e.csv"
    status, _, said = cli("track", "--detections", "d.txt", *files)
    (total,), (event,) = (
        csv.DictReader((tmp_path / f).read_text().splitlines()) for f in ("c.csv", "e.csv")
    )
    assert status == 0 and "1 in, 0 out" in said
    assert (total["name"], total["in"], event["name"], event["id"]) == ("'=banana, east", "1") * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no .lines"),
        ("[lines.a]\npoints = [[1, 1], [1, 1]]", "'a'.*two different"),
        ("[zones.a]\npoints = [[0, 0], [1, 1], [2, 2]]", "not in a row"),
        ("[line.a]\npoints = [[0, 0], [1, 1]]", "Did you mean 'lines'"),
        ("[lines.a]\npoints = [[0, nan], [1, 1]]", "points"),
    ],
)
def test_bad_zone_files(tmp_path, text, cause):
    (tmp_path / "z.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Counter.load(tmp_path / "z.toml")


def test_guesses_between_strides_and_earlier_videos_count_nothing(tmp_path):
    counter = Counter({"gate": GATE})
    for feet in (lambda k: min(20 + 8 * k, 196), lambda k: 300):
        (tmp_path / "d.txt").write_text(
            "".join(f"{k},-1,50,{feet(k) - 100},40,100,0.9\n" for k in range(1, 60))
        )
        trackkit.track(detections=tmp_path / "d.txt", stride=5, zones=counter)
    assert counter.count("gate").ins == 0


@given(st.integers(0, 2**32))
def test_occupancy_peak_and_dwell_count_who_is_there(seed):
    """Visitors are in the room from `start` to `end`, some hidden for a while, and linger lost."""
    random, tracker = np.random.default_rng(seed), trackkit.create_tracker("bytetrack", fps=10)
    hall, counter_fps = Zone([[0, 0], [3000, 0], [3000, 300], [0, 300]]), 10
    counter, starts = (
        Counter({"hall": hall}, min_frames=1, fps=counter_fps),
        random.integers(1, 60, 8),
    )
    ends, frames = starts + random.integers(12, 30, 8), np.arange(110)[:, None]
    is_there = (frames >= starts) & (frames <= ends)
    is_seen = is_there & ~((frames > starts + 3) & (frames < starts + random.integers(0, 10, 8)))
    for row in is_seen:
        boxes = [[300 * k + 50, 50, 300 * k + 90, 150, 0.9] for k in np.flatnonzero(row)]
        tracks = tracker.update(boxes)
        counter.update(tracks)
        assert counter.count("hall").occupancy == len(tracks)
    count, is_reported = counter.count("hall"), is_there & (frames > starts)  # from a second hit
    assert (count.ins, count.outs, count.peak) == (8, 8, is_reported.sum(axis=1).max())
    assert count.mean_dwell == pytest.approx((ends - starts - 1).mean() / 10)


def test_one_who_is_found_outside_left_when_last_seen():
    counter, frames = (
        Counter({"room": ROOM}, fps=10),
        frames_of([(200, 200)] * 10 + [(400, 200)] * 20),
    )
    events = [e for k, t in enumerate(frames) for e in counter.update(t[:0] if 10 <= k < 25 else t)]
    assert [(e.direction, round(e.time, 2)) for e in events] == [("in", 0), ("out", 0.9)]
