"""Runs keep the defaults that they began with, and are not pooled with runs of other defaults."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import clonetk
from clonetk.core.settings import setting
from clonetk.learning.finetune.optimizers import learning_rate
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.schedule import Stream
from clonetk.learning.settings import TuningSettings
from clonetk.learning.strategies import choose_settings
from clonetk.learning.training import Stopped
from tiny_models import saved_tensors

FIXTURES = Path(__file__).parents[2] / "fixtures"
# Release 0.3.0 began runs-1-defaults/stopped-lora with these, and stopped at step 160 of 192.
BEGUN = {"model": "model", "strategy": "der++", "memory": 6, "lora": 2, "prompt": ""}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    for name in ("runs-1", "runs-1-defaults", "runs-1-release-0.4"):
        shutil.copytree(FIXTURES / name, tmp_path / "runs", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "runs")


def trained(**options):
    stream = clonetk.read_records(["stream.jsonl"])
    return list(clonetk.train(stream, checkpoints=1, device="cpu", **options))


def resumed(**options):
    return trained(**BEGUN, out="stopped-lora", resume=True, **options)


def rate_and_beta(predictions):
    return predictions[0]["setting_lr"], predictions[0].get("setting_beta")


@pytest.mark.parametrize(
    ("given", "family", "rate"),
    [
        ({}, 1e-3, 1e-3),
        ({"lora": 8}, 1e-3, 3e-3),
        ({"lora": 8}, 1e-4, 1e-3),
        ({"strategy": "o-lora"}, 1e-3, 1e-2),
        ({"strategy": "o-lora"}, 1e-4, 1e-3),
        ({"strategy": "o-lora"}, 5e-5, 1e-3),
        ({"strategy": "o-lora", "lr": 0.5}, 1e-3, 0.5),
        ({"lora": 8, "optimizer": "sgd"}, 1e-3, 1e-2),
    ],
)
def test_default_rates(given, family, rate):
    assert learning_rate(choose_settings(given), family) == rate


def test_a_resumed_run_ends_as_one_with_its_release_s_defaults_would():
    assert rate_and_beta(resumed()) == (1e-3, 1)
    trained(**BEGUN, lr=1e-3, beta=1.0, out="repeated")
    ends = [saved_tensors(Path(name)) for name in ("stopped-lora", "repeated")]
    torch.testing.assert_close(*ends, rtol=0, atol=5e-4)


def test_a_run_keeps_them_when_it_is_stopped_again_and_when_it_is_finished():
    with pytest.raises(Stopped):
        resumed(should_stop=lambda: True)
    assert [rate_and_beta(resumed()) for _ in ("resumed", "finished")] == [(1e-3, 1)] * 2


def test_a_new_run_in_its_folder_has_the_present_defaults():
    with pytest.raises(Stopped):
        trained(**BEGUN, out="stopped-lora", force=True, should_stop=lambda: True)
    assert rate_and_beta(resumed()) == (3e-3, 3)


def test_resuming_does_not_hide_a_beta_that_was_given():
    path = Path("stopped-lora/clonetk.json")
    manifest = json.loads(path.read_text())
    manifest["settings"]["beta"] = 2.0
    path.write_text(json.dumps(manifest))
    with pytest.raises(clonetk.UsageError, match=r'--beta was "2\.0"'):
        resumed()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (1e-3, 1)),
        ({"strategy": "er"}, (1e-3, None)),
        ({"lr": 0.02, "beta": 2.0}, (0.02, 2)),
        ({"strategy": "o-lora"}, (1e-2, None)),
        ({"optimizer": "sgd"}, (1e-2, 1)),
    ],
)
def test_a_later_run_takes_over_the_rate_where_it_still_applies(given, expected):
    resumed()
    assert rate_and_beta(trained(from_run="stopped-lora", **given)) == expected


def test_a_rate_passes_down_a_chain_of_runs_until_lora_is_turned_on():
    resumed()
    trained(from_run="stopped-lora", out="second")
    assert rate_and_beta(trained(from_run="second")) == (1e-3, 1)
    trained(from_run="second", lora=0, out="whole")
    assert rate_and_beta(trained(from_run="whole", lora=2)) == (3e-3, 1)


@pytest.mark.parametrize(
    ("strategy", "kept"),
    [
        ("er", {"weight_average": 0.15, "replay_step": "separate"}),
        ("ewc", {"ewc_lambda": 100, "fisher_alpha": 0.9, "fisher_every": 10}),
        ("lwf", {"cut_batches": True}),
    ],
)
def test_a_run_of_release_0_4_ends_as_it_did_there(strategy, kept):
    """That release stopped each at step 108 of 192, and finished a copy as STRATEGY-end."""
    options = {"model": "model", "strategy": strategy, "lora": 1, "prompt": "", "batch_size": 12}
    prediction = trained(**options, out=strategy, resume=True)[0]
    assert {name: prediction[f"setting_{name}"] for name in kept} == kept
    adapter = load_file(f"{strategy}/adapter/adapter_model.safetensors")
    torch.testing.assert_close(adapter, load_file(f"{strategy}-end.safetensors"), rtol=0, atol=5e-4)
    if strategy == "ewc":
        assert trained(from_run=strategy)[0]["setting_fisher_every"] == 0


def test_a_run_that_an_earlier_release_began_is_not_refused_for_its_leaks():
    stream = list(clonetk.read_records(["stream.jsonl"]))
    stream.append({**stream[0], "id": "leak", "split": "test"})
    path = Path("er/clonetk.json")
    manifest = json.loads(path.read_text()) | {"stream": Stream.read(stream).fingerprint()}
    path.write_text(json.dumps(manifest))
    options = {"model": "model", "strategy": "er", "lora": 1, "prompt": "", "batch_size": 12}
    assert (
        next(clonetk.train(stream, checkpoints=1, out="er", resume=True, **options))["leaks"] == 1
    )


def test_a_run_that_an_earlier_release_began_is_not_refused_for_its_language(monkeypatch):
    monkeypatch.setattr("clonetk.learning.run_plan.language_of", lambda sentences: "fr")
    Path("google").mkdir()
    shutil.copytree("model", "google/flan-t5-small")
    path = Path("er/clonetk.json")
    path.write_text(path.read_text().replace('l": "model"', 'l": "google/flan-t5-small"'))
    options = {"strategy": "er", "lora": 1, "prompt": "", "batch_size": 12}
    assert trained(**options, out="er", resume=True)[0]["model"] == "google/flan-t5-small"


def test_runs_at_two_default_rates_are_not_pooled_nor_are_those_that_start_from_them(cli):
    first = resumed() + trained(**BEGUN, beta=1.0, seed=1, out="new")
    predicted, later = [], []
    for run in ("stopped-lora", "new"):
        predicted += cli("predict", "stream.jsonl", "--model", run, "--device", "cpu").records
        later += trained(from_run=run, strategy="er", lr=0.002)
    for predictions in (first, predicted, later):
        table = cli("table", "--columns", "accuracy", "--format", "csv", stdin=predictions)
        assert len(table.stdout.splitlines()) == 1 + 2


def test_a_stored_run_s_predictions_are_pooled_only_with_those_of_its_beta(cli):
    options = {"model": "model", "strategy": "der++", "memory": 6, "prompt": "", "lr": 0.01}
    old = cli("predict", "stream.jsonl", "--model", "tuned").records
    for given, rows in (({}, 2), ({"beta": 1}, 1)):
        trained(**options, **given, seed=1, out="new", force=True)
        new = cli("predict", "stream.jsonl", "--model", "new").records
        table = cli("table", "--columns", "accuracy", "--format", "csv", stdin=old + new)
        assert len(table.stdout.splitlines()) == 1 + rows


def test_another_strategy_s_own_beta_has_no_earlier_default():
    @dataclass(frozen=True)
    class Own(TuningSettings):
        beta: int = setting(2, "Repeats.")

    assert run_manifest("stopped-lora")["rules"].with_defaults(Own(), {}).beta == 2
