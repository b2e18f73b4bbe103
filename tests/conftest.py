import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import ROOT, unavailable

from trackkit.cli import main
from trackkit.recipes import RECIPES


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("TRACKKIT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        unavailable("needs the benchmark data: set TRACKKIT_DATA (see docs/benchmarks.md)")
    return folder


@pytest.fixture(scope="session")
def extra():
    def load(module):
        if not find_spec(module.partition(".")[0]):
            unavailable(f'needs {module}: pip install ".[dev]"')
        return import_module(module)

    return load


@pytest.fixture(params=RECIPES)
def recipe(request):
    return request.param


@pytest.fixture
def cli(capsys):
    """Run the command line here. Returns the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines() if not line.startswith("Compiling")]
        return stop.value.code, out, "\n".join(lines)

    return run
