"""A strategy from outside the package: a file, an entry point or a class."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch

import clonetk
from clonetk.learning.strategies import load_strategy
from clonetk.learning.strategies.plugins import StrategyError
from clonetk.learning.training import Stopped
from tiny_models import QUICK, saved_tensors, tiny_stream

ROOT = Path(__file__).parents[3]
STREAM = tiny_stream()
SHORT = tiny_stream(train=2, test=1)
MINE = """\
from __future__ import annotations
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
import clonetk
Path("imported").touch()

@dataclass(frozen=True)
class Options(clonetk.TuningSettings):
    scale: float = clonetk.setting(1.0, "Of the loss.", above=0)
    alpha: int | None = None
    loud: bool = False
    mode: Literal["a", "b"] = "a"
    out: str = ""

class Mine(clonetk.FineTuner):
    settings_type = Options

    def gradient(self, batch, random):
        self.trainee.backward(clonetk.cross_entropy(batch, self.settings.scale))
        return batch
"""


@pytest.fixture
def train(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my.py").write_text(MINE)
    usual = ["--model", tiny("t5"), "--checkpoints", 1, "--prompt", ""]
    return lambda *flags: cli("train", *usual, *flags, stdin=SHORT)


def test_the_sample_trains_resumes_and_is_tabled_beside_er(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "samples" / "hardest.py", tmp_path)
    usual = {**QUICK, "model": tiny("t5", 0.1), "checkpoints": 1, "batch_size": 4}
    mine = {**usual, "strategy": "hardest.py:Hardest", "rest": 2}
    unbroken = list(clonetk.train(STREAM, out="a", **mine))
    with pytest.raises(Stopped):
        list(clonetk.train(STREAM, out="b", should_stop=iter([0, 0, 0, 1]).__next__, **mine))

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in usual.items()]
    command = [sys.executable, "-m", "clonetk", "train", *flags, "--out=b", "--resume"]
    command += ["--strategy", tmp_path / "hardest.py:Hardest", "--set", "rest=2"]
    lines = "".join(json.dumps(record) + "\n" for record in STREAM).encode()
    environment = os.environ | {"PYTHONPATH": str(Path(clonetk.__file__).parents[1])}
    output = subprocess.check_output(command, input=lines, env=environment)
    assert list(map(json.loads, output.splitlines())) == unbroken
    torch.testing.assert_close(*(saved_tensors(Path(name)) for name in "ab"), rtol=0, atol=0)
    assert len(json.loads(Path("b/clonetk-Hardest.json").read_text())["recent"]) == 2

    er = list(clonetk.train(STREAM, strategy="er", **usual))
    table = cli("table", stdin=cli("evaluate", stdin=unbroken + er).records).stdout.decode()
    assert "hardest.py:Hardest" in table
    assert "er" in table.lower().replace("|", " ").split()


def test_options_are_typed_and_enter_the_signature_with_the_code(train, tmp_path):
    options = ["scale=2", "alpha=3", "loud=Yes", "mode=b", "out=x=y", "batch-size=16"]
    flags = ["--strategy", tmp_path / "my.py:Mine", *(f"--set={option}" for option in options)]
    first = train(*flags).records[0]
    names = ("scale", "alpha", "loud", "mode", "out", "batch_size")
    assert repr([first[f"setting_{name}"] for name in names]) == "[2.0, 3, True, 'b', 'x=y', 16]"
    assert first["strategy"] == "my.py:Mine"
    assert (
        f"|scale:2.0|alpha:3|loud:yes|mode:b|out:x=y|code:{first['setting_code']}|"
        in (first["signature"])
    )
    assert str(tmp_path) not in json.dumps(first)

    Path("my.py").write_text(MINE.replace("\n", "\r\n"))
    assert load_strategy("my.py:Mine").code == first["setting_code"]
    Path("my.py").write_text(MINE.replace("settings.scale", "settings.alpha"))
    edited = train(*flags).records[0]
    for name in ("run", "setup", "changed_settings", "signature"):
        assert edited[name] != first[name]


def test_set_takes_built_in_options_too(train):
    by_flag = train("--strategy", "der++", "--alpha", 1, "--memory", 4).records
    assert train("--strategy", "der++", "--set", "alpha=1", "--set", "memory=4").records == by_flag


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("my.py:Mine --set scael=1", "keep_unwritable, scale, alpha, loud, mode, out."),
        ("er --set alpha=1", "er has no option 'alpha'"),
        ("my.py:Mine --set scale=0", "--set scale cannot be 0.0"),
        ("my.py:Mine --set scale=0,5", "Give a number"),
        ("my.py:Mine --set alpha=0.5", "Give a whole number"),
        ("my.py:Mine --set loud=maybe", "Give true or false"),
        ("my.py:Mine --set mode=c", "Give a, b"),
        ("my.py:Mine --set scale", "KEY=VALUE"),
        ("er --set lr=1 --lr 2", "given twice"),
        ("er --set lr=1 --set lr=2", "given twice"),
        ("my.py", "Give --strategy my.py:Mine."),
        ("my.py:Min", "no class Min"),
        ("my.py:Options", "no subclass of clonetk.FineTuner"),
        ("your.py:Mine", "your.py: there is no such file"),
        ("mine", "or FILE.py:CLASS"),
    ],
)
def test_mistakes_on_the_command_line_are_named(train, flags, message):
    result = train("--strategy", *flags.split())
    assert result.code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@dataclass(frozen=True)", "", "Write @dataclass(frozen=True)"),
        ("def gradient", "def gradients", "no gradient method"),
        ("out: str", "out: list[str]", "the option out has a type"),
        ("out: str", "code: str", "Rename it"),
    ],
)
def test_mistakes_in_the_class_are_named(train, old, new, message):
    Path("my.py").write_text(MINE.replace(old, new))
    assert message in train("--strategy", "my.py:Mine").stderr


@pytest.mark.parametrize(
    ("fault", "error"), [("1 / 0", ZeroDivisionError), ("open('lost.txt')", StrategyError)]
)
@pytest.mark.parametrize(
    "place",
    [
        "{}",
        "    def gradient(self, batch, random): {}",
        "    def extra_state(self): {}",
    ],
)
def test_an_exception_shows_its_line_in_the_users_file(train, place, fault, error):
    Path("my.py").write_text(MINE + place.format(fault) + "\n")
    with pytest.raises(error) as caught:
        train("--strategy", "my.py:Mine", "--out", "run")
    shown = "".join(traceback.format_exception(caught.value))
    assert f'my.py", line {MINE.count(chr(10)) + 1}' in shown
    assert fault in shown


def test_a_saved_run_never_loads_its_strategy(train, cli):
    mine = ["--strategy", "my.py:Mine", "--set", "scale=2", "--set", "alpha=3"]
    taught = train(*mine, "--out", "run").records
    Path("imported").unlink()
    assert "Name it, or another, with --strategy" in train("--from", "run").stderr
    assert '--strategy was "my.py:Mine"' in train("--out", "run", "--resume").stderr
    predicted = cli("predict", "--model", "run", stdin=SHORT).records
    assert [p["prediction"] for p in predicted] == [p["prediction"] for p in taught]
    assert train("--from", "run", "--strategy", "der++").records[0]["setting_alpha"] == 0.1
    assert not Path("imported").exists()

    assert train("--from", "run", "--strategy", "my.py:Mine").records[0]["setting_scale"] == 2
    assert "--set scale was" in train("--strategy", "my.py:Mine", "--out", "run", "--resume").stderr
    Path("my.py").write_text(MINE + "# changed\n")
    assert "code of my.py:Mine has changed" in train(*mine, "--out", "run", "--resume").stderr


def test_an_entry_point_is_loaded_only_when_it_is_named(train, tmp_path, monkeypatch):
    Path("my.py").rename("my_package.py")
    info = Path("my_package-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[clonetk.strategies]\nmine = my_package:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "analytic, mine, or FILE" in train("--strategy", "min").stderr
    assert not Path("imported").exists()
    assert train("--strategy", "mine", "--out", "run").records[0]["strategy"] == "mine"
    del sys.modules["my_package"]
    Path("imported").unlink()
    assert "never loads code" in train("--from", "run").stderr
    assert not Path("imported").exists()


def test_a_class_is_the_same_strategy_as_its_file(tiny, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "samples")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from hardest import Hardest

    usual = {**QUICK, "model": tiny("gpt2"), "checkpoints": 1, "weight": 0.5}
    by_file = clonetk.train(STREAM, strategy=f"{ROOT}/samples/hardest.py:Hardest", **usual)
    assert list(clonetk.train(STREAM, strategy=Hardest, **usual)) == list(by_file)


def test_a_class_without_source_is_identified_by_what_it_does():
    def code(body):
        names = {"__name__": "cell", "FineTuner": clonetk.FineTuner}
        exec(f"class A(FineTuner):\n def gradient(self, batch, random): return {body}", names)
        return load_strategy(names["A"]).code

    assert code("batch[:1]") == code("batch[:1]") != code("batch[:2]")


STATEFUL = """
    def setup(self):
        import torch
        print("setting up")
        self.draws = [float(torch.rand(()))]

    needs_boundaries = True

    def end_task(self):
        import torch
        self.draws.append(float(torch.rand(())))

    def extra_state(self):
        return clonetk.State(values={"draws": self.draws, "lowest": (float("inf"), [(1, 2)])})

    def restore_extra(self, state):
        assert state.values["lowest"] == (float("inf"), [(1, 2)])
        self.draws = state.values["draws"]
"""


def test_a_strategy_with_state_prints_apart_draws_alike_and_keeps_its_state_to_itself(train):
    def draws(run):
        return json.loads(Path(run, "clonetk-Mine.json").read_text())["draws"]

    for name in ("my.py", "other.py"):
        Path(name).write_text(MINE + STATEFUL)
    first = train("--strategy", "my.py:Mine", "--out", "first")
    assert len(first.records) == 3
    assert "setting up" in first.stderr
    assert first.records[0]["setting_cut_batches"] is True
    assert len(set(draws("first"))) == 4
    assert train("--strategy", "other.py:Mine", "--from", "first", "--out", "second").records
    assert draws("second") == draws("first")


def test_an_option_that_is_named_as_a_flag_of_train_must_not_change_on_resuming(train):
    Path("my.py").write_text(MINE.replace("alpha: int", "top_k: int"))
    flags = ["--strategy", "my.py:Mine", "--out", "run", "--resume"]
    assert train(*flags, "--set", "top_k=3").records
    assert '--set top_k was "3" and is "4"' in train(*flags, "--set", "top_k=4").stderr


def test_the_hash_is_of_the_code_that_runs_though_its_file_was_edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited.py").write_text(MINE)
    module = importlib.import_module("edited")
    before = load_strategy(module.Mine).code
    Path("edited.py").write_text(MINE.replace("settings.scale", "settings.scale * 2"))
    assert load_strategy(module.Mine).code == before
    assert load_strategy(importlib.reload(module).Mine).code != before
