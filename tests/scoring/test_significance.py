from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clonetk.scoring.significance import compare, holm, mann_whitney, paired_test


@given(st.lists(st.integers(-4, 4), max_size=8))
def test_the_paired_test_counts_every_flip_of_signs(differences):
    sums = [sum(flip) for flip in product(*[(d, -d) for d in differences])]
    extreme = sum(abs(total) >= abs(sum(differences)) for total in sums)
    assert paired_test(differences) == pytest.approx(extreme / len(sums))


def test_for_one_seed_it_is_mcnemars_exact_test():
    assert paired_test([1] * 900 + [-1] * 700 + [0] * 99) == pytest.approx(
        stats.binomtest(900, 1600).pvalue, rel=1e-9
    )


def test_mann_whitney_by_hand():
    # Of the 20 ways to rank three against three, two are this far apart.
    assert mann_whitney([1, 2, 3], [4, 5, 6]) == pytest.approx((0, 0.1, -1))
    assert mann_whitney([0, 0], [0, 0, 0]) == (3, 1, 0)


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=12)] * 2)
def test_the_effect_is_cliffs_delta(first, second):
    signs = [(a > b) - (a < b) for a, b in product(first, second)]
    assert mann_whitney(first, second).effect == pytest.approx(sum(signs) / len(signs))


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def answers(rights):
    """One run for each order. Five examples make a task."""
    return {
        str(order): [{(n // 5, n): bool(right) for n, right in enumerate(own)}]
        for order, own in enumerate(rights)
    }


def test_where_orders_agree_the_gains_interval_is_the_permutation_tests():
    gains = np.array([1] * 30 + [0] * 60 + [-1] * 10)
    low, high = compare(answers([gains > 0] * 3), answers([gains < 0] * 3), False).interval
    for end in (low, high):
        test = stats.permutation_test([gains - end], np.sum, permutation_type="samples", rng=0)
        assert test.pvalue == pytest.approx(0.05, abs=0.015)
    assert low < 0.2 < high


def test_equal_answers_leave_the_gain_an_interval():
    same = answers([[1, 0] * 10] * 3)
    assert compare(same, same, False).interval == pytest.approx((-0.161, 0.161), abs=0.001)


@pytest.mark.parametrize("by_task", [False, True])
def test_the_gains_interval_holds_0_exactly_where_p_is_not_small(by_task):
    rng = np.random.default_rng(0)
    tests = [
        compare(*(answers(rng.random((5, 50)) < share) for share in (0.52, 0.4)), by_task)
        for _ in range(20)
    ]
    found = {(test.p < 0.05, test.interval[0] > 0) for test in tests}
    assert found == {(True, True), (False, False)}
