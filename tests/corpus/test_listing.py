"""Which of a folder's files are the corpus."""

import csv
import gzip
import io
import json
import os
import random
import threading
from pathlib import Path

import pytest

import clonetk
from clonetk.core import DataError
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.records import read_records

STORY = "He came home at last that night.\nShe said that at last it was over.\n"


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text").mkdir()
    (tmp_path / "text" / "story.txt").write_text(STORY)
    return tmp_path / "text"


def listed(paths, **options):
    with open_corpus(paths, CorpusOptions(**options)) as corpus:
        return [Path(name).name for name in corpus.names]


def said(result):
    return " ".join(result.stderr.split())


def test_what_clonetk_wrote_is_not_read_again(cli, text, tmp_path, monkeypatch):
    import openpyxl

    first = cli("find", text, stdin="at last")
    steps = [["mask"], ["sheet"], ["sheet", "--separator", ";"]]
    steps += [["export", "--to", form] for form in ("xml", "bio", "cupt")]
    for form in ("terminal", "markdown", "latex", "csv"):
        steps += [
            ["table", "--format", form, "--kind", kind] for kind in ("concordance", "records")
        ]
    written = {"found.jsonl": first.stdout, "found.gz": gzip.compress(first.stdout)}
    written["log.txt"] = first.stderr.encode()
    written["indented.json"] = json.dumps(first.records, indent=2).encode()
    for number, step in enumerate(steps):
        result = cli(*step, stdin=first.stdout)
        assert result.code == 0, result.stderr
        written[f"{number}.{'csv' if 'csv' in step else 'txt'}"] = result.stdout
    sheet = written["1.txt"].decode("utf-8-sig").replace(",,,", ",yes,,")
    written["filled.txt"] = sheet.encode("utf-16")
    measured = cli("measure", text, stdin="at last").stdout
    written["measured.csv"] = cli("table", "--format", "csv", stdin=measured).stdout
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(sheet)):
        book.active.append(row)
    book.save(text / "filled.xlsx")
    for name, content in written.items():
        (text / name).write_bytes(content)
    cli("mask", "--rejects", text / "bad.jsonl", stdin=[*first.records, {"sentence": "At last."}])
    cli("export", "--to", "dataset", "--out", text / "set", stdin=written["0.txt"])
    assert (text / "bad.jsonl").stat().st_size and (text / "set" / "README.md").exists()

    monkeypatch.setenv("CLONETK_CACHE", str(tmp_path / "another machine's"))
    assert listed(text) == listed(sorted(filter(Path.is_file, text.iterdir()))) == ["story.txt"]
    again = cli("find", text, stdin="at last")
    assert again.records == first.records
    assert f"Passed over {len(written) + 3} files that clonetk wrote" in said(again)
    assert listed([text / "found.jsonl", text / "story.txt"]) == ["found.jsonl", "story.txt"]


@pytest.mark.parametrize(
    ("records", "kind"),
    [
        *((name, None) for name in ("attention", "measures", "ratings", "scores", "stream")),
        ("predictions", "wrong"),
    ],
)
def test_a_table_of_results_in_csv_is_not_read(text, records, kind):
    path = Path(__file__).parents[1] / "fixtures" / "records-0.4.0" / f"{records}.jsonl"
    (text / "a.csv").write_text(clonetk.table(read_records(path), format="csv", kind=kind))
    assert listed(text) == ["story.txt"]


def test_what_is_not_prose_is_read_only_if_named(text, caplog):
    from matplotlib.figure import Figure

    caplog.set_level("INFO")
    others = ["README", "readme.md", "LICENSE.txt", "COPYING", "Makefile", "a.eps", "b.SVG", "c.py"]
    prose = ["licence_to_kill.txt", "notice.txt", "europarl.sh", "readmes.txt"]
    prose += ["Licence.to.Kill.txt", "OPOSSUMS.TXT"]
    for name in others + prose:
        (text / name).write_text(f"This is {name}, at last.")
    (text / "run").write_text("#!/bin/sh\necho at last\n")
    (text / "output.csv").touch()
    Figure().savefig(text / "figure.pdf")
    assert listed(text) == sorted([*prose, "story.txt"])
    assert "9 files that cannot be prose" in caplog.text
    assert listed([text / "README", text]) == ["README", *sorted([*prose, "story.txt"])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Spring\n──────\nIt came at last.\n"),
        ("a.md", "| a | b |\n| --- | --- |\n| 1 | 2 |\n\nOne.\n\nAnd then much more.\n"),
        ("a.csv", "Text,comment,record,prediction\nAt last.,fine,7,yes\n"),
        ("a.csv", "factory,report\nLeeds,Shut at last.\n"),
        ("a.csv", "strategy,essay\nwait,We waited all night and at last they came to us.\n"),
        ("a.tsv", "Prediction is hard\tPrévoir est difficile\n"),
        ("a.jsonl", '{"text": "At last.", "signature": "Ann", "span": [0, 2]}\n'),
    ],
)
def test_a_users_text_that_looks_a_little_like_output_is_read(text, name, content):
    (text / name).write_text(content)
    assert listed(text) == [name, "story.txt"]


def test_copies_count_once(cli, text, tmp_path):
    (text / "story copy.txt").write_text(STORY)
    (text / "story.txt.gz").write_bytes(gzip.compress(STORY.encode()))
    result = cli("find", text, stdin="at last")
    assert [Path(record["source"]).name for record in result.records] == ["story.txt"] * 2
    assert "Passed over 2 files that another repeats" in said(result)
    assert listed(text, where="file=story copy.txt") == ["story copy.txt"]
    (tmp_path / "about.csv").write_text("file,author\nstory copy.txt,Ann\n")
    assert listed(text, metadata=tmp_path / "about.csv") == ["story copy.txt"]


def test_the_list_of_expressions_may_lie_among_the_texts(cli, text):
    (text / "list.txt").write_text("at last\n")
    assert cli("measure", text, "--expressions", text / "list.txt").records[0]["count"] == 2


def test_files_that_only_begin_alike_are_no_copies(text):
    for name in "ab":
        (text / name).write_text(STORY * 1000 + name)
    assert listed(text) == ["a", "b", "story.txt"]


def cut_off(path):
    """Its first mebibytes can be read."""
    lines = (f"At last {random.Random(line).random()}.\n" * 20 for line in range(5000))
    path.write_bytes(gzip.compress("".join(lines).encode())[:-500])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("cut.gz", cut_off, "cannot be read"),
        ("empty.docx", Path.touch, "not a Word document"),
        ("dangling", lambda path: path.symlink_to("nowhere"), "the link leads to no file"),
        ("loop", lambda path: path.symlink_to("loop"), "the link leads to no file"),
        ("pipe", os.mkfifo, "this is a pipe"),
    ],
)
def test_a_bad_file_is_refused_or_skipped_whole(cli, text, name, make, cause):
    make(text / name)
    for _ in ("indexed", "reused"):
        skipping = cli("find", text, "--skip-bad", stdin="at last")
        assert len(skipping.records) == 2
        assert "Skipped 1 " in said(skipping)
        refusal = cli("find", text, stdin="at last")
        assert (refusal.code, name in said(refusal), cause in said(refusal)) == (1, True, True)


def test_a_dangling_link_that_a_glob_names_is_skipped(cli, text):
    (text / "link").symlink_to("nowhere")
    assert len(cli("find", *text.iterdir(), "--skip-bad", stdin="at last").records) == 2


def test_a_pipe_that_is_named_is_read(cli, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[STORY], daemon=True).start()
    assert len(cli("find", pipe, stdin="at last").records) == 2


def test_a_folder_with_no_text_is_refused(text):
    (text / "story.txt").rename(text / "README")
    with pytest.raises(DataError, match="holds no text"):
        listed(text)
