"""Orders of the stream are replicates, as seeds are, and means over them have intervals."""

import numpy as np
import pytest
from scipy import stats

import clonetk
from clonetk.report.tables.scores import interval_of
from clonetk.scoring.forgetting import standard_error
from clonetk.scoring.intervals import mean_interval
from made_results import FORGETFUL, STEADY, figures, one_order, orders, rows_of, run


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_orders_with_one_seed_are_pooled_with_an_interval(rows):
    [row] = rows_of(orders("er", [1, 2, 3]), rows=rows)
    assert (row["seeds"], row["orders"], row["runs"]) == ("1", "3", "3")
    assert figures(row, "accuracy", "accuracy_sd", "accuracy_ci_low", "accuracy_ci_high") == (
        pytest.approx([0.5, 0.25, *mean_interval([[0.25], [0.5], [0.75]], 12)])
    )
    assert "accuracy_low" not in row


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
    [row] = rows_of(orders("analytic", [4, 4, 4]), columns="accuracy,phrase_bleu")
    # Wilson's lower bound for 12 of 12 is n / (n + z²).
    low = 12 / (12 + 1.959964**2)
    assert figures(row, "accuracy_ci_low", "accuracy_ci_high") == pytest.approx([low, 1])
    assert figures(row, "phrase_bleu_ci_low") == pytest.approx([100 * low])


def test_a_stored_interval_with_no_width_is_computed_again():
    [row] = rows_of([{"n": 3, "accuracy": 1.0, "accuracy_low": 1.0, "accuracy_high": 1.0}])
    assert figures(row, "accuracy_low", "accuracy_high") == pytest.approx([0.4385, 1], abs=1e-4)


def test_intervals_stay_in_range_in_tables_and_figures():
    records = run(FORGETFUL, stream_seed=0) + run(STEADY, stream_seed=1)
    [row] = rows_of(records, columns="accuracy,phrase_bleu,forgetting")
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


def test_intervals_over_runs_move_no_other_csv_column():
    [row] = rows_of(orders("er", [1, 2, 3]), columns="accuracy,phrase_bleu")
    assert list(row)[-8:] == [
        *("accuracy", "accuracy_sd", "phrase_bleu", "phrase_bleu_sd"),
        *("accuracy_ci_low", "accuracy_ci_high", "phrase_bleu_ci_low", "phrase_bleu_ci_high"),
    ]


def test_a_coefficient_over_seeds_that_agree_has_the_interval_of_its_regression():
    right = [1, 0, 2, 4, 3]
    predictions = [row for seed in range(3) for row in run([right], seed=seed, tasks="abcde")]
    [row] = rows_of(clonetk.factors(predictions))
    fit = stats.linregress(range(1, 6), [count / 4 for count in right])
    expected = stats.t.interval(0.95, 3, fit.slope, fit.stderr)
    assert figures(row, "position_ci_low", "position_ci_high") == pytest.approx(expected)
