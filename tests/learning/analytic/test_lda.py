import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from clonetk.learning.analytic.lda import (
    MANY_WEIGHTS,
    WEIGHTS,
    Discriminant,
    FormSums,
    Smoothing,
    log_odds,
)
from clonetk.models.blanks import Blank, Example

WIDTH = 6
FORMS = [
    ("go public", "go public", 30),
    ("go public", "went public", 12),
    ("take root", "take root", 20),
    ("take root", "taking root", 9),
    ("under fire", "under fire", 25),
]
EXAMPLES = [Example(Blank("so ", "."), text, task) for task, text, n in FORMS for _ in range(n)]
TASKS = np.array([example.task for example in EXAMPLES])
TEXTS = np.array([example.phrase for example in EXAMPLES])


@pytest.fixture(scope="module")
def vectors():
    """Correlated points around a mean for each form, and then two numbers for the head."""
    chance = np.random.default_rng(0)
    means = np.repeat(chance.normal(size=(len(FORMS), WIDTH + 2)), [n for *_, n in FORMS], 0)
    noise = chance.normal(size=means.shape) @ (np.eye(WIDTH + 2) + 0.3)
    return np.round((means + noise) * 1024) / 1024


def terms_of(vectors, smoothing):
    sums = FormSums(WIDTH, WIDTH + 2)
    sums.add(EXAMPLES, torch.tensor(vectors))
    rows = torch.tensor([[1.0, 0], [0, 2], [3, 3]])
    model = Discriminant(sums, lambda phrase: rows * len(phrase), smoothing)
    terms = model.terms(torch.tensor(vectors))
    return {
        candidate.phrase: {name: term[:, place].numpy() for name, term in terms.items()}
        for place, candidate in enumerate(model.candidates)
    }


def test_unsmoothed_idiom_scores_are_those_of_scikit_learn(vectors):
    terms = terms_of(vectors, Smoothing(ridge=0, between=0, idiom=0))
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(vectors[:, :WIDTH], TASKS)
    scores = [terms[task]["idiom"] + terms[task]["idiom_prior"] for task in reference.classes_]
    ours = torch.tensor(np.stack(scores, 1)).softmax(1)
    assert np.allclose(ours, reference.predict_proba(vectors[:, :WIDTH]), atol=1e-4)


def test_the_parts_add_up_to_the_gaussian_score_of_each_form(vectors):
    terms = terms_of(vectors, Smoothing(ridge=2, between=0.25, idiom=0, offset=1e-6))
    points = vectors[:, :WIDTH] - vectors[:, :WIDTH].mean(0)
    idiom_means = np.stack([points[task == TASKS].mean(0) for task in TASKS])
    variances = (len(points) * points.var(0) + points.var(0).mean()) / (len(points) + 1)
    within, between = np.cov((points - idiom_means).T, ddof=0), np.cov(idiom_means.T, ddof=0)
    shared = within + 0.25 * between + 2 * np.diag(variances)
    for _, text, _ in FORMS:
        mean = points[text == TEXTS].mean(0)
        expected = (points - mean / 2) @ np.linalg.solve(shared, mean)
        ours = sum(terms[text][name] for name in ("idiom", "shape", "form"))
        assert np.allclose(ours, expected, atol=1e-3)


def test_a_mean_of_few_examples_shrinks_toward_the_mean_of_all(vectors):
    plain, shrunk = (terms_of(vectors, Smoothing(idiom=k))["under fire"]["idiom"] for k in (0, 25))
    assert np.allclose(shrunk - shrunk.mean(), (plain - plain.mean()) / 2, atol=1e-4)


def test_an_unseen_inflection_borrows_its_shape_from_another_idiom(vectors):
    terms = terms_of(vectors, Smoothing())
    past = TEXTS == "went public"
    gain = terms["took root"]["shape"] - terms["take root"]["shape"]
    assert gain[past].mean() > 0 > gain[TEXTS == "go public"].mean()
    assert not terms["took root"]["form"].any()
    assert np.allclose(terms["under fire"]["shape"], 0, atol=1e-5)


def test_priors_and_token_scores_match_a_hand_computation(vectors):
    terms = terms_of(vectors, Smoothing(discount=0.5, unseen=2))
    spread = 2 * (42 - 0.5) / 42 / 5
    assert terms["went public"]["form_prior"][0] == pytest.approx(np.log((11.5 + spread) / 42))
    assert terms["gone public"]["form_prior"][0] == pytest.approx(np.log(spread / 42))
    first, second = (vectors - vectors.mean(0))[:, WIDTH:].T * len("under fire")
    assert np.allclose(terms["under fire"]["first_token"], first, atol=1e-3)
    rival = first / len("under fire") * (11 - (30 * 9 + 12 * 11) / 42)
    assert np.allclose(terms["went public"]["rival_token"], rival, atol=1e-3)
    assert np.allclose(terms["under fire"]["last_token"], 2 * second, atol=1e-3)
    assert np.allclose(terms["under fire"]["all_tokens"], 3 * (first + second), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_sums_are_equal_to_the_last_bit_in_any_order_and_grouping(seed):
    chance = torch.Generator().manual_seed(seed)
    vectors = 10 * torch.randn(len(EXAMPLES), WIDTH + 2, generator=chance)
    whole, pieces = FormSums(WIDTH, WIDTH + 2), FormSums(WIDTH, WIDTH + 2)
    whole.add(EXAMPLES, vectors)
    for batch in torch.randperm(len(EXAMPLES), generator=chance).split(7):
        pieces.add([EXAMPLES[place] for place in batch], vectors[batch])
    assert pieces.state().values == whole.state().values
    for name, tensor in whole.state().tensors.items():
        assert torch.equal(pieces.state().tensors[name], tensor)


def test_the_terms_for_many_idioms_match_a_direct_computation(vectors):
    terms = terms_of(vectors, Smoothing(ridge=0, between=1, rare=5))["under fire"]
    points = vectors[:, :WIDTH] - vectors[:, :WIDTH].mean(0)
    mean = points[TASKS == "under fire"].mean(0)
    solved = np.linalg.solve(np.cov(points.T, ddof=0), mean)
    along = points @ solved / np.sqrt(mean @ solved)
    assert np.allclose(terms["direction"], along, atol=1e-3)
    assert np.allclose(terms["direction_squared"], np.sign(along) * along**2, atol=1e-3)
    assert np.allclose(terms["rare_last_token"], terms["last_token"] * 5 / 30, atol=1e-3)
    assert np.allclose(terms["usual_tokens"], 30 * vectors[:, WIDTH:].mean(0).sum(), atol=1e-3)


@pytest.mark.parametrize("weights", [WEIGHTS, MANY_WEIGHTS])
def test_the_folded_scorer_gives_the_weighted_terms_whole_or_by_idiom(weights):
    chance = torch.Generator().manual_seed(0)
    points, sums = (
        torch.randn(len(EXAMPLES), WIDTH + 6, generator=chance),
        FormSums(WIDTH, WIDTH + 6),
    )
    sums.add(EXAMPLES, points)
    model = Discriminant(sums, lambda phrase: torch.randn(3, 2, generator=chance))
    expected = sum(weight * model.terms(points)[name] for name, weight in weights.items())
    scorer = model.scorer(weights)
    for scorers in [scorer], [part for _, part in scorer.by_idiom()]:
        assert torch.allclose(log_odds(scorers, points), expected, atol=1e-4)
