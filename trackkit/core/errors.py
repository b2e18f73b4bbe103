"""The errors that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

# The scheme of a URL that was taken for a path has lost one of its slashes.
_LOGIN = re.compile(r"\b([a-z][a-z0-9]+:[/\\]+)(.*)@(\S*)", re.IGNORECASE)
_BARE_LOGIN = re.compile(r"[^\s:/\\]+:[^\s/\\]\S*@")  # the scheme was left out
_SECRET = re.compile(r"(pass\w*|pwd|token|key|secret|auth\w*|sig\w*)=[^\s&]+", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """The text with any URL's login and keys blanked out."""
    # After an =, the @ may be inside a key, and what follows it is no host.
    text = _LOGIN.sub(lambda url: f"{url[1]}***" + ("" if "=" in url[2] else f"@{url[3]}"), text)
    text = _BARE_LOGIN.sub("***@", text)
    return _SECRET.sub(r"\1=***", text) if ":" in text else text


class InputError(ValueError):
    """A file, array or option that trackkit cannot use. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the command."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(known) or 'none'}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        from importlib.metadata import requires  # slow to import

        listed = (line.partition(";") for line in requires("trackkit") or [])
        needs = " ".join(f'"{need}"' for need, _, marker in listed if extra in marker)
        raise MissingExtraError(
            f"This needs the {extra} extra: run `pip install {needs}`."
        ) from error
