"""However a corpus is cut, its index reads the same."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk import find, measure
from clonetk.core import DataError
from clonetk.corpus import layout
from clonetk.corpus.arrays import Joined
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.shards import ShardFile
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import index_of
from clonetk.records import BadRows

WORDS = "at last the cat Mr. No. 12 do n't it 's win-\ndow window well-\nknown so, End. (he) ** é."
GAPS = [" "] * 12 + ["\n", "\n", "\n\n", " — ", ". "]


def write_messy_corpus(folder, rng):
    """Wrapped text, run-on text, empty files, and rows with metadata, some of them bad."""

    def text(most, gaps=GAPS):
        size = rng.randrange(most)
        return "".join(rng.choice(WORDS.split(" ")) + rng.choice(gaps) for _ in range(size))

    folder.mkdir()
    for number in range(6):
        rows = [{"text": text(20) if rng.random() < 0.8 else 5, "n": n} for n in range(5)]
        kinds = {
            "txt": text(150),
            "empty.txt": " \n",
            "run-on.txt": "Go " + "on and " * rng.randrange(60),
            "jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        }
        suffix = rng.choice(list(kinds)) if number else "txt"
        (folder / f"{number}.{suffix}").write_text(kinds[suffix] if number else text(300) + "x")


def everything(index):
    tokens, documents = index.tokens[:], range(index.document_count)
    positions = np.flatnonzero(tokens > 1)
    sentences = index.sentence_numbers(positions)
    return {
        "language": index.language,
        "tokens": [index.vocabulary[token] for token in tokens],
        "vocabulary": (index.vocabulary, index.word_counts.tolist()),
        "capitals": (index.capitals[:].tolist(), index.is_cased),
        "sentences": list(map(index.sentence, range(index.sentence_count))),
        "lengths": index.sentence_lengths(sentences).tolist(),
        "uses": [index.occurrence(at, 1) for at in positions.tolist()],
        "documents": [(index.metadata(d), index.source_of(d)) for d in documents],
        "sizes": (index.document_words.tolist(), index.shards.document_edges().tolist()),
        "owners": index.documents_of(positions).tolist(),
        "sample": index.ngrams.spread_sample(2, 5).tolist(),
    }


@pytest.mark.parametrize("seed", range(12))
def test_nothing_depends_on_the_cut(tmp_path, monkeypatch, caplog, shard_bytes, seed):
    monkeypatch.setattr("clonetk.text.sentences._WINDOW", 25)
    monkeypatch.setattr("clonetk.text.sentences.LONGEST_SENTENCE", 50)
    caplog.set_level("INFO", "clonetk")
    rng = random.Random(seed)
    write_messy_corpus(tmp_path / "corpus", rng)
    options = CorpusOptions(
        lines=rng.choice(["auto", "wrapped"]), language=rng.choice(["en", None])
    )
    seen = []
    for size in (2**20, rng.randrange(10, 200)):
        shard_bytes(size)
        caplog.clear()
        rejects = tmp_path / "rejects"
        with open_corpus(tmp_path / "corpus", options) as corpus, BadRows(True, rejects) as bad:
            index = index_of(corpus, folder=tmp_path / str(size), bad=bad)
        messages = [text for text in caplog.messages if "Kept the index" not in text]
        seen.append((everything(Index(index.folder)), rejects.read_text(), messages))
        assert (len(index.shards) > 1) == (size < 2**20)
    assert seen[0] == seen[1]


def test_conditions_and_metadata_are_judged_over_all_files(tmp_path, caplog, shard_bytes):
    (tmp_path / "texts").mkdir()
    for name in "abcd":
        (tmp_path / "texts" / f"{name}.txt").write_text(f"At last {name} came home. " * 4)
    (tmp_path / "about.csv").write_text("file,genre\na,crime\nb,verse\nc,gothic\n")
    shard_bytes(100)
    flags = {"metadata": tmp_path / "about.csv", "where": ["genre=crime", "genre=gothic"]}
    [record] = measure(["at last"], tmp_path / "texts", **flags)
    assert (record["count"], record["documents"]) == (8, 2)
    assert "has no row for 1 of 4 documents" in caplog.text
    with pytest.raises(DataError, match=r'is "prose"\. Its values are "crime", "gothic", "ve'):
        list(measure(["at last"], tmp_path / "texts", **flags | {"where": "genre=prose"}))


def test_one_file_passes_the_limit_on_a_shards_positions(indexed, monkeypatch, shard_bytes):
    monkeypatch.setattr("clonetk.corpus.building.writing.MOST_TOKENS", 127)
    shard_bytes(200)
    index = indexed("We came home at last. " * 200)
    assert len(index.tokens) == 1200
    assert index.ngrams.positions(index.encode(["at", "last"])).tolist() == [*range(3, 1200, 6)]
    with pytest.raises(DataError, match="runs on for over 127 tokens without the end of a sent"):
        indexed("we came home at last " * 200)


def test_positions_may_pass_32_bits(indexed, monkeypatch, shard_bytes):
    """The first shard claims 2³³ tokens, so all later ones stand beyond that."""
    shard_bytes(200)
    index = indexed("So it goes. " * 40 + "We came home at last. " * 30)
    expected = [record["id"] for record in find(["at last"], index=index.folder)]
    [measured] = measure(["at last"], index=index.folder)
    first, *others = index.shards.files
    vast = ShardFile(first.path, 2**33, first.sentences, first.documents, first.checksum)
    monkeypatch.setattr(layout, "_shard_files", lambda *_: [vast, *others])
    found = list(find(["at last", "came * last"], index=index.folder))
    assert {(r["sentence"], *r.get("fillers", ())) for r in found} == {
        ("We came home at last.",),
        ("We came home at last.", "home at"),
    }
    moved = [int(name.split("-")[1]) + 2**33 - first.tokens for name in expected]
    assert [int(record["id"].split("-")[1]) for record in found[:30]] == moved
    assert list(measure(["at last"], index=index.folder)) == [measured]


@given(st.lists(st.integers(0, 5), min_size=1).filter(sum), st.data())
def test_joined_arrays_are_indexed_as_one(sizes, data):
    whole, edges = np.arange(sum(sizes)) * 3, np.cumsum([0, *sizes]).tolist()
    joined = Joined(edges, lambda part: whole[edges[part] : edges[part + 1]])
    places = st.integers(-len(whole), len(whole) - 1)
    grid = np.array(data.draw(st.lists(st.tuples(places, places))), dtype=int)
    for key in (data.draw(places), slice(data.draw(places), data.draw(st.integers(-3, 40))), grid):
        assert joined[key].tolist() == whole[key].tolist()
