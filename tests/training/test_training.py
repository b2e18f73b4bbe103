import itertools
import subprocess
import sys

import numpy as np
import pytest

import trackkit
from trackkit import InputError


def test_the_loss_is_the_exact_likelihood_where_the_pairs_form_no_cycle(extra):
    torch = extra("torch")
    from trackkit.training import fitting

    pairs, logits = [(0, 0), (0, 1), (1, 1)], np.array([1.0, -0.5, 2.0])
    weights = {
        chosen: np.exp(logits @ chosen)
        for chosen in itertools.product([0, 1], repeat=3)
        if chosen[1] == 0 or sum(chosen) == 1
    }
    right = [sum(w for chosen, w in weights.items() if chosen[k]) for k in (0, 2)]
    exact = -np.log(np.array(right) / sum(weights.values())).mean()
    labels = torch.tensor([[i, j, 0, i == j, 1] for i, j in pairs])
    loss = fitting.matching_loss(torch.tensor(logits)[:, None], labels)
    assert float(loss) == pytest.approx((1 + fitting.MINOR_WEIGHT) * exact)


def test_training_from_nothing_learns_and_repeats(cli, extra, tmp_path):
    extra("torch")
    assert cli("train", "--scenes", 60, "--out", tmp_path / "a.toml")[0] == 0
    training = trackkit.train(scenes=60)
    assert training.recipe == trackkit.Recipe.load(tmp_path / "a.toml")
    assert training.recipe != trackkit.recipes.adaptive()
    assert training.held_out.after["HOTA"] > 0.7 * training.held_out.before["HOTA"]
    program = (
        "import sys, trackkit; trackkit.create_tracker(sys.argv[1]).update([[0, 0, 9, 9, 1]]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.toml"], check=True)


def test_fine_tuning_helps_on_other_dances(data, extra):
    extra("torch")
    held_out = trackkit.train(data / "DanceTrack", hold_out=0.5).held_out
    assert held_out.after["HOTA"] > held_out.before["HOTA"] + 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"tracker": "sort"}, "LearntCost"), ({"hold_out": 1}, "hold_out"), ({"scenes": 0}, "scenes")],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        trackkit.train(**options)


@pytest.mark.parametrize(
    ("length", "shift", "cause"),
    [(30, 0, "goes on to frame 40"), (40, 500, "No detection overlaps")],
)
def test_labels_that_do_not_fit_the_sequence_are_refused(extra, tmp_path, length, shift, cause):
    extra("torch")
    (tmp_path / "seqinfo.ini").write_text(f"[Sequence]\nframeRate=10\nseqLength={length}\n")
    for name, number, left in (("gt", 1, 10), ("det", -1, 10 + shift)):
        (tmp_path / name).mkdir()
        rows = (f"{frame},{number},{left + frame},20,40,90,1\n" for frame in range(1, 41))
        (tmp_path / name / f"{name}.txt").write_text("".join(rows))
    with pytest.raises(InputError, match=cause):
        trackkit.train(tmp_path)
