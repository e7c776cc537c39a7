"""The manual names only real flags, its links lead somewhere, and its output is real.

A `console` block that shows output is run in a copy of samples/, and each `$ command` must print
the lines under it. `...` stands for any text within a line, or alone on a line for any lines.
A block that shows no output is a recipe for the reader's own data: only its flags are checked.
`<!-- not run: REASON -->` on the line above exempts a block that shows output.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from matplotlib.image import imread

from clonetk.cli.app import COMMANDS, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)
# A command goes on after a line that ends in a backslash or a pipe.
STEP = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
COMMON_FLAGS = {"--quiet", "--encoding"}


def examples(page):
    """The page's runnable steps, each as a program's arguments and the output shown."""
    found = []
    for exempt, language, code in BLOCK.findall(page.read_text("utf-8")):
        steps = STEP.findall(code)
        shows_output = any(shown.strip() for _, shown in steps)
        if language == "python" and not exempt:
            found.append(([sys.executable, "-c", code], "...\n"))
        elif language == "console" and not exempt and shows_output:
            found += [(["bash", "-o", "pipefail", "-c", line], shown) for line, shown in steps]
    return found


def matches(shown, printed):
    pattern = ""
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
    lines = printed.removeprefix("\ufeff").splitlines()
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in lines)) is not None


def flags_of(name):
    options = typer.main.get_command(app).get_command(None, name).params
    return {flag for o in options for flag in (*o.opts, *o.secondary_opts) if flag[:2] == "--"}


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a 0.5\n", "a 0.5  \n", True),
        ("a 0.5\n", "a 0.55\n", False),
        ("a 0.5\n", "a 005\n", False),
        ("a\n", "a\nb\n", False),
        ("", "a\n", False),
        ("a...d\n", "abcd\n", True),
        ("a...d\n", "ab\ncd\n", False),
        ("a\n...\nd\n", "a\nb\nc\nd\n", True),
        ("a\n...\nd\n", "a\nb\nc\n", False),
    ],
)
def test_only_dots_are_wildcards(shown, printed, expected):
    assert matches(shown, printed) is expected


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_page_and_each_flag_its_help(name):
    assert f"docs/commands/{name}.md" in PAGES[0].read_text("utf-8")
    options = typer.main.get_command(app).get_command(None, name).params
    assert [option.name for option in options if not option.help] == []


def test_every_flag_in_the_text_exists():
    known = {"--help", "--version", "--use_fsdp", "--signal"}.union(*map(flags_of, COMMANDS))
    for page in PAGES:
        text = BLOCK.sub("", page.read_text("utf-8"))
        assert set(re.findall(r"`(--[a-z_-]+)", text)) - known == set(), page.name


def test_every_flag_in_a_block_exists():
    known = {name: flags_of(name) | COMMON_FLAGS for name in COMMANDS}
    for page in PAGES:
        for _, _, code in BLOCK.findall(page.read_text("utf-8")):
            calls = re.findall(r"\bclonetk ([a-z][a-z-]+)([^|\n]*)", code.replace("\\\n", " "))
            for name, arguments in calls:
                if name != "import":
                    assert set(re.findall(r" (--[a-z-]+)", arguments)) <= known[name], page.name


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        for name, anchor in links:
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_the_map_names_every_package_and_only_real_files():
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    section = page.partition("## Where things live")[2].partition("\n## ")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*)", section, re.M))
    assert set(rows) == {path.parent.name for path in ROOT.glob("clonetk/*/__init__.py")}
    rows["nice/mining"] = section.partition("In `nice/mining/`")[2]
    for package, row in rows.items():
        for name in re.findall(r"`([\w/]+(?:\.py|/))`", row):
            path = ROOT / "clonetk" / package / name
            assert (path / "__init__.py" if name.endswith("/") else path).is_file(), path


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_examples_print_what_the_page_shows(page, tmp_path):
    folder = shutil.copytree(ROOT / "samples", tmp_path / "s", ignore=shutil.ignore_patterns("out"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "100"}
    for program, shown in examples(page):
        code = program[-1]
        assert "--api" not in code and "ApiChat" not in code, "an example must not call a server"
        result = subprocess.run(
            program, cwd=folder, env=environment, input="", capture_output=True, encoding="utf-8"
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"
        assert matches(shown, result.stdout), f"{code}\nprinted:\n{result.stdout}"
    for drawn in folder.glob("*.png"):
        # The page's image of the same name, but for small differences in rendering text.
        new, kept = imread(drawn), imread(ROOT / "docs" / "img" / drawn.name)
        assert new.shape == kept.shape
        assert np.mean(np.abs(new - kept) > 0.25) < 0.005, drawn.name
