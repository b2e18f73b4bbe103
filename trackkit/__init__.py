"""Fast, composable multi-object tracking by detection."""

from pkgutil import iter_modules

import lazy_loader

# The names in __init__.pyi load on first use, so `trackkit --help` never waits for Numba.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Not the subpackages: a star import would hide the standard library's `io`.
__all__ = sorted(set(_names) - {module.name for module in iter_modules(__path__)})
