import numpy as np
import pytest

from trackkit import InputError
from trackkit.simulation import simulate
from trackkit.simulation.worlds import KINDS


def overlap(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_a_scene_is_repeatable_and_its_labels_fit_its_truth(kind, seed):
    scene, again = simulate(seed, kind, frames=60), simulate(seed, kind, frames=60)
    rows = np.vstack(scene.detections)
    np.testing.assert_array_equal(rows, np.vstack(again.detections))
    assert np.isfinite(rows).all() and (rows[:, 2:4] > rows[:, :2]).all()
    keys = zip(scene.truth.frames, scene.truth.ids, strict=True)
    truth = dict(zip(keys, scene.truth.xyxy, strict=True))
    overlaps = [
        overlap(row[:4], truth[frame, true])
        for frame, (found, ids) in enumerate(zip(scene.detections, scene.objects, strict=True), 1)
        for row, true in zip(found, ids, strict=True)
        if (frame, true) in truth
    ]
    assert len(truth) == len(scene.truth) and np.median(overlaps) > 0.5


def test_drawn_scenes_cover_rates_steps_scores_and_classes():
    scenes = [simulate(seed) for seed in range(100)]
    rows = [np.vstack(scene.detections) for scene in scenes]
    assert min(s.fps for s in scenes) <= 1 and max(s.fps for s in scenes) == 60
    assert any(np.ptp(np.diff(scene.times)) > 0.01 for scene in scenes)
    assert any((r[:, 4] > 1).any() for r in rows) and any((r[:, 4] < 0).any() for r in rows)
    assert any(len(set(r[:, 5])) > 2 for r in rows)


@pytest.mark.parametrize(("quality", "low", "high"), [(0, 0, 0.5), (0.9, 0.99, 1)])
def test_embeddings_run_from_useless_to_good(quality, low, high):
    scene = simulate(1, "sport", fps=25, frames=50)
    ids, vectors = np.concatenate(scene.objects), np.vstack(scene.embeddings(quality))
    ids, vectors = ids[ids >= 0], vectors[ids >= 0]
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) + 1e9 * np.eye(len(ids))
    assert low <= np.mean(ids[distances.argmin(axis=1)] == ids) <= high


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "peple"}, "people"),
        ({"scores": "logits"}, "logit"),
        ({"frames": 10**6}, "100,000 frames"),
        ({"frames": 0}, "100,000 frames"),
        ({"fps": 0}, "a second"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(0, **options)


@pytest.mark.parametrize(("seed", "frames"), [(-1, 50), (1.5, 50), ((1, -2), 50), (0, 2.5)])
def test_seeds_and_frames_are_whole_numbers(seed, frames):
    with pytest.raises(InputError, match="whole numbers"):
        simulate(seed, frames=frames)
