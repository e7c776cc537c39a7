"""Orders of the stream are replicates, as seeds are."""

import numpy as np
import pytest
from scipy import stats

import clonetk
from clonetk.report.tables.scores import interval_of
from clonetk.scoring.forgetting import standard_error
from clonetk.scoring.intervals import mean_interval
from made_results import FORGETFUL, STEADY, rows_of, run


def orders(strategy, counts, **fields):
    """A run for each order, which gets `count` of each task's four examples right."""
    return [
        row
        for order, count in enumerate(counts)
        for row in run([[count] * 3], strategy, order=order, stream_seed=order, **fields)
    ]


def figures(row, *names):
    return [float(row[name]) for name in names]


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_orders_with_one_seed_are_pooled_with_an_interval(rows):
    [row] = rows_of(orders("er", [1, 2, 3]), rows=rows)
    assert (row["seeds"], row["orders"], row["runs"]) == ("1", "3", "3")
    assert figures(row, "accuracy", "accuracy_sd", "accuracy_ci_low", "accuracy_ci_high") == (
        pytest.approx([0.5, 0.25, *mean_interval([[0.25], [0.5], [0.75]], 12)])
    )
    assert "accuracy_low" not in row


def one_order(strategy, counts):
    """Runs whose streams had other seeds, but the same order of tasks."""
    return [r for n, c in enumerate(counts) for r in run([[c] * 3], strategy, stream_seed=n)]


@pytest.mark.parametrize("scored", [list, clonetk.evaluate])
def test_only_real_orders_are_counted(scored):
    [row] = rows_of(scored(one_order("er", [1, 2, 3])))
    assert (row["orders"], row["runs"]) == ("1", "3")
    twice = orders("er", [1, 2]) + run([(3, 3, 3)], "er", stream_seed=9)
    [row] = rows_of(scored(twice))
    assert (row["orders"], row["runs"]) == ("2", "3")


def test_orders_that_are_unknown_or_offline_are_not_counted():
    scores = [s | {"task_order": None} for s in clonetk.evaluate(orders("er", [1, 2]))]
    for records in (scores, orders("er", [1, 2], stream="offline")):
        [row] = rows_of(records)
        assert (row["orders"], row["runs"]) == ("", "2")


def test_runs_that_agree_have_the_interval_of_one():
    [row] = rows_of(orders("analytic", [4, 4, 4]))
    # Wilson's lower bound for 12 of 12 is n / (n + z²).
    low = 12 / (12 + 1.959964**2)
    assert figures(row, "accuracy_ci_low", "accuracy_ci_high") == pytest.approx([low, 1])
    assert figures(row, "phrase_bleu_ci_low") == pytest.approx([100 * low])


def test_a_stored_interval_with_no_width_is_computed_again():
    [row] = rows_of([{"n": 3, "accuracy": 1.0, "accuracy_low": 1.0, "accuracy_high": 1.0}])
    assert figures(row, "accuracy_low", "accuracy_high") == pytest.approx([0.4385, 1], abs=1e-4)


def test_intervals_stay_in_range_in_tables_and_figures():
    records = run(FORGETFUL, stream_seed=0) + run(STEADY, stream_seed=1)
    [row] = rows_of(records)
    for name, least, most in [("accuracy", 0, 1), ("phrase_bleu", 0, 100), ("forgetting", -1, 1)]:
        low, mean, high = figures(row, f"{name}_ci_low", name, f"{name}_ci_high")
        assert least <= low < mean < high <= most
    for axes in clonetk.plot(records, metric="accuracy").axes:
        band = axes.collections[0].get_paths()[0].vertices[:, 1]
        assert 0 <= band.min() < band.max() <= 1


def test_forgetting_that_repeats_itself_still_varies_over_examples():
    [row] = rows_of(run(STEADY) + run(STEADY, seed=1))
    # No answer changed among the 8 examples of the two earlier tasks: the error is √2 / 8.
    margin = 1.959964 * 2**0.5 / 8
    assert figures(row, "forgetting_ci_low", "forgetting_ci_high") == pytest.approx(
        [-margin, margin]
    )


@pytest.mark.parametrize(("count", "spread"), [(2, 0.0), (3, 0.15), (5, 0.15)])
def test_intervals_of_forgetting_cover_the_truth(count, spread):
    """Each order loses the easiest-lost 30% of the same examples, give or take `spread`."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        examples, runs = [random.random(size) for size in (5, 10, 20, 40)], []
        for order in range(count):
            share = 0.3 + random.uniform(-spread, spread)
            changes = [(-1 * (task < share)).tolist() for task in examples]
            lost = -np.mean([np.mean(task) for task in changes])
            error = standard_error(changes)
            runs.append({"stream_seed": order, "forgetting": lost, "forgetting_se": error})
        low, high = interval_of(runs, "forgetting")
        covered += low <= 0.3 <= high
    assert covered / 200 > 0.9


def test_a_measure_of_unknown_spread_over_examples_has_no_interval():
    scores = [{"model": "m", "seed": n, "accuracy": n / 2, "f1": n / 2} for n in (0, 1)]
    [row] = rows_of(scores, columns="accuracy,f1")
    assert not [name for name in row if "_ci_" in name]


def test_seeds_of_one_order_are_not_paired_as_orders():
    records = one_order("vanilla", [0, 2, 2]) + one_order("er", [4, 2, 1])
    expected = stats.ttest_ind([4, 2, 1], [0, 2, 2], equal_var=False).pvalue
    assert float(rows_of(records, baseline="vanilla")[1]["p"]) == pytest.approx(expected)
    assert "With one order" in clonetk.table(records, baseline="vanilla", format="markdown")


def test_intervals_over_runs_move_no_other_csv_column():
    [row] = rows_of(orders("er", [1, 2, 3]), columns="accuracy,phrase_bleu")
    assert list(row)[-8:] == [
        *("accuracy", "accuracy_sd", "phrase_bleu", "phrase_bleu_sd"),
        *("accuracy_ci_low", "accuracy_ci_high", "phrase_bleu_ci_low", "phrase_bleu_ci_high"),
    ]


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


def test_curves_pool_orders():
    records = run(FORGETFUL, stream_seed=0) + run(STEADY, stream_seed=1)
    figure = clonetk.plot(records, metric="accuracy")
    assert list(figure.axes[0].lines[0].get_ydata()) == [1, 0.75, 0.5]
    assert len(figure.legends[0].texts) == 1


def test_accuracy_against_memory():
    records = orders("er", [3, 4], memory=50) + orders("er", [1, 2]) + orders("vanilla", [1, 0])
    figure = clonetk.plot(records, kind="memory")
    er, vanilla = figure.axes[0].lines
    assert er.get_xydata().tolist() == [[10, 0.375], [50, 0.875]]
    assert list(vanilla.get_ydata()) == [0.125, 0.125]
    assert [text.get_text() for text in figure.legends[0].texts] == ["er", "vanilla"]
    with pytest.raises(clonetk.DataError, match="no run has a memory"):
        clonetk.plot(run(STEADY), kind="memory")


@pytest.mark.parametrize("other", [{"setting_lr": 1}, {"train_data": "b"}, {"prompt": "long"}])
def test_a_memory_line_joins_runs_that_differ_in_nothing_else(other):
    records = orders("er", [1, 2], train_data="a")
    records += orders("er", [3, 4], memory=50, **{"train_data": "a"} | other)
    figure = clonetk.plot(records, kind="memory")
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == [1, 1]
    assert len({text.get_text() for text in figure.legends[0].texts}) == 2


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        ({"order": 1}, ["#1", "#2"]),
        ({"stream_seed": 1}, [None, None]),
        ({"order": 1, "stream": "offline"}, [None, None]),
        ({"order": 1, "train_data": "other"}, [None, None]),
    ],
)
def test_rows_on_unlike_orders_name_them(other, shown):
    rows = rows_of(run(FORGETFUL, stream_seed=0) + run(STEADY, "er", **other))
    assert [row.get("task_orders") for row in rows] == shown


@pytest.mark.parametrize(("other", "column"), [("stream", "p_N"), ("order", "p")])
def test_a_baseline_on_another_stream_or_order_gives_no_test(caplog, other, column):
    change = {"stream": "no-boundary"} if other == "stream" else {"order": 1}
    _, er = rows_of(run(FORGETFUL) + run(STEADY, "er", **change), baseline="vanilla")
    assert er[column] == "" and f"the baseline had another {other}" in caplog.text


def test_a_chosen_order_is_no_replicate_of_random_ones():
    examples = run([(4, 4, 4)])
    examples = [{key: row[key] for key in ("task", "sentence", "span")} for row in examples]
    examples = [row | {"split": "train"} for row in examples]

    def labels(records, **options):
        first = clonetk.stream(records, **options)[0]
        return {key: value for key, value in first.items() if key.startswith("stream_")}

    chosen = clonetk.stream(examples, order="frequency")
    records = run([(4, 4, 4)], **labels(examples, order="frequency"))
    records += run([(1, 1, 1)], **labels(examples, seed=1))
    records += run([(2, 2, 2)], **labels(chosen, seed=2))
    shown = [(row["stream_order"], row["accuracy"]) for row in rows_of(records)]
    assert shown == [("frequency", "1.0"), ("", "0.375")]
