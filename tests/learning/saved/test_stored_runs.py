"""Runs of each format, which every later release must open. Never rewrite the fixtures."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from peft import PeftModel

import clonetk
from clonetk.learning.distributed import World
from clonetk.learning.saved.saved_run import open_run
from clonetk.learning.strategies import choose_settings, load_strategy
from clonetk.learning.training import Stopped
from tiny_models import QUICK, tiny_stream

FIXTURES = Path(__file__).parents[2] / "fixtures" / "runs-1"
ANSWERS = json.loads((FIXTURES / "answers.json").read_text())


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "runs"))


@pytest.mark.parametrize("name", ["tuned", "analytic"])
def test_a_stored_run_answers_as_it_did_and_can_learn_more(cli, name):
    predictions = cli("predict", "stream.jsonl", "--model", name, "--device", "cpu").records
    assert [p["prediction"] for p in predictions] == ANSWERS[name]
    more = cli("train", "stream.jsonl", "--from", name, "--checkpoints", 1).records
    assert {p["strategy"] for p in more} == {predictions[0]["strategy"]}


def test_a_stored_checkpoint_resumes(cli):
    flags = ["--model", "model", "--strategy", "er", "--memory", 6, "--prompt", "", "--lr", 0.01]
    flags += ["--checkpoints", 1, "--device", "cpu", "--out", "stopped", "--resume"]
    result = cli("train", "stream.jsonl", *flags)
    assert [p["prediction"] for p in result.records] == ANSWERS["stopped"]
    assert "at step 176" in result.stderr


def test_an_earlier_run_states_the_settings_that_it_did_not_store(cli):
    flags = ["--model", "model", "--strategy", "er", "--memory", 6, "--prompt", "", "--lr", 0.01]
    flags += ["--checkpoints", 1, "--device", "cpu"]
    resumed = cli("train", "stream.jsonl", *flags, "--out", "stopped", "--resume").records
    later = cli("train", "stream.jsonl", "--from", "stopped", "--checkpoints", 1).records
    for prediction in (resumed[0], later[0]):
        assert (prediction["setting_weight_average"], prediction["setting_replay_step"]) == (
            0,
            "joint",
        )


def test_predictions_from_before_an_upgrade_are_of_the_same_run_as_the_rest(tiny):
    options = {**QUICK, "model": tiny("t5"), "checkpoints": 9, "out": "run", "resume": True}
    with pytest.raises(Stopped):
        list(clonetk.train(tiny_stream(), should_stop=lambda: True, **options))
    stored = Path("run/clonetk-state/predictions.jsonl")
    stored.write_text(stored.read_text().replace(f"clonetk:{clonetk.__version__}", "clonetk:0.2.0"))
    edit_manifest("run", lambda m: [m.pop(k) for k in ("manifest_checksum", "prediction_checksum")])
    edit_manifest("run", lambda manifest: manifest.update(format_version=1))
    for _ in ("resumed", "finished"):
        predictions = list(clonetk.train(tiny_stream(), **options))
        assert predictions[0]["step"] == 8
        assert len({prediction["signature"] for prediction in predictions}) == 1


def test_a_stored_run_gains_a_field_for_each_setting(cli):
    prediction = cli("predict", "stream.jsonl", "--model", "tuned", "--beams", 2).records[0]
    assert prediction["setup"] == "model der++ lr=0.01 prompt=12ae32 memory=6 beams=2"
    assert prediction["changed_settings"] == "lr=0.01 prompt=12ae32 beams=2"
    names = ("lr", "prompt", "memory", "beams")
    assert [prediction[f"setting_{name}"] for name in names] == [0.01, "12ae32", 6, 2]


def edit_manifest(name, change):
    path = Path(name, "clonetk.json")
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.pop("finished"), "`finished` is missing"),
        (lambda m: m.pop("fields"), '"fields" is missing'),
        (lambda m: m.update(settings=[]), "`settings` is"),
        (lambda m: m["fields"].pop("signature"), '"signature" is missing'),
        (lambda m: m["settings"].pop("strategy"), '"strategy" is missing'),
        (lambda m: m["settings"].pop("prompt"), '"prompt" is missing'),
        (lambda m: m["settings"].update(beams=None), '"beams" is'),
        (lambda m: m["settings"].update(memory="six"), '"memory" is'),
    ],
)
def test_a_damaged_manifest_is_named(cli, change, message):
    edit_manifest("tuned", change)
    for command in (["train", "--from"], ["predict", "--model"]):
        result = cli(*command, "tuned", "stream.jsonl")
        assert result.code == 1
        assert f"clonetk.json: the file is damaged: {message}" in result.stderr


def test_a_damaged_memory_is_named(cli):
    Path("tuned/clonetk-memory.json").write_text('{"seen": 192, "ite')
    result = cli("train", "stream.jsonl", "--from", "tuned")
    assert "clonetk-memory.json: the file is damaged" in result.stderr


@pytest.mark.parametrize("name", ["tuned", "analytic"])
def test_a_strategy_that_this_release_lacks_is_named(cli, name):
    edit_manifest(name, lambda manifest: manifest["settings"].update(strategy="newer"))
    result = cli("train", "stream.jsonl", "--from", name)
    assert result.code == 1
    assert '"newer"' in result.stderr
    assert "Upgrade clonetk" in result.stderr


def test_a_stored_run_of_a_plug_in_opens_whole(cli):
    """runs-1-plugin is this folder's model, with LoRA, taught by the hardest.py beside it."""
    shutil.copytree(FIXTURES.with_name("runs-1-plugin"), ".", dirs_exist_ok=True)
    stored = Path("lora/clonetk-state/predictions.jsonl").read_text().splitlines()
    predictions = cli("predict", "stream.jsonl", "--model", "lora", "--device", "cpu").records
    assert [p["prediction"] for p in predictions] == [json.loads(s)["prediction"] for s in stored]

    run, strategy = open_run("lora"), load_strategy("hardest.py:Hardest")
    assert strategy.code == run.settings["code"]
    settings = choose_settings({}, run.settings, strategy)
    learner = strategy.type.build(settings, World(torch.device("cpu")), run.folder)
    assert [len(places) for places in learner.recent] == [2, 2]
    assert len(learner.memory.items) == 6

    auto, ids = transformers.AutoModelForSeq2SeqLM, torch.tensor([[5, 9, 7]])
    adapted = PeftModel.from_pretrained(auto.from_pretrained("model"), "lora/adapter")
    logits = [m(input_ids=ids, labels=ids).logits for m in (adapted, auto.from_pretrained("lora"))]
    torch.testing.assert_close(*logits, rtol=1e-4, atol=1e-4)


def test_a_stored_checkpoint_resumes_in_another_precision(cli):
    flags = ["--model", "model", "--strategy", "er", "--memory", 6, "--prompt", "", "--lr", 0.01]
    flags += ["--checkpoints", 1, "--device", "cpu", "--out", "stopped", "--resume"]
    result = cli("train", "stream.jsonl", *flags, "--precision", "bf16")
    assert {p["setting_precision"] for p in result.records} == {"fp32"}
    assert "began in fp32 and goes on in bf16" in result.stderr


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--random-features relu", '--random-features was not given and is "relu"'),
        ("--top-k 2", '--top-k was "1" and is "2"'),
    ],
)
def test_resuming_with_a_setting_that_the_stored_run_lacks_is_refused(cli, more, message):
    flags = "--model model --strategy analytic --checkpoints 1 --out analytic --resume"
    result = cli("train", "stream.jsonl", *flags.split(), *more.split())
    assert (result.code, result.stdout) == (2, b"")
    assert message in result.stderr


def test_a_run_of_format_2_opens_and_resumes(cli):
    """runs-2 has a stopped run of this folder's model, and a finished one with its predictions."""
    shutil.copytree(FIXTURES.with_name("runs-2"), ".", dirs_exist_ok=True)
    stored = list(clonetk.read_records("finished-2/clonetk-state/predictions.jsonl"))
    options = json.loads(Path("options-2.json").read_text())
    stream = list(clonetk.read_records("stream.jsonl"))
    resumed = clonetk.train(stream, out="stopped-2", resume=True, **options)
    for predictions in (clonetk.predict(stream, "finished-2", device="cpu"), resumed):
        assert [p["prediction"] for p in predictions] == [p["prediction"] for p in stored]


def test_a_run_of_format_3_resumes_on_its_own_model_alone():
    """runs-3 has the stopped run of runs-2, made again with a record of its model's version."""
    for name in ("runs-2", "runs-3"):
        shutil.copytree(FIXTURES.with_name(name), ".", dirs_exist_ok=True)
    stored = clonetk.read_records("finished-2/clonetk-state/predictions.jsonl")
    options = json.loads(Path("options-2.json").read_text()) | {"out": "stopped-3", "resume": True}
    stream, added = list(clonetk.read_records("stream.jsonl")), Path("model/added_tokens.json")
    added.write_text("{}")
    with pytest.raises(clonetk.DataError, match="the model has changed"):
        next(clonetk.train(stream, **options))
    added.unlink()
    resumed = clonetk.train(stream, **options)
    assert [p["prediction"] for p in resumed] == [p["prediction"] for p in stored]
