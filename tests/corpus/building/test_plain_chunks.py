from hypothesis import given, settings
from hypothesis import strategies as st

from clonetk.corpus.building.chunk_words import ChunkWords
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
