from itertools import groupby
from statistics import fmean, pstdev

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from clonetk import stream


def examples(*sizes):
    return [
        {"id": f"{task}-{n}", "task": f"t{task}", "split": "train" if n else "test", "extra": n}
        for task, size in enumerate(sizes)
        for n in range(size + 1)
    ]


def tasks(records):
    return [record["task"] for record in records if record["split"] == "train"]


SIZES = st.lists(st.integers(1, 40), min_size=1, max_size=8)


@given(SIZES, st.sampled_from(["boundary", "no-boundary", "offline"]), st.integers(0, 99))
def test_every_example_appears_once_and_held_out_ones_follow(sizes, kind, seed):
    source = examples(*sizes)
    result = stream(source, kind=kind, seed=seed)
    assert result == stream(source, kind=kind, seed=seed)
    assert {record.pop("stream") for record in result} == {kind}
    assert {record.pop("stream_seed") for record in result} == {seed}
    assert sorted(result, key=source.index) == source
    assert result[sum(sizes) :] == [record for record in source if record["split"] == "test"]


@given(SIZES, st.integers(0, 99))
def test_a_boundary_stream_never_returns_to_a_task(sizes, seed):
    assert len(list(groupby(tasks(stream(examples(*sizes), seed=seed))))) == len(sizes)


def test_orders():
    def order(**options):
        return [task for task, _ in groupby(tasks(stream(examples(2, 5, 3), **options)))]

    assert order(order="given") == ["t0", "t1", "t2"]
    assert order(order="frequency") == ["t1", "t2", "t0"]
    assert len({tuple(order(seed=seed)) for seed in range(40)}) == 6


def test_no_boundary_by_hand():
    # μ = 2 and 6, σ = 2: due at -0.3, 1.4, 2.6, 4.3 and at 3.7, 5.4, 6.6, 8.3.
    order = tasks(stream(examples(4, 4), kind="no-boundary", order="given"))
    assert order == ["t0", "t0", "t0", "t1", "t0", "t1", "t1", "t1"]


def test_no_boundary_follows_the_papers_gaussians():
    order = tasks(stream(examples(*[200] * 7), kind="no-boundary", order="given"))
    places = [place + 0.5 for place, task in enumerate(order) if task == "t3"]
    assert (fmean(places), pstdev(places)) == pytest.approx((700, 100), abs=1.5)
    for step in range(400, 1000, 8):
        assert order[:step].count("t3") == pytest.approx(200 * norm.cdf(step, 700, 100), abs=1.5)


def test_both_streams_of_a_seed_share_the_order_of_tasks():
    source = examples(*[20] * 6)
    first, second = (tasks(stream(source, kind=k, seed=3)) for k in ("boundary", "no-boundary"))
    assert list(dict.fromkeys(first)) == list(dict.fromkeys(second))


def test_warnings(cli):
    train, test = examples(1)[::-1]
    assert "Nothing is held out" in cli("stream", stdin=[train]).stderr
    assert "No training example" in cli("stream", stdin=[train, {**test, "task": "new"}]).stderr
    assert "warning" not in cli("stream", stdin=[train, test]).stderr


def test_spellings_of_a_task_are_one_task():
    train, test = examples(1)[::-1]
    assert [record["task"] for record in stream([train, {**test, "task": "T0"}])] == ["t0", "t0"]


@pytest.mark.parametrize(
    ("stdin", "message"),
    [
        ([{"idiom": "a", "sentence": "a", "split": "training"}], "`clonetk mask`"),
        ("id,idiom\n", "`clonetk mask`"),
        ([{"task": "a", "split": "test", "prediction": "a"}], "a run's results"),
        ([{"task": "a", "split": "test"}], "no example is in the train split"),
        ([{"task": "a", "split": "train", "sentence": "a", "span": [0, 2]}], "span"),
        ([{"task": "a", "split": "train", "sentence": "a", "span": [0, 1.0]}], "two integers"),
        ("", "empty"),
    ],
)
def test_wrong_input(cli, stdin, message):
    result = cli("stream", stdin=stdin)
    assert result.code == 1 and message in result.stderr


def test_one_kind_at_a_time(cli):
    assert cli("stream", "--offline", "--no-boundary", stdin=examples(1)).code == 2


@given(SIZES, st.integers(1, 9), st.sampled_from(["boundary", "no-boundary"]), st.integers(0, 99))
def test_groups_are_cut_from_the_ungrouped_order(sizes, size, kind, seed):
    source = examples(*sizes)
    order = list(dict.fromkeys(tasks(stream(source, seed=seed))))
    result = stream(source, kind=kind, tasks_per_group=size, seed=seed)
    assert sorted(r["id"] for r in result) == sorted(r["id"] for r in source)
    assert all(r["group"] == order.index(r["task"]) // size for r in result)
    # The groups arrive as tasks of their sizes would.
    groups = [r["group"] for r in result if r["split"] == "train"]
    as_tasks = examples(*(groups.count(group) for group in range(max(groups) + 1)))
    assert [f"t{g}" for g in groups] == tasks(stream(as_tasks, kind=kind, order="given"))


def test_a_groups_tasks_are_mixed_and_an_untaught_task_has_no_group():
    result = stream(examples(20, 20, 0), tasks_per_group=2)
    assert len(list(groupby(tasks(result)))) > 5
    assert [r["group"] for r in result[-3:]] == [0, 0, None]
    assert not {"group", "tasks_per_group"} & stream(result)[0].keys()


def test_a_users_own_group_is_never_lost():
    source = [example | {"group": "news"} for example in examples(2, 2)]
    assert stream(source)[0]["group"] == "news"
    first = stream(source, tasks_per_group=2)[0]
    assert (first["group"], first["source_group"]) == (0, "news")
