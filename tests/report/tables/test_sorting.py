import pytest

from clonetk import UsageError, table
from made_results import RUNS, shown

COUNTS = [
    {"word": word, "count": count} for word, count in zip("aBcde", [9, None, 10, 2, 9], strict=True)
]


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({"sort": "count"}, "caedB"),
        ({"sort": "count", "ascending": True}, "daecB"),
        ({"sort": "Count", "limit": 2}, "ca"),
        ({"sort": "word", "ascending": True}, "aBcde"),
    ],
)
def test_nulls_come_last_ties_keep_their_order_and_the_limit_follows(options, order):
    assert "".join(word for (word,) in shown(COUNTS, "word", **options)) == order


def test_a_measure_sorts_by_its_first_stream_unless_another_is_named():
    assert shown(RUNS, "accuracy_B", sort="accuracy", ascending=True) == [
        ("0.5",),
        ("0.75",),
        ("0.75",),
    ]
    assert shown(RUNS, "accuracy_N", sort="accuracy_N") == [("0.75",), ("0.5",), ("",)]


def test_a_missing_column_is_refused():
    with pytest.raises(UsageError, match="no column") as raised:
        table(COUNTS, sort="size")
    assert "word, count" in raised.value.fix
    with pytest.raises(UsageError, match="needs a column"):
        table(COUNTS, ascending=True)
