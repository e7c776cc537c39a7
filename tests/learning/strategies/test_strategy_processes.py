"""Strategies with state of their own, in two real processes against one. They run this file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import clonetk
from clonetk.learning.training import Stopped
from tiny_models import tiny_stream

TESTS = Path(__file__).parents[2]
# Cutting batches of 4 at the boundaries gives parts of one example, and a process with nothing.
USUAL = {"prompt": "", "optimizer": "sgd", "lr": 0.05, "batch_size": 4, "checkpoints": 1}
CASES = {
    "ewc": {"strategy": "ewc", "ewc_lambda": 5.0},
    "lwf": {"strategy": "lwf", "micro_batch": 1, "cut_batches": True},
    "o-lora": {"strategy": "o-lora", "lora": 2},
    "plug-in": {"strategy": f"{TESTS.parent}/samples/hardest.py:Hardest"},
}
LAUNCHES = [("parallel", "lwf"), ("parallel", "plug-in")]
LAUNCHES += [("fsdp", "ewc"), ("fsdp", "lwf"), ("fsdp", "o-lora")]


def train(case, model, out, **more):
    options = {**USUAL, **CASES[case], "model": model, "device": "cpu", "out": out}
    return list(clonetk.train(tiny_stream(), **options, **more))


def work(model, folder):
    torch.distributed.init_process_group("gloo")
    for mode, case in LAUNCHES:
        os.environ["ACCELERATE_USE_FSDP"] = str(mode == "fsdp").lower()
        out = Path(folder, mode, case)
        with pytest.raises(Stopped):
            train(case, model, out, should_stop=iter([False] * 4 + [True]).__next__)
        if predictions := train(case, model, out, resume=True):
            (out / "written.json").write_text(json.dumps(predictions))
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def launched(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command += ["--local-addr=127.0.0.1", __file__, tiny("flan"), folder]
    path = os.pathsep.join(map(str, [TESTS, Path(clonetk.__file__).parents[1]]))
    environment = {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    subprocess.run(command, env=environment, check=True, timeout=600)
    return folder


def tensors(folder):
    return {
        str(file.relative_to(folder)): load_file(file) for file in folder.rglob("*.safetensors")
    }


@pytest.mark.parametrize(("mode", "case"), LAUNCHES)
def test_two_processes_match_one(tiny, launched, tmp_path, mode, case):
    out = launched / mode / case
    assert json.loads((out / "written.json").read_text()) == train(case, tiny("flan"), tmp_path)
    torch.testing.assert_close(tensors(out), tensors(tmp_path), rtol=1e-3, atol=2e-5)


if __name__ == "__main__":
    work(*sys.argv[1:])
