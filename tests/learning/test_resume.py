import itertools
import json
import os
import random
import resource
import signal
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import clonetk
from clonetk.learning import training
from tiny_models import FINE_TUNING, QUICK, saved_tensors, tiny_stream

STREAM = tiny_stream()


def options_for(strategy, model, **more):
    tuning = {} if strategy == "analytic" else QUICK
    return {"strategy": strategy, "model": model, "batch_size": 4, "checkpoints": 3} | tuning | more


def train_until_killed(stream, options, moment):
    """SIGKILL this process at its n-th batch or disk operation; a file being saved is left half."""
    torch.set_num_threads(1)
    moments = itertools.count()

    def fatal(function, halve=False):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            if next(moments) == moment:
                if halve:
                    os.truncate(arguments[1], os.path.getsize(arguments[1]) // 2)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    safetensors.torch.save_file = fatal(safetensors.torch.save_file, halve=True)
    training.Loop._predict = fatal(training.Loop._predict)
    os.fsync, os.replace, os.unlink = map(fatal, (os.fsync, os.replace, os.unlink))
    list(clonetk.train(stream, resume=True, **options))


@pytest.mark.parametrize(
    ("strategy", "more"),
    [
        *((strategy, {}) for strategy in (*FINE_TUNING, "analytic")),
        ("er", {"epochs": 2, "optimizer": "adafactor", "lora": 2, "weight_average": 0.15}),
    ],
)
def test_a_killed_run_resumes_to_the_same_end(tiny, tmp_path, processes, strategy, more):
    stream = tiny_stream("offline") if more else STREAM
    options = options_for(strategy, tiny("flan", 0.1), **more)
    unbroken = list(clonetk.train(stream, out=tmp_path / "unbroken", **options))

    options["out"], chance = tmp_path / "killed", random.Random(strategy)
    moment, kills = chance.randrange(10), 0
    while True:
        child = processes.Process(target=train_until_killed, args=(stream, options, moment))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        moment, kills = moment + chance.randint(2, 7), kills + 1
    assert kills >= 3
    assert list(clonetk.train(stream, resume=True, **options)) == unbroken
    ends = (saved_tensors(tmp_path / name) for name in ("killed", "unbroken"))
    torch.testing.assert_close(*ends, rtol=0, atol=0)
    assert not list(options["out"].glob("clonetk-state/*/"))


@pytest.mark.parametrize("last_good", [12, 24])
def test_a_full_disk_leaves_the_last_checkpoint_usable(tiny, tmp_path, last_good):
    options = options_for("er", tiny("flan", 0.1))
    unbroken = list(clonetk.train(STREAM, **options))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(clonetk.DataError, match=r"cannot be saved.*--resume"):
            for prediction in clonetk.train(STREAM, out=tmp_path, **options):
                if prediction["step"] == last_good:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.glob("clonetk-state/*/")] == [f"checkpoint-{last_good}"]
    assert list(clonetk.train(STREAM, out=tmp_path, resume=True, **options)) == unbroken


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_before_leaving(cli, tiny, tmp_path, monkeypatch, number):
    command = ["train", "--model", tiny("flan", 0.1), "--batch-size", 4, "--checkpoints", 1]
    unbroken = cli(*command, stdin=STREAM).records
    predict = training.Loop._predict

    def signalled(self, step):
        if step == 16:
            signal.raise_signal(number)
        return predict(self, step)

    monkeypatch.setattr(training.Loop, "_predict", signalled)
    stopped = cli(*command, "--out", tmp_path, stdin=STREAM)
    assert stopped.code == 128 + number
    assert "step 16 of 33" in stopped.stderr
    assert cli(*command, "--out", tmp_path, "--resume", stdin=STREAM).records == unbroken


def test_a_folder_is_never_taken_by_mistake(cli, tiny, tmp_path):
    def train(*flags, stream=STREAM, model=None):
        return cli("train", "--model", model or tiny("t5"), "--out", tmp_path, *flags, stdin=stream)

    (tmp_path / "notes.txt").write_text("mine")
    first = train().records
    assert "holds a finished run" in train().stderr
    assert '--batch-size was "8" and is "4"' in train("--resume", "--batch-size", 4).stderr
    assert "the stream is another" in train("--resume", stream=STREAM[1:]).stderr
    assert train("--force", model=tmp_path / "mistyped").code == 1
    assert train("--resume", "--micro-batch", 2).records == first
    assert train("--force", "--seed", 1).records[0]["seed"] == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"
    foreign = cli("train", "--model", tiny("t5"), "--out", tiny("bart"), "--force", stdin=STREAM)
    assert "clonetk did not write" in foreign.stderr


@pytest.fixture
def stopped(cli, tiny, tmp_path):
    """Stop a run in `tmp_path` after its first checkpoint, and give the command that resumes it."""
    running = clonetk.train(STREAM, model=tiny("t5"), out=tmp_path, checkpoints=2)
    next(prediction for prediction in running if list(tmp_path.glob("*/checkpoint-*")))
    running.close()
    command = ["train", "--model", tiny("t5"), "--out", tmp_path, "--checkpoints", 2]
    return lambda flag: cli(*command, flag, stdin=STREAM)


def test_a_damaged_manifest_is_named_and_the_checkpoint_kept(stopped, tmp_path):
    path = tmp_path / "clonetk.json"
    good = json.loads(path.read_text())
    keys = ("settings", "options", "stream", "files", "step", "finished", "prediction_bytes")
    damaged = [{k: v for k, v in good.items() if k != key} for key in keys]
    damaged += [good | {key: [1]} for key in keys] + [good | {"prediction_bytes": -1}, []]
    for text in [*map(json.dumps, damaged), json.dumps(good)[:99], ""]:
        path.write_text(text)
        result = stopped("--resume")
        assert (result.code, result.stdout) == (1, b"")
        assert "clonetk.json: the file is damaged" in result.stderr
    old = {key: value for key, value in good.items() if key != "manifest_checksum"}
    path.write_text(json.dumps(old | {"format_version": 1, "step": 1}))
    assert "checkpoint of step 1 is missing" in stopped("--resume").stderr
    path.write_text(json.dumps(good))
    assert stopped("--resume").records[-1]["step"] == 33


def test_damaged_predictions_are_named_and_none_is_written(stopped, tmp_path):
    path = tmp_path / "clonetk-state" / "predictions.jsonl"
    first, second, rest = path.read_bytes().split(b"\n", 2)
    for line in (bytes(len(second)), b"7".ljust(len(second)), b"{}".ljust(len(second))):
        path.write_bytes(b"\n".join([first, line, rest]))
        result = stopped("--resume")
        assert (result.code, result.stdout) == (1, b"")
        assert "predictions.jsonl, line 2: the run's predictions are damaged" in result.stderr
    assert stopped("--force").records[-1]["step"] == 33
    assert (tmp_path / "model.safetensors").stat().st_mode == path.stat().st_mode


@pytest.mark.parametrize("strategy", ["er", "analytic"])
def test_a_run_goes_on_in_another_precision_under_one_name(tiny, tmp_path, caplog, strategy):
    options = options_for(strategy, tiny("flan"), out=tmp_path, resume=True)
    stops = iter([False, False, False, True])
    with pytest.raises(training.Stopped):
        list(clonetk.train(STREAM, precision="bf16", should_stop=stops.__next__, **options))
    # On a CPU, auto is fp32 for fine-tuning, but may be bf16 for a frozen model.
    options["precision"] = "auto" if strategy == "er" else "fp32"
    predictions = list(clonetk.train(STREAM, **options))
    assert "began in bf16 and goes on in fp32" in caplog.text
    assert predictions[0]["step"] < 16 < predictions[-1]["step"]
    assert len({(p["run"], p["setup"], p["signature"]) for p in predictions}) == 1
    assert list(clonetk.train(STREAM, **options)) == predictions


def test_two_jobs_cannot_share_a_folder(tiny, tmp_path):
    running = clonetk.train(STREAM, model=tiny("t5"), out=tmp_path)
    next(running)
    second = subprocess.run(
        [sys.executable, "-m", "clonetk", "train", "--out", tmp_path, "--force"],
        input="\n".join(map(json.dumps, STREAM)),
        capture_output=True,
        text=True,
    )
    assert second.returncode == 1
    assert "another job is using this folder" in second.stderr
    running.close()
    with pytest.raises(clonetk.DataError, match="not finished"):
        next(clonetk.predict(STREAM, str(tmp_path)))
