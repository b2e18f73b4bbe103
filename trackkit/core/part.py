"""The base of everything a tracker is composed from: frozen, validated once, storable."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any, Self, TypeVar

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError, validate_call

from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import PathLike, replacing

CUSTOM = "custom"  # stands in stored settings for code that only its author can rebuild
Result = TypeVar("Result")
_BUILT_IN: dict[str, type["Part"]] = {}


@contextmanager
def plain_errors(owner: str) -> Iterator[None]:
    """Turn pydantic's report into one line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join([owner, *(str(step) for step in first["loc"][:1])])
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] not in ("missing", "value_error"):
            cause += f", not {first['input']!r}"
        raise InputError(f"{where}: {cause}.") from None


def called(function: Callable[..., Result], options: Mapping[str, Any], *others: str) -> Result:
    """Its result for options that are validated as a part's are. `others` are further hints."""
    own = list(signature(function).parameters)
    for option in sorted(options.keys() - set(own)):
        raise unknown_name("option", option, [*own, *others])
    with plain_errors(function.__name__):
        return validate_call(function)(**options)


class Part(BaseModel):
    """Settings as fields. The first may be given by position: `Kalman("xyah")`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, *first: Any, **settings: Any) -> None:
        name, fields = type(self).__name__, type(self).model_fields
        if len(first) > min(len(fields), 1):
            raise InputError(f"{name} takes its settings by name, apart from the first.")
        for setting in sorted(settings.keys() - fields.keys()):
            raise unknown_name(f"{name.lstrip('_')} option", setting, fields)
        with plain_errors(name.lstrip("_")):
            super().__init__(**dict(zip(fields, first, strict=False)), **settings)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("trackkit."):
            _BUILT_IN[cls.__name__] = cls

    def __eq__(self, other: object) -> bool:
        # pydantic's own would also compare the arrays that were cached.
        return type(other) is type(self) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash((type(self), *self._fields().values()))

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**(self._fields() | changes))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        # pydantic's own would carry along what was cached from the old settings.
        return self.replace(**(update or {}))

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}


def describe(value: Any) -> Any:
    """A part as plain dictionaries and lists. Defaults are spelt out, so they can never drift."""
    if isinstance(value, Part) and type(value) in _BUILT_IN.values():
        settings = {k: describe(v) for k, v in value._fields().items() if v is not None}
        return {"type": type(value).__name__} | settings
    if isinstance(value, Part) or callable(value):
        return {"type": CUSTOM, "name": getattr(value, "__name__", type(value).__name__)}
    if isinstance(value, tuple | list):
        return [describe(item) for item in value]
    return value


def rebuild(value: Any) -> Any:
    """The reverse of `describe`. It builds only trackkit's own parts, so a file runs no code."""
    if isinstance(value, list):
        return [rebuild(item) for item in value]
    if not isinstance(value, dict):
        return value
    settings = {name: rebuild(item) for name, item in value.items()}
    kind = settings.pop("type", None)
    if kind is None:
        return settings
    if kind == CUSTOM:
        raise InputError(
            f"{settings.get('name')} is your own code, which a file cannot hold. Build the "
            "tracker in Python; `tracker.save` and `tracker.load_state` then carry its state."
        )
    if not isinstance(kind, str) or kind not in _BUILT_IN:
        raise unknown_name("part", kind, _BUILT_IN)
    return _BUILT_IN[kind](**settings)


@contextmanager
def stored_toml(path: PathLike) -> Iterator[dict[str, Any]]:
    """A TOML file's contents. Errors in the block are blamed on the file."""
    try:
        yield tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_toml(path: PathLike, stored: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(tomli_w.dumps(stored), encoding="utf-8")


def without_version(stored: dict[str, Any], known: int) -> dict[str, Any]:
    settings = dict(stored)
    version = settings.pop("version", known)
    if version != known:
        raise InputError(f"Version {version!r} is unknown; it may need a newer trackkit.")
    return settings
