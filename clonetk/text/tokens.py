"""Words as the corpus index sees them. Text without spaces goes through `segment` first."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from clonetk.core.strings import normalize

# MERGED unspaced:
# The words of scripts that are written without spaces, such as Chinese, Japanese and Thai.

NO_SPACE = "\x1f"
"""Stands before a space that the text as written does not have."""

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[{_SCRIPTS}ーｰﾞﾟ]&&[\p{{L}}\p{{M}}\p{{Nl}}]]"
LETTER = regex.compile(f"(?V1){_LETTER}")
_RUN = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*")
_TWO_LETTERS = regex.compile(r"[\p{L}\p{M}\p{N}]{2}")
_ZERO_WIDTH_SPACE = regex.compile(rf"(?V1)(?<={_LETTER})\u200b+")
# Japanese goes on after a quotation with "と" or "って".
_UNSPACED_PAUSE = regex.compile(
    rf"(?V1)(?:[。！？｡，、；：។။]|(?<={_LETTER})[.!?,](?![A-Za-z0-9]))[。！？!?.…]*+[”’」』）》】)]*+"
    r"(*SKIP)(?=\S)(?<![」』](?=と|って))"
)
# A quick test, for the blocks of Unicode in which those scripts lie.
_IN_THEIR_BLOCKS = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af]"
)


def has_unspaced(text: str) -> bool:
    """Whether any of it may be in such a script."""
    return not text.isascii() and _IN_THEIR_BLOCKS.search(text) is not None


def segment(text: str, separator: str = " ") -> str:
    """Put `separator` between the words of unspaced scripts. Other text is left as it is."""
    if not has_unspaced(text):
        return text
    from icu4py.breakers import WordBreaker

    def separated(run: regex.Match[str]) -> str:
        words = list(WordBreaker(run[0], "und"))
        if text[run.start() - 1 : run.start()].isalnum():
            words.insert(0, "")
        if text[run.end() : run.end() + 1].isalnum():
            words.append("")
        return separator.join(words)

    return str(_RUN.sub(separated, text))


def mark_words(text: str, forms: Iterable[str] = ()) -> str:
    """Put NO_SPACE and a space wherever a word or a sentence ends without a space after it.

    `forms` are the text's tokens in order, if a corpus gives them. They then decide the words.
    """
    mark = f"{NO_SPACE} "
    pieces, cut, end = [], 0, 0
    for form in forms:
        if (start := text.find(form, end)) < 0:
            continue
        end = start + len(form)
        around = text[start - 1 : start + 1] if start else ""
        if LETTER.search(around) and _TWO_LETTERS.fullmatch(around):
            pieces.append(text[cut:start])
            cut = start
    text = mark.join([*pieces, text[cut:]]) if end else segment(text, mark)
    return str(_UNSPACED_PAUSE.sub(rf"\g<0>{mark}", _ZERO_WIDTH_SPACE.sub(mark, text)))


# MERGED elision:
# Elision: the short words that French, Italian and Catalan write onto the next, as in "qu'il".

APOSTROPHES = "'’‘´ʼ"

# Each elided word, and after its apostrophe the vowel that it has lost. One that could be short for
# several words, as "l'" is for "le" and "la", has no vowel here and stays a word of its own.
_FRENCH = "c'e d'e j'e m'e n'e s'e t'e qu'e jusqu'e lorsqu'e puisqu'e quoiqu'e ç'a l'"
_ITALIAN = (
    "c'i d'i m'i s'i t'i v'i gl'i n'e ch'e anch'e com'e dov'e neanch'e cos'a senz'a l' un' all' "
    "dall' dell' nell' sull' coll' quell' quest' bell' sant' tutt' nessun' ciascun' buon'"
)
_CATALAN = "d'e l' m' n' s' t'"


def _table(words: str) -> dict[str, str]:
    parts = (word.split("'") for word in words.split())
    return {stem: stem + (vowel or "'") for stem, vowel in parts}


ELIDED: dict[str | None, dict[str, str]] = {
    "fr": _table(_FRENCH),
    "it": _table(_ITALIAN),
    "ca": _table(_CATALAN),
    None: _table(_ITALIAN) | _table(_FRENCH),
}
"""The word for each stem, by language. None serves a text too short for its language to be told."""


def in_full(stem: str, rest: str, language: str | None) -> str | None:
    """The word that a lower-case `stem` stands for before an apostrophe, or None if for none.

    >>> in_full("s", "agit", "fr"), in_full("s", "il", "fr"), in_full("aujourd", "hui", "fr")
    ('se', 'si', None)
    """
    word = ELIDED.get(language, {}).get(stem)
    if word == "se" and rest in ("il", "ils"):
        return "si"
    return word


def elided(word: str, following: str, language: str | None) -> str | None:
    """How a word is written if it is elided before another, or None if it has no such form."""
    if word.endswith("'"):
        return word
    if in_full(word[:-1], following, language) == word:
        return f"{word[:-1]}'"
    return None


# MERGED contractions:
# English contractions that a tokeniser has split, as in "do n't" and "it 's".

_APOSTROPHE = f"[{APOSTROPHES}]"
_END = rf"(?![\p{{L}}\p{{N}}{APOSTROPHES}-])"
_NEGATIVES = (
    "ain|aren|can|couldn|daren|didn|doesn|don|hadn|hasn|haven|isn|mightn|mustn|needn|oughtn|shan|"
    "shouldn|wasn|weren|won|wouldn"
)
SECOND_PART = regex.compile(rf"(?i)(?:n{_APOSTROPHE}t|{_APOSTROPHE}(?:t|s|re|ll|ve|d|m)){_END}")
# "'t" alone may be short for "it", as in "if 't were so".
_SPACE = regex.compile(
    rf"(?i)(?<=\p{{L}}) (?={SECOND_PART.pattern})(?:(?!{_APOSTROPHE}t)|(?<=\b(?:{_NEGATIVES}) ))"
)


def close_contractions(text: str) -> str:
    """Take out the space inside each.

    >>> close_contractions("I ca n't , and it 's so")
    "I can't , and it's so"
    """
    return str(_SPACE.sub("", text))


# MERGED tokens:
# Words as the corpus index sees them. Text without spaces goes through `segment` first.

PUNCTUATION = "|"
"""Stands for any run of punctuation among normalised tokens. No word can contain it."""

_LETTERS = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}\u00ad\u200c\u200d])*"
_JOINER = r"(?:['’‘´\-‐‑]|_+|(?<=\d)[.,:](?=\d))"
WORD = regex.compile(rf"{_LETTERS}(?:{_JOINER}{_LETTERS})*")
_TOKEN = regex.compile(rf"({WORD.pattern})|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+")
_STEM = regex.compile(rf"(\p{{L}}+?)[{APOSTROPHES}]")
_PLAIN = str.maketrans("’‘´ʼ‐‑", "''''--", "\u00ad")
_LIGATURES = {sign: normalize("NFKC", sign) for sign in "ﬀﬁﬂﬃﬄﬅﬆĳ"} | {"œ": "oe"}
# Lower-casing the Turkish "İ" leaves a second dot above the "i".
_UNJOINED = regex.compile(f"[{''.join(_LIGATURES)}]|(?<=i)\u0307")
_DOTLESS_I = regex.compile(r"I(?!\p{M})")
_HAVE_DOTLESS_I = ("tr", "az")
_ITALIC_MARKS = ("_", "__")


class Token(NamedTuple):
    """A normalised token, and where it stands in the original text."""

    form: str
    start: int
    end: int


def normalise(word: str, language: str | None = "en") -> str:
    """Lower-case a word, compose its accents, and undo ligatures and curly apostrophes.

    >>> normalise("ﬁrst"), normalise("Œil"), normalise("İlk"), normalise("Işık", "tr")
    ('first', 'oeil', 'ilk', 'ışık')
    """
    if language in _HAVE_DOTLESS_I:
        word = _DOTLESS_I.sub("ı", word)
    if word.isascii():
        return word.lower()
    word = word.translate(_PLAIN).lower()
    word = _UNJOINED.sub(lambda found: _LIGATURES.get(found[0], ""), word)
    return normalize("NFC", word)


def normalise_phrase(phrase: str) -> str:
    """An expression in its own case, with single spaces, composed accents and plain apostrophes."""
    return normalize("NFC", " ".join(phrase.translate(_PLAIN).split()))


def written_words(text: str) -> list[str]:
    """The words of `text` as written, with an empty string for each run of punctuation."""
    return ["" if form == PUNCTUATION else text[start:end] for form, start, end in tokenise(text)]


def tokenise(text: str, language: str | None = "en") -> list[Token]:
    """Split text into words and runs of punctuation. The language is None if it is not known.

    Apostrophes, hyphens and underscores inside a word belong to it, so "Don’t -- well-read!" gives
    the forms "don't", "|", "well-read", "|". The underscores around `_italics_` are passed over.
    In French, Italian and Catalan an elided word is split off and given in full.

    >>> [token.form for token in tokenise("parce qu'il _pleut_", "fr")]
    ['parce', 'que', 'il', 'pleut']
    """
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        if match[1] and language in ELIDED:
            tokens += _split_elisions(text, start, end, language)
        elif match[1]:
            tokens.append(Token(normalise(match[1], language), start, end))
        elif _marks_italics(text, start, end) or (tokens and tokens[-1].end == end):
            continue
        elif tokens and tokens[-1].form == PUNCTUATION:
            tokens[-1] = tokens[-1]._replace(end=end)
        else:
            tokens.append(Token(PUNCTUATION, start, end))
    return tokens


def _marks_italics(text: str, start: int, end: int) -> bool:
    """Whether punctuation is only underscores, at the edge of a word. More of them are a blank."""
    return text[start:end] in _ITALIC_MARKS and bool(
        text[start - 1 : start].strip() or text[end : end + 1].strip()
    )


def _split_elisions(text: str, start: int, end: int, language: str | None) -> Iterator[Token]:
    """The tokens of one word. The last takes in an apostrophe after it, as in "qu' il"."""
    while stem := _STEM.match(text, start, end + 1):
        rest = text[stem.end() : end].lower()
        if not (word := in_full(stem[1].lower(), rest, language)):
            break
        yield Token(word, start, stem.end())
        start = stem.end()
    if start < end:
        yield Token(normalise(text[start:end], language), start, end)


def phrase_forms(phrase: str, language: str | None = "en") -> tuple[str, ...]:
    """The normalised tokens of an expression, less any punctuation at its ends."""
    forms = " ".join(token.form for token in tokenise(phrase, language))
    return tuple(forms.strip(f" {PUNCTUATION}").split())
