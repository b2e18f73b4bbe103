"""Recipes, checkpoints and long runs."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import box, ids_over
from suites import crowd
from support import ROOT, STORED

from trackkit import Detections, InputError, Recipe, Tracker, create_tracker


def test_recipes_round_trip_through_toml(recipe, tmp_path):
    tracker = create_tracker(recipe, class_groups=[[2, 7]])
    tracker.recipe.save(tmp_path / "recipe.toml")
    loaded = create_tracker(tmp_path / "recipe.toml")
    assert loaded.recipe == tracker.recipe
    frames = crowd(30, frames=30).detections
    assert ids_over(loaded, frames) == ids_over(tracker, frames)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "newer trackkit"),
        ('"Kalman"', '"Kalmann"', "Did you mean 'Kalman'"),
        ("max_cost = 1.0", "max_costs = 1.0", "Did you mean 'max_cost'"),
        ("max_cost = 1.0", 'max_cost = "high"', "max_cost: .*number"),
        ("[motion]", "[motion", "not a TOML file"),
    ],
)
def test_a_bad_recipe_names_the_file_and_the_cause(old, new, cause, tmp_path):
    path = tmp_path / "mine.toml"
    create_tracker("sort").recipe.save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"mine\.toml.*{cause}"):
        Recipe.load(path)


def with_embeddings(rows):
    return Detections(rows[:, :4], rows[:, 4], embeddings=np.sin(rows[:, :4] / 200))


def test_a_checkpoint_carries_on_in_a_new_process(recipe, tmp_path):
    frames = [with_embeddings(rows) for rows in crowd(30).detections]
    tracker = create_tracker(recipe, fps=20)
    ids_over(tracker, frames[:50])
    tracker.save(tmp_path / "state")
    (tmp_path / "frames").write_bytes(pickle.dumps(frames[50:]))
    script = """
import pickle, numpy, trackkit
tracker = trackkit.Tracker.load("state")
frames = pickle.load(open("frames", "rb"))
numpy.save("rest", numpy.vstack([tracker.update(frame).data for frame in frames]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    straight = np.vstack([tracker.update(frame).data for frame in frames[50:]])
    np.testing.assert_array_equal(np.load(tmp_path / "rest.npy"), straight)


def test_trackers_can_be_copied_and_sent_to_workers(recipe):
    frames, tracker = crowd(20).detections, create_tracker(recipe)
    ids_over(tracker, frames[:50])
    copies = copy.deepcopy(tracker), pickle.loads(pickle.dumps(tracker))
    expected = np.vstack([tracker.update(frame).data for frame in frames[50:]])
    for twin in copies:
        np.testing.assert_array_equal(
            np.vstack([twin.update(f).data for f in frames[50:]]), expected
        )


def test_version_1_files_still_open():
    assert ids_over(create_tracker(STORED / "recipe-1.toml"), [[box()]] * 2) == [[1], [1]]
    tracker = Tracker.load(STORED / "checkpoint-1.npz")  # after five frames of these two walkers
    tracks = tracker.update([box(225), box(25)])
    assert tracks.detection_ids.tolist() == [2, 1]
    assert tracks["hits"].tolist() == [6, 6]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_loading_runs_no_code_and_refuses_damage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("trap.npz", header=np.array([Trap()]))
    Path("cut.npz").write_bytes((STORED / "checkpoint-1.npz").read_bytes()[:-200])
    Path("trap.pickle").write_bytes(pickle.dumps(Trap()))
    for name in ("trap.npz", "cut.npz", "trap.pickle"):
        with pytest.raises(InputError, match="not a trackkit checkpoint"):
            Tracker.load(name)
    assert not Path("ran").exists()


def test_state_for_another_motion_model_is_refused(tmp_path):
    create_tracker("bytetrack").save(tmp_path / "state")
    with pytest.raises(InputError, match="another motion model"):
        create_tracker("botsort").load_state(tmp_path / "state")


def test_state_stays_flat_with_steady_arrivals(recipe):
    tracker, sizes = create_tracker(recipe), []
    cycle = [  # ten places, each crossed in 60 frames and then empty for 140
        np.array([box(300 * k + t) for k in range(10) if (t := (frame + 20 * k) % 200) < 60], float)
        for frame in range(200)
    ]
    for frame in range(1, 100_001):
        tracks = tracker.update(cycle[frame % 200])
        if frame in (10_000, 100_000):
            sizes.append(len(pickle.dumps(tracker)))
    assert tracks.ids.max() > 4000
    assert sizes[1] <= 1.1 * sizes[0]


def test_kernels_compile_where_nothing_can_be_written(tmp_path):
    # A file in the way blocks a folder even for root, whom permissions do not stop.
    package = shutil.copytree(
        ROOT / "trackkit", tmp_path / "trackkit", ignore=shutil.ignore_patterns("__pycache__")
    )
    for init in list(package.rglob("__init__.py")):
        (init.parent / "__pycache__").touch()
    blocked = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "py.typed")
    )
    script = "from trackkit.association import solver as s; print(s.__file__, s.optimal([[0]], 1))"
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | blocked, text=True
    )
    assert str(tmp_path) in output and "(array([0]), array([0]))" in output
