"""The rules that hold for the whole package: imports, exits, help and public names."""

import ast
import graphlib
import os
import pty
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import clonetk
from clonetk.cli.app import COMMANDS

PACKAGE = Path(clonetk.__file__).parent
SAMPLE = PACKAGE.parent / "samples" / "vnc.csv"
PROGRAM = [sys.executable, "-m", "clonetk"]
LAYERS = [
    "core",
    "records",
    "text",
    "scoring",
    "models",
    "corpus",
    "idioms",
    "nice",
    "learning",
    "judging",
    "report",
    "cli",
]
HEIGHT = {name: height for height, name in enumerate(LAYERS)}


def modules():
    for path in PACKAGE.glob("*/**/*.py"):
        yield path, path.relative_to(PACKAGE).parts[0], ast.parse(path.read_text("utf-8"))


def test_imports_point_one_way():
    for path, home, tree in modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                assert not getattr(node, "level", 0), path
                for top, other, *_ in (f"{start}{a.name}.".split(".") for a in node.names):
                    if top == "clonetk" and other not in (home, ""):
                        assert HEIGHT[other] < HEIGHT[home], f"{path} imports {other}"


def test_no_modules_import_each_other_in_a_cycle():
    names = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): tree
        for path, _, tree in modules()
    }
    graph = {name: set() for name in names}
    for name, tree in names.items():
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}"
                graph[name].add(whole if whole in names else node.module)
    assert set(names) <= set(graphlib.TopologicalSorter(graph).static_order())


def test_only_the_command_line_prints_or_exits():
    for path, home, tree in modules():
        used = {ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Name | ast.Attribute)}
        if path.name == "outputs.py":
            used.discard("sys.stdout")  # It asks which file stdout is, and writes nothing to it.
        if home != "cli":
            assert not used & {"print", "sys.exit", "SystemExit", "sys.stdout", "typer"}, path


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_and_a_function(cli, command):
    text = cli(command, "--help").stdout.decode()
    assert f"clonetk {command}" in text.partition("Example")[2]
    assert f"  {command} " in cli("--help").stdout.decode()
    assert callable(getattr(clonetk, command.replace("-", "_")))


def test_version_and_completion(cli):
    assert cli("--version").stdout.decode() == f"clonetk {clonetk.__version__}\n"
    asked = {"_CLONETK_COMPLETE": "complete_bash", "COMP_WORDS": "clonetk mi", "COMP_CWORD": "1"}
    assert subprocess.check_output(PROGRAM, env=os.environ | asked).split() == [b"mine-nice"]


def test_a_closed_pipe_ends_quietly():
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = subprocess.run([*PROGRAM, "mask", "-q", SAMPLE], stdout=write_end, stderr=-1)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.fixture
def in_the_background():
    """A shell's background jobs ignore SIGINT, and so do their children."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, before)


def test_waiting_on_a_terminal_says_so_and_ctrl_c_exits_130(in_the_background):
    ours, theirs = pty.openpty()
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*PROGRAM, "stream"]
    with subprocess.Popen(command, stdin=theirs, stderr=-1, preexec_fn=heed_ctrl_c) as process:
        try:
            assert b"Waiting for input" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (130, b"")
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)


@pytest.mark.skipif(sys.platform != "linux", reason="reads what GNU OpenMP reports")
def test_torch_threads_sleep_while_they_wait(tmp_path):
    unset = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    result = subprocess.run(
        [*PROGRAM, "train"],
        input=b"",
        env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
    )
    assert set(re.findall(rb"GOMP_SPINCOUNT = '(\d+)'", result.stderr)) == {b"0"}


def test_thread_settings_come_before_numpy_and_yield_to_the_users():
    program = (
        "import os, sys, clonetk.cli.app as cli\n"
        "cli.app = lambda prog_name: print('numpy' in sys.modules, *map(os.getenv, sys.argv[1:]))\n"
        "cli.main()"
    )
    command = [sys.executable, "-c", program, "OMP_WAIT_POLICY", "OPENBLAS_THREAD_TIMEOUT"]
    environment = os.environ | {"OMP_WAIT_POLICY": "ACTIVE"}
    environment.pop("OPENBLAS_THREAD_TIMEOUT", None)
    assert subprocess.check_output(command, env=environment).split() == [b"False", b"ACTIVE", b"4"]


def test_the_c_locale_changes_nothing(cli):
    row = "idiom,sentence\nसिर खाना,वह सिर खाना चाहता है\n".encode()
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = subprocess.check_output([*PROGRAM, "mask"], input=row, env=os.environ | plain)
    assert output == cli("mask", stdin=row).stdout != b""


def test_text_in_a_message_stays_text(cli):
    result = cli("stream", stdin="[/bold] :smile: \x1b[2J\n")
    assert r"[/bold] :smile: \x1b[2J" in result.stderr
    assert cli("--quiet", "mask", SAMPLE).stderr == ""
