import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import clonetk
from clonetk.learning.strategies import STRATEGIES
from clonetk.learning.training import Stopped
from tiny_models import QUICK, saved_tensors, tiny_stream

STREAM = tiny_stream()


@pytest.fixture
def train(tiny, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(STRATEGIES, "fading", "toy_strategy:Fading")
    usual = {**QUICK, "model": tiny("t5"), "strategy": "fading", "checkpoints": 1}
    return lambda **options: list(clonetk.train(STREAM, **usual, **options))


def test_its_state_is_saved_resumed_and_taken_over(train, tmp_path):
    unbroken = train(fade=0.5, out=tmp_path / "unbroken")
    with pytest.raises(Stopped):
        train(fade=0.5, out=tmp_path / "stopped", should_stop=iter([False, True]).__next__)
    with pytest.raises(clonetk.UsageError, match=r'--fade was "0.5" and is "0.9"'):
        train(out=tmp_path / "stopped", resume=True)
    assert train(fade=0.5, out=tmp_path / "stopped", resume=True) == unbroken
    ends = [saved_tensors(tmp_path / name) for name in ("stopped", "unbroken")]
    assert ends[0]["clonetk-Fading.safetensors/drift"].any()
    torch.testing.assert_close(*ends, rtol=0, atol=0)

    more = train(from_run=tmp_path / "unbroken", out=tmp_path / "more")
    assert more[0]["setting_fade"] == 0.5
    assert json.loads((tmp_path / "more" / "clonetk-Fading.json").read_text()) == {"steps": 10}


def test_its_option_is_checked_and_recorded(train):
    with pytest.raises(clonetk.UsageError, match=r"--fade cannot be 1.*above 0 and below 1"):
        train(fade=1)
    prediction = train(fade=0.5)[0]
    assert prediction["changed_settings"] == "lr=0.01 prompt=12ae32 fade=0.5"
    assert prediction["setting_optimizer"] == "sgd"
    assert "|fade:0.5|" in prediction["signature"]


def test_its_option_is_a_flag_and_help_imports_no_torch():
    program = """
import sys
from clonetk.learning.strategies import STRATEGIES
STRATEGIES["fading"] = "toy_strategy:Fading"
from clonetk.cli.app import app
app(["train", "--help"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    shown = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    text = " ".join(shown.decode().split())
    text = text.replace("<float>", "FLOAT")  # Typer has spelled it both ways.
    assert "--fade FLOAT What is left of the loss's weight after a step. [default: 0.9]" in text
    assert "[default: adamw; for fading, sgd]" in text
