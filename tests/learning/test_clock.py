import itertools
from types import SimpleNamespace

import pytest

import clonetk
from clonetk.learning import clock
from clonetk.learning.loop import Stopped
from tiny_models import QUICK, tiny_stream


@pytest.fixture
def train(tiny, monkeypatch):
    """Each batch of 4 takes three seconds on a made-up clock."""
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=itertools.count(0, 3).__next__))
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
