"""Paths and small helpers for every test."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "stored"


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
