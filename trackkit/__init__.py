"""Fast, composable multi-object tracking by detection."""

import lazy_loader

# The names in __init__.pyi load on first use, so `trackkit --help` never waits for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
