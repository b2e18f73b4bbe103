"""A small fully connected network: how it runs in a kernel, and how it is stored."""

import base64
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trackkit.core.errors import InputError
from trackkit.core.jit import allocating_helper, inline, kernel

Singles = NDArray[np.float32]
Layers = tuple[Singles, Singles, Singles]  # each (inputs + 1, outputs), with the biases last

WEIGHTS_VERSION = 1  # it also stands for the features, whose meaning and order it fixes
SHIPPED = "simulated-1"  # released weights never change, since stored recipes name them
SHIPPED_FOLDER = Path(__file__).with_name("weights")
LARGEST_FEATURE = np.float32(1e4)
BATCH = 48  # rows; BLAS would start threads for more, which costs more than it saves


def encode(layers: Sequence[Singles]) -> str:
    """As text that a recipe can hold: a version, the layers' widths, and their float16 values."""
    widths = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
    values = b"".join(layer.astype("<f2").tobytes() for layer in layers)
    return f"{WEIGHTS_VERSION}:{'-'.join(map(str, widths))}:{base64.b64encode(values).decode()}"


@lru_cache(maxsize=16)
def decode(weights: str, role: str, inputs: int, outputs: int) -> Layers:
    """From what `encode` gave, or from the name of shipped weights that have this role."""
    if ":" not in weights:
        shipped = {path.stem: path for path in SHIPPED_FOLDER.glob("*.toml")}
        if weights not in shipped:
            raise InputError(
                f"The weights {weights[:40]!r} are unknown; they may need a newer trackkit"
            )
        weights = tomllib.loads(shipped[weights].read_text())[role]
    version, _, rest = weights.partition(":")
    if version != str(WEIGHTS_VERSION):
        raise InputError(f"Weights of version {version[:9]} may need a newer trackkit")
    try:
        shape, text = rest.split(":")
        first, second, third, last = widths = [int(width) for width in shape.split("-")]
        values = np.frombuffer(base64.b64decode(text, validate=True), "<f2").astype(np.float32)
        a, b, c = np.split(values, np.cumsum([(first + 1) * second, (second + 1) * third]))
        layers = (
            a.reshape(first + 1, second),
            b.reshape(second + 1, third),
            c.reshape(third + 1, last),
        )
        is_sound = np.isfinite(values).all() and min(widths) > 0
    except ValueError:
        is_sound = False
    if not (is_sound and (first, last) == (inputs, outputs)):
        raise InputError(f"These are not weights for the {role}, or they are damaged")
    return layers


@inline
def put_features(row: Singles, start: int, values: Any) -> int:
    """Write a tuple of floats, and return where the next would go."""
    for k, value in enumerate(values):
        row[start + k] = value
    return start + len(values)


@kernel
def compress(values: Singles) -> None:
    """x / (1 + |x|)^(3/4), in place: it tames large values as asinh does, but is vectorized."""
    for k in range(len(values)):
        x = values[k]
        x = x if abs(x) < LARGEST_FEATURE else np.copysign(LARGEST_FEATURE, x)
        root = sqrt(np.float32(1.0) + abs(x))
        values[k] = x / (root * sqrt(root))


@allocating_helper
def _dense(inputs: Singles, layer: Singles, floor: np.float32, outputs: Singles) -> None:
    np.dot(inputs, layer[:-1], outputs)
    _add_biases(outputs, layer[-1], floor)


@inline
def _add_biases(outputs: Singles, biases: Singles, floor: np.float32) -> None:
    for i in range(len(outputs)):
        for j in range(len(biases)):
            value = outputs[i, j] + biases[j]
            outputs[i, j] = value if value > floor else floor


@allocating_helper
def forward(features: Singles, layers: Layers) -> Singles:
    """(N, outputs) from (N, inputs), which it compresses in place. Hidden layers are ReLUs."""
    compress(features.reshape(-1))
    first = np.empty((BATCH, layers[0].shape[1]), np.float32)
    second = np.empty((BATCH, layers[1].shape[1]), np.float32)
    outputs = np.empty((len(features), layers[2].shape[1]), np.float32)
    for start in range(0, len(features), BATCH):
        count = min(BATCH, len(features) - start)
        _dense(features[start : start + count], layers[0], np.float32(0.0), first[:count])
        _dense(first[:count], layers[1], np.float32(0.0), second[:count])
        _dense(second[:count], layers[2], np.float32(-np.inf), outputs[start : start + count])
    return outputs
