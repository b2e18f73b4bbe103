"""A network as one safetensors file, with its scene in the metadata. It holds no code."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, replacing
from trackkit.core.part import describe, rebuild, without_version
from trackkit.mvtrack.network import Network
from trackkit.mvtrack.scene import Scene

MODEL_VERSION = 1
MODEL = "model.safetensors"


def write(path: PathLike, scene: Scene, tensors: dict[str, Tensor], **notes: Any) -> None:
    header = {"version": MODEL_VERSION, "scene": describe(scene), **notes}
    with replacing(path) as draft:
        flat = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        draft.write_bytes(save(flat, {"trackkit": json.dumps(header)}))


def read(path: PathLike) -> tuple[Scene, dict[str, Tensor], dict[str, Any]]:
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist.")
    try:
        with safe_open(path, "pt") as file:
            notes = without_version(json.loads(file.metadata()["trackkit"]), MODEL_VERSION)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return rebuild(notes.pop("scene")), tensors, notes
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a trackkit network, or is damaged.") from None


def load_network(path: PathLike) -> Network:
    """From its file, or the folder that it was trained into."""
    path = Path(path, MODEL) if Path(path).is_dir() else path
    scene, tensors, _ = read(path)
    network = Network(scene)
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"{path} does not hold a network's weights; give {MODEL}.") from None
    return network
