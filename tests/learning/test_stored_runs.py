"""Runs as format 1 stored them, which every later release must open. Never rewrite the fixtures."""

import json
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures" / "runs-1"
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
