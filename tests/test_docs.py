"""Each page's Python examples run in order, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest
from support import ROOT, blocks

from trackkit import Recipe

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "docs"})


def test_the_written_recipe_loads(tmp_path):
    (tmp_path / "r.toml").write_text(blocks(ROOT / "docs" / "recipes.md", "toml")[0])
    assert Recipe.load(tmp_path / "r.toml").stages[0].cost.buffer == 0.3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text()


def test_each_dotted_name_works_straight_after_the_import():
    text = "".join(page.read_text() for page in PAGES if page.name != "api.md")
    names = sorted(set(re.findall(r"`(trackkit(?:\.\w+)+)", text)))
    assert len(names) > 15
    program = f"import trackkit; {'; '.join(names)}; assert 'io' not in trackkit.__all__"
    subprocess.run([sys.executable, "-c", program], check=True)
