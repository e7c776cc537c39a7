import csv

import pytest

from clonetk import Columns, mask, read_dataset

TABLE = """DataID,Language,MWE,Setting,Previous,Target,Next,Label
a,EN,gold mine,one_shot,Before.,Her shop is a gold mine.,After.,0
b,EN,gold mine,one_shot,Before.,The gold mine flooded.,After.,1
"""
ROWS = list(csv.DictReader(TABLE.splitlines()))


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ([], ["a"]),
        (["--sentence-column", "Target"], ["a"]),
        (["--sentence-column", "Target", "--figurative", "0"], ["a"]),
        (["--label-column", "Label"], ["a"]),
        (["--literal", "1"], ["a"]),
        (["--figurative", "1"], ["b"]),
        (["--label-column", "none"], ["a", "b"]),
    ],
)
def test_the_label_0_is_idiomatic(cli, flags, kept):
    for content in (TABLE, [{**row, "Label": int(row["Label"])} for row in ROWS]):
        assert [e["DataID"] for e in cli("mask", *flags, stdin=content).records] == kept


def test_its_examples_come_back_unchanged(cli):
    once = cli("mask", "--keep-literal", stdin=TABLE)
    assert [e["usage"] for e in once.records] == ["figurative", "literal"]
    assert cli("mask", "--keep-literal", stdin=once.stdout).stdout == once.stdout


def test_labels_named_in_python_are_those_of_the_file(saved):
    columns = Columns(sentence="Target")
    rows = read_dataset(saved(TABLE), columns=columns)
    (example,) = mask(rows, columns=columns, figurative=["0"])
    assert example["input"] == "Her shop is a <mask>."


def test_the_published_file(shared):
    path = shared / "tagged" / "semeval2022.csv"
    with open(path, encoding="utf-8", newline="") as file:
        idiomatic = [row["DataID"] for row in csv.DictReader(file) if row["Label"] == "0"]
    assert [example["DataID"] for example in mask(read_dataset(path))] == idiomatic
