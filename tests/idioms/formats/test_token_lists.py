import json

import pyarrow
import pyarrow.parquet
import pytest

TOKENS, TAGS = ["It", "'s", "raining", "cats"], ["O", "O", "B-IDIOM", "I-IDIOM"]
ROW = {"tokens": TOKENS, "tags": TAGS}
NUMPY = """"['It' ""'s"" 'raining'\n 'cats']",[0 0 1 2]"""


def parquet(rows, features=None):
    table, file = pyarrow.Table.from_pylist(rows), pyarrow.BufferOutputStream()
    if features:
        stored = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": stored})
    pyarrow.parquet.write_table(table, file)
    return file.getvalue().to_pybytes()


CLASSES = {"_type": "ClassLabel", "names": ["B-X", "I-X", "O"]}


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ([ROW], []),
        ([{"Words": TOKENS, "ner_tags": [0, 0, 1, 2]}], []),
        ([{"tokens": TOKENS, "labels": [2, 2, 0, 1]}], ["--tag-names", "B,I,O"]),
        ([{"w": TOKENS, "t": TAGS, "tags": []}], ["--tokens-column", "w", "--tags-column", "t"]),
        (f"tokens\ttags\n{TOKENS}\t{TAGS}\n", []),
        (f"tokens,tags\n{' '.join(TOKENS)},{' '.join(TAGS)}\n", []),
        (f"tokens,tags\n{NUMPY}\n", []),
        (parquet([ROW]), []),
        (parquet([{**ROW, "tags": [2, 2, 0, 1]}], {"tags": {"feature": CLASSES}}), []),
    ],
    ids=range(9),
)
def test_tokens_and_tags_in_each_kind_of_file(cli, content, flags):
    (example,) = cli("mask", *flags, stdin=content).records
    assert (example["task"], example["input"]) == ("rain cat", "It's <mask>")


def test_a_rows_own_fields_are_used_and_kept(cli):
    row = {**ROW, "id": "r", "text": "It 's  raining cats", "idiom": "rain cats", "genre": "talk"}
    (example,) = cli("mask", "--tags-column", "tags", stdin=[{**row, "split": "dev"}]).records
    assert [example[field] for field in ("id", "task", "split", "span", "genre")] == [
        *("r", "rain cats", "dev", [7, 19], "talk")
    ]


def test_each_of_a_rows_expressions_has_its_own_id_and_name(cli):
    row = {"id": 7, "idiom": "back off", "tokens": "Backed off gave up", "tags": "B I B I"}
    examples = cli("mask", stdin=[row]).records
    assert [(e["id"], e["task"]) for e in examples] == [("7.1", "back off"), ("7.2", "give up")]


def test_an_untagged_row_with_a_label_is_counted(cli):
    named = {**ROW, "idiom": "rain cats"}
    rows = [{**named, "label": "I"}, {**named, "tags": ["O"] * 4, "label": "L"}]
    examples = cli("mask", "--keep-literal", stdin=rows).records
    assert [(e["usage"], e["target"]) for e in examples] == [
        ("figurative", "raining cats"),
        ("literal", "raining cats"),
    ]


def test_assumptions_about_tags_draw_a_warning(cli):
    assert "--tag-names" in cli("mask", stdin=[{**ROW, "tags": [0, 0, 1, 2]}]).stderr
    parted = [{**ROW, "tags": list("BOIO")}]
    assert "--tag-gaps" in cli("mask", stdin=parted).stderr
    [example] = cli("mask", "--tag-gaps", "join", stdin=parted).records
    assert len(example["gaps"]) == 1
    assert "warning" not in cli("mask", stdin=[ROW]).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tags": TAGS[1:]}, "4 tokens and 3 tags"),
        ({"tags": ["PRP", "VBZ", "VBG", "NNS"]}, '"PRP" is not a BIO tag'),
        ({"tokens": ["a", "b", "", " "]}, "an expression has no words"),
        ({"tags": None}, '"tags" is not a list'),
        ({"tokens": [None] * 4}, "not a list of words"),
    ],
)
def test_a_bad_row_names_its_place(cli, change, cause):
    rows = [ROW, ROW | change]
    assert "line 2: " in (stderr := cli("mask", stdin=rows).stderr) and cause in stderr
    assert "row 2: " in cli("mask", stdin=parquet(rows)).stderr
    assert len(cli("mask", "--skip-bad", stdin=rows).records) == 1


def test_parquet_with_sentences_and_class_labels(cli):
    rows = [{"idiom": "on ice", "sentence": f"On ice {n}", "label": n} for n in (0, 1)]
    content = parquet(rows, {"label": {"_type": "ClassLabel", "names": ["idiomatic", "literal"]}})
    assert [e["sentence"] for e in cli("mask", stdin=content).records] == ["On ice 0"]
    assert "cannot be read as Parquet" in cli("mask", stdin=content[:-20]).stderr
