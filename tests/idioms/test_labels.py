import pytest

from clonetk import Columns, DataError, UsageError, mask


def table(header, *labels):
    rows = [f"big fish,Row {n} is a big fish.,{label}" for n, label in enumerate(labels)]
    return "\n".join([f"idiom,sentence,{header}", *rows])


@pytest.mark.parametrize(
    ("no", "yes", "flag"), [("0", "1", "0"), ("0.0", "1.0", "0"), ("FALSE", "TRUE", "false")]
)
def test_bare_labels_are_refused_until_one_is_named(cli, no, yes, flag):
    data = table("Label", no, yes, yes)
    for flags in ([], ["--skip-bad"], ["--literal", "L"]):
        refused = cli("mask", *flags, stdin=data)
        assert (refused.code, refused.stdout) == (2, b"")
        assert f"--figurative {flag}." in refused.stderr
    for flags in (["--figurative", flag], ["--literal", yes]):
        reversed_ = cli("mask", *flags, stdin=data)
        assert [(e["id"], e["literal_uses"]) for e in reversed_.records] == [("1", 2)]
        assert "warning" not in reversed_.stderr


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("True", "False"), ("yes", "no"), ("Y", "N")])
@pytest.mark.parametrize(
    ("header", "kept"),
    [("is_idiomatic", "1"), ("Figurative", "1"), ("literal", "2"), ("Is literal", "2")],
)
def test_a_header_that_asks_a_question_settles_bare_labels(cli, header, kept, yes, no):
    result = cli("mask", stdin=table(header, yes, no))
    assert [(e["id"], e["literal_uses"]) for e in result.records] == [(kept, 1)]
    assert "warning" not in result.stderr


def test_a_header_that_is_named_is_read_in_the_same_way(cli):
    assert cli("mask", "--label-column", "y", stdin=table("y", 1, 0)).code == 2
    named = cli("mask", "--label-column", "non-literal", stdin=table("non-literal", 0, 1))
    assert [example["id"] for example in named.records] == ["2"]


def test_labels_under_an_unusual_header_are_not_passed_over(cli):
    data = table("gold", "idiomatic", "Literal")
    refused = cli("mask", stdin=data)
    assert refused.code == 2 and '--label-column "gold"' in refused.stderr
    assert len(cli("mask", "--label-column", "gold", stdin=data).records) == 1


def test_label_column_none(cli):
    data = table("label", "L", "x7")
    assert "--label-column none" in cli("mask", stdin=data).stderr
    result = cli("mask", "--label-column", "none", stdin=data)
    assert [example["label"] for example in result.records] == ["L", "x7"]
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Sense", ["a person of note", "a leader"]),
        ("Usage", ["informal", "informal"]),
        ("class", [f"c{n}" for n in range(9)]),
        ("Annotation", ["", ""]),
        ("Literal", ["a fish of some size", "a large fish"]),
    ],
)
def test_a_column_that_only_has_a_labels_header_passes_through(cli, header, values):
    result = cli("mask", stdin=table(header, *values))
    assert [example[header] for example in result.records] == values
    assert f'"{header}" holds no labels' in result.stderr


def test_the_labels_may_be_in_a_later_column(cli):
    data = table("sense,figurative", "a person of note,yes", "a fish of some size,no")
    assert [example["literal_uses"] for example in cli("mask", stdin=data).records] == [1]


@pytest.mark.parametrize("values", [("figuré", "propre"), ("F", "F"), ("a person of note", "lit")])
def test_what_may_be_labels_is_never_passed_over(cli, values):
    result = cli("mask", stdin=table("sense", *values))
    assert result.code == 1 and "not one that clonetk knows" in result.stderr


def test_rows_beyond_the_sample_are_kept():
    row = {"idiom": "go", "sentence": "We go.", "span": [3, 5], "sense": "to move away"}
    assert len(list(mask({**row, "id": n} for n in range(1005)))) == 1005


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("gold", ["0", "1"]),
        ("type", ["I"] * 1001 + ["L"]),
        ("idiomaticity", ["True", "", "False"]),
        ("étiquette", ["sens figuré", "sens propre"]),
        ("Lesart", ["Wörtlich"]),
        ("gold", ["I", "L", "NA"]),
        ("gold", ["F", "L"]),
        ("gold", ["1.0", "0.0", "n/a"]),
        ("reading", ["idiomatic", "compositional"]),
        ("reading", ["non-figurative", "non-figurative", "Figurative"]),
    ],
)
def test_labels_under_an_unknown_header_are_not_passed_over(cli, header, values):
    result = cli("mask", "--skip-bad", stdin=table(header, *values))
    assert (result.code, result.stdout) == (2, b"")
    assert f'--label-column "{header}"' in result.stderr
    kept = cli("mask", "--label-column", "none", stdin=table(header, *values))
    assert len(kept.records) == len(values)


def rows_with(column, values, idioms=("big fish",)):
    return [
        {
            "idiom": idioms[n % len(idioms)],
            "sentence": f"A big fish, {n}.",
            "span": [2, 10],
            column: v,
        }
        for n, v in enumerate(values)
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["I", "II", "III", "I"],
        ["F", "M", "?"],
        list("FFNNMF"),
        list("NNIIVN"),
        [-1, 0, 1, 1, 0, 0],
        ["lit", "lit", "news", "news"],
        ["metaphorical"] * 2 + ["metonymic"] * 2,
        ["yes", "no", "yes", "partly"],
        [0, 1, 1, 0, 0.5],
        [0, 0, 1, 2],
        list("ABFILMNPSTY"),
        ["idiom", "proverb"] * 2,
        ["test", "test"],
        ["training", "development", "sport", "news"],
    ],
)
def test_columns_that_only_resemble_labels_or_splits_pass_through(values):
    rows = rows_with("note", values, idioms=("big fish", "a big fish"))
    assert [example["note"] for example in mask(rows)] == values


def test_splits_under_an_unusual_header_are_not_drawn_anew():
    rows = rows_with("set", ["Train", "test", "train", "validation"])
    with pytest.raises(UsageError, match='--split-column "set", or --resplit'):
        list(mask([*rows, rows[0] | {"set": "unused"}]))
    examples = mask(rows, columns=Columns(split="set"))
    assert [example["split"] for example in examples] == ["train", "test", "train", "dev"]
    assert len(list(mask(rows, resplit=True))) == len(list(mask(rows, split="train"))) == 4


def test_a_blind_test_file_is_not_taken_as_figurative():
    train = [row | {"split": "train"} for row in rows_with("label", "IL")]
    blind = rows_with("split", ["train", "train", "test"])[2:]
    with pytest.raises(DataError, match="row 3: this held-out row has no label"):
        list(mask(train + blind))
    assert [e["usage"] for e in mask(train + blind, keep_literal=True)][2] is None
    assert len(list(mask(train[:1] + blind))) == 2


def test_columns_that_are_not_labels_stop_nothing(cli):
    data = table("page,checked,note", "0,yes,take it literally", "1,yes,", "2,yes,")
    assert len(cli("mask", stdin=data).records) == 3
    assert "--label-column" in cli("mask", "--figurative", "met", stdin=data).stderr
    assert cli("mask", "--figurative", "met", stdin=data).code == 2
