import csv
import io

import pytest
from rich.cells import cell_len

from clonetk import DataError, UsageError, table


def use(marked, **fields):
    left, match, right = marked.split("|")
    span = [len(left), len(left) + len(match)]
    return {"expression": "at last", "sentence": left + match + right, "span": span, **fields}


def rows(records, **options):
    text = table(records, kind="concordance", format="csv", **options)
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))[1:]


USES = [
    use("A Zebra came |at last|, and left.", author="Ames", n=0),
    use("Zeal was spent; |At Last| Zoe woke.", author="Bell", n=1),
    use("The ant came |at last| élan and all.", author="Cole", n=2),
    use("|At last|!", n=3),
]


def test_a_detectors_verdict_is_shown():
    detected = use("Home |at last|.", predicted_usage="literal", figurative_probability=0.25)
    assert rows([detected])[0][3:] == ["literal", "0.25"]


def test_occurrences_are_aligned_on_the_expression():
    assert table(USES, kind="concordance", columns="author").splitlines() == [
        "           Left  Match    Right          Author",
        "───────────────  ───────  ─────────────  ──────",
        "   A Zebra came  at last  , and left.    Ames",
        "Zeal was spent;  At Last  Zoe woke.      Bell",
        "   The ant came  at last  élan and all.  Cole",
        "                 At last  !              –",
    ]


@pytest.mark.parametrize(("sort", "order"), [(None, "0123"), ("left", "3201"), ("right", "3021")])
def test_sorting_starts_at_the_nearest_word_whatever_is_shown(sort, order):
    assert "".join(row[3] for row in rows(USES, sort=sort, columns="n", context=3)) == order
    assert [row[3] for row in rows(USES, sort=sort, columns="n", limit=2)] == list(order[:2])


def test_each_expression_is_sorted_apart():
    records = [use("c |x|"), use("b |y|", expression="other"), use("a |x|")]
    assert [row[0] for row in rows(records, sort="left")] == ["a", "c", "b"]


def test_unspaced_text_sorts_by_the_nearest_character():
    records = [use("一二|x|"), use("二一|x|")]
    assert [row[0] for row in rows(records, sort="left")] == ["二一", "一二"]


@pytest.mark.parametrize(
    ("marked", "context", "expected"),
    [
        ("one two three |x| four five six", 11, ["…two three", "x", "four five…"]),
        ("one two three |x| four five six", 0, ["one two three", "x", "four five six"]),
        ("abcdefgh|x|abcdefgh", 4, ["…fgh", "x", "abc…"]),
        ("我们终于到了|山顶|然后就下山了", 6, ["…到了", "山顶", "然后…"]),
    ],
)
def test_context_is_cut_between_words(marked, context, expected):
    assert rows([use(marked)], context=context) == [expected]


def test_wide_and_control_characters_keep_the_alignment():
    records = [use("我们终于|X|到了"), use("a\x1b[31m\nb |X| c\u202e"), use("e\u0301 |X| f")]
    lines = table(records, kind="concordance").splitlines()[2:]
    assert len(lines) == 3
    assert len({cell_len(line.partition("X")[0]) for line in lines}) == 1
    assert not {"\x1b", "\u202e"} & set("".join(lines))


@pytest.mark.parametrize("width", [60, 200])
def test_a_line_fills_the_terminal_and_is_never_wrapped(width):
    record = use("word " * 60 + "|at last|" + " word" * 60, year=1850)
    lines = table([record], kind="concordance", columns="year", width=width).splitlines()
    assert len(lines) == 3
    assert width - 12 < cell_len(lines[2]) <= width


def test_markdown_and_latex_set_the_left_context_flush_right():
    records = [use("a word " * 7 + "50% |at last| *so*")]
    markdown = table(records, kind="concordance", format="markdown").splitlines()
    assert markdown[1] == "| ---: | --- | --- |"
    assert markdown[2].endswith(r"50% | at last | \*so\* |")
    latex = table(records, kind="concordance", format="latex", context=0)
    assert r"\begin{tabular}{rll}" in latex
    assert r"50\% & at last & {*}so{*} \\" in latex


def test_mistakes_are_named():
    with pytest.raises(DataError, match="clonetk find CORPUS"):
        table([{"expression": "at last"}], kind="concordance")
    with pytest.raises(DataError, match="not in a sentence of 9 characters"):
        table([{**use("a |at last|"), "span": [2, 40]}], kind="concordance")
    with pytest.raises(UsageError, match="--sort cannot be"):
        table(USES, sort="left")
    with pytest.raises(UsageError, match="--sort cannot be"):
        table(USES, kind="concordance", sort="up")


def test_association_records_get_their_own_table():
    record = {"expression": "at last", "count": 3, "per_million": 1500, "documents": 2}
    whole = table([record | {"mi": 3.14159, "t_score": None}], format="markdown").splitlines()
    assert whole[0] == "| Expression | Count | Per million | Documents | MI |"
    assert whole[2] == "| at last | 3 | 1500.00 | 2 | 3.14 |"
    part = record | {"mi": 3.0, "subcorpus": 1850.0, "keyness": 4.0, "log_ratio": -1.0}
    lines = table([part], format="markdown").splitlines()
    assert lines[2] == "| at last | 1850 | 3 | 1500.00 | 2 | 4.00 | -1.00 |"
