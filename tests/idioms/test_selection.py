import json
from collections import Counter

import pytest

from clonetk import DataError, select

EXAMPLES = [
    {"id": f"{task}{n}", "task": task, "split": "test" if n < size // 5 else "train"}
    for task, size in {"a": 5, "b": 10, "c": 20, "d": 40}.items()
    for n in range(size)
]


def chosen(**options):
    return "".join(sorted({example["task"] for example in select(EXAMPLES, **options)}))


def without_set(examples):
    return [{k: v for k, v in e.items() if k not in ("set_size", "set_id")} for e in examples]


def scores(**tasks):
    return [{"task": task, "accuracy": value, "n": n} for task, (value, n) in tasks.items()]


def test_accuracy_must_be_above_the_threshold_on_enough_examples():
    given = scores(a=(0.9, 5), b=(0.8, 50), c=(1, 4))
    assert chosen(scores=given) == "a"
    assert chosen(scores=given, min_accuracy=0.5, min_scored=4, min_examples=10) == "bc"


def test_scores_of_literal_uses_choose_no_task():
    literal = [score | {"usage": "literal"} for score in scores(a=(0, 9), b=(1, 9))]
    assert chosen(scores=scores(a=(1, 9), b=(0, 9)) + literal) == "a"


def test_sizes_and_samples():
    assert chosen(min_examples=20) == chosen(min_test=4) == "cd"
    assert {chosen(min_examples=10, tasks=2, seed=seed) for seed in range(20)} == {"bc", "bd", "cd"}


def test_caps_keep_the_order_and_do_not_depend_on_other_tasks():
    capped = without_set(select(EXAMPLES, max_train=6, max_test=1))
    assert Counter(e["task"] for e in capped) == {"a": 5, "b": 7, "c": 7, "d": 7}
    assert capped == sorted(capped, key=EXAMPLES.index)
    assert without_set(select(EXAMPLES, max_train=6, max_test=1, min_examples=40)) == capped[-7:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": 5}, "leave 4"),
        ({"min_examples": 41}, "no task has that many"),
        ({"scores": scores(a=(0.1, 9))}, "no task qualifies"),
        ({"scores": scores(z=(1, 9))}, "none of these tasks"),
        ({"scores": scores(a=(90, 9))}, "from 0 to 1"),
        ({"scores": scores(a=(1, 9)) * 2}, "more than once"),
        ({"scores": [{"accuracy": 1, "n": 9}]}, "--by task"),
        ({"scores": [{"target": "a", "prediction": "a"}]}, "clonetk evaluate"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        select(EXAMPLES, **options)


def test_scores_of_the_test_split_are_taken_only_when_asked(cli, tmp_path):
    (path := tmp_path / "s.jsonl").write_text(json.dumps({**scores(b=(1, 9))[0], "split": "test"}))
    refused = cli("select", "--scores", path, stdin=EXAMPLES)
    assert (refused.code, refused.stdout) == (1, b"") and "--allow-test-scores" in refused.stderr
    result = cli("select", "--scores", path, "--allow-test-scores", stdin=EXAMPLES)
    assert "1 task: 8 train, 0 dev, 2 test" in result.stderr
    assert chosen(scores=[{**scores(b=(1, 9))[0], "split": "dev"}]) == "b"
    assert cli("select", "--min-accuracy", 0.5, stdin=EXAMPLES).code == 2


def test_the_best_tasks_are_taken_though_fewer_pass(caplog):
    given = scores(a=(0.9, 5), b=(0.5, 6), c=(0.5, 8), d=(1, 4))
    assert chosen(scores=given, best=1) == "a" and "though" not in caplog.text
    assert chosen(scores=given, best=2) == "ac"
    assert "down to an accuracy of 0.5, though only 1 passed" in caplog.text
    assert chosen(scores=given, best=1, min_accuracy=0.1) == "a"
    with pytest.raises(DataError, match="Lower --best"):
        chosen(scores=given, best=4)


TAGGED = [
    {"id": "1", "task": "hit_road", "split": "train", "genre": "News", "year": 1990.0},
    {"id": "2", "task": "hit_road", "split": "test", "genre": "talk", "year": 1991, "ok": True},
    {"id": "3", "task": "lose one's head", "split": "train", "genre": ["news", "a=b"]},
]


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        (["--where", "genre=news"], "13"),
        (["--where", "genre=a=b", "--where", "genre=talk"], "23"),
        (["--where", "genre=news", "--where", "year=1990"], "1"),
        (["--where", "ok=true"], "2"),
        (["--task", "Hit road"], "12"),
        (["--task", "hit_road", "--task", "lose one’s head", "--where", "split=train"], "13"),
    ],
)
def test_filters(cli, flags, ids):
    kept = cli("select", *flags, stdin=TAGGED).records
    assert "".join(example["id"] for example in kept) == ids and kept[0]["set_size"] == len(ids)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--where", "genre"], 2, "not KEY=VALUE"),
        (["--where", "gnere=news"], 1, "no example has the field"),
        (["--where", "genre=news", "--where", "genre=tlak"], 1, 'values are "news", "talk"'),
        (["--where", "genre=news", "--where", "year=1991"], 1, "every --where"),
        (["--where", "genre=news", "--min-examples", 2], 1, "no task has that many"),
        (["--task", "hit_raod"], 1, 'nearest are "hit_road"'),
        (["--best", 1], 2, "needs --scores"),
    ],
)
def test_a_filter_that_cannot_be_met_says_why(cli, flags, code, message):
    result = cli("select", *flags, stdin=TAGGED)
    assert result.code == code and message in result.stderr
