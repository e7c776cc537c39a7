"""Orders of the stream are replicates, as seeds are."""

import pytest
from scipy import stats

import clonetk
from made_results import FORGETFUL, STEADY, rows_of, run


def orders(strategy, counts, **fields):
    """A run for each order, which gets `count` of each task's four examples right."""
    return [
        row
        for order, count in enumerate(counts)
        for row in run([[count] * 3], strategy, stream_seed=order, **fields)
    ]


def figures(row, *names):
    return [float(row[name]) for name in names]


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_orders_with_one_seed_are_pooled_with_an_interval(rows):
    [row] = rows_of(orders("er", [1, 2, 3]), rows=rows)
    assert (row["seeds"], row["orders"], row["runs"]) == ("1", "3", "3")
    margin = 4.302653 * 0.25 / 3**0.5
    assert figures(row, "accuracy", "accuracy_sd", "accuracy_ci_low", "accuracy_ci_high") == (
        pytest.approx([0.5, 0.25, 0.5 - margin, 0.5 + margin])
    )
    assert "accuracy_low" not in row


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


def test_a_steady_gain_is_significant_though_orders_differ(caplog):
    records = orders("vanilla", [0, 1, 2, 4]) + orders("er", [2, 3, 4])
    _, er = rows_of(records, baseline="vanilla")
    # Six more answers in each order, with a variance of 1/12: t = 6 / √(1/36).
    assert figures(er, "accuracy_gain", "p") == pytest.approx([0.5, 2 * stats.t.sf(36, 2)])
    assert "on the 3 orders that they share" in caplog.text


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


def test_a_memory_line_that_hides_another_change_draws_a_warning(caplog):
    small = orders("er", [1, 2])
    clonetk.plot(small + orders("er", [3, 4], memory=50), kind="memory")
    assert "joins runs" not in caplog.text
    clonetk.plot(small + orders("er", [3, 4], memory=50, changed_settings="lr=1"), kind="memory")
    assert 'The line "er" joins runs that differ in "settings"' in caplog.text


@pytest.mark.parametrize(
    ("other", "is_warned_of"),
    [
        ({"stream_seed": 1}, True),
        ({"stream_seed": 0}, False),
        ({}, False),
        ({"stream_seed": 1, "stream": "offline"}, False),
        ({"stream_seed": 1, "train_data": "other"}, False),
    ],
)
def test_setups_on_unlike_orders_draw_a_warning(caplog, other, is_warned_of):
    rows_of(run(FORGETFUL, stream_seed=0) + run(STEADY, "er", **other))
    assert ("not all run on the same orders" in caplog.text) == is_warned_of


def test_a_baseline_from_the_other_stream_draws_a_warning(caplog):
    rows_of(run(FORGETFUL) + run(STEADY, "er"), baseline="vanilla")
    assert "another stream" not in caplog.text
    _, er = rows_of(run(FORGETFUL) + run(STEADY, "er", "no-boundary"), baseline="vanilla")
    assert float(er["accuracy_gain_N"]) == 0.5
    assert "with the baseline on another stream" in caplog.text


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
