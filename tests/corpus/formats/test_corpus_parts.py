import logging

import pytest
from corpus_files import read

from clonetk import DataError, UsageError
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus

POSTS = (
    "id,Author,year,text\n"
    + "p1,Ann,1850,One\np2,Bo,1850,Two\np3,Ann,1900.0,Three\np4,Cy,1900,Four\n"
)


@pytest.fixture
def folder(tmp_path):
    for name in "abé":
        (tmp_path / f"{name}.txt").write_text(f"Text {name}.", "utf-8")
    return tmp_path


def key(path, **options):
    with open_corpus(path, CorpusOptions(**options)) as corpus:
        return corpus.key


@pytest.mark.parametrize(
    "table",
    [
        "File;genre\na.txt;news\n.\\e\u0301.txt;talk\n",
        "id,genre\na,news\né,talk\n",
        '{"file": "a", "genre": "news"}\n{"file": "é.txt", "genre": "talk"}\n',
    ],
)
def test_metadata_by_file_name_from_inside_the_folder(folder, table, caplog):
    (folder / "about").write_text(table, "utf-8")
    found = read(folder, metadata=folder / "about")
    assert found.texts == ["Text a.", "Text b.", "Text é."]
    assert [fields.get("genre") for fields in found.metadata] == ["news", None, "talk"]
    assert 'no row for 1 of 3 documents, first "b"' in caplog.text


def test_metadata_by_id_wins_and_can_be_picked(tmp_path):
    (table := tmp_path / "about.csv").write_text("id,author\np2,Ann\np3,Di\n")
    found = read(tmp_path / "posts.csv", POSTS, metadata=table, where="author=ann")
    assert found.texts == ["One", "Two"]


def test_ids_count_beside_file_names_only_where_a_file_has_several_rows(tmp_path):
    path, table = tmp_path / "posts.csv", tmp_path / "about.csv"
    table.write_text("id,file,genre\n1,posts,news\n2,other,talk\n")
    assert len(read(path, POSTS, metadata=table, where="genre=news").texts) == 4
    table.write_text("id,file,genre\np1,posts,talk\np2,posts,news\n")
    assert read(path, metadata=table, where="genre=news").texts == ["Two"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,genre\nz.txt,news\n", "no row matches any document"),
        ("file,genre\na.txt,news\na.txt,talk\n", "line 3: .* an earlier row"),
        ("genre,year\nnews,1850\n", 'file names "file"'),
    ],
)
def test_metadata_that_cannot_be_used(folder, table, cause):
    (folder / "about.csv").write_text(table)
    with pytest.raises(DataError, match=cause):
        read(folder, metadata=folder / "about.csv")


def test_one_key_is_or_and_two_keys_are_and(tmp_path):
    path = tmp_path / "posts.csv"
    assert read(path, POSTS, where=["author=Ann", "author=Bo"]).texts == ["One", "Two", "Three"]
    assert read(path, where=["author=Ann", "author=Bo", "year=1900"]).texts == ["Three"]


def test_a_part_is_picked_by_file_name(folder):
    assert read(folder, where=["file=a", "file=b.txt"]).texts == ["Text a.", "Text b."]


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        (["writer=Ann"], DataError, 'The keys are "Author", "file", "id", "year"'),
        (["author=Ann", "author=Al"], DataError, 'Its values are "Ann", "Bo", "Cy"'),
        (["author=Cy", "year=1850"], DataError, "no document meets all"),
        (["author"], UsageError, "KEY=VALUE"),
    ],
)
def test_a_condition_that_nothing_meets(tmp_path, where, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path / "posts.csv", POSTS, where=where)


def test_the_key_follows_what_decides_the_reading(tmp_path):
    one, two, table, about = (tmp_path / name for name in ("1.txt", "2.txt", "3.csv", "about"))
    for path in (one, two, table):
        path.write_text("text\nYes.\n")
    about.write_text("file,genre\n1,news\n2,talk\n")
    assert key(one) == key(two) != key(table)
    assert key(one, where="file=1") != key(two, where="file=1")
    before = key(one, metadata=about)
    assert before != key(two, metadata=about)
    about.write_text("file,genre\n1,talk\n")
    assert before != key(one, metadata=about)


def test_each_format_is_named_once(folder, caplog):
    (folder / "posts.csv").write_text(POSTS)
    with caplog.at_level(logging.INFO, "clonetk"):
        read(folder)
    assert caplog.messages == [
        "Read 3 files as plain text.",
        "Read 1 file as a table.",
        'The text is from "text".',
    ]
