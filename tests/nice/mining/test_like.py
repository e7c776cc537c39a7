import numpy as np
import pytest
from scipy import sparse

import clonetk
from clonetk.nice.mining.like import fit_log_odds, like_scores
from clonetk.text.tokens import tokenisations

SIZE = 2000
WORDS = [(f"a{number}", f"b{number}") for number in range(SIZE)]
WANTED, NOISE, DEFAULT = np.random.default_rng(0).normal(size=(3, SIZE))
SIGNALS = {"wanted": np.exp(5 * WANTED), "noise": NOISE}
FEW = ["a0 b0", "a1 b1", "a2 b2"]


def texts(numbers):
    return [" ".join(WORDS[number]) for number in numbers]


def best_others(likeness, count=100):
    order = np.argsort(-likeness.scores)
    return order[~likeness.is_example[order]][:count]


def marked(mask):
    return np.flatnonzero(mask).tolist()


def test_the_fit_is_scikit_learns():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(1)
    numbers, flags = rng.normal(size=(300, 3)), 1.0 * (rng.random((300, 4)) < 0.2)
    labels = numbers[:, 0] + flags[:, 1] + rng.normal(size=300) > 1
    weights, both = rng.random(300), np.hstack([numbers, flags])
    peer = LogisticRegression(C=1 / 25, tol=1e-10).fit(both, labels, sample_weight=weights)
    ours, _ = fit_log_odds(numbers, sparse.csr_array(flags), labels, weights, np.zeros(300))
    assert ours == pytest.approx(peer.decision_function(both), abs=0.01)


def test_examples_alone_teach_the_signal_that_they_share():
    chosen = np.flatnonzero(WANTED > 1.3)[:30]
    likeness = like_scores(SIGNALS, WORDS, DEFAULT, texts(chosen))
    assert marked(likeness.is_example) == chosen.tolist()
    assert (WANTED[best_others(likeness)] > 1.3).mean() > 0.8
    again = like_scores(SIGNALS, WORDS, DEFAULT, texts(chosen[::-1]))
    assert np.array_equal(again.scores, likeness.scores) and again.digest == likeness.digest


def test_a_sheet_from_the_top_of_the_list_teaches_it_too():
    top = np.argsort(-DEFAULT)[:100]
    sheet = [{"expression": texts([at])[0], "accepted": bool(WANTED[at] > 0.5)} for at in top]
    likeness = like_scores(SIGNALS, WORDS, DEFAULT, sheet)
    assert marked(likeness.is_rejected) == sorted(top[WANTED[top] <= 0.5])
    assert (WANTED[best_others(likeness)] > 0.5).mean() > 0.7  # By chance, 0.31.
    assert like_scores(SIGNALS, WORDS, DEFAULT, sheet[1:]).digest != likeness.digest


@pytest.mark.parametrize("names", [["other", "verbal", "linking"], [0, 1, 2]])
def test_a_type_is_a_category_whether_named_or_coded(names):
    types = np.array(names)[np.arange(SIZE) % 3]
    likeness = like_scores({"type": types}, WORDS, DEFAULT, texts(range(1, 90, 3)))
    assert set(best_others(likeness) % 3) == {1}


def test_words_count_and_missing_signals_do_no_harm():
    words = [
        ("by" if number % 20 == 0 else first, last) for number, (first, last) in enumerate(WORDS)
    ]
    gaps = np.where(np.arange(SIZE) % 7 == 0, np.nan, DEFAULT)
    signals = {"gaps": gaps, "empty": np.full(SIZE, np.nan), "flat": np.ones(SIZE)}
    likeness = like_scores(signals, words, gaps, [f"by b{n}" for n in range(0, 200, 20)])
    assert np.isfinite(likeness.scores).all()
    assert set(best_others(likeness, 50) % 20) == {0}


def test_how_examples_are_read(caplog):
    caplog.set_level("INFO", "clonetk")
    words = [*WORDS[:-3], ("take", "X", "for", "granted"), ("give", "way"), ("parce", "que", "il")]
    examples = [
        *["A0  B0", "(to) a1 b1", "take sth for granted", "gave way", "Parce qu’il", "not there"],
        {"expression": "a3 b3", "accepted": "FALSE"},
        {"expression": "a4 b4", "accepted": None},
        {"expression": "a5 b5", "accepted": 1.0},
        {"expression": "a6 b6", "group": "random"},
        {"expression": "a7 b7", "accepted": True},
        {"expression": "a7 b7", "accepted": False},
        {"expression": "in a8 b8", "accepted": True, "original_expression": "a8 b8"},
    ]
    likeness = like_scores(
        SIGNALS,
        words,
        DEFAULT,
        examples,
        tokenise=lambda text: tokenisations(text, "fr", len)[0],
        forms={SIZE - 2: [("gave", "way")]},
    )
    assert marked(likeness.is_example) == [0, 1, 3, 5, 7, 8, SIZE - 3, SIZE - 2, SIZE - 1]
    assert marked(likeness.is_rejected) == [3]
    assert '1 of 10 examples ("not there")' in caplog.text
    assert "1 example both accepted and rejected" in caplog.text
    assert "7 accepted candidates and 1 rejected" in caplog.text


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([*FEW[:2], "not there"], "hold 2 accepted examples, and --like needs 3"),
        ([{"expression": text, "accepted": False} for text in FEW], "hold 0 accepted"),
        ([*FEW, {"expression": "a5 b5", "accepted": "perhaps"}], '"accepted" is "perhaps"'),
        ([{"expression": text, "Verdict": "no"} for text in FEW], "sheet of verdicts"),
        (texts(range(SIZE)), "none is left"),
    ],
)
def test_examples_that_cannot_be_used(examples, message):
    with pytest.raises(clonetk.DataError, match=message):
        like_scores(SIGNALS, WORDS, DEFAULT, examples)
