"""Settings for the tests and the docstrings' examples."""

import os

from hypothesis import settings

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # a stray index fails a test instead of passing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
