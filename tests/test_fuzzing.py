"""Wild input gives a result or an InputError. Numba checks bounds in the tests."""

import numpy as np
import pytest
from scenes import RING, box, seen

import trackkit
from trackkit import Detections, InputError, MultiCameraTracker, Tracker
from trackkit.counting import Counter
from trackkit.io import read_camera, read_detections, read_paths, read_tracks, read_warps
from trackkit.io.site import read_rig

WILD = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 1e-300, 77, 1e8, 1e12, -1e12, 1e300]


def frame(k):
    rows = np.array([box(60 * n + 2 * k, 300) for n in range(3)])
    return Detections(rows[:, :4], rows[:, 4], None, np.eye(3) + 0.1)


def damaged(path, copy):
    """Write the checkpoint again with each array in turn filled with each wild value, or cut."""
    arrays = dict(np.load(path))
    for name in sorted(arrays.keys() - {"header"}):
        array = arrays[name]
        for wild in [
            *(np.full(array.shape, v) for v in WILD),
            array[..., :-1],
            array[:0],
            array.ravel()[:1],
        ]:
            np.savez(copy, **arrays | {name: wild})
            yield


def test_wild_detections(recipe):
    random, tracker, time = np.random.default_rng(0), trackkit.create_tracker(recipe), 0.0
    reported = 0
    for k in range(600):
        found = frame(k % 50)
        for column in (found.xyxy, found.scores, found.embeddings):
            column[...] = np.where(
                random.random(column.shape) < 0.05, random.choice(WILD, column.shape), column
            )
        time += random.choice([0, 0.03, 0.03, 0.03, 1e-9, 1e5])
        tracks = tracker.update(found, timestamp=time)
        assert np.isfinite(tracks.xyxy).all() and len(set(tracks.ids)) == len(tracks)
        is_broken = ~np.isfinite(np.column_stack([found.xyxy, found.scores])).all(axis=1)
        assert (tracks.detection_status[is_broken] == trackkit.DetectionStatus.INVALID).all()
        reported += len(tracks)
    assert reported > 100  # so the checks above saw tracks


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_checkpoints(recipe, tmp_path):
    tracker, refused = trackkit.create_tracker(recipe), 0
    for k in range(6):
        tracker.update(frame(k))
    tracker.save(tmp_path / "a.npz")
    for _ in damaged(tmp_path / "a.npz", tmp_path / "b.npz"):
        try:
            tracker.load_state(tmp_path / "b.npz")
            tracker.update(frame(6)), tracker.update([]), tracker.update(frame(8))
        except InputError:
            refused += 1
    assert refused > 50


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_checkpoints_across_cameras(tmp_path):
    rig, views, refused = MultiCameraTracker(RING), seen([[2, 2], [5, 5]], embeddings=np.eye(2)), 0
    rig.update(views)
    rig.save(tmp_path / "a.npz")
    for _ in damaged(tmp_path / "a.npz", tmp_path / "b.npz"):
        try:
            MultiCameraTracker.load(tmp_path / "b.npz").update(views)
        except InputError:
            refused += 1
    assert refused > 50


def samples(folder):
    texts = {
        "t.txt": "1,7,10.5,20,30,40,0.9,-1,-1,-1\n2,7,12.5,20,30,40,0.8,-1,-1,-1\n",
        "g.csv": "frame,id,x,y\n1,2,0.5,3\n2,2,0.6,3\n",
        "w.txt": "0 1 0 0 0 1 0\n1 1 0 5 0 1 0\n",
        "z.toml": "[lines.a]\npoints = [[0, 1], [2, 3]]\n"
        "[zones.b]\npoints = [[0, 1], [2, 3], [5, 0]]\n",
        "rig.toml": "area = [0, 0, 5, 5]\n[cameras.a]\n"
        'detections = "t.txt"\ncalibration = "c.toml"\nfps = 5\n',
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    RING["camera1"].save(folder / "c.toml")
    trackkit.create_tracker().recipe.save(folder / "r.toml")
    trackkit.create_tracker("sort").save(folder / "s.npz")
    np.savez(folder / "d.npz", **{"0": np.ones((2, 8)), "5": np.ones((1, 8))})


def refine(path):
    return trackkit.refine(path, 30)


def score(path):
    return trackkit.evaluate(path, path)


READERS = [
    *(("t.txt", read) for read in (read_detections, read_tracks, refine, score)),
    ("g.csv", read_paths),
    ("w.txt", read_warps),
    ("z.toml", Counter.load),
    ("rig.toml", read_rig),
    ("c.toml", read_camera),
    ("r.toml", trackkit.create_tracker),
    ("s.npz", Tracker.load),
    ("d.npz", read_detections),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "read"), READERS, ids=lambda value: getattr(value, "__name__", value)
)
def test_cut_and_garbled_files(tmp_path, name, read):
    samples(tmp_path)
    path, random, refused = tmp_path / name, np.random.default_rng(0), []
    clean = path.read_bytes()
    words = [
        b"nan",
        b"-inf",
        b"1e12",
        b"1000000000000",
        b"1e400",
        b"-1",
        b'"',
        b"\xff",
        b"\n",
        b"[]",
        b"",
    ]
    read(path)
    for k in range(300):
        at = random.integers(len(clean))
        tail = b"" if k % 4 == 0 else random.choice(words) + clean[at + random.integers(3) :]
        path.write_bytes(clean[:at] + tail)
        try:
            read(path)
        except InputError as error:  # any other error fails the test
            refused.append(str(error))
    assert len(refused) > 50
    assert [cause for cause in refused if "\n" in cause or name not in cause] == []
