import json
import random

import numpy as np
import pytest
from sklearn import metrics

import clonetk
from made_results import shown

NAMES = {"f": "figurative", "l": "literal"}


def detected(truth, guesses, **fields):
    pairs = zip(truth, guesses, strict=True)
    return [{"usage": NAMES[a], "predicted_usage": NAMES[b], **fields} for a, b in pairs]


def test_scores_by_hand():
    [score] = clonetk.evaluate(detected("ffffll", "ffflfl"))
    assert (score["n"], score["figurative_f1"], score["literal_f1"]) == (6, 0.75, 0.5)
    assert (score["accuracy"], score["macro_f1"]) == (4 / 6, 0.625)
    assert (score["majority_accuracy"], score["majority_macro_f1"]) == (4 / 6, 0.4)
    assert "brier" not in score


@pytest.mark.parametrize("size", [1, 2, 3, 500])
def test_scores_match_scikit_learn(size):
    chance = random.Random(size)
    uses = detected(chance.choices("ffl", k=size), chance.choices("fl", k=size))
    uses = [use | {"figurative_probability": chance.random()} for use in uses]
    truth, guesses, probabilities = ([use[field] for use in uses] for field in uses[0])
    [score] = clonetk.evaluate(uses)
    assert score["macro_f1"] == pytest.approx(metrics.f1_score(truth, guesses, average="macro"))
    outcomes = [usage == "figurative" for usage in truth]
    assert score["brier"] == pytest.approx(metrics.mean_squared_error(outcomes, probabilities))


def test_the_interval_is_that_of_resampling_uses():
    truth, guesses = "f" * 150 + "l" * 50, "f" * 135 + "l" * 50 + "f" * 15
    chance, pairs, resampled = random.Random(0), list(zip(truth, guesses, strict=True)), []
    for _ in range(2000):
        drawn = chance.choices(pairs, k=200)
        right = [drawn.count((usage, usage)) for usage in "fl"]
        resampled.append(sum(count / (2 * count + 200 - sum(right)) for count in right))
    [score] = clonetk.evaluate(detected(truth, guesses))
    expected = [sorted(resampled)[place] for place in (50, 1950)]
    assert [score["macro_f1_low"], score["macro_f1_high"]] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("chances", [(0.72, 0.03, 0.05, 0.2), (0.88, 0.01, 0.01, 0.1)])
def test_the_interval_of_macro_f1_covers_the_truth_on_few_uses(chances):
    wrong = chances[1] + chances[2]
    truth = sum(right / (2 * right + wrong) for right in chances[::3])
    covered = 0
    for counts in np.random.default_rng(0).multinomial(40, chances, 200):
        uses = detected(np.repeat(list("ffll"), counts), np.repeat(list("flfl"), counts))
        [score] = clonetk.evaluate(uses, resamples=1000)
        assert 0 <= score["macro_f1_low"] < score["macro_f1_high"] <= 1
        covered += score["macro_f1_low"] <= truth <= score["macro_f1_high"]
    assert covered >= 184


@pytest.mark.parametrize(
    "fields", [{"detected_only": "literal"}, {"detection_signature": "head:1|only:literal"}]
)
def test_uses_that_the_detector_chose_are_refused(fields):
    with pytest.raises(clonetk.DataError, match="leave out --only"):
        clonetk.evaluate(detected("fl", "ll", **fields))


def test_a_predicted_label_is_no_gold_label():
    echoes = detected("ffl", "ffl", label_predicted=True)
    with pytest.raises(clonetk.DataError, match="no gold label"):
        clonetk.evaluate(echoes)
    [score] = clonetk.evaluate(echoes + detected("fl", "ff"))
    assert (score["n"], score["accuracy"]) == (2, 0.5)


def test_splits_heads_and_files_are_never_pooled(cli, tmp_path):
    uses = detected("fl", "fl", split="train") + detected("fl", "lf", split="test")
    uses += detected("fl", "ff", split="test", detection_signature="other")
    assert [score["accuracy"] for score in clonetk.evaluate(uses)] == [1, 0, 0.5]
    for name, guesses in (("a", "fl"), ("b", "lf")):
        (tmp_path / name).write_text("\n".join(map(json.dumps, detected("fl", guesses))))
    scores = cli("evaluate", tmp_path / "a", tmp_path / "b").records
    assert [(score["file"], score["macro_f1"]) for score in scores] == [("a", 1), ("b", 0)]


def test_by_task_takes_a_task_or_an_expression():
    uses = detected("ff", "ff", task="hit the road") + detected("fl", "ff", expression="at sea")
    scores = clonetk.evaluate(uses, by="task")
    assert [(s["task"], s["accuracy"]) for s in scores] == [("hit the road", 1), ("at sea", 0.5)]


def test_missing_and_odd_labels(cli):
    unlabelled = {"usage": None, "predicted_usage": "literal"}
    result = cli(
        "evaluate", stdin=[unlabelled, {"usage": " Literal", "predicted_usage": "literal"}]
    )
    assert result.records[0]["n"] == 1 and "Left out 1 record" in result.stderr
    assert "--keep-literal" in cli("evaluate", stdin=[unlabelled]).stderr
    assert "figurative or literal" in cli("evaluate", stdin=[unlabelled | {"usage": 0}]).stderr
    assert "clonetk detect" in cli("evaluate", stdin=[{"usage": "literal"}]).stderr


def test_filled_blanks_that_carry_a_usage_are_scored_as_before():
    [score] = clonetk.evaluate(detected("f", "l", target="at sea", prediction="at sea"))
    assert score["accuracy"] == 1 and "macro_f1" not in score


def test_a_table_of_scores_or_of_the_uses_themselves():
    uses = detected("ffffll", "ffflfl", split="dev") + detected("fl", "fl", split="test")
    expected = [
        "| Split | n | Accuracy | Macro F1 | Majority accuracy | Majority macro F1 |",
        "| --- | ---: | ---: | ---: | ---: | ---: |",
        "| dev | 6 | 0.667 | 0.625 | 0.667 | 0.400 |",
        "| test | 2 | 1.000 | 1.000 | 0.500 | 0.333 |",
    ]
    for records in (uses, clonetk.evaluate(uses)):
        text = clonetk.table(records, format="markdown", intervals=False)
        assert text.splitlines()[:4] == expected
        assert "1.000 [0.342, 1.000]" in clonetk.table(records, columns="accuracy")


def two_systems(field, identified_by="id"):
    """One is always right and the other half of the time. Their rows alternate."""
    both = zip(detected("ffll", "ffll"), detected("ffll", "ffff"), strict=True)
    return [
        use | {identified_by: f"use {number}", field: name}
        for number, pair in enumerate(both)
        for name, use in zip("ab", pair, strict=True)
    ]


@pytest.mark.parametrize("field", ["model", "strategy", "seed", "setting_prompt"])
def test_other_classifiers_in_one_file_are_scored_apart(field):
    scores = clonetk.evaluate(two_systems(field))
    assert [(s[field], s["n"], s["accuracy"]) for s in scores] == [("a", 4, 1), ("b", 4, 0.5)]
    assert shown(two_systems(field), field, "accuracy") == [("a", "1.0"), ("b", "0.5")]


def test_a_data_sets_own_model_does_not_divide_what_detect_judged():
    uses = [
        use | {"model": n} for n, use in enumerate(detected("fl", "ff", detection_signature="x"))
    ]
    assert [score["n"] for score in clonetk.evaluate(uses)] == [2]


@pytest.mark.parametrize("identified_by", ["id", "sentence"])
def test_uses_that_are_judged_twice_are_refused_unless_by_tells_them_apart(identified_by):
    uses = two_systems("prompt", identified_by)
    assert [score["accuracy"] for score in clonetk.evaluate(uses, by="prompt")] == [1, 0.5]
    for repeated in (uses, uses[::2] * 2):
        with pytest.raises(clonetk.DataError, match=r"judged 2 times.*--by"):
            clonetk.evaluate(repeated)
    assert clonetk.evaluate(uses[::2] + uses[:1])[0]["n"] == 5


def test_ids_may_start_again_in_each_fold():
    uses = [use | {"id": n % 2, "fold": n // 2} for n, use in enumerate(detected("flll", "fllf"))]
    assert [(score["n"], score["accuracy"]) for score in clonetk.evaluate(uses)] == [(4, 0.75)]


def test_a_second_system_that_judged_only_some_uses_is_refused():
    with pytest.raises(clonetk.DataError, match="judged 2 times"):
        clonetk.evaluate(two_systems("prompt")[:-1])


def test_chosen_rows_still_name_their_detector():
    uses = [use | {"task": "at sea"} for use in two_systems("run")]
    assert shown(uses, "task", "run", rows="task") == [("at sea", "a"), ("at sea", "b")]
