import numpy as np
import pytest
from scipy import stats

from clonetk import DataError, factors


def predictions(right, sizes, figurative=None, lengths=None):
    rows = []
    for place, count in enumerate(right):
        target = " ".join(["word"] * (lengths[place] if lengths else 2))
        task = {"task": f"idiom_{place}", "task_position": place, "task_size": sizes[place]}
        uses = {"figurative_uses": figurative[place] if figurative else 9, "literal_uses": 1}
        answers = [target] * count + ["no"] * (10 - count)
        rows += [{**task, **uses, "target": target, "prediction": answer} for answer in answers]
    return rows


def fitted(rows, **options):
    return {record["factor"]: record for record in factors(rows, **options)}


def test_one_factor_agrees_with_scipy_and_the_others_are_null():
    right = [1, 4, 3, 8, 7]
    result = fitted(predictions(right, [20] * 5))
    line = stats.linregress(range(5), np.array(right) / 10)
    fields = ("coefficient", "standard_error", "standardised", "p_value", "intercept", "r_squared")
    assert [result["position"][field] for field in fields] == pytest.approx(
        [line.slope, line.stderr, line.rvalue, line.pvalue, line.intercept, line.rvalue**2]
    )
    assert [result[name]["coefficient"] for name in list(result)[1:]] == [None] * 3


def test_four_factors_agree_with_the_normal_equations():
    rng = np.random.default_rng(0)
    right, sizes, uses, lengths = (rng.integers(1, top, 19).tolist() for top in (10, 90, 50, 6))
    result = list(fitted(predictions(right, sizes, uses, lengths)).values())
    x = np.column_stack([range(19), sizes, (np.array(uses) + 1) / 2, lengths, np.ones(19)])
    y = np.array(right) / 10
    weights, (residual,), *_ = np.linalg.lstsq(x, y)
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * residual / 14)
    assert [r["coefficient"] for r in result] == pytest.approx(weights[:4])
    assert [r["standard_error"] for r in result] == pytest.approx(errors[:4])
    assert [r["standardised"] for r in result] == pytest.approx((weights * x.std(0) / y.std())[:4])
    assert result[0]["r_squared"] == pytest.approx(1 - residual / (19 * y.var()))
    by_name = fitted(predictions(right, sizes, uses, lengths), length="idiom")
    assert by_name["length"]["coefficient"] is None


def test_a_factor_that_follows_from_another_is_null(cli):
    result = cli("factors", stdin=predictions([1, 4, 3, 8, 7], [50, 40, 30, 20, 10]))
    assert result.records[1]["coefficient"] is None and "follows exactly" in result.stderr


def test_equal_accuracies_have_no_r_squared():
    position = fitted(predictions([3] * 5, [20] * 5))["position"]
    assert (position["coefficient"], position["r_squared"]) == (0, None)


def test_too_few_tasks():
    with pytest.raises(DataError, match=r"3 tasks, too few.*at least 4"):
        factors(predictions([1, 4, 3], [5, 9, 2]))
