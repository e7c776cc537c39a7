from hypothesis import given, settings
from hypothesis import strategies as st

from clonetk.corpus.building.chunks import ChunkWords, packed, traits_and_widths
from clonetk.text import sentences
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


PARTS = [*"aZ1.,!?-()\"'’‘“”é\x1f", "Mr", "messrs", "kitchen", "[4]", "x" * 260]


@settings(max_examples=200)
@given(st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=5).map("".join)))
def test_the_compiled_traits_equal_the_plain_ones(chunks):
    chunks = [*chunks, *(f"a{chunk}" for chunk in chunks)]
    flags, widths = traits_and_widths(packed(chunks))
    assert flags.tolist() == list(map(sentences.traits, chunks))
    assert widths.tolist() == [min(len(chunk), 255) for chunk in chunks]


def test_no_listed_abbreviation_is_too_long_for_the_compiled_traits():
    listed = f"{sentences._ABBREVIATION.pattern}|{sentences._BEFORE_NUMBER.pattern}".split("|")
    assert max(map(len, listed)) == sentences.LONGEST_ABBREVIATION
