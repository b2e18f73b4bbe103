"""Settings for the tests and the docstrings' examples."""

import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import settings

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # a stray index fails a test instead of passing
# Two workers that each spin on two threads slow one another down many times.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# A shell starts background jobs with Ctrl-C ignored, which the tests' own children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The modules that import an extra at once. Their tests skip, and say why.
collect_ignore = [] if find_spec("torch") else ["trackkit/training/fitting.py"]
if not all(map(find_spec, ("torch", "timm", "safetensors", "accelerate"))):
    collect_ignore.append("trackkit/mvtrack")

if not all(map(find_spec, ("starlette", "uvicorn"))):
    collect_ignore.append("trackkit/studio/server.py")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PASSED = "trackkit/passed"  # the key in pytest's cache
passed = set()


def pytest_addoption(parser):
    text = "run only the tests that the last whole run did not pass, as for want of an extra"
    parser.addoption("--skipped-before", action="store_true", help=text)


def pytest_collection_modifyitems(config, items):
    if config.option.skipped_before:
        done = set(config.cache.get(PASSED, []))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in done])
        items[:] = [item for item in items if item.nodeid not in done]


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        passed.add(report.nodeid)


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    config = session.config
    is_worker = hasattr(config, "workerinput")
    if hasattr(config, "cache") and not (config.option.skipped_before or is_worker):
        config.cache.set(PASSED, sorted(passed))
