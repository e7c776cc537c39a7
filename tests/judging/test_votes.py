import pytest

from clonetk.judging.votes import fleiss_kappa, observed_agreement, translation_score


def test_kappa_by_hand():
    # Pairs that agree: 3, 1, 1 and 3 of 3. Both labels are used equally, so chance is a half.
    items = ["yyy", "yyn", "ynn", "nnn"]
    assert observed_agreement(items) == pytest.approx(2 / 3)
    assert fleiss_kappa(items) == pytest.approx(1 / 3)


def test_kappa_matches_nltk_for_three_labels():
    from nltk.metrics.agreement import AnnotationTask

    items = ["0012", "2222", "1121", "0000", "2212", "0210"]
    data = [(judge, n, label) for n, item in enumerate(items) for judge, label in enumerate(item)]
    assert fleiss_kappa(items) == pytest.approx(AnnotationTask(data).pi())


@pytest.mark.parametrize("items", [[], ["y", "n"], ["yy", "yy"]])
def test_kappa_may_be_undefined(items):
    assert fleiss_kappa(items) is None


def test_translation_score():
    assert translation_score(zeros=1, ones=1, twos=2) == 62.5
    assert translation_score(0, 0, 0) is None
