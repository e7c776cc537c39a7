"""What an index stores about documents, and that a damaged one is never used."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from clonetk import measure
from clonetk.core import DataError
from clonetk.corpus import layout
from clonetk.corpus.formats.reading import Document, Passage
from clonetk.corpus.index import Index
from clonetk.corpus.sources import CorpusReader

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def from_documents(indexed, monkeypatch):
    def build(*documents):
        monkeypatch.setattr(CorpusReader, "documents", lambda self, files: iter(documents))
        return indexed(repr(documents))

    return build


def uses(index, expression):
    phrase = index.encode(index.forms(expression))
    return [index.occurrence(at, len(phrase)) for at in index.ngrams.positions(phrase).tolist()]


def test_documents_keep_their_metadata_sizes_and_lines(from_documents):
    index = from_documents(
        Document([Passage("Go on.\n\n\nAt last. Go\n\nat last", 10, spans_lines=True)], {"a": "é"}),
        Document([]),
        Document([Passage(" ", 2), Passage("So.\nAt last", 3), Passage("No. At\nlast", 7, True)]),
    )
    assert [(use.sentence, use.document, use.line) for use in uses(index, "at last")] == [
        ("At last.", 0, 13),
        ("at last", 0, 15),
        ("At last", 2, 3),
        ("No. At last", 2, 7),
    ]
    assert [index.metadata(number) for number in range(3)] == [{"a": "é"}, {}, {}]
    assert index.document_words.tolist() == [7, 0, 6]
    assert index.documents_of(index.ngrams.positions(index.encode(["last"]))).tolist() == [
        0,
        0,
        2,
        2,
    ]
    assert Path(index.source_of(2)).name == "corpus"


def test_a_corpus_keeps_its_own_lemmas(from_documents):
    words = [("Saw", "see"), ("the", "the"), ("saw", "saw"), ("I", ""), ("saw", "See")]
    index = from_documents(Document([Passage("Saw the saw I saw", 1, True, words)]))
    lemmas = [index.lemmas_of(index.ids[word]) for word in ("saw", "the", "i")]
    assert lemmas == [("see", "saw"), ("the",), ()]


def test_a_corpus_keeps_its_own_tokens_in_an_unspaced_script(from_documents):
    cuts = ["北京大学 很 大", "北京大学 很 好", "北 京大学 很 大"]
    passages = [
        Passage(cut.replace(" ", ""), 1, True, [(word, "") for word in cut.split()]) for cut in cuts
    ]
    index = from_documents(Document(passages))
    assert index.tokenisations("北京大学很") == [("北京大学", "很"), ("北", "京大学", "很")]
    assert [use[:2] for use in uses(index, "很大")] == [("北京大学很大", (4, 6))] * 2
    assert index.spell(index.encode(["北", "京大学"])) == "北 京大学"
    assert index.forms("北 京大学") == ("北", "京大学")


def test_ids_do_not_depend_on_the_order_of_reading(indexed):
    expected = ["", "|", "the", "and", "cat", "dog"]
    assert indexed("The dog and the cat.").vocabulary == expected
    assert indexed("The cat and the dog.").vocabulary == expected


def test_format_1_keeps_its_own_rules():
    index = Index(FIXTURES / "index-1")
    assert index.forms("“Coup d’Œil, _so_”") == ("coup", "d'œil", "|", "so")
    for word in index.vocabulary[2:40]:
        use = uses(index, word)[-1]
        assert (use.sentence[slice(*use.span)].lower(), use.line) == (word, None)
    assert (index.metadata(0), index.source_of(0), index.lemmas_of(2)) == ({}, "story.txt", ())
    assert index.document_words.tolist() == [index.word_counts.sum()]


def test_format_2_still_opens():
    index = Index(FIXTURES / "index-2")
    assert (index.language, index.is_mined) == ("fr", True)
    first = uses(index, "coup d'oeil")[0]
    assert first == ("Elle jeta un coup d’œil à la fenêtre.", (13, 23), 0, 2)
    assert (index.metadata(1), index.source_of(1)) == ({"auteur": "Benoît"}, "contes.txt")
    assert index.lemmas_of(index.ids["jeta"]) == ("jeter",)
    phrase = index.encode(index.forms("tout à fait"))
    assert (index.counts([phrase])[0], index.mined_counts([phrase])[0]) == (12, 6)


def test_settings_that_name_no_vectors_are_word2vecs():
    settings = [Index(FIXTURES / f"index-{number}").manifest["settings"] for number in (1, 2, 3)]
    assert [each["vectors"] for each in settings] == ["word2vec", "word2vec", "counts"]
    assert list(settings[0])[-3:] == ["seed", "vectors", "repeatable"]


@pytest.mark.parametrize("fixture", ["index-1", "index-2"])
def test_an_upgraded_index_has_todays_arrays_and_is_never_written_to(tmp_path, fixture):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "index")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    index = Index(folder)
    assert index.shards[0].arrays.keys() == Index(FIXTURES / "index-3").shards[0].arrays.keys()
    assert index.layer("extra", lambda folder: {"a": np.arange(3)})["a"].tolist() == [0, 1, 2]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert layout.foreign_files(folder, index.manifest) == []


@pytest.mark.parametrize("fixture", ["index-1", "index-2"])
@pytest.mark.parametrize(
    "name", ["tokens", "postings", "followers", "chunks", "chunk_text", "sentence_tokens"]
)
def test_an_array_that_is_half_zeroed_is_refused(tmp_path, fixture, name):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "index")
    values = np.load(folder / f"{name}.npy")
    values[len(values) // 2 :] = 0
    np.save(folder / f"{name}.npy", values)
    with pytest.raises(DataError, match="the index is damaged"):
        Index(folder)


def test_format_3_still_opens():
    index = Index(FIXTURES / "index-3")
    assert (len(index.shards), index.language, index.is_mined) == (6, "en", True)
    found = uses(index, "by and by")
    assert found[0] == ("By and by the rain stopped.", (0, 9), 0, 1)
    assert [use.document for use in found] == [0] * 6 + [1] * 6
    assert (index.metadata(1), index.source_of(1)) == ({"author": "Bo"}, "tales.jsonl")
    assert index.document_words.tolist() == [96, 96]
    phrase = index.encode(index.forms("by and by"))
    assert (index.counts([phrase])[0], index.mined_counts([phrase])[0]) == (12, 6)


@pytest.mark.parametrize("damage", ["zeroed", "cut", "lost", "swapped", "unlisted"])
def test_a_damaged_shard_is_refused(tmp_path, damage):
    folder = shutil.copytree(FIXTURES / "index-3", tmp_path / "index")
    first, *_, last = sorted(folder.glob("shard-*"))
    data, manifest = last.read_bytes(), json.loads((folder / "clonetk.json").read_text())
    changed = {
        "zeroed": data[:-200] + bytes(200),
        "cut": data[:-200],
        "swapped": first.read_bytes(),
    }
    if damage in changed:
        last.write_bytes(changed[damage])
    elif damage == "lost":
        last.unlink()
    else:
        del manifest["shards"][-1]
        (folder / "clonetk.json").write_text(json.dumps(manifest))
    with pytest.raises(DataError, match="the index is damaged"):
        Index(folder)


def test_a_large_index_is_read_through_once_and_after_any_change(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / "index-3", tmp_path / "index")
    monkeypatch.setattr(layout, "_MOST_TOKENS_CHECKED", 10)
    read, is_whole = [], layout.is_whole
    monkeypatch.setattr(layout, "is_whole", lambda path: read.append(path) or is_whole(path))
    Index(folder)
    Index(folder)
    assert len(read) == 6
    shard = folder / "shard-00001.arrays"
    before = shard.stat()
    shard.write_bytes(shard.read_bytes()[:-200] + b"x" * 200)
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(DataError, match=r"shard-00001\.arrays has changed"):
        Index(folder)


@pytest.mark.parametrize("fixture", ["index-1", "index-2", "index-3"])
def test_a_damaged_manifest_is_refused(tmp_path, fixture):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "index")
    manifest = json.loads((folder / "clonetk.json").read_text())
    for name in manifest.keys() - {"clonetk"}:
        without = {key: value for key, value in manifest.items() if key != name}
        for damaged in (without, manifest | {name: []}, manifest | {name: 0.5}):
            (folder / "clonetk.json").write_text(json.dumps(damaged))
            with pytest.raises(DataError):
                Index(folder)


def test_a_damaged_index_in_the_cache_is_made_again(indexed, caplog):
    text = "At last. " * 50
    path = indexed(text).folder / "shard-00000.arrays"
    with open(path, "r+b") as file:
        file.seek(-200, 2)
        file.write(bytes(200))
    assert len(uses(indexed(text), "at last")) == 50
    assert "shard-00000.arrays has changed" in caplog.text


def test_format_3_is_searched_for_every_spelling():
    folder = FIXTURES / "index-3-spellings"
    assert {"fuß", "fuss"} <= Index(folder).ids.keys()
    for expression in ("zu Fuß", "ZU FUSS", "στο τέλος", "في الصباح"):
        [record] = measure([expression], index=folder)
        assert (record["count"], record["log_dice"]) == (2, 14)


def test_format_4_still_opens():
    index = Index(FIXTURES / "index-4")
    positions = index.ngrams.positions(index.encode(index.forms("zu Fuss")))
    assert (len(index.shards), index.spell(index.tokens[positions[1] + np.arange(2)])) == (
        2,
        "zu fuß",
    )
    assert [index.metadata_at(at)["speaker"] for at in positions] == ["Anna", "Ben"]
    assert index.lemmas_at(positions - 1).tolist() == ["gehen", "kommen"]
    assert index.classes_at(positions + 1).tolist() == ["NOUN", "NOUN"]
