import csv
import gzip
import io
import json
from collections import Counter

import openpyxl
import pytest

from clonetk import Columns, mask, read_dataset

TABLE = [
    ["id", "idiom", "label", "sentence"],
    ["1", "break_ice", "I", 'Zoé said, "I broke the ice; it’s fine."'],
    ["2", "foot_bill", "I", "Who will foot\nthe bill?"],
    ["3", "foot_bill", "L", "He put a foot on the bill."],
]


def table(rows=TABLE, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["My idioms"], [], *TABLE]:
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(data)
    return data.getvalue()


SAVED = {
    "bom": lambda: table().encode("utf-8-sig"),
    "utf-16": lambda: table(delimiter="\t").encode("utf-16"),
    "windows": lambda: table(delimiter=";").replace("\n", "\r\n").encode("cp1252"),
    "title": lambda: table([["Idioms, 2024"], [], TABLE[0], [], *TABLE[1:], [""] * 4]),
    "headers": lambda: table([[" ID", "Idiom ", "LABEL", " Text "], *TABLE[1:]]),
    "gzip": lambda: gzip.compress(table().encode()),
    "xlsx": workbook,
    "array": lambda: json.dumps([dict(zip(TABLE[0], r, strict=True)) for r in TABLE[1:]], indent=1),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(cli, way):
    clean = cli("mask", stdin=table()).records
    assert [example["target"] for example in clean] == ["broke the ice", "foot\nthe bill"]
    assert cli("mask", stdin=SAVED[way]()).records == clean


def test_unusual_headers(cli):
    text = table([["Nr", "Wendung", "Art", "Satz"], *TABLE[1:]])
    assert "--sentence-column and --idiom-column" in cli("mask", stdin=text).stderr
    flags = ["--sentence-column", "satz", "--idiom-column", "Wendung", "--id-column", "Nr"]
    named = cli("mask", *flags, "--label-column", "Art", stdin=text)
    assert named.records == cli("mask", stdin=table()).records
    assert '--label-column "Typ"' in cli("mask", *flags, "--label-column", "Typ", stdin=text).stderr


def test_an_unnamed_label_column_is_refused(cli):
    result = cli("mask", stdin=table([["id", "idiom", "reading", "sentence"], *TABLE[1:]]))
    assert result.code == 2 and '--label-column "reading"' in result.stderr


def test_files_named_for_splits(cli, tmp_path):
    (train := tmp_path / "my train.csv").write_text(table(TABLE[:2]), encoding="utf-8")
    (test := tmp_path / "test.csv").write_text(table(TABLE[::2]), encoding="utf-8")
    assert [example["split"] for example in cli("mask", train, test).records] == ["train", "test"]
    assert cli("mask", test).records[0]["split"] == "train"


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["train/0000.csv", "test/0000.csv"], ["train", "test"]),
        (["IdiomsDev.csv", "idiomsTEST.csv"], ["dev", "test"]),
        (["trainset.csv", "testdata.csv"], ["train", "test"]),
        (["dev/train.csv", "train/test.csv"], ["train", "test"]),
        (["dev/a.csv", "dev/test.csv"], [None, None]),
        (["dev/a.csv", "other/b.csv"], [None, None]),
        (["training_materials/a.csv", "dev/b.csv"], [None, None]),
        (["train_TestSuite.csv", "test_NoTrainOverlap.csv"], ["train", "test"]),
        (["constraints.csv", "latest.csv"], [None, None]),
    ],
)
def test_splits_in_the_names_of_files_and_folders(tmp_path, names, splits):
    paths = [tmp_path / name for name in names]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(table(TABLE[:2]), encoding="utf-8")
    assert [row.get("split") for row in read_dataset(paths)] == splits


def test_magpie(cli):
    row = {
        "context": ["One.", "Two.", "The ice was broken.", "Four.", "Five."],
        "id": 0,
        "idiom": "break the ice",
        "label": "i",
        "offsets": [[12, 18], [4, 7]],
        "split": "development",
        "confidence": 0.75,
    }
    result = cli("mask", stdin=[row, {**row, "label": "f"}, {**row, "label": "l"}])
    (example,) = result.records
    assert (example["id"], example["split"], example["input"]) == ("0", "dev", "The <mask>.")
    assert (example["confidence"], example["literal_uses"]) == (0.75, 1)
    assert "false_extraction" in result.stderr
    assert "pairs of numbers" in cli("mask", stdin=[{**row, "offsets": [1, 2]}]).stderr


def test_semeval(cli, tmp_path):
    (path := tmp_path / "subtask5b_en_lexsample_dev.txt").write_text(
        '1\tin the bag\tfiguratively\t" It is <b>in</b> <b>the</b> old <b>bag</b> . \n'
        '2\tin the bag\tfiguratively\t"""So"" : <b>in the bag</b> !"\n'
        "3\tin the bag\tboth\tIt is <b>in</b> <b>the</b> <b>bag</b> .\n"
        "4\tin the bag\tliterally\tIt is not marked .\n"
    )
    assert "line 4: the idiom is not marked" in cli("mask", path).stderr
    examples = cli("mask", path, "--skip-bad").records
    assert [(e["split"], e["input"], e["target"]) for e in examples] == [
        ("dev", '" It is <mask> .', "in the old bag"),
        ("dev", '"So" : <mask> !', "in the bag"),
    ]
    assert "shows none" in cli("mask", "--skip-bad", stdin=path.read_bytes()).stderr


def test_semeval_with_every_cell_quoted(cli):
    rows = [["1", "at sea", "figuratively", 'I am <b>at</b> <b>sea</b> . "']]
    (example,) = cli("mask", stdin=table(rows, delimiter="\t", quoting=csv.QUOTE_ALL)).records
    assert (example["id"], example["task"], example["input"]) == ("1", "at sea", 'I am <mask> . "')


def test_markup_in_a_users_own_table_is_text(cli):
    rows = [*TABLE[::3], ["4", "break_ice", "I", "I <b>really</b> broke the ice."]]
    (example,) = cli("mask", stdin=table(rows, delimiter="\t")).records
    assert example["input"] == "I <b>really</b> <mask>."


def test_vnc_tokens(cli, tmp_path):
    (folder := tmp_path / "Texts" / "K" / "K2").mkdir(parents=True)
    (folder / "K2D.xml").write_text(
        '<bncDoc><wtext><s n="7_1"><w>Al </w><w>blew </w><w>his </w><w>top</w><c>.</c></s>'
        '<s n="8"><w>Wind </w><w>blew </w><w>the </w><w>top</w></s></wtext></bncDoc>'
    )
    rows = "I blow_top K/K2/K2D 7_1\nL blow_top K/K2/K2D 8\nQ blow_top K/K2/K2D 8\n"
    (example,) = cli("mask", "--bnc", tmp_path, stdin=rows).records
    assert (example["input"], example["source"]) == ("Al <mask>.", "K2D:7_1")
    assert example["literal_uses"] == 1
    without = cli("mask", stdin=rows)
    assert without.code == 2 and "--bnc" in without.stderr
    for row, cause in (("K/K2/K2D 9", "has no sentence 9"), ("A/A0/A00 1", "no A/A0/A00.xml")):
        assert cause in cli("mask", "--bnc", tmp_path, stdin=f"{rows}I blow_top {row}").stderr


def test_real_data_sets(cli, shared):
    assert len(cli("mask", shared / "magpie.jsonl.gz").records) == 34_138 - 109 - 89
    semeval = cli("mask", "--keep-leaks", *shared.glob("semeval5b/*lexsample*")).records
    assert Counter(e["split"] for e in semeval) == {"train": 719, "dev": 181, "test": 299}


SEMEVAL_2022_TABLE = """DataID,Language,MWE,Setting,Previous,Target,Next,Label
a,EN,gold mine,one_shot,Before.,Her shop is a gold mine.,After.,0
b,EN,gold mine,one_shot,Before.,The gold mine flooded.,After.,1
"""
SEMEVAL_2022_ROWS = list(csv.DictReader(SEMEVAL_2022_TABLE.splitlines()))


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
def test_semeval_2022_the_label_0_is_idiomatic(cli, flags, kept):
    for content in (
        SEMEVAL_2022_TABLE,
        [{**row, "Label": int(row["Label"])} for row in SEMEVAL_2022_ROWS],
    ):
        assert [e["DataID"] for e in cli("mask", *flags, stdin=content).records] == kept


def test_semeval_2022_its_examples_come_back_unchanged(cli):
    once = cli("mask", "--keep-literal", stdin=SEMEVAL_2022_TABLE)
    assert [e["usage"] for e in once.records] == ["figurative", "literal"]
    assert cli("mask", "--keep-literal", stdin=once.stdout).stdout == once.stdout


def test_semeval_2022_labels_named_in_python_are_those_of_the_file(saved):
    columns = Columns(sentence="Target")
    rows = read_dataset(saved(SEMEVAL_2022_TABLE), columns=columns)
    (example,) = mask(rows, columns=columns, figurative=["0"])
    assert example["input"] == "Her shop is a <mask>."


def test_semeval_2022_the_published_file(shared):
    path = shared / "tagged" / "semeval2022.csv"
    with open(path, encoding="utf-8", newline="") as file:
        idiomatic = [row["DataID"] for row in csv.DictReader(file) if row["Label"] == "0"]
    assert [example["DataID"] for example in mask(read_dataset(path))] == idiomatic
