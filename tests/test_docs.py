"""The manual names every command and flag, its links lead somewhere, and its examples run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from clonetk.cli.app import COMMANDS, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_flag_is_documented(name):
    page = (ROOT / "docs" / "commands" / f"{name}.md").read_text("utf-8")
    options = typer.main.get_command(app).commands[name].params
    flags = {flag for o in options for flag in (*o.opts, *o.secondary_opts) if flag[:2] == "--"}
    assert flags - {"--quiet"} - set(re.findall(r"--[a-z-]+", page)) == set()
    assert f"docs/commands/{name}.md" in PAGES[0].read_text("utf-8")


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    """Those fenced as `sh` or `python`, in a copy of samples/. `console` is for the slow ones."""
    folder = shutil.copytree(ROOT / "samples", tmp_path / "s", ignore=shutil.ignore_patterns("out"))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in examples(page):
        program = (
            [sys.executable, "-c"] if language == "python" else ["bash", "-eo", "pipefail", "-c"]
        )
        result = subprocess.run(
            [*program, code], cwd=folder, env=os.environ | path, input=b"", capture_output=True
        )
        assert result.returncode == 0, f"{code}\n{result.stderr.decode()}"
