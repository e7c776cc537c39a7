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


@pytest.mark.parametrize("sort", ["count", "In corpus"])
def test_each_list_of_collocates_shows_its_top_by_the_sorted_column(sort):
    records = [
        {"expression": word, "collocate": f"w{n}", "count": n, "collocate_count": 2 * n}
        for word in ("by", "hand")
        for n in range(1, 51)
    ]
    top = shown(records, "count", sort=sort)
    assert top == [(str(n),) for n in range(50, 30, -1) for _ in range(2)]
    assert shown(records, "count", sort=sort, ascending=True)[0] == ("3",)
