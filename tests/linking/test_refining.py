import csv

import numpy as np
import offline
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import BLUE, RED, box, person, picture, street
from suites import SUITES

from trackkit import InputError, Trajectories, refine
from trackkit.io import VideoWriter, open_source, read_tracks
from trackkit.linking.refining import link_tracklets
from trackkit.recipes import adaptive
from trackkit.training.clips import pooled


def walk(track_id, frames, x=lambda f: 3 * f, look=None, label=0):
    frames = np.array(frames)
    boxes = np.array([box(x(f))[:4] for f in frames], float)
    looks = None if look is None else np.array([look(f) for f in frames], float)
    same = np.ones(len(frames), np.int64)
    return Trajectories(frames, track_id * same, boxes, 0.9 * same, label * same, looks)


def together(*walks):
    rows = Trajectories.stacked(walks)
    return rows[np.argsort(rows.frames, kind="stable")]


@pytest.mark.parametrize("method", [refine, link_tracklets])
def test_pieces_are_joined_gaps_filled_and_specks_dropped(method):
    rows = method(
        together(walk(7, range(1, 60)), walk(3, range(75, 140)), walk(9, [20], lambda f: 900)), 30
    )
    assert set(rows.ids) == {1} and rows.frames.tolist() == list(range(1, 140))
    np.testing.assert_allclose(rows.xyxy[:, 0], 3 * rows.frames, atol=0.5)


@pytest.mark.parametrize(
    "other",
    [
        walk(2, range(59, 140)),
        walk(2, range(65, 140), lambda f: 900 - f),
        walk(2, range(65, 140), label=1),
    ],
    ids=["overlapping in time", "elsewhere", "another class"],
)
def test_what_is_never_joined(other):
    assert refine(together(walk(1, range(1, 60)), other), 30).ids.max() == 2


@settings(max_examples=60)
@given(
    st.integers(0, 2**32), st.sampled_from([0.5, 7, 30]), st.sampled_from([refine, link_tracklets])
)
def test_any_result_stays_valid(seed, fps, method):
    random = np.random.default_rng(seed)
    walks = [
        walk(
            k,
            np.unique(random.integers(1, 60, random.integers(1, 50))),
            lambda f: random.normal(0, 9),
            lambda f: random.random(4),
        )
        for k in range(random.integers(1, 6))
    ]
    rows = method(together(*walks), fps, spare=walk(-1, range(1, 80), lambda f: 0))
    assert len(set(zip(rows.frames, rows.ids, strict=True))) == len(rows)
    assert np.all(np.diff(rows.frames) >= 0) and np.all(rows.xyxy[:, 2:] > rows.xyxy[:, :2])


def test_a_swap_is_undone_where_the_looks_change():
    def crossing(track_id, speed, first, second):
        def look(frame):
            return np.eye(6)[first if frame < 100 else second]

        return walk(track_id, range(1, 200), lambda f: speed * (f - 100), look)

    def bystander(k):
        return walk(k, range(1, 200), lambda f: 300 * k, lambda f: np.eye(6)[k])

    others = map(bystander, range(2, 6))
    rows = refine(together(crossing(0, 0.3, 0, 1), crossing(1, -0.3, 1, 0), *others), 30)
    ends = rows[rows.ids == 1].xyxy[[0, -1], 0]
    assert rows.ids.max() == 6 and ends[0] == pytest.approx(ends[1], abs=3)


def test_spare_boxes_restore_the_first_frames():
    rows = refine(
        walk(1, range(5, 60)),
        30,
        spare=together(walk(-1, range(1, 5)), walk(-1, [2], lambda f: 500)),
    )
    assert rows.frames.tolist() == list(range(1, 60))


def test_jitter_is_smoothed_but_a_dance_is_not():
    random = np.random.default_rng(0)
    for path, noise, most in (
        (lambda f: 3.0 * f, 2.0, 0.9),
        (lambda f: 30 * np.sin(f / 2), 0.1, 1.0),
    ):
        rows = refine(
            walk(1, range(1, 400), lambda f, p=path, n=noise: p(f) + random.normal(0, n)), 30
        )
        assert np.std(rows.xyxy[:, 0] - path(rows.frames)) < most


def test_a_known_jolt_inside_a_gap():
    pieces = together(walk(1, range(1, 60)), walk(2, range(70, 130), lambda f: 3 * f + 300))
    rows = refine(pieces, 30, warps={65: np.array([[1, 0, 300], [0, 1, 0.0]])})
    assert (refine(pieces, 30).ids.max(), rows.ids.max()) == (2, 1)
    np.testing.assert_allclose(rows.xyxy[:, 0], 3 * rows.frames + 300 * (rows.frames >= 65), atol=1)


def test_empty_and_invalid_results():
    assert len(refine(Trajectories.from_tracks([]), 30)) == 0
    with pytest.raises(InputError, match="twice"):
        refine(walk(1, [1, 1]), 30)


def test_another_trackers_file(cli, tmp_path):
    together(walk(7, range(1, 60)), walk(3, range(75, 140))).save(tmp_path / "theirs.txt")
    status, _, said = cli(
        "refine", tmp_path / "theirs.txt", "--fps", 30, "--out", tmp_path / "ours.txt"
    )
    assert (
        status == 0
        and "1 tracks, 139 rows" in said
        and len(read_tracks(tmp_path / "ours.txt")) == 139
    )


@pytest.mark.parametrize("flag", ["--refine", "--link"])
def test_offline_runs_write_and_render(cli, tmp_path, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    with VideoWriter("v.mp4", 10) as video:
        for frame in range(1, 41):
            video.write(picture((3 * frame, RED), (500, BLUE)))
    together(walk(1, [*range(1, 15), *range(21, 41)]), walk(2, range(1, 41), lambda f: 500)).save(
        "d.txt"
    )
    assert (
        cli("track", "v.mp4", "--detections", "d.txt", flag, "--out", "t.txt", "--render", "t.mp4")[
            0
        ]
        == 0
    )
    assert np.bincount(read_tracks("t.txt").ids).tolist() == [0, 40, 40]
    assert open_source("t.mp4").length == 40


def test_exports(extra, tmp_path):
    extra("pandas"), extra("matplotlib")
    camera, rows = street(), walk(4, range(1, 30))
    rows = rows.replace(xyxy=np.array([person(camera, 0.1 * f, 8)[:4] for f in rows.frames]))
    refine(rows, 10, camera=camera).save(tmp_path / "t.csv", 10, camera)
    row = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))[9]
    assert [float(row[k]) for k in ("time", "x", "y", "speed")] == pytest.approx(
        [0.9, 1, 8, 1], abs=0.02
    )
    assert rows.to_dataframe().set_index("frame").loc[3, ["id", "y2"]].tolist() == [
        4,
        rows.xyxy[2, 3],
    ]
    (line,) = rows.plot(tmp_path / "paths.png", camera).axes[0].lines
    assert (
        line.get_xydata()[-1] == pytest.approx([2.9, 8]) and (tmp_path / "paths.png").stat().st_size
    )


@pytest.mark.parametrize(("suite", "gain"), [("mot17", 0.5), ("mot20", 0), ("pets", 2), ("eth", 0)])
def test_refining_raises_real_scores(data, suite, gain):
    clips = SUITES[suite].load(data)
    online = pooled(clip.score(clip.track(adaptive())) for clip in clips)
    assert (
        pooled(clip.score(offline.refined(clip)) for clip in clips)["HOTA"] > online["HOTA"] + gain
    )


def test_the_papers_table_agrees_with_motmetrics(data, extra, capsys):
    import pets09

    extra("motmetrics")
    pets09.paper_table(data)
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines()[2:]]
    assert len(rows) == 4
    assert [float(row[6]) for row in rows] == pytest.approx(
        [float(row[8]) for row in rows], abs=0.5
    )


def test_an_id_that_outlasted_a_long_gap_is_kept():
    assert refine(walk(1, [*range(1, 60), *range(400, 460)]), 30).ids.max() == 1


def test_a_parked_object_stays_put_when_the_others_pull_away():
    others = [
        walk(k, range(1, 120), lambda f, k=k: 200 * k + max(f - 50, 0) * 6) for k in range(2, 12)
    ]
    rows = refine(together(walk(1, [*range(1, 30), *range(70, 120)], lambda f: 0), *others), 30)
    parked = rows[rows.xyxy[:, 0] < 200]
    assert len(parked) == 119 and np.abs(parked.xyxy[:, 0]).max() < 8


@pytest.mark.parametrize("speed", [60, 150, -200])
def test_an_object_that_crossed_the_view_in_a_moment_is_kept(speed):
    fast = walk(2, range(40, 48), x=lambda f: 2000 + speed * (f - 40))
    speck = walk(3, range(60, 68), x=lambda f: 900)
    rows = refine(together(walk(1, range(1, 100)), fast, speck), fps=30)
    assert np.bincount(rows.ids).tolist() == [0, 99, 8]


def test_smoothing_does_not_blur_a_sudden_dart():
    random = np.random.default_rng(0)
    still = [walk(k, range(1, 200), lambda f, k=k: 300 * k) for k in range(2, 8)]
    truth = together(walk(1, range(1, 200), lambda f: 25 * np.clip(f - 100, 0, 4)), *still)
    rows = refine(truth.replace(xyxy=truth.xyxy + random.normal(0, 0.5, truth.xyxy.shape)), 30)
    darting = rows[rows.xyxy[:, 0] < 200]
    np.testing.assert_allclose(darting.xyxy, truth.of(1).xyxy, atol=4)
