import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from clonetk.idioms.usage.head import PENALTY, Sums, fit


def drawn(size, width, seed, gap=2.0, share=0.7):
    """Two normal classes, whose true log odds are known."""
    rng = np.random.default_rng(seed)
    figurative = rng.random(size) < share
    vectors = rng.normal(3, 1, (size, width))
    vectors[:, 0] += gap * figurative
    return (np.round(vectors * 1024) / 1024).astype(np.float32), figurative


def summed(vectors, figurative):
    sums = Sums.empty(vectors.shape[1])
    sums.add(vectors, figurative)
    return sums


@pytest.mark.parametrize("pull", [0, 0.3])
def test_the_weights_are_those_of_ridge_regression(pull):
    vectors, figurative = drawn(80, 12, 0)
    start, features = np.full(12, pull, dtype=float), vectors.astype(float)
    reference = Ridge(PENALTY * features.var(0).sum()).fit(features, figurative - features @ start)
    assert fit(summed(vectors, figurative), start).weights == pytest.approx(start + reference.coef_)


def test_any_order_and_batching_gives_the_same_sums():
    rng = np.random.default_rng(0)
    vectors, figurative = rng.normal(0, 5, (200, 9)).astype(np.float32), rng.random(200) < 0.5
    whole, pieces = summed(vectors, figurative), Sums.empty(9)
    for batch in np.array_split(rng.permutation(200), 7):
        pieces.add(vectors[batch], figurative[batch])
    assert all(map(np.array_equal, vars(whole).values(), vars(pieces).values()))


@pytest.mark.parametrize(("size", "width"), [(3000, 10), (400, 300)])
def test_probabilities_come_true_on_new_uses_even_if_the_fit_overfits(size, width):
    fitted = fit(summed(*drawn(size, width, 1)), np.zeros(width))
    vectors, figurative = drawn(20_000, width, 2)
    probabilities = fitted.probabilities(vectors)
    for low, high in ((0, 0.3), (0.3, 0.7), (0.7, 0.9), (0.9, 1)):
        chosen = (low < probabilities) & (probabilities <= high)
        assert figurative[chosen].mean() == pytest.approx(probabilities[chosen].mean(), abs=0.06)


def test_few_uses_are_calibrated_a_little_more_cautiously_than_by_leaving_each_out():
    vectors, figurative = drawn(150, 200, 3)
    features = vectors.astype(float)
    ridge = Ridge(PENALTY * features.var(0).sum())

    def slope(scores):
        means = np.array([scores[~figurative].mean(), scores[figurative].mean()])
        return (means[1] - means[0]) / (scores - means[figurative.astype(int)]).var()

    left_out = slope(cross_val_predict(ridge, features, figurative, cv=LeaveOneOut()))
    assert slope(ridge.fit(features, figurative).predict(features)) > 2 * left_out
    assert 0.75 * left_out < fit(summed(vectors, figurative), np.zeros(200)).slope < left_out


def test_two_uses_leave_a_head_unsure_but_not_wrong_about_them():
    vectors, _ = drawn(2, 300, 4)
    fitted = fit(summed(vectors, np.array([False, True])), np.zeros(300))
    literal, figurative = fitted.probabilities(vectors)
    assert 0.4 < literal < 0.5 < figurative < 0.6


def test_torch_gives_the_sums_and_the_fit_that_numpy_does():
    (vectors, figurative), device = drawn(40, 9, 1), torch.device("cpu")
    expected, found = summed(vectors, figurative), Sums.empty(9)
    found.add(vectors, figurative, device)
    assert np.array_equal(found.scatter, expected.scatter)
    weights = fit(expected, np.zeros(9)).weights
    assert fit(found, np.zeros(9), device).weights == pytest.approx(weights, rel=1e-9)
