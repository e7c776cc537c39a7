"""The scores of predictions, also with several right answers and in other languages."""

import itertools
import math

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

import clonetk
from clonetk import DataError, evaluate
from clonetk.scoring.accuracy import is_correct
from clonetk.scoring.overlap import rouge_l
from made_results import FORGETFUL, STEADY, rows_of, run

MEASURES = ("phrase_bleu", "phrase_corpus_bleu", "total_bleu", "phrase_rouge", "total_rouge")
IDS = itertools.count()
PHRASES = st.lists(st.sampled_from(["up", "in", "the", "air", "on"]), min_size=1).map(" ".join)
FORMS = {"break the ice": "broke the ice", "cut corners": "cuts corners", "lose face": "lost face"}


def row(target, prediction, before="then we all ", after=" at last ."):
    span = [len(before), len(before) + len(target)]
    sentence = before + target + after
    example = {"id": next(IDS), "sentence": sentence, "span": span}
    return {**example, "target": target, "prediction": prediction}


@pytest.mark.parametrize(
    ("target", "prediction", "expected"),
    [
        ("It 's on the house", "it’s on  the house ", True),
        ("do n't hold your breath", "Don't hold your breath", True),
        ("well - heeled", "well-heeled", True),
        ("hook , line", "hook, line", True),
        ("gon na crack", "gonna crack", True),
        ("déjà vu", "de\u0301ja\u0300\u00a0vu", True),
        ("画蛇添足", "画 蛇 添 足", True),
        ("fall apart", "fall a part", False),
        ("broke the ice", "break the ice", False),
        ("broke the ice", "broke the ice.", False),
        ("नाक कटना", "नाक काटना", False),
    ],
)
def test_is_correct(target, prediction, expected):
    assert is_correct(target, prediction) is expected


def test_scores_by_hand():
    rows = [row("broke the ice", "Broke the ice"), row("hit the open road", "hit the road")]
    (score,) = evaluate(rows)
    assert (score["n"], score["accuracy"]) == (2, 0.5)
    assert score["phrase_bleu"] == 50  # The second has no trigram right, and is not smoothed.
    assert score["phrase_rouge"] == pytest.approx((100 + 100 * 6 / 7) / 2)
    assert score["total_rouge"] == pytest.approx((100 + 100 * 16 / 17) / 2)
    precisions = (6 / 6) * (3 / 4) * (1 / 2)
    expected = 100 * math.exp(1 - 7 / 6) * precisions ** (1 / 3)
    assert score["phrase_corpus_bleu"] == pytest.approx(expected)
    (strict,) = evaluate(rows, case_sensitive=True)
    assert strict["accuracy"] == 0 and strict["signature"] != score["signature"]


def test_idiom_accuracy_accepts_another_form():
    answers = ("broke the ice", "breaks the ice", "broke the bank", None)
    (score,) = evaluate({**row("broke the ice", a), "task": "break_ice"} for a in answers)
    assert (score["accuracy"], score["idiom_accuracy"]) == (0.25, 0.5)


@given(st.text("aé नाक語'.-<>_", min_size=1).filter(str.strip))
def test_a_perfect_answer_scores_100_at_any_length_in_any_script(phrase):
    (score,) = evaluate([row(phrase, f" {phrase}")])
    assert [score[measure] for measure in MEASURES] == [100] * 5


@given(st.lists(st.tuples(PHRASES, PHRASES), min_size=1, max_size=6))
def test_scores_agree_with_the_libraries_used_plainly(pairs):
    rows = [row(*pair) for pair in pairs]
    (score,) = evaluate(rows)
    spliced = [f"then we all {prediction} at last ." for _, prediction in pairs]
    sentences = [r["sentence"] for r in rows]
    rouge = RougeScorer(["rougeL"]).score
    expected = {
        "phrase_bleu": [sacrebleu.sentence_bleu(p, [t], "none").score for t, p in pairs],
        "total_bleu": sacrebleu.corpus_bleu(spliced, [sentences]).score,
        "phrase_rouge": [100 * rouge(*pair)["rougeL"].fmeasure for pair in pairs],
        "total_rouge": [100 * r["rougeL"].fmeasure for r in map(rouge, sentences, spliced)],
    }
    for measure, values in expected.items():
        assert score[measure] == pytest.approx(np.mean(values))


def test_corpus_bleu_is_the_same_over_many_batches():
    rows = [row("up in the air", "up in the air" if n < 700 else "on air") for n in range(1100)]
    plain = sacrebleu.corpus_bleu([r["prediction"] for r in rows], [[r["target"] for r in rows]])
    assert evaluate(rows)[0]["phrase_corpus_bleu"] == pytest.approx(plain.score)


@given(*[st.lists(st.sampled_from(["aa", "bb", "cc", "dd"]), min_size=1, max_size=7)] * 2)
def test_rouge_agrees_with_rouge_score(target, prediction):
    expected = RougeScorer(["rougeL"]).score(" ".join(target), " ".join(prediction))["rougeL"]
    assert rouge_l(target, prediction) == pytest.approx(100 * expected.fmeasure)


def test_rouge_reads_any_script_and_long_texts():
    assert rouge_l(["नाक", "कटना"], ["नाक", "रखना"]) == 50
    assert rouge_l(["aa", "bb"] * 2000, ["bb", "aa"] * 2000) == pytest.approx(100 * 3999 / 4000)


def test_the_interval_has_a_width_when_every_answer_is_right():
    (score,) = evaluate([row(phrase, phrase) for phrase in ("at sea", "in vain", "by heart")])
    assert score["accuracy_low"] == pytest.approx(3 / (3 + 1.959964**2))
    assert score["accuracy_high"] == 1


def test_literal_and_figurative_uses_are_scored_apart():
    rows = [row("on ice", "on ice") | {"usage": "literal"}, row("on ice", "no")]
    scores = [(score["usage"], score["n"], score["accuracy"]) for score in evaluate(rows)]
    assert scores == [("figurative", 1, 0), ("literal", 1, 1)]


def test_replies_that_were_cut_off_or_refused_are_counted():
    replies = [{"status": "ok"}, {"status": "truncated"}, {"status": "refused"}]
    replies.append({"status": "truncated", "cut_off": True})
    (score,) = evaluate([row("at sea", "") | {"reply": ""} | reply for reply in replies])
    assert (score["n"], score["cut_off"], score["refused"]) == (4, 2, 1)
    assert evaluate([row("at sea", "") | {"cut_off": True} for _ in range(3)])[0]["cut_off"] == 3
    assert "cut_off" not in evaluate([row("at sea", "")])[0]


def test_another_systems_output(cli):
    result = cli("evaluate", stdin=[{"target": "at sea", "prediction": "at sea"}])
    (score,) = result.records
    assert (score["accuracy"], score["total_bleu"], score["step"]) == (1, None, None)
    assert "total_bleu and total_rouge are null" in result.stderr
    masked = {"target": "at sea", "prediction": "at sea", "input": "I am <mask>."}
    assert evaluate([masked])[0]["total_bleu"] == 100


def test_a_span_that_is_not_the_target_is_refused():
    with pytest.raises(DataError, match="but the target is"):
        evaluate([{**row("at sea", "at sea"), "span": [0, 4]}])


def test_wrong_pipes(cli):
    example = {"task": "at sea", "span": [0, 6], "target": "at sea"}
    assert "clonetk stream | clonetk train" in cli("evaluate", stdin=[example]).stderr
    assert "cut short" in cli("evaluate", stdin='{"target": "at sea", "pre').stderr
    assert cli("evaluate", "--by", "idiom", stdin=[row("a", "a")]).code == 2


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
