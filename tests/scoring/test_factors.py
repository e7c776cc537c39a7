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


def test_factors_that_follow_from_each_other_are_all_null():
    right, lengths = [1, 4, 3, 8, 7, 2], [2, 3, 5, 2, 4, 1]
    result = fitted(predictions(right, [60, 50, 40, 30, 20, 10], lengths=lengths))
    assert (result["position"]["coefficient"], result["size"]["coefficient"]) == (None, None)
    weights, *_ = np.linalg.lstsq(np.column_stack([lengths, range(6), np.ones(6)]), right)
    assert result["length"]["coefficient"] == pytest.approx(weights[0] / 10)


@pytest.mark.parametrize(("right", "slope", "fit"), [([3] * 5, 0, None), ([1, 2, 3, 4, 5], 0.1, 1)])
def test_an_exact_fit_has_no_errors(right, slope, fit):
    position = fitted(predictions(right, [20] * 5))["position"]
    assert [position["coefficient"], position["r_squared"]] == pytest.approx([slope, fit])
    assert (position["standard_error"], position["p_value"]) == (None, None)


RIGHT, SIZES = [1, 4, 3, 8, 7], [5, 30, 20, 10, 40]
SIZE_SLOPE = pytest.approx(stats.linregress(SIZES, RIGHT).slope / 10)


def test_an_offline_run_has_no_position():
    result = fitted([row | {"stream": "offline"} for row in predictions(RIGHT, SIZES)])
    assert (result["position"]["coefficient"], result["size"]["coefficient"]) == (None, SIZE_SLOPE)


def test_a_factor_that_one_task_lacks_is_null_and_the_task_stays():
    rows = predictions(RIGHT, SIZES)
    result = fitted([row | {"task_position": row["task_position"] or None} for row in rows])
    assert (result["position"]["coefficient"], result["size"]["coefficient"]) == (None, SIZE_SLOPE)


def test_a_task_that_was_never_taught_is_left_out():
    rows = predictions(RIGHT, SIZES)
    untaught = rows[0] | {"task": "new", "task_position": None, "task_size": 0}
    assert fitted([*rows, untaught])["position"]["tasks"] == 5


def test_literal_uses_are_fitted_apart_and_may_be_too_few():
    rows = [row | {"usage": "figurative"} for row in predictions(RIGHT, SIZES)]
    results = factors([*rows, rows[0] | {"usage": "literal"}])
    assert [r["coefficient"] for r in results[:4]] == [r["coefficient"] for r in factors(rows)]
    literal = {(r["usage"], r["tasks"], r["coefficient"]) for r in results[4:]}
    assert literal == {("literal", 1, None)}


def test_too_few_tasks():
    with pytest.raises(DataError, match=r"3 tasks, too few.*at least 4"):
        factors(predictions([1, 4, 3], [5, 9, 2]))
