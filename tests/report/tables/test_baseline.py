"""Testing runs against a baseline, by example and by order."""

import pytest
from scipy import stats

import clonetk
from made_results import FORGETFUL, RUNS, STEADY, figures, one_order, orders, picked, rows_of, run


def test_the_paired_test():
    # ER gets six examples that vanilla does not, four of them in one task, and loses none.
    records = run(FORGETFUL) + run(STEADY, "er")
    assert picked(rows_of(records, baseline="vanilla"), "p")[0] == ("",)
    for pair_by, p in [("example", 2 / 2**6), ("task", 2 / 2**2)]:
        row = rows_of(records, baseline="vanilla", pair_by=pair_by)[1]
        assert (float(row["accuracy_gain"]), float(row["p"])) == pytest.approx((0.5, p))


def test_the_paired_test_averages_seeds_and_keeps_to_the_stream():
    _, er, _ = rows_of(RUNS[: -len(run(STEADY))] + run(STEADY, "agem"), baseline="vanilla")
    # ER's seeds score 1 and 0.5 against 0.5: t = 1 with one degree of freedom.
    assert [float(er[name]) for name in ("accuracy_gain_B", "p_B", "p_holm_B")] == pytest.approx(
        [0.25, 0.5, 0.5]
    )
    against_offline = rows_of(RUNS, baseline="offline")
    assert picked(against_offline, "accuracy_gain_B", "accuracy_gain_N")[0] == ("-0.25", "-0.25")


def test_runs_on_other_examples_are_not_paired(caplog):
    records = run(FORGETFUL) + run(STEADY, "er", tasks=("a", "b", "c"))
    assert rows_of(records, baseline="vanilla")[1]["p"] == ""
    assert "no baseline on the same examples" in caplog.text


def test_seeds_of_one_order_are_not_paired_as_orders():
    records = one_order("vanilla", [0, 2, 2]) + one_order("er", [4, 2, 1])
    expected = stats.ttest_ind([4, 2, 1], [0, 2, 2], equal_var=False).pvalue
    assert float(rows_of(records, baseline="vanilla")[1]["p"]) == pytest.approx(expected)
    assert "With one order" in clonetk.table(records, baseline="vanilla", format="markdown")


def test_one_lucky_order_is_not_significant():
    _, er = rows_of(orders("vanilla", [0, 2, 2]) + orders("er", [4, 2, 1]), baseline="vanilla")
    expected = stats.ttest_rel([4, 2, 1], [0, 2, 2]).pvalue
    assert figures(er, "accuracy_gain", "p") == pytest.approx([0.25, expected])


def test_a_steady_gain_is_significant_though_orders_differ():
    records = orders("vanilla", [0, 1, 2, 4]) + orders("er", [2, 3, 4])
    _, er = rows_of(records, baseline="vanilla")
    # Six more answers in each order, with a variance of 1/12: t = 6 / √(1/36).
    assert figures(er, "accuracy_gain", "p") == pytest.approx([0.5, 2 * stats.t.sf(36, 2)])
    assert "on the 3 orders that they share" in clonetk.table(
        records, baseline="vanilla", format="latex"
    )


def test_two_orders_that_tie_do_not_pass_for_certainty():
    _, er = rows_of(orders("vanilla", [0, 0]) + orders("er", [4, 4]), baseline="vanilla")
    # t = 12 / √(1/24), and with one degree of freedom p = (2/π) arctan(1/t).
    assert float(er["p"]) == pytest.approx(0.010828, abs=1e-6)


def test_a_baseline_without_orders_is_a_constant():
    _, er = rows_of(run([(1, 1, 1)]) + orders("er", [1, 4, 4]), baseline="vanilla")
    assert float(er["p"]) == pytest.approx(stats.ttest_1samp([1, 4, 4], 1).pvalue)


def test_a_row_for_each_order_is_tested_against_that_order():
    records = orders("vanilla", [0, 3]) + orders("er", [4, 2])
    rows = rows_of(records, rows="strategy,stream_seed", baseline="vanilla")
    assert [row["accuracy_gain"] for row in rows] == ["", "", "1.0", "-0.25"]


def test_each_memory_is_tested_against_the_baseline_with_that_memory():
    records = orders("er", [1, 1], memory=10) + orders("er", [3, 3], memory=30)
    rivals = orders("agem", [2, 2], memory=10) + orders("agem", [2, 2], memory=30)
    rows = rows_of(records + rivals, baseline="er")
    assert [row["accuracy_gain"] for row in rows] == ["", "", "0.25", "-0.25"]
    with pytest.raises(clonetk.UsageError, match="fits both"):
        rows_of(records + orders("agem", [2, 2], memory=50), baseline="er")


def test_a_memory_does_not_choose_between_two_strategies():
    records = orders("vanilla", [1], model="base") + orders("er", [2], model="base")
    with pytest.raises(clonetk.UsageError, match="fits both"):
        rows_of(records + orders("er", [4], model="other"), baseline="base")


@pytest.mark.parametrize("other", [{"changed_settings": "lr=1"}, {"model": "b"}, {"memory": 30}])
def test_an_order_does_not_choose_between_two_setups_of_the_baseline(other):
    records = run(STEADY, stream_seed=0) + run(STEADY, stream_seed=1, **other)
    records += orders("er", [4], model="c")
    with pytest.raises(clonetk.UsageError, match="fits both"):
        rows_of(records, rows="strategy,stream_seed", baseline="vanilla")


@pytest.mark.parametrize(("other", "column"), [("stream", "p_N"), ("order", "p")])
def test_a_baseline_on_another_stream_or_order_gives_no_test(caplog, other, column):
    change = {"stream": "no-boundary"} if other == "stream" else {"order": 1}
    _, er = rows_of(run(FORGETFUL) + run(STEADY, "er", **change), baseline="vanilla")
    assert er[column] == "" and f"the baseline had another {other}" in caplog.text


@pytest.mark.parametrize("number", [int, float])
def test_ids_that_became_numbers_still_pair(number):
    def numbered(records, kind):
        return [r | {"id": kind(r["id"].replace("-", "").lstrip("0") or "0")} for r in records]

    both = numbered(run(FORGETFUL), number) + numbered(run(STEADY, "er"), str)
    assert rows_of(both, baseline="vanilla")[1]["accuracy_gain"] == "0.5"


def test_the_gains_interval_is_the_paired_one_over_orders_where_they_vary_more():
    ours, theirs = [2, 2, 4, 3, 3], [0, 2, 1, 2, 3]
    records = orders("vanilla", theirs) + orders("er", ours)
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    _, er = rows_of(records, baseline="vanilla")
    found = figures(er, "accuracy_gain_ci_low", "accuracy_gain", "accuracy_gain_ci_high")
    assert found == pytest.approx([low / 4, 0.3, high / 4])
    assert "accuracy_gain_ci_low" not in rows_of(records, baseline="vanilla", intervals=False)[1]


def test_rows_with_no_id_and_no_sentence_are_paired_by_their_input():
    def system(name, right, order):
        rows = ({"run": name, "input": f"{n} <mask>.", "target": "at sea"} for n in order)
        answers = ("at sea" if n in right else "no" for n in order)
        return [row | {"prediction": answer} for row, answer in zip(rows, answers, strict=True)]

    base = system("a", range(10), range(20))
    # Only b has 10 right, and only a has 4: McNemar's p is 2 * P(at most 4 heads in 14).
    expected = 2 * (1 + 14 + 91 + 364 + 1001) / 2**14
    for order in (range(20), range(19, -1, -1)):
        rows = rows_of(base + system("b", range(4, 20), order), baseline="a")
        assert float(rows[1]["p"]) == pytest.approx(expected)
    assert rows_of(base + system("b", range(50), range(30, 50)), baseline="a")[1]["p"] == ""


def test_a_baseline_is_named_by_whole_words():
    def labelled(strategy, memory, count):
        setup = f"roberta-base {strategy} memory={memory}"
        return run([[count] * 3], strategy, memory=memory, setup=setup, run=f"{setup} seed=0")

    runs = labelled("er-mir", 10, 1) + labelled("er-mir", 100, 2) + labelled("der++", 100, 4)
    gains = [row["accuracy_gain"] for row in rows_of(runs, baseline="memory=10")]
    assert gains == ["", "0.25", "0.75"]
    with pytest.raises(clonetk.UsageError, match='no run is called "er"'):
        rows_of(runs, baseline="er")
    others = run([[1] * 3], "a", run="bert_v1.jsonl") + run([[3] * 3], "b", run="roberta_v1.jsonl")
    assert [row["accuracy_gain"] for row in rows_of(others, baseline="bert")] == ["", "0.5"]
