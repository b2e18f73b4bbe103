"""A tracker's state as an .npz file: arrays by name and a JSON header. It holds no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trackkit.core.arrays import read_archive
from trackkit.core.columns import FREE
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, replacing
from trackkit.core.table import TrackTable
from trackkit.data.shapes import restored, storable
from trackkit.engine.clock import Clock
from trackkit.motion import velocity

CHECKPOINT_VERSION = 2
_COLUMN, _MEMORY, _DATA, _OTHER = "column/", "memory/", "data/", "other/"
Groups = Mapping[str, Mapping[str, Any]]  # arrays, by their owner and their name
_RENAMED_SINCE_1 = {"_surprises": "_innovations", "surprises": "innovations"}
_COUNTERS = ("id", "status", "hits", "misses", "streak")


class _Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    version: int
    recipe: dict[str, Any]
    rig: dict[str, Any] | None = None  # the cameras of a `MultiCameraTracker`
    clock: Clock
    last_id: int = Field(ge=0, lt=2**53)
    notes: dict[str, Any] = Field(default_factory=dict)


@dataclass
class Checkpoint:
    """A checkpoint as read from its file."""

    path: PathLike
    header: _Header
    columns: dict[str, Any]
    memory: dict[str, Any]
    user_data: dict[str, Any]
    arrays: Groups  # of what works with the tracker

    def fill(self, tracks: TrackTable) -> TrackTable:
        """Put the stored state into a tracker's blank table."""
        layout = tracks.layout
        tracks.add_columns({k: v.shape[1:] for k, v in self.columns.items() if k not in layout})
        count = self.columns["id"].size if "id" in self.columns else 0
        tracks.reserve(count)
        tracks.data = tracks.buffer[:count]
        for name in tracks.layout:
            stored = self.columns.get(name)
            if stored is None or stored.shape != tracks[name].shape or stored.dtype != np.float64:
                raise InputError(f"{self.path} does not hold this tracker's column {name!r}.")
            if name in _COUNTERS and not np.all((stored >= 0) & (stored < 2**53)):
                raise InputError(f"{self.path} is damaged: its column {name!r} is out of range.")
            tracks[name] = stored
        tracks["match"] = FREE
        for name, blank in tracks.memory.items():
            stored = self.memory.get(name)
            if stored is None or (stored.shape, stored.dtype) != (blank.shape, blank.dtype):
                raise InputError(f"{self.path} does not hold this tracker's memory {name!r}.")
        tracks.memory = {name: value.copy(order="C") for name, value in self.memory.items()}
        with restoring(self):
            data = restored(self.user_data)
        if any(values.shape[:1] != (count,) for values in data.values()):
            raise InputError(f"{self.path} is damaged: its data does not fit its tracks.")
        tracks.user_data = data or None
        tracks.last_id = self.header.last_id
        return tracks


def write(
    path: PathLike,
    recipe: dict[str, Any],
    rig: dict[str, Any] | None,
    clock: Clock,
    tracks: TrackTable,
    notes: dict[str, Any] | None = None,
    groups: Groups | None = None,
) -> None:
    header = {
        "version": CHECKPOINT_VERSION,
        "recipe": recipe,
        "rig": rig,
        "clock": asdict(clock),
        "last_id": tracks.last_id,
        "notes": notes or {},
    }
    arrays: dict[str, Any] = {_COLUMN + name: tracks[name] for name in tracks.layout}
    arrays |= {_MEMORY + name: value for name, value in tracks.memory.items()}
    own = storable(tracks.user_data)  # other objects come back with each track's next detection
    arrays |= {_DATA + name: value for name, value in own.items()}
    for owner, group in (groups or {}).items():
        arrays |= {f"{_OTHER}{owner}/{name}": value for name, value in group.items()}
    for name, value in arrays.items():
        if np.asarray(value).dtype.hasobject:
            raise InputError(f"A checkpoint holds only arrays, and {name} is not one.")
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


def read(path: PathLike) -> Checkpoint:
    try:
        arrays = read_archive(path)
        stored = json.loads(str(arrays["header"]))
        version = stored["version"]
        header = _Header(**stored) if version in range(1, CHECKPOINT_VERSION + 1) else None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a trackkit checkpoint, or is damaged.") from None
    if header is None:
        raise InputError(f"{path} is a version {version} checkpoint, for a newer trackkit.")

    def under(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    owners = {name.partition("/")[0] for name in under(_OTHER)}
    groups = {owner: under(f"{_OTHER}{owner}/") for owner in owners}
    checkpoint = Checkpoint(path, header, under(_COLUMN), under(_MEMORY), under(_DATA), groups)
    if header.version == 1:
        _migrate_from_1(checkpoint)
    return checkpoint


@contextmanager
def restoring(stored: Checkpoint) -> Iterator[None]:
    """For a block that reads its `arrays`."""
    try:
        yield
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{stored.path} is damaged, or was saved without this lag or stride."
        ) from None


def _migrate_from_1(stored: Checkpoint) -> None:
    """A rig's columns are migrated by `MultiCameraTracker`, which knows them."""
    for arrays in (stored.columns, stored.memory):
        for old in arrays.keys() & _RENAMED_SINCE_1:
            arrays[_RENAMED_SINCE_1[old]] = arrays.pop(old)
    if "velocity" in stored.columns:
        stored.columns[velocity.VELOCITY_FIT] = np.zeros(
            (*stored.columns["velocity"].shape[:1], velocity.WIDTH)
        )
    if "cameras" in stored.header.recipe:
        stored.header.rig = stored.header.recipe
