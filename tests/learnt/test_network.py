import hashlib

import numba
import numpy as np
import pytest

from trackkit import InputError, Recipe
from trackkit.learnt.features import PAIR_FEATURES
from trackkit.learnt.network import SHIPPED_FOLDER, decode, encode, forward
from trackkit.parts import LearntStatus, PairNetwork
from trackkit.recipes import adaptive


@numba.njit
def compiled(features, layers):  # `forward` can be called only from compiled code
    return forward(features, layers)


def random_layers(seed, widths=(PAIR_FEATURES, 12, 7, 1)):
    random = np.random.default_rng(seed)
    shapes = zip(np.add(widths, 1), widths[1:], strict=False)
    return [random.normal(0, 0.3, shape).astype(np.float16).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("rows", [0, 1, 48, 49, 500])
def test_the_kernel_agrees_with_plain_numpy(rows):
    first, second, third = layers = decode(encode(random_layers(rows)), "cost", PAIR_FEATURES, 1)
    features = np.random.default_rng(rows).standard_cauchy((rows, PAIR_FEATURES)).clip(-1e3, 1e3)
    values = features / (1 + np.abs(features)) ** 0.75
    for layer in (first, second):
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    expected = values @ third[:-1] + third[-1]
    np.testing.assert_allclose(compiled(features.astype(np.float32), layers), expected, atol=1e-4)


def test_weights_travel_in_a_recipe(tmp_path):
    layers = random_layers(0)
    adaptive().replace(components=[PairNetwork(encode(layers))]).save(tmp_path / "mine.toml")
    (loaded,) = Recipe.load(tmp_path / "mine.toml").components
    assert all(map(np.array_equal, loaded.layers, layers))


def test_shipped_weights_are_small_and_never_change():
    """Stored recipes name them. New weights get a new name."""
    assert (SHIPPED_FOLDER / "simulated-1.toml").stat().st_size < 200_000
    texts = (encode(part("simulated-1").layers) for part in (PairNetwork, LearntStatus))
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "16734b5818227fe1"


GOOD = encode(random_layers(0))


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ("simulated-9", "unknown"),
        ("../../pyproject", "unknown"),
        ("2" + GOOD[1:], "version 2"),
        (GOOD[:-8], "damaged"),
        (GOOD.replace("12", "13", 1), "damaged"),
        (encode([layer * np.nan for layer in random_layers(0)]), "damaged"),
        (encode(LearntStatus().layers), "not weights for the cost"),
    ],
    ids=range(7),
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        PairNetwork(weights)
