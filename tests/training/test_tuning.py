import numpy as np
import pytest
from suites import crowd

import trackkit
from trackkit.recipes import RECIPES
from trackkit.training.search_space import search_space, with_values


def labelled(folder, seed):
    """Walkers whose scores are all just under ByteTrack's thresholds."""
    random = np.random.default_rng(seed)
    rows = np.array(
        [[f, k, 200 * k + 2 * f, 50, 40, 100, 1] for f in range(1, 21) for k in range(1, 4)], float
    )
    rows[:, 3] += seed
    for name in ("gt", "det"):
        (folder / name).mkdir(parents=True)
        np.savetxt(folder / name / f"{name}.txt", rows, "%g", ",")
        rows[:, 6] = random.uniform(0.6, 0.68, len(rows))
    return folder


def test_tuning_helps_on_held_out_sequences_and_writes_the_recipe(cli, extra, tmp_path):
    extra("optuna")
    for seed in range(3):
        labelled(tmp_path / "data" / f"walk{seed}", seed)
    out = tmp_path / "tuned.toml"
    options = "--tracker", "bytetrack", "--trials", 20, "--out", out
    status, printed, _ = cli("tune", tmp_path / "data", *options)
    tuned_on, _, held_out, scores = printed.splitlines()[:4]
    assert status == 0 and tuned_on.count("walk") == 2 and held_out[-5:] not in tuned_on
    trackkit.track(tmp_path / "data" / held_out[-5:], tracker=out, out=tmp_path / "tracks.txt")
    hota = trackkit.evaluate(tmp_path / "data" / held_out[-5:], tmp_path / "tracks.txt")["HOTA"]
    assert hota > 80 and f"HOTA 0.00 -> {hota:.2f}" in scores


def test_one_video_is_split_in_time_even_if_it_comes_twice(extra, tmp_path):
    extra("optuna")
    tuning = trackkit.tune([labelled(tmp_path / name, 0) for name in "ab"], trials=2)
    assert tuning.held_out.names == ["a (frames 15-20)", "b (frames 15-20)"]
    assert tuning.tuned_on.after["HOTA"] >= tuning.tuned_on.before["HOTA"]


def test_any_recipe_runs_at_the_ends_of_its_ranges(recipe):
    original = RECIPES[recipe]()
    space = search_space(original)
    assert (
        with_values(original, {parameter.name: parameter.value for parameter in space}) == original
    )
    for end in ("low", "high"):
        changed = with_values(
            original, {parameter.name: getattr(parameter, end) for parameter in space}
        )
        assert changed != original
        assert len(crowd(5, frames=5).track(changed).frames) <= 25


def test_a_shared_threshold_turns_as_one():
    names = [parameter.name for parameter in search_space(RECIPES["bytetrack"]())]
    assert names.count("score=0.6") == 1


def test_unlabelled_data_is_refused(tmp_path):
    with pytest.raises(trackkit.InputError, match=r"no gt/gt\.txt"):
        trackkit.tune(tmp_path)
