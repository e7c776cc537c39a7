"""The metadata of passages, and the lemmas and tags of tokens, from a reader to the commands."""

import json
import random

import numpy as np
import pytest

from clonetk import measure
from clonetk.core import DataError
from clonetk.corpus.formats import FORMATS, CorpusFormat
from clonetk.corpus.formats.reading import Document, Passage


@pytest.fixture
def given(indexed, monkeypatch):
    """Index documents as if a reader had yielded them."""

    def build(documents, language="en"):
        monkeypatch.setitem(FORMATS, "text", CorpusFormat("text", lambda *_: documents))
        return indexed(f"made {random.random()}", language=language)

    return build


def turn(speaker, text):
    return Passage(text, metadata={"speaker": speaker} if speaker else {})


def tagged(text, words):
    rows = [word.split("/") for word in words.split()]
    return Passage(text, words=[(f, lemma) for f, lemma, _ in rows], tags=[row[2] for row in rows])


def annotations(index):
    positions = np.flatnonzero(index.tokens[:] > 1)
    words = [index.vocabulary[token] for token in index.tokens[positions]]
    return list(zip(words, index.lemmas_at(positions), index.classes_at(positions), strict=True))


PLAYS = [
    Document(
        [
            turn("Anna", "Of course I came. Of course."),
            turn("Ben", "You did, of course."),
            turn("", "A door shuts."),
            turn("Anna", "And of course I left."),
        ],
        {"title": "One"},
    ),
    Document([]),
    Document([turn("", "It is of course late."), turn("Anna", "Of course")], {"Speaker": "Ben"}),
]


def rows(records):
    return [(r.get("subcorpus"), r["count"], r["documents"], r["corpus_words"]) for r in records]


@pytest.mark.parametrize("size", [2**20, 12, 30])
def test_speakers_are_parts_and_documents_stay_documents(given, shard_bytes, tmp_path, size):
    shard_bytes(size)
    index = given(PLAYS)
    assert index.document_count == 3
    assert index.metadata_at(0) == {"title": "One", "speaker": "Anna"}
    assert index.metadata_at(len(index.tokens) - 2) == {"speaker": "Anna"}
    by_speaker = measure(["of course"], index=index.folder, by="speaker")
    assert rows(by_speaker) == [("Anna", 4, 2, 13), ("Ben", 2, 2, 9), (None, 0, 0, 3)]
    assert rows(measure(["of course"], index=index.folder)) == [(None, 6, 2, 25)]
    for source in ({"index": index.folder}, {"corpus": tmp_path / "corpus", "language": "en"}):
        assert rows(measure(["of course"], **source, where="speaker=anna")) == [(None, 4, 2, 13)]
        both = ["speaker=Ben", "title=One"]
        assert rows(measure(["of course"], **source, where=both)) == [(None, 1, 1, 4)]
        with pytest.raises(DataError, match='Its values are "Anna", "Ben"'):
            list(measure(["of course"], **source, where="speaker=Cem"))


def test_a_token_has_the_lemma_and_class_given_at_its_place(given):
    passages = [
        tagged("„Reden“ hielt er.", "„//$( Reden/Rede/NN “//$( hielt/halten/VVFIN er/er/PRON"),
        Passage("Ohne Angaben."),
        tagged("Reden, Nord-Ost", "Reden/reden/VERB ,//PUNCT Nord/Nord/NE -//X Ost/Ost/NE"),
    ]
    assert annotations(given([Document(passages)], "de")) == [
        ("reden", "rede", "NOUN"),
        ("hielt", "halten", "VERB"),
        ("er", "er", "PRON"),
        ("ohne", "", ""),
        ("angaben", "", ""),
        ("reden", "reden", "VERB"),
        ("nord-ost", "", ""),
    ]


@pytest.mark.parametrize(
    ("language", "text", "words", "lemmas"),
    [
        ("fr", "l'eau coule", "l'/le/DET eau/eau/NOUN coule/couler/VERB", ["le", "eau", "couler"]),
        ("ja", "猫が寝た。", "猫/猫/N が/が/ADP 寝/寝る/V た/た/AUX", ["猫", "が", "寝る", "た"]),
        ("en", "I do n't go", "I/I/X do/do/X n't/not/X go/go/X", ["i", "do", "go"]),
        ("en", "I don't go", "I/I/X do/do/X n't/not/X go/go/X", ["i", "do+not", "go"]),
    ],
)
def test_given_words_meet_the_tokens_of_any_language(given, language, text, words, lemmas):
    index = given([Document([tagged(text, words)])], language)
    assert [lemma for _, lemma, _ in annotations(index)] == lemmas


@pytest.mark.parametrize("seed", range(4))
def test_annotations_do_not_depend_on_the_cut(given, shard_bytes, seed):
    rng, passages, expected = random.Random(seed), [], []
    for number in range(25):
        forms = rng.choices(["Go", "on", "end.", "(so)"], k=rng.randrange(1, 25))
        lemmas = [f"l{rng.randrange(5)}" for _ in forms] if rng.random() < 0.5 else []
        passage = turn(rng.choice(["", f"s{number}"]), " ".join(forms))
        passages.append(passage._replace(words=list(zip(forms, lemmas, strict=False))))
        expected += [(lemma, passage.metadata) for lemma in lemmas or [""] * len(forms)]
    shard_bytes(rng.randrange(10, 120))
    index = given([Document(passages[:9]), Document(passages[9:])])
    positions = np.flatnonzero(index.tokens[:] > 1)
    found = zip(index.lemmas_at(positions), map(index.metadata_at, positions), strict=True)
    assert len(index.shards) > 1
    assert list(found) == expected


def test_a_plain_corpus_stores_none_of_it(indexed):
    index = indexed(json.dumps({"text": "Of course.", "year": 1900}))
    assert not [name for name in index.shards[0].arrays if name.startswith(("pass", "annot"))]
    assert not index.is_annotated
    assert index.lemmas_at(np.array([0, 1])).tolist() == ["", ""]
