"""Two real processes (gloo) against one. This file is also the program that they run."""

import contextlib
import dataclasses
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import clonetk
from clonetk.learning import training
from clonetk.learning.distributed import World
from clonetk.learning.training import Stopped
from tiny_models import FINE_TUNING, saved_tensors, tiny_stream

# 33 examples in batches of 4 leave a last batch of one, so the second process gets nothing.
# SGD, because Adam blows up the rounding of gradients that are next to zero.
USUAL = {"prompt": "", "optimizer": "sgd", "lr": 0.1, "batch_size": 4}
CASES = {
    **{name: {**USUAL, "strategy": name, "replay_size": 3} for name in FINE_TUNING},
    "er": {**USUAL, "strategy": "er", "replay_step": "separate", "weight_average": 0.15},
    # At this rate, the default beta makes steps so long that rounding grows past the tolerance.
    "der++": {**USUAL, "strategy": "der++", "replay_size": 3, "beta": 0.5},
    "er-mir": {**USUAL, "strategy": "er-mir", "max_grad_norm": 0.5},
    "adamw": {**USUAL, "optimizer": "adamw", "lr": 1e-3, "strategy": "er-mir", "epochs": 2},
    "lora": {**USUAL, "strategy": "agem", "lora": 2, "gradient_checkpointing": True},
    "bart": {**USUAL, "strategy": "der++", "micro_batch": 1, "beams": 2},
    "analytic": {"strategy": "analytic", "batch_size": 5},
    "idle": {**USUAL, "checkpoints": 4},
}
LAUNCHES = [(mode, case) for mode in ("parallel", "fsdp") for case in CASES]
LAUNCHES.remove(("fsdp", "analytic"))
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1"]
TESTS = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{TESTS}:{TESTS.parent}", "OMP_NUM_THREADS": "1"}


def train(case, t5, bart, out, **more):
    stream = tiny_stream("offline" if "epochs" in CASES[case] else "boundary")
    if case == "idle":
        # With one test example, the second process has nothing to decode.
        stream = stream[:40]
    options = {"model": bart if case == "bart" else t5, "device": "cpu", "checkpoints": 2}
    return list(clonetk.train(stream, out=out, **options | CASES[case], **more))


def work(t5, bart, folder):
    """Every case, each stopped by one process alone on the way, and resumed."""
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    for mode, case in LAUNCHES:
        os.environ["ACCELERATE_USE_FSDP"] = str(mode == "fsdp").lower()
        out, batches = Path(folder, mode, case), iter(range(99))
        stop_at = 11 if "epochs" in CASES[case] else 2
        with pytest.raises(Stopped):
            train(case, t5, bart, out, should_stop=lambda b=batches, n=stop_at: next(b) * rank == n)
        (out / f"written-{rank}.json").write_text(
            json.dumps(train(case, t5, bart, out, resume=True))
        )
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def launched(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    command = [*TORCHRUN, __file__, tiny("flan"), tiny("bart"), folder]
    subprocess.run(command, env=ENVIRONMENT, check=True, timeout=600)
    return folder


@pytest.mark.parametrize(("mode", "case"), LAUNCHES)
def test_two_processes_match_one(tiny, launched, tmp_path, mode, case):
    alone, out = train(case, tiny("flan"), tiny("bart"), tmp_path), launched / mode / case
    assert json.loads((out / "written-0.json").read_text()) == alone
    assert json.loads((out / "written-1.json").read_text()) == []
    tolerance = 2e-3 if case == "adamw" else 2e-5
    torch.testing.assert_close(
        saved_tensors(out), saved_tensors(tmp_path), rtol=1e-4, atol=tolerance
    )


def test_the_launched_command_writes_records_once_and_nothing_else(cli, tiny, tmp_path):
    stream = tmp_path / "s.jsonl"
    stream.write_text("".join(json.dumps(record) + "\n" for record in tiny_stream()))
    arguments = ["train", stream, "--model", tiny("flan"), "--device", "cpu", "--optimizer", "sgd"]
    output = subprocess.check_output([*TORCHRUN, "-m", "clonetk", *arguments], env=ENVIRONMENT)
    assert output == cli(*arguments).stdout


def test_accelerate_launches_fsdp_on_a_bart_that_lacks_its_bias(cli, tiny, tmp_path):
    model = shutil.copytree(tiny("bart"), tmp_path / "bart")
    weights = load_file(model / "model.safetensors")
    del weights["final_logits_bias"]
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    stream = tmp_path / "s.jsonl"
    stream.write_text("".join(json.dumps(record) + "\n" for record in tiny_stream()))
    arguments = ["train", stream, "--model", model, "--device", "cpu", "--optimizer", "sgd"]
    arguments += ["--prompt", "", "--lr", "0.1", "--checkpoints", "1"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--use_fsdp"]
    launcher += ["--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    command = [*launcher, "-m", "clonetk", *arguments, "--out", tmp_path / "two"]
    output = subprocess.check_output(command, env=ENVIRONMENT, timeout=600)
    assert output == cli(*arguments, "--out", tmp_path / "one").stdout != b""
    ends = (saved_tensors(tmp_path / name) for name in ("one", "two"))
    torch.testing.assert_close(*ends, rtol=1e-4, atol=2e-5)


def test_what_cannot_work_is_refused_at_the_start(cli, tiny, monkeypatch, tmp_path):
    skipping = shutil.copytree(tiny("bart"), tmp_path / "skipping")
    config = json.loads((skipping / "config.json").read_text())
    (skipping / "config.json").write_text(json.dumps({**config, "decoder_layerdrop": 0.1}))
    sharded = dataclasses.replace(World(torch.device("cpu")), sharded=True)
    monkeypatch.setattr(training, "joined_world", lambda device: contextlib.nullcontext(sharded))
    for flags, message in [
        (["--strategy", "analytic"], "nothing to shard"),
        (["--optimizer", "adafactor"], "cannot be sharded"),
        (["--model", skipping], "skips layers"),
    ]:
        result = cli("train", *flags, stdin=tiny_stream())
        assert result.code == 2
        assert message in result.stderr
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "cannot share stdin" in cli("train", stdin=tiny_stream()).stderr


if __name__ == "__main__":
    work(*sys.argv[1:])
