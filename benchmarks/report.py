"""Regenerate the tables and plots in docs/benchmarks.md, by running the command above each."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"
BLOCK = re.compile(
    r"^`python (benchmarks/[^`]+)`\n\n<!-- measured -->\n(.*?)<!-- end -->", re.M | re.S
)


def measured(command: str, data: Path) -> str:
    words = [str(data.resolve()) if word == "DATA" else word for word in shlex.split(command)]
    quiet = os.environ | {"YOLO_VERBOSE": "false"}  # Ultralytics logs on standard output
    return subprocess.check_output([sys.executable, *words], cwd=ROOT, env=quiet, text=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that the page describes")
    parser.add_argument("only", nargs="*", help="run just the commands that contain one of these")
    arguments = parser.parse_args()
    for command, _ in BLOCK.findall(PAGE.read_text()):
        if any(part in command for part in arguments.only or [""]):
            print(command, file=sys.stderr)
            output, page = measured(command, arguments.data), PAGE.read_text()
            block = next(found for found in BLOCK.finditer(page) if found[1] == command)
            PAGE.write_text(f"{page[: block.start(2)]}\n{output}\n{page[block.end(2) :]}")
