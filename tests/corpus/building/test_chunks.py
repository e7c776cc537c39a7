import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from clonetk.corpus.building.chunks import ChunkWords, numbered, packed, unpacked
from clonetk.corpus.building.pieces import NEW_PASSAGE, pieces_of
from clonetk.corpus.formats.reading import Document, Passage
from clonetk.text.sentences import traits
from clonetk.text.tokens import tokenise

SIGNS = [*"aIZ19.,:-'_!|\"’‘“”—é\x01", "qu'", "l’"]
CHUNKS = st.lists(st.sampled_from(SIGNS), min_size=1, max_size=7).map("".join)


def described(words, chunk):
    forms, (low, high) = list(words.ids), words.edges[chunk : chunk + 2]
    before = sum(code >= 4 for code in words.codes[:low])
    codes = words.codes[low:high]
    spans = words.spans[2 * before : 2 * (before + sum(code >= 4 for code in codes))]
    written = words.written[words.written_edges[chunk] : words.written_edges[chunk + 1]]
    return written, [(forms[code >> 1], code & 1) for code in codes], spans


@settings(max_examples=200)
@given(st.lists(CHUNKS, max_size=12), st.sampled_from(["en", "fr", "tr", None]))
def test_the_compiled_tokeniser_equals_the_plain_one(chunks, language):
    quick, plain = ChunkWords(language), ChunkWords(language)
    for chunk, number in zip(chunks, quick.add_many(chunks), strict=True):
        expected = plain.add(f"{chunk} ", tokenise(chunk, language))
        assert described(quick, number) == described(plain, expected)


def test_chunks_whose_codes_collide_are_told_apart():
    """In base 257, a Thue-Morse word and its opposite are equal in their lowest 64 bits."""
    one = "".join("ab"[at.bit_count() % 2] for at in range(1024))
    other = one.translate(str.maketrans("ab", "ba"))
    distinct, ids, *_ = numbered(packed([one, other, "a", "\x00a", one, other]))
    assert (unpacked(distinct), ids.tolist()) == ([one, other, "a", "\x00a"], [0, 1, 2, 3, 0, 1])


PARTS = [*"aZ.é\x00\x1c \t\r\n\n", "Mr. ", " \n ", "x" * 260]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)


def test_unicode_line_breaks_end_a_sentence_but_not_a_line_of_the_file(indexed):
    index = indexed("one\u2028two\u2029three\x85four\vfive\nsix", lines="sentences")
    found = [index.occurrence(at, 1) for at in (0, 2, 4, 6, 9)]
    expected = [("one", 1), ("two", 1), ("three", 1), ("four five", 1), ("six", 2)]
    assert [(use.sentence, use.line) for use in found] == expected


@settings(max_examples=200)
@given(st.lists(TEXTS, max_size=4), st.sampled_from([1, 5, 10_000]))
def test_pieces_hold_each_chunk_with_its_line_and_the_breaks_before_it(texts, most):
    expected = []
    for text in texts:
        for match in re.finditer(r"(\s*)(\S+)", text, re.ASCII):
            gap, chunk = match.groups()
            breaks = min(gap.count("\n"), 2) if match.start() else NEW_PASSAGE
            line = 10 + text.count("\n", 0, match.end())
            expected.append((chunk, traits(chunk), min(len(chunk), 255), breaks, line))
    documents = [Document([Passage(text, 10, spans_lines=True)]) for text in texts]
    found = []
    for piece in pieces_of(documents, ["x"], most, Counter()):
        distinct, ids = unpacked(piece["text"]), piece["chunks"]
        chunks = [distinct[chunk] for chunk in ids]
        assert distinct == list(dict.fromkeys(chunks))
        rows = piece["line_chunks"].searchsorted(range(len(ids)), "right") - 1
        columns = piece["traits"][ids], piece["widths"][ids], piece["breaks"]
        found += zip(chunks, *columns, piece["line_numbers"][rows], strict=True)
    assert found == expected
