"""Each test runs a copy of the package, with a kernel that inlines a number from a plain module."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

KERNEL = """
from trackkit.core.jit import kernel
from trackkit.numbers import NUMBER

@kernel
def number():
    return NUMBER
"""
PROGRAM = "from trackkit.probe import number as n; print(n(), sum(n.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "trackkit", tmp_path / "trackkit", ignore=ignored)
    (package / "probe.py").write_text(KERNEL)
    (package / "numbers.py").write_text("NUMBER = 1")
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def number_and_cache_hits(before=""):
        command = [sys.executable, "-c", before + PROGRAM]
        return tuple(map(int, subprocess.check_output(command, cwd=tmp_path, env=env).split()))

    return number_and_cache_hits


def test_a_changed_number_in_an_imported_module_recompiles(run, tmp_path):
    assert [run(), run()] == [(1, 0), (1, 1)]
    (tmp_path / "trackkit" / "numbers.py").write_text("NUMBER = 2")
    assert run() == (2, 0)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_compiled_again(run, tmp_path, suffix):
    run()
    (file,) = (tmp_path / "cache").rglob(f"*.{suffix}")
    for damage in (lambda b: b[: len(b) // 2], lambda b: b[:-150] + bytes(100) + b[-50:]):
        file.write_bytes(damage(file.read_bytes()))
        assert run() == (1, 0)
    assert run() == (1, 1)


def test_a_full_disk_runs_uncached(run):
    full = "import os\ndef full(*_): raise OSError(28, 'No space')\nos.replace = full\n"
    assert [run(full), run(full)] == [(1, 0), (1, 0)]
