import itertools
from types import SimpleNamespace

import pytest

import clonetk
from clonetk.learning import training
from clonetk.learning.analytic.encoding import StreamVectors
from clonetk.learning.training import Stopped
from frozen_models import save_frozen_model
from tiny_models import QUICK, tiny_stream


def set_clock(monkeypatch, clock):
    monkeypatch.setattr(training, "time", SimpleNamespace(perf_counter=clock, monotonic=float))


@pytest.fixture
def train(tiny, monkeypatch):
    """Each batch of 4 takes three seconds on a made-up clock."""
    set_clock(monkeypatch, itertools.count(0, 3).__next__)
    usual = {**QUICK, "model": tiny("t5"), "batch_size": 4, "checkpoints": 2}
    return lambda **options: list(clonetk.train(tiny_stream(), **usual, **options))


def test_the_time_goes_on_over_a_restart_and_changes_nothing_else(train, tmp_path):
    with pytest.raises(Stopped):
        train(timed=True, out=tmp_path, should_stop=iter([False, False, False, True]).__next__)
    timed = train(timed=True, out=tmp_path, resume=True)
    times = {(row["step"], row.pop("train_seconds")) for row in timed}
    assert times == {(12, 9), (20, 15), (24, 18), (33, 27)}
    assert timed == train()


def test_scores_and_tables_give_the_time_and_still_pool_seeds(train, cli):
    first, second = train(timed=True), train(timed=True, seed=1)
    second = [row | {"train_seconds": row["train_seconds"] + 10} for row in second]
    assert [score["train_seconds"] for score in clonetk.evaluate(first, by="step")] == [15, 27]
    table = cli("table", stdin=first + second).stdout.decode()
    assert "Training (s)" in table
    assert "32 ± 7" in table


@pytest.mark.parametrize("is_stopped", [False, True])
def test_the_encoding_that_analytic_puts_off_is_timed(monkeypatch, tmp_path, is_stopped):
    """On the made-up clock, only encoding a training example takes time: one second."""
    encoded, of_training = [], StreamVectors.of_training

    def counting(self, blanks):
        encoded.extend(blanks)
        return of_training(self, blanks)

    monkeypatch.setattr(StreamVectors, "of_training", counting)
    set_clock(monkeypatch, lambda: len(encoded))
    save_frozen_model("roberta", tmp_path / "model")
    options = {"strategy": "analytic", "model": str(tmp_path / "model")}
    options |= {"batch_size": 4, "checkpoints": 2, "device": "cpu", "timed": True}
    options |= {"out": tmp_path / "run", "resume": True}
    if is_stopped:
        with pytest.raises(Stopped):
            list(clonetk.train(tiny_stream(), should_stop=lambda: True, **options))
    times = {(row["step"], row["train_seconds"]) for row in clonetk.train(tiny_stream(), **options)}
    assert times == {(12, 12), (20, 20), (24, 24), (33, 33)}
