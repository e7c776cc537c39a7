import gzip
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from corpus_files import read

from clonetk import DataError
from clonetk.records import BadRows

ROWS = [
    {"who": "ann", "post": "Yes, at last.", "year": 1850},
    {"who": "bo", "post": "No.", "year": None},
]


def write(path, column):
    rows = [{column if key == "post" else key: row[key] for key in row} for row in ROWS]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for cells in [rows[0], *(row.values() for row in rows)]:
            book.active.append(list(cells))
        book.save(path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".gz":
        path.write_bytes(
            gzip.compress(f"who\t{column}\tyear\nann\tYes, at last.\t1850\nbo\tNo.\t".encode())
        )
    else:
        path.write_text(f'who,{column},year\nann,"Yes, at last.",1850\nbo,No.,\n')
    return path


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.xlsx", "a.parquet", "a.jsonl", "a.txt"])
def test_a_row_is_a_document(tmp_path, name):
    path = tmp_path / name
    for found in (read(write(path, "Text")), read(write(path, "post"), text_column="Post")):
        assert found.texts == ["Yes, at last.", "No."]
        assert found.metadata == [{"who": "ann", "year": "1850"}, {"who": "bo"}]
    with pytest.raises(DataError, match=r'"who", "post", "year".*--text-column'):
        read(path)


@pytest.mark.parametrize(
    "table", ["id,kind,post\n1,text,Hello\n2,text,Bye\n", "body,sentence\nOne,Two\n"]
)
def test_an_unclear_text_column_is_not_guessed(tmp_path, table):
    with pytest.raises(DataError, match="the text's column is not clear"):
        read(tmp_path / "a.csv", table)


def test_rows_that_are_bad_or_empty_are_counted(tmp_path, caplog):
    bad = BadRows(skip=True)
    found = read(tmp_path / "a.csv", "Posts\nid,text\n1,Yes, no\n2,\n3,Fine\n", bad)
    assert (found.texts, found.lines, bad.count) == (["Fine"], [5], 1)
    assert "1 row with no text" in caplog.text


def test_an_empty_file_has_no_documents(tmp_path):
    assert read(tmp_path / "a.csv", "\n").metadata == []


def test_nested_fields_are_metadata(tmp_path):
    record = {"text": "Yes.", "meta": {"year": 1850.0, "tags": ["a", "b"]}, "ok": True}
    assert read(tmp_path / "a", json.dumps(record)).metadata == [
        {"meta.year": "1850", "meta.tags": "a; b", "ok": "true"}
    ]


def test_parquet_that_is_cut_short_is_refused(tmp_path):
    whole = write(tmp_path / "a.parquet", "text").read_bytes()
    with pytest.raises(DataError, match="cannot be read as Parquet"):
        read(tmp_path / "a.parquet", whole[:-20])


def test_parquet_gives_classes_by_name_and_no_index_of_pandas(tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["news", "talk"]}}
    table = pyarrow.table(
        {"text": ["Yes."], "label": [1], "__index_level_0__": [7]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").metadata == [{"label": "talk"}]


def test_a_tsv_of_one_column_keeps_its_commas(tmp_path):
    assert read(tmp_path / "a.tsv", "text\nWell, no, sir.\n").texts == ["Well, no, sir."]
