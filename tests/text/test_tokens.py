import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clonetk.text.tokens import (
    PUNCTUATION,
    normalise,
    phrase_forms,
    places,
    segment_by_character,
    split_parts,
    split_words,
    tokenise,
    written_words,
)


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("Don’t -- well-read!", "don't | well-read |"),
        ("a snake_case _word_", "a snake_case word"),
        ("1,000 or 3.14, then", "1,000 or 3.14 | then"),
        ("now—then", "now | then"),
        ("at\u00a0last", "at last"),
        ("soft\u00adware", "software"),
        ("Straße l’été", "straße l'été"),
        (unicodedata.normalize("NFD", "Déjà vu"), "déjà vu"),
        ("आँखों का तारा।", "आँखों का तारा |"),
        ("a <mask> b", "a | mask | b"),
    ],
)
def test_forms(text, forms):
    assert " ".join(token.form for token in tokenise(text)) == forms


def test_a_phrase_loses_only_the_punctuation_at_its_ends():
    assert phrase_forms("“Well, well!”") == ("well", "|", "well")
    assert phrase_forms("?!") == ()


@given(st.text())
def test_spans_point_at_their_words(text):
    words = [token for token in tokenise(text) if token.form != PUNCTUATION]
    assert [normalise(text[word.start : word.end]) for word in words] == [w.form for w in words]
    assert [text[word.start : word.end] for word in words] == list(
        filter(None, written_words(text))
    )


@pytest.mark.parametrize(
    ("text", "words", "parts"),
    [
        ("Jo’s hair's-breadth", "Jo’s hair's-breadth", "Jo ’s hair 's - breadth"),
        ("_CAN'T_, l'eau", "_ CAN'T _ , l'eau", "_ CA N'T _ , l ' eau"),
        ("donʼt, it 's", "donʼt , it ' s", "do nʼt , it 's"),
        ("at 10:30... 👍🏽", "at 10:30 . . . 👍🏽", "at 10 : 30 . . . 👍🏽"),
        ("ice² 画蛇", "ice ² 画 蛇", "ice ² 画 蛇"),
    ],
)
def test_words_and_their_parts(text, words, parts):
    assert split_words(segment_by_character(text)) == words.split()
    assert split_parts(segment_by_character(text)) == parts.split()


@given(st.text() | st.text("anst1'’-_:. é\u0301画ก\u0600"))
def test_splitting_loses_nothing_but_spaces(text):
    for split in (split_words, split_parts):
        tokens = split(segment_by_character(text))
        found = [text[start:end] for start, end in places(tokens, text)]
        assert found == tokens
        assert "".join("".join(found).split()) == "".join(text.split())


@given(st.text("anst1'’-_:., é"))
def test_the_words_as_written_are_those_of_the_index(text):
    words = [token for token in split_words(text) if token[0].isalnum()]
    assert words == list(filter(None, written_words(text)))
