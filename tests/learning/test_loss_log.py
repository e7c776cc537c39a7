import json

import pytest

import clonetk
from clonetk.learning.training import Stopped
from tiny_models import QUICK, tiny_stream


@pytest.fixture
def train(tiny):
    usual = {**QUICK, "model": tiny("t5"), "batch_size": 8, "checkpoints": 2}
    return lambda **options: list(clonetk.train(tiny_stream(test=1), **usual | options))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_update_has_a_line_and_a_cut_batch_has_two(train, tmp_path):
    train(log_file=tmp_path / "log", cut_batches=True)
    log = lines(tmp_path / "log")
    assert [line["step"] for line in log] == [8, 11, 16, 22, 24, 32, 33]
    assert [line["task_end"] for line in log] == [16, 16, 24, 24, 33, 33, 33]
    assert [line["task"] for line in log] == [tiny_stream()[n["step"] - 1]["task"] for n in log]
    assert log[0]["loss"] > log[1]["loss"] > 0


def test_a_resumed_run_has_the_whole_log_once(train, tmp_path):
    whole, log = tmp_path / "whole", tmp_path / "log"
    train(log_file=whole)
    saving = {"out": tmp_path / "run", "resume": True}
    with pytest.raises(Stopped):
        train(**saving, should_stop=iter([False, True]).__next__)
    with open(tmp_path / "run/clonetk-state/losses.jsonl", "a") as file:
        file.write('{"step": 24, "task": "after the checkpoint, and cut sh')
    for _ in ("resumed", "finished"):
        train(**saving, log_file=log)
        assert log.read_bytes() == whole.read_bytes()
    with pytest.raises(clonetk.UsageError, match="holds a finished run"):
        train(out=tmp_path / "run", log_file=log)
    assert log.read_bytes() == whole.read_bytes()


def test_the_log_replaces_no_other_file(cli, saved):
    stream = saved("".join(json.dumps(row) + "\n" for row in tiny_stream()))
    assert "names one of the inputs" in cli("train", stream, "--log", stream).stderr
    assert "a file that is yours" in cli("train", "--log", stream, stdin=tiny_stream()).stderr
    assert len(lines(stream)) == len(tiny_stream())
