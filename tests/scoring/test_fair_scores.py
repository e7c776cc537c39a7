"""Several right answers, ranked guesses, the choice of metric, and other languages."""

import pytest
import sacrebleu

import clonetk
from clonetk import DataError, evaluate
from made_results import FORGETFUL, STEADY, rows_of, run

FORMS = {"break the ice": "broke the ice", "cut corners": "cuts corners", "lose face": "lost face"}


def inflected(records):
    """Every wrong answer becomes another form of the right idiom."""
    return [r | {"prediction": FORMS[r["task"]]} if r["prediction"] == "go" else r for r in records]


def test_any_listed_target_is_right_in_every_score():
    row = {"target": ["go to bed", "turn in"], "prediction": "Turn in"}
    [score] = evaluate([row | {"sentence": "I turn in early.", "span": [2, 9]}])
    assert [score[name] for name in ("accuracy", "idiom_accuracy")] == [1, 1]
    assert {score[name] for name in score if name.endswith(("bleu", "rouge"))} == {100}


def test_a_near_miss_is_scored_against_all_targets():
    targets, answer = ["let the cat out", "out of the bag"], "let the cat out of the box"
    rows = [{"target": targets, "prediction": answer}, {"target": "at sea", "prediction": "at sea"}]
    [score] = evaluate(rows)
    bleu = sacrebleu.sentence_bleu(answer, targets, "none").score
    assert score["phrase_bleu"] == pytest.approx((bleu + 100) / 2)
    assert score["phrase_rouge"] == pytest.approx((100 * 8 / 11 + 100) / 2)
    corpus = sacrebleu.corpus_bleu([answer, "at sea"], [[targets[0], "at sea"], [targets[1], None]])
    assert score["phrase_corpus_bleu"] == pytest.approx(corpus.score)


@pytest.mark.parametrize("target", [[], ["at sea", ""], ["at sea", 3]])
def test_a_list_of_targets_holds_phrases(target):
    with pytest.raises(DataError, match="list of phrases"):
        evaluate([{"target": target, "prediction": "at sea"}])


def test_references_and_ranks():
    rows = [
        {"target": "b", "prediction": "a", "alternatives": list("aB"), "references": ["a"]},
        {"target": "f", "prediction": "a", "alternatives": list("abcdef")},
        {"target": "z", "prediction": "a", "alternatives": list("ab"), "references": None},
        {"target": "a", "prediction": "a"},
    ]
    [score] = evaluate(rows)
    assert (score["accuracy"], score["any_reference_accuracy"]) == (0.25, 0.5)
    assert (score["recall_at_5"], score["mrr"]) == pytest.approx((0.5, (1 / 2 + 1 / 6 + 1) / 4))
    assert not {"mrr", "any_reference_accuracy"} & evaluate(rows[3:])[0].keys()


def test_ranks_are_null_at_a_checkpoint_with_fewer_than_five_guesses():
    rows = [
        {"run": "r", "step": step, "task": task, "target": "c", "prediction": "a"}
        | {"alternatives": list(guesses)}
        for step, first in ((1, "abcd"), (2, "abcde"))
        for task, guesses in (("x", first), ("y", "ab"))
    ]
    ranks = [(score["recall_at_5"], score["mrr"]) for score in evaluate(rows, by="step")]
    assert ranks == [(None, None), pytest.approx((1 / 2, 1 / 6))]
    assert [score["recall_at_5"] for score in evaluate(rows, by="task")] == [1, 0]


def test_alternatives_of_another_shape_are_left_alone(caplog):
    [score] = evaluate([{"target": "a", "prediction": "a", "alternatives": [{"text": "a"}]}])
    assert "mrr" not in score and "not a list of text" in caplog.text


def test_the_metric_decides_what_is_forgotten(cli):
    records = inflected(run(FORGETFUL))
    [exact], [lenient] = clonetk.forget(records), clonetk.forget(records, metric="idiom_accuracy")
    assert (exact["forgetting"], lenient["forgetting"]) == (0.75, 0)
    assert cli("forget", "--metric", "idiom_accuracy", stdin=records).records == [lenient]
    assert [row["metric"] for row in rows_of([exact, lenient])] == ["accuracy", "idiom_accuracy"]
    [row] = rows_of([*evaluate(records), lenient], metric="idiom_accuracy")
    assert (row["idiom_accuracy"], row["forgetting"]) == ("1.0", "0.0")


def test_the_metric_reaches_factors_and_the_paired_test():
    records = inflected(run([(1, 2, 3)]))
    records = [r | {"task_size": 1, "sentence": None, "target": r["task"]} for r in records]
    slope = clonetk.factors([r | {"task_position": None} for r in records], metric="idiom_accuracy")
    assert slope[-1]["intercept"] == pytest.approx(1)
    both = inflected(run(FORGETFUL)) + run(STEADY, "er")
    er = rows_of(both, baseline="vanilla", metric="idiom_accuracy")[1]
    assert (er["idiom_accuracy_gain"], er["p"]) == ("0.0", "1.0")
    assert rows_of(both, kind="wrong", metric="idiom_accuracy") == []


@pytest.mark.parametrize(
    ("target", "prediction", "rouge"),
    [
        ("น้ำขึ้นให้รีบตัก", "น้ำขึ้นให้รีบกิน", 80),
        ("น้ำขึ้นให้รีบตัก", "น้ำ ขึ้น ให้ รีบ ตัก", 100),
        ("对牛弹琴", "对马弹琴", 75),
    ],
)
def test_scripts_without_spaces(target, prediction, rouge):
    [score] = evaluate([{"target": target, "prediction": prediction}])
    assert score["phrase_rouge"] == pytest.approx(rouge)
    assert score["accuracy"] == (rouge == 100)


def test_forms_of_an_idiom_in_another_language(cli):
    row = {"task": "den Faden verlieren", "target": "verlor den Faden"}
    row["prediction"] = "verliert den Faden"
    sentence = {"input": "Mitten in seiner langen Rede <mask> er, und niemand wollte ihm helfen."}
    assert cli("evaluate", "--language", "German", stdin=[row]).records[0]["idiom_accuracy"] == 1
    for known in ({"language": "de"}, sentence):
        assert evaluate([row | known])[0]["idiom_accuracy"] == 1
    assert evaluate([row | {"language": "de"}], language="en")[0]["idiom_accuracy"] == 0
    assert cli("evaluate", "--language", "no such tongue!", stdin=[row]).code == 2


@pytest.mark.parametrize(("answer", "right"), [("bricht den Bann", 1), ("spricht den Bann", 0)])
def test_a_verb_cited_last_may_come_first(answer, right):
    row = {"task": "den Bann brechen", "target": "brach den Bann", "prediction": answer}
    assert evaluate([row], language="de")[0]["idiom_accuracy"] == right
