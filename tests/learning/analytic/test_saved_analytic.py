import math
from pathlib import Path

import pytest
import torch

import clonetk
from clonetk.learning.analytic import lda
from clonetk.learning.analytic.lda import Scorer
from clonetk.learning.analytic.learner import fit_scores
from frozen_models import cued_examples, save_frozen_model


def records(each, seed, split):
    for number, example in enumerate(cued_examples(each, seed)):
        left, right = example.blank.left, example.blank.right
        yield {
            "id": f"{split}{number}",
            "task": example.task,
            "split": split,
            "stream": "boundary",
            "sentence": left + example.phrase + right,
            "span": [len(left), len(left + example.phrase)],
        }


STREAM = [*records(30, 0, "train"), *records(10, 1, "test")]


def probabilities(prediction):
    chances = map(math.exp, prediction["alternative_scores"])
    return dict(zip(prediction["alternatives"], chances, strict=True))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    model = save_frozen_model("bert", tmp_path_factory.mktemp("bert"))
    folder = tmp_path_factory.mktemp("run")
    list(clonetk.train(STREAM, model=model, strategy="analytic", checkpoints=1, out=folder))
    return folder


def test_a_saved_run_predicts_without_rebuilding_or_caching(cli, run, monkeypatch, tmp_path):
    monkeypatch.delattr(lda, "covariance")
    predictions = cli("predict", "--model", run, stdin=STREAM).records
    stored = clonetk.read_records([run / "clonetk-state" / "predictions.jsonl"])
    assert [p["prediction"] for p in predictions] == [p["prediction"] for p in stored]
    assert "fits" not in predictions[0]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["runs-1/analytic", "runs-1-scorer"])
def test_a_stored_run_scores_as_it_did_whatever_the_weights_are_now(cli, monkeypatch, name):
    """The first stored only its sums. The answers were worked out from the sums by 0.1.0."""
    monkeypatch.setattr(lda, "FEW_IDIOMS", 0)
    fixtures = Path(__file__).parents[2] / "fixtures"
    flags = ["--model", fixtures / name, "--top-k", 3, "--precision", "fp32"]
    predictions = cli("predict", fixtures / "runs-1" / "stream.jsonl", *flags).records
    released = clonetk.read_records([fixtures / "runs-1-scorer" / "answers.jsonl"])
    for ours, theirs in zip(predictions, [r for r in released if r["run"] == name], strict=True):
        assert ours["prediction"] == theirs["prediction"]
        assert ours["alternative_scores"] == pytest.approx(theirs["alternative_scores"], abs=2e-3)


def test_a_list_limits_the_ranking_and_says_when_none_fits(cli, run, saved):
    listed = saved("\ufeffWent  Public\r\ntake_root\r\nkick the bucket\r\n")
    free = cli("predict", "--model", run, "--top-k", 50, stdin=STREAM).records
    command = ["predict", "--model", run, "--top-k", 50, "--idioms", listed]
    refused = cli(*command, stdin=STREAM)
    assert refused.code == 1 and 'not taught 1 idiom of --idioms: "kick the' in refused.stderr
    result = cli(*command, "--partial", stdin=STREAM)
    for ours, other in zip(result.records, free, strict=True):
        kept = {phrase: p for phrase, p in probabilities(other).items() if "fire" not in phrase}
        expected = {phrase: p / sum(kept.values()) for phrase, p in kept.items()}
        assert probabilities(ours) == pytest.approx(expected, abs=1e-3)
        assert ours["fits"] == (ours["fit_score"] > 0)
    fits = [p["fits"] for p in result.records]
    assert sum(fits[:20]) >= 15
    assert sum(fits[20:]) <= 3
    told = " ".join(result.stderr.split())
    assert f"No listed idiom fits {fits.count(False)} blanks" in told
    for field in "run", "setup", "signature":
        assert result.records[0][field] != free[0][field]


def test_examples_serve_as_a_list(run):
    predictions = clonetk.predict(STREAM, str(run), idioms=STREAM[:2])
    assert {p["predicted_task"] for p in predictions} == {"take root"}


def test_the_fit_matches_a_hand_computation():
    # Three idioms of 2, 4 and 6 examples, and so an untaught one of 4.
    priors, unused = torch.tensor([2.0, 4, 6]).log(), torch.zeros(3)
    scorer = Scorer(list("abc"), list("abc"), unused, unused, unused, priors, unused, unused)
    odds = priors + torch.tensor([[5, 2, 0.5]]).log()
    first = fit_scores(scorer, odds, torch.tensor([True, False, False]))
    assert first.exp().item() == pytest.approx(5 / ((8 + 3 + 4) / 14))
    every = fit_scores(scorer, odds, torch.tensor([True, True, True]))
    assert every.exp().item() == pytest.approx((10 + 8 + 3) / 12)


@pytest.mark.parametrize(
    ("text", "message"),
    [("kick the bucket\n", "taught none of the idioms"), ('{"a": 1}\n', "neither an expression")],
)
def test_a_list_of_no_use_is_refused(cli, run, saved, text, message):
    result = cli("predict", "--model", run, "--idioms", saved(text), stdin=STREAM)
    assert (result.code, result.stdout) == (1, b"")
    assert message in result.stderr


def test_only_an_analytic_run_takes_a_list(cli, tiny, saved):
    result = cli("predict", "--model", tiny("t5"), "--idioms", saved("take root"), stdin=STREAM)
    assert result.code == 2
    assert "needs a saved analytic run" in result.stderr
