import bz2
import gzip
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk import BadRows, DataError, UsageError, read_records, write_records
from clonetk.core import digest
from clonetk.core.files import MAX_LINE
from clonetk.records.spreadsheet import pack, unpack

RECORDS = [{"text": "Café – it’s “fine”"}, {"text": "two"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        *(
            LINES.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        ),
        *(compress(LINES.encode()) for compress in (gzip.compress, bz2.compress, lzma.compress)),
        *(LINES.replace("\n", ending) for ending in ("\r\n", "\r", "\n \n", "\n\ufeff")),
        LINES.rstrip(),
        json.dumps(RECORDS, indent=2),
    ],
    ids=lambda content: "",
)
def test_records_read_alike_however_they_were_saved(saved, content):
    assert list(read_records(saved(content))) == RECORDS


@given(st.lists(st.dictionaries(st.text(), st.text()), min_size=1))
def test_any_text_survives_writing_and_reading(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    with open(path, "wb") as file:
        write_records(records, file)
    assert list(read_records(path)) == records


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the input is empty"),
        (LINES[:-4], "line 2: the line is cut short"),
        ('{\n "a": 1\n}\n', "jq -c"),
        ("idiom,sentence\n", "not JSON Lines.*clonetk mask"),
        ('{"a": 1}\n[1]\n', "line 2: a record must be a JSON object"),
        ('{"a": NaN}\n', "not valid near"),
        ('{"a":' + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        ('{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "nested deeper"),
        (gzip.compress(b" " * (MAX_LINE + 1), 1), "line 1: the line is longer"),
        (gzip.compress(LINES.encode())[:-9], "damaged or cut short"),
        (LINES.encode() * 500 + LINES.encode("cp1252"), "line 1001: the byte 0xe9.*--encoding"),
        (b"%PDF-1.7", "a PDF"),
    ],
    ids=lambda value: "",
)
def test_unreadable_input_names_its_cause(saved, content, message):
    with pytest.raises(DataError, match=message):
        list(read_records(saved(content)))


def test_skipped_rows_are_kept_with_their_reason(saved, tmp_path):
    with BadRows(rejects=tmp_path / "rejects") as bad:
        assert list(read_records(saved("oops\n" + LINES), bad)) == RECORDS
    (reject,) = read_records(tmp_path / "rejects")
    assert (bad.count, reject["row"], reject["where"][-6:]) == (1, "oops", "line 1")
    with pytest.raises(UsageError, match="would overwrite"), BadRows(rejects=saved(LINES)):
        pass
    with BadRows(rejects=tmp_path / "rejects"):
        pass
    assert (tmp_path / "rejects").read_bytes() == b""


@pytest.mark.parametrize("as_array", [False, True])
def test_long_integers_survive(cli, tmp_path, as_array):
    ids = [10**22 + 1, 10**22 + 2, -(2**63) - 1, 2**64]
    rows = [{"id": n, "idiom": "go", "sentence": "We go.", "of": {"post": [n, 0.5]}} for n in ids]
    rows.append({**rows[0], "sentence": "No."})
    masked = cli(
        "mask", "--rejects", tmp_path / "bad", stdin=json.dumps(rows) if as_array else rows
    )
    examples = cli("select", stdin=masked.stdout).records
    assert [(e["id"], e["of"]) for e in examples] == [(str(n), {"post": [n, 0.5]}) for n in ids]
    assert json.loads((tmp_path / "bad").read_bytes())["row"] == rows[-1]
    assert digest(ids[0]) != digest(ids[1])
    assert unpack(pack(0, 1, rows[0]))[2] == rows[0]


@pytest.mark.parametrize("shape", ["{}\n", "[{}]"])
def test_half_an_emoji_is_one_replacement_character(saved, caplog, shape):
    text = shape.format(r'{"a": "x \ud83d y \uDE00 \ud83d\ude00 \\ud83d \ud83d\ud83d\ude00"}')
    assert list(read_records(saved(text))) == [{"a": "x \ufffd y \ufffd 😀 \\ud83d \ufffd😀"}]
    assert r"line 1: \ud83d is half of an emoji" in caplog.text


def test_a_folder_stands_for_its_own_files_of_predictions(tmp_path, caplog):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "a.jsonl").write_text('{"step": 4, "loss": 1}')
    for name in ("b.jsonl", "a.jsonl", ".c.jsonl", "d.jsonl.part", "clonetk.json"):
        (tmp_path / name).write_text(f'{{"target": "x", "prediction": "{name}"}}')
    (tmp_path / "scores.jsonl").touch()
    assert [record["prediction"] for record in read_records(tmp_path)] == ["a.jsonl", "b.jsonl"]
    assert "scores.jsonl" in caplog.text
    assert list(read_records(tmp_path / "logs")) == [{"step": 4, "loss": 1}]
