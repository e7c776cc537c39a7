import bz2
import gzip
import json
import lzma
import textwrap
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk.core.errors import DataError
from clonetk.corpus.building.chunks import LONGEST_CHUNK
from clonetk.corpus.building.pieces import pieces_of
from clonetk.corpus.formats.reading import Document, Passage
from clonetk.records.rows import BadRows
from clonetk.text.tokens import phrase_forms

SENTENCES = [
    "Mr. Hale didn’t stay at the café, as a rule, when the rain came in from the sea.",
    "“Is it far?” she asked him at last, and he said that it was not far at all.",
    "They walked on.",
    "It was J. Smith who met them by the gate at last, with a lamp in his hand.",
]
PROSE = " ".join(SENTENCES)


def sentences(index):
    return [index.sentence(n) for n in range(index.sentence_count)]


def words(index):
    return [index.vocabulary[token] for token in index.tokens[:]]


def count(index, phrase):
    return index.counts([index.encode(phrase_forms(phrase))])[0]


@pytest.mark.parametrize(
    "content",
    [
        PROSE,
        "\n".join(SENTENCES),
        textwrap.fill(PROSE, 40),
        textwrap.fill(PROSE, 40).replace("\n", "\r\n"),
        textwrap.fill(PROSE, 40).replace("\n", "\r"),
        PROSE.replace(" ", "\u00a0"),
        PROSE.replace(" ", " \t "),
        PROSE.encode("utf-8-sig"),
        PROSE.encode("utf-16"),
        PROSE.encode("cp1252"),
        gzip.compress(PROSE.encode()),
        bz2.compress(PROSE.encode()),
        lzma.compress(PROSE.encode()),
        "".join(json.dumps({"text": sentence}) + "\n" for sentence in SENTENCES),
        json.dumps([{"text": PROSE}]),
    ],
)
def test_every_form_of_a_text_gives_the_same_sentences(indexed, content):
    index = indexed(content)
    assert sentences(index) == SENTENCES
    assert count(index, "at last") == 2


def test_decomposed_accents_and_straight_quotes_give_the_same_words(indexed):
    expected = words(indexed(PROSE))
    assert words(indexed(unicodedata.normalize("NFD", PROSE).replace("’", "'"))) == expected


def test_lines_without_punctuation_are_sentences_unless_they_are_full(indexed):
    lines = ["we met at", "last year it rained on every day of the long summer", "so it goes"] * 5
    assert count(indexed("\n".join(lines)), "at last") == 0
    assert count(indexed("\n".join(lines), "wrapped"), "at last") == 5
    assert count(indexed(textwrap.fill(" ".join(lines), 60)), "at last") == 5
    assert count(indexed("He came at\nlast.", "sentences"), "at last") == 0


def test_a_blank_line_ends_a_sentence_and_french_quotes_do_not_begin_one(indexed):
    assert sentences(indexed("Un titre\n\n« Viens ! » Il vint. वह आया। वह गया।")) == [
        "Un titre",
        "« Viens ! »",
        "Il vint.",
        "वह आया।",
        "वह गया।",
    ]


def test_one_long_line_keeps_exact_counts_and_is_shown_in_pieces(indexed):
    index = indexed("one two three " * 200_000)
    assert count(index, "three one two") == 199_999
    assert len(index.sentence(7).split()) == 40


def test_text_without_spaces_is_refused(indexed):
    with pytest.raises(DataError, match="without a space"):
        indexed("x" * (3 * LONGEST_CHUNK))


@given(st.text(" \n\tab.Aé", max_size=60), st.integers(1, 9))
def test_where_blocks_are_cut_makes_no_difference(text, size):
    blocks = [text[at : at + size] for at in range(0, len(text), size)]
    whole, cut = (
        next(pieces_of([Document([Passage(given, spans_lines=True)])], ["x"], 2**20, Counter()))
        for given in ([text], blocks)
    )
    for piece in (whole, cut):
        places = np.arange(len(piece["chunks"]))
        rows = piece.pop("line_chunks").searchsorted(places, "right") - 1
        piece["line_numbers"] = piece["line_numbers"][rows]
    for name, values in whole.items():
        assert values.tolist() == cut[name].tolist()


def conllu(*rows):
    return "".join("\t".join([n, form, *"_" * 7, misc]) + "\n" for n, form, misc in rows)


def test_conllu(indexed):
    first = "# text = Yes. No.\n" + conllu(("1", "Yes", "_"))
    second = conllu(
        ("1-2", "Du", "_"),
        ("1", "De", "_"),
        ("2", "le", "_"),
        ("2.1", "ghost", "_"),
        ("3", "pain", "SpaceAfter=No"),
        ("4", ".", "_"),
    )
    assert sentences(indexed(f"{first}\n{second}")) == ["Yes. No.", "Du pain."]
    with pytest.raises(DataError, match="line 3: a CoNLL-U line"):
        indexed(f"{first}2\tshort\n")


BNC = (
    "<bncDoc><teiHeader><title>Not text</title></teiHeader><wtext>"
    '<s n="1"><mw><w>Of </w><w>course </w></mw><w>it</w><w>\'s </w><w>so</w><c>.</c></s>'
    '<s n="2"><w>Fish </w><w>&amp; </w><w>chips</w></s></wtext></bncDoc>'
)


def test_bnc(indexed):
    assert sentences(indexed(BNC)) == ["Of course it's so.", "Fish & chips"]


def test_only_plain_xml_entities_are_expanded_and_other_markup_is_not_read_as_words(indexed):
    def declaring(entities):
        return f"<!DOCTYPE bncDoc [{entities}]>" + BNC.replace("&amp;", "&e;")

    assert sentences(indexed(declaring('<!ENTITY e "and">')))[-1] == "Fish and chips"
    for entities in ('<!ENTITY a "ha"><!ENTITY e "&a;&a;">', '<!ENTITY e SYSTEM "other.txt">'):
        with pytest.raises(DataError, match="is not expanded"):
            indexed(declaring(entities))
    with pytest.raises(DataError, match="markup, not prose"):
        indexed('<?xml version="1.0"?><news><p>Some text.</p></news>')


def test_a_record_without_text_is_refused_even_when_an_index_skipped_it(indexed):
    content = '{"text": "One two."}\n{"body": "Three."}\n'
    for _ in range(2):
        bad = BadRows(skip=True)
        assert sentences(indexed(content, bad=bad)) == ["One two."]
        assert bad.count == 1
    with pytest.raises(DataError, match=r'line 2: .*"text"'):
        indexed(content)


def test_records_under_a_comment_are_not_read_as_prose(indexed):
    with pytest.raises(DataError, match="line 1: this is not JSON Lines"):
        indexed('// exported\n{"text": "One two."}\n')


def test_an_empty_corpus_is_an_error(indexed):
    with pytest.raises(DataError, match="no words"):
        indexed("... \n")
