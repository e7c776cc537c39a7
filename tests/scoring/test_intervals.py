"""Intervals: their range, their width, and how often they hold the truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from clonetk.scoring.intervals import mean_interval, wilson


@pytest.mark.parametrize(("right", "n"), [(0, 1), (3, 3), (0, 40), (1, 8), (60, 200)])
def test_wilson_is_scipys(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    low, high = wilson(right / n, n)
    assert (low, high) == pytest.approx(tuple(expected))
    assert 0 <= low <= right / n <= high <= 1


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_runs_that_agree_keep_the_width_of_their_examples(share):
    assert mean_interval([[share]] * 3, 50) == pytest.approx(wilson(share, 50))
    assert mean_interval([[share]], 50) == wilson(share, 50)


def test_two_distant_orders_stay_in_range():
    assert mean_interval([[0.25], [0.5]], 8) == (0, 1)


def test_on_many_examples_it_is_the_t_interval_over_orders():
    shares = [0.4, 0.45, 0.5, 0.55, 0.6]
    expected = stats.t.interval(0.95, 4, 0.5, stats.sem(shares))
    assert mean_interval([[share] for share in shares], 10**8) == pytest.approx(expected, abs=1e-3)


def test_seeds_of_one_order_count_as_one_run_beside_other_orders():
    two_runs = mean_interval([[0.5], [0.52]], 1000)
    assert mean_interval([[0.49, 0.5, 0.51], [0.52]], 1000) == pytest.approx(two_runs)
    assert mean_interval([[0.5, 0.52]], 1000) == two_runs


@pytest.mark.parametrize("orders", [2, 3, 5])
@pytest.mark.parametrize(
    ("skill", "order_spread", "n", "most"),
    [(0, 0, 100, 1), (0, 0.5, 100, 1), (-1, 1, 1000, 0.99), (-3, 0.7, 500, 1), (4, 0.3, 40, 1)],
)
def test_the_true_accuracy_is_covered(orders, skill, order_spread, n, most):
    """An answer's log odds are the skill, plus its example's ease, plus its order's luck.

    In 300 trials, a coverage of 0.95 is measured with a standard error of 0.013.
    """
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(skill, np.hypot(1.5, order_spread), 200_000)).mean()
    covered = []
    for _ in range(300):
        chances = expit(rng.normal(skill, 1.5, n) + rng.normal(0, order_spread, (orders, 1)))
        shares = (rng.random(chances.shape) < chances).mean(axis=1, keepdims=True)
        low, high = mean_interval(shares.tolist(), n)
        assert 0 <= low < high <= 1
        covered.append(low <= truth <= high)
    assert 0.92 <= np.mean(covered) <= most
