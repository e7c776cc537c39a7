"""The sweeps of samples/Makefile, as `make --dry-run` plans them."""

import re
import subprocess
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "samples"
TRAINING = re.compile(
    r"--([\w-]+) --seed (\d+) \| .* --strategy (\S+) .*?(?:--memory (\d+) .*)?--seed (\d+)"
)


def planned(tmp_path, *arguments):
    command = ["make", "--dry-run", "-C", SAMPLES, "CLONETK=clonetk", f"OUT={tmp_path}", *arguments]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [line for line in lines if "clonetk train" in line]


def runs(lines):
    return sorted(TRAINING.search(line).groups("") for line in lines)


def test_orders_seeds_and_memories_are_crossed_where_they_apply(tmp_path):
    sweep = ["ORDERS=1 2", "SEEDS=0 5", "MEMORY=10 30", "STRATEGIES=vanilla der++ lwf"]
    lines = planned(tmp_path, "-j2", "table3", "memory", *sweep)
    setups = [("vanilla", ""), ("der++", "10"), ("der++", "30"), ("lwf", "")]
    assert runs(lines) == sorted(
        (stream, order, strategy, memory, seed)
        for stream in ("boundary", "no-boundary")
        for order in "12"
        for seed in "05"
        for strategy, memory in setups
        if (strategy, stream) != ("lwf", "no-boundary")
    )
    assert len({re.search(r"--results (\S+)", line)[1] for line in lines}) == len(lines)
    assert all("| OMP_NUM_THREADS=" in line for line in lines)


def test_without_orders_each_seed_has_its_own(tmp_path):
    found = runs(planned(tmp_path, "table2", "SEEDS=3 4"))
    assert {(order, seed) for _, order, _, _, seed in found} == {("3", "3"), ("4", "4")}
    assert len(found) == 6


def test_each_model_of_table_1_is_trained_with_each_seed(tmp_path):
    lines = planned(tmp_path, "table1", "MODELS=org/a-1.5b ../b", "SEEDS=0 4")
    found = [re.search(r"--seed (\d) .*--model +(\S+) .*--seed (\d)", x).groups() for x in lines]
    assert found == [(seed, model, seed) for model in ("org/a-1.5b", "../b") for seed in "04"]


def test_idioms_chosen_with_one_seed_are_not_reused_for_another(tmp_path):
    def chooser(seeds):
        (line,) = planned(tmp_path, "table7", "SELECT=paper", f"SEEDS={seeds}")
        return re.search(r"train (\S+)", line)[1]

    assert chooser("0") == chooser("0 1") != chooser("1")


def test_every_analytic_run_is_timed_with_its_encoding(tmp_path):
    lines = planned(tmp_path, "table3", "STRATEGIES=analytic")
    assert ["--no-cache" in line for line in lines] == [True, True]


def test_a_strategy_s_own_flags_reach_it_alone_and_come_last(tmp_path):
    sweep = ["table3", "STRATEGIES=er er-mir der++", "STREAMS=boundary", "TRAIN_FLAGS=--lr=1"]
    lines = planned(tmp_path, *sweep, "STRATEGY_FLAGS=der++:--beta=3 er:--lr=2 der++:--alpha=0")
    assert [re.findall(r"--\w+=\d", line) for line in lines] == [
        ["--lr=1", "--lr=2"],
        ["--lr=1"],
        ["--lr=1", "--beta=3", "--alpha=0"],
    ]
    assert not {*lines} & {*planned(tmp_path, *sweep)}


@pytest.mark.parametrize("flags", ["der:--beta=3", "der++:--beta 3", "--beta=3"])
def test_own_flags_that_would_reach_no_run_are_refused(tmp_path, flags):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        planned(tmp_path, "table3", f"STRATEGY_FLAGS={flags}")
    assert "Write STRATEGY:--FLAG=VALUE" in refusal.value.stderr
