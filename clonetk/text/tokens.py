"""The one tokeniser: what a word is, and its normal form.

A word is runs of letters and digits, joined by apostrophes, hyphens, underscores or the marks
inside a number. `tokenise` gives the normalised words that the corpus index counts, `split_words`
the same words as written, and `split_parts` cuts them at their joins. Scripts that are written
without spaces, such as Chinese and Thai, go through `segment` first.

Two things differ by language. French, Italian and Catalan write a short word onto the next, as in
"qu'il", and `tokenise` splits it off. English corpora often split contractions, as in "do n't",
and `close_contractions` joins them again.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from clonetk.core.strings import normalize

PUNCTUATION = "|"
"""Stands for any run of punctuation among normalised tokens. No word can contain it."""
NO_SPACE = "\x1f"
"""Stands before a space that the text as written does not have."""
APOSTROPHES = "'’‘´ʼ"
HAVE_DOTLESS_I = ("tr", "az")

Forms = tuple[str, ...]
Count = Callable[[Forms], int]
"""How often a sequence of tokens occurs in a corpus."""

# Words
_IGNORABLE = r"\p{Default_Ignorable_Code_Point}"
_LETTERS = rf"[\p{{L}}\p{{N}}][\p{{L}}\p{{M}}\p{{N}}{_IGNORABLE}]*"
_JOINER = r"(?:['’‘´\-‐‑]|_+|(?<=\d)[.,:](?=\d))"
WORD = regex.compile(rf"{_LETTERS}(?:{_JOINER}{_IGNORABLE}*{_LETTERS})*")
_TOKEN = regex.compile(rf"({WORD.pattern})|[^\s\p{{L}}\p{{N}}\p{{Cf}}]+")
_ITALIC_MARKS = ("_", "__")
# A few signs of Arabic would take the space after them into their grapheme.
_MARK = r"\p{Grapheme_Cluster_Break=Prepend}|(?!\s)\X"
_WORD_OR_MARK = regex.compile(rf"{WORD.pattern}|{_MARK}")

# Normal forms
_PLAIN = str.maketrans("’‘´ʼ‐‑", "''''--", "\u00ad")
_LIGATURES = {sign: normalize("NFKC", sign) for sign in "ﬀﬁﬂﬃﬄﬅﬆĳ"} | {"œ": "oe"}
# Lower-casing the Turkish "İ" leaves a second dot above the "i".
_UNJOINED = regex.compile(f"[{''.join(_LIGATURES)}]|(?<=i)\u0307")
_DOTLESS_I = regex.compile(r"I(?!\p{M})")
# A joiner is part of the spelling after a letter that would join the next, and beside a virama.
_INVISIBLE = regex.compile(
    rf"{_IGNORABLE}(?<!\p{{Joining_Type=D}}\p{{M}}*\u200c(?=\p{{L}})|\p{{ccc=9}}[\u200c\u200d])"
    r"(?<![\u200c\u200d](?=\p{ccc=9}))"
)

# English contractions
_APOSTROPHE = f"[{APOSTROPHES}]"
_END = rf"(?![\p{{L}}\p{{N}}{APOSTROPHES}-])"
_NEGATIVES = (
    "ain|aren|can|couldn|daren|didn|doesn|don|hadn|hasn|haven|isn|mightn|mustn|needn|oughtn|shan|"
    "shouldn|wasn|weren|won|wouldn"
)
SECOND_PART = regex.compile(rf"(?i)(?:n{_APOSTROPHE}t|{_APOSTROPHE}(?:t|s|re|ll|ve|d|m)){_END}")
# "'t" alone may be short for "it", as in "if 't were so".
_SPACE_IN_CONTRACTION = regex.compile(
    rf"(?i)(?<=\p{{L}}) (?={SECOND_PART.pattern})(?:(?!{_APOSTROPHE}t)|(?<=\b(?:{_NEGATIVES}) ))"
)
_CLITIC = rf"(?i:n{_APOSTROPHE}t|{_APOSTROPHE}(?:s|re|ve|ll|d|m))(?![\p{{L}}\p{{M}}\p{{N}}])"
# The first choice only saves time.
_PART_OR_MARK = regex.compile(
    rf"[a-zA-Z]++(?![^ ,.])|{_CLITIC}|{_LETTERS}(?={_CLITIC})|{_LETTERS}|{_MARK}"
)

# Elision
_STEM = regex.compile(rf"(\p{{L}}+?)[{APOSTROPHES}]")
# Each elided word, and after its apostrophe the vowel that it has lost. One that could be short for
# several words, as "l'" is for "le" and "la", has no vowel here and stays a word of its own.
_FRENCH = "c'e d'e j'e m'e n'e s'e t'e qu'e jusqu'e lorsqu'e puisqu'e quoiqu'e ç'a l'"
_ITALIAN = (
    "c'i d'i m'i s'i t'i v'i gl'i n'e ch'e anch'e com'e dov'e neanch'e cos'a senz'a l' un' all' "
    "dall' dell' nell' sull' coll' quell' quest' bell' sant' tutt' nessun' ciascun' buon'"
)
_CATALAN = "d'e l' m' n' s' t'"
_STEMS: dict[str | None, dict[str, str]] = {
    language: {stem: stem + (vowel or "'") for stem, vowel in re.findall(r"(\w+)'(\w?)", words)}
    for language, words in {"fr": _FRENCH, "it": _ITALIAN, "ca": _CATALAN}.items()
}
ELIDED = _STEMS | {None: _STEMS["it"] | _STEMS["fr"]}
"""The word for each stem, by language. None serves a text too short for its language to be told."""

# Scripts without spaces
_CHINESE_AND_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}"
SOUTHEAST_ASIAN = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_LETTER = rf"[[{_CHINESE_AND_JAPANESE}{SOUTHEAST_ASIAN.pattern}ーｰﾞﾟ]&&[\p{{L}}\p{{M}}\p{{Nl}}]]"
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
_STANDS_ALONE = regex.compile(rf"([{_CHINESE_AND_JAPANESE}\p{{No}}]\p{{M}}*)")


class Token(NamedTuple):
    """A normalised token, and where it stands in the original text."""

    form: str
    start: int
    end: int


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
        if not (word := _in_full(stem[1].lower(), rest, language)):
            break
        yield Token(word, start, stem.end())
        start = stem.end()
    if start < end:
        yield Token(normalise(text[start:end], language), start, end)


def phrase_forms(phrase: str, language: str | None = "en") -> tuple[str, ...]:
    """The normalised tokens of an expression, less any punctuation at its ends."""
    forms = " ".join(token.form for token in tokenise(phrase, language))
    return tuple(forms.strip(f" {PUNCTUATION}").split())


def written_words(text: str) -> list[str]:
    """The words of `text` as written, with an empty string for each run of punctuation."""
    return ["" if form == PUNCTUATION else text[start:end] for form, start, end in tokenise(text)]


def split_words(text: str) -> list[str]:
    """The words as written, and each punctuation mark.

    >>> split_words("Don't re-read it!?")
    ["Don't", 're-read', 'it', '!', '?']
    """
    tokens: list[str] = _WORD_OR_MARK.findall(text)
    return tokens


def split_parts(text: str) -> list[str]:
    """As `split_words`, with each word cut at its joins and before an English clitic.

    >>> split_parts("Don't re-read Jo's")
    ['Do', "n't", 're', '-', 'read', 'Jo', "'s"]
    """
    tokens: list[str] = _PART_OR_MARK.findall(text)
    return tokens


def places(tokens: Iterable[str], text: str) -> Iterator[tuple[int, int]]:
    """The span of each token, given all of a text's tokens in order."""
    end = 0
    for token in tokens:
        start = text.index(token, end)
        end = start + len(token)
        yield start, end


def normalise(word: str, language: str | None = "en") -> str:
    """Lower-case a word, compose its accents, and undo ligatures and curly apostrophes.

    Invisible characters go, unless they change how it looks. The result is still a spelling:
    `folding.py` says which spellings are one word.

    >>> normalise("ﬁrst"), normalise("Œil"), normalise("İlk"), normalise("Işık", "tr")
    ('first', 'oeil', 'ilk', 'ışık')
    """
    if language in HAVE_DOTLESS_I:
        word = _DOTLESS_I.sub("ı", word)
    if word.isascii() or (max(word) <= "ÿ" and word.isalpha()):  # Latin-1 letters need no more.
        return word.lower()
    word = (_INVISIBLE.sub("", word) or word).translate(_PLAIN).lower()
    word = _UNJOINED.sub(lambda found: _LIGATURES.get(found[0], ""), word)
    return normalize("NFC", word)


def normalise_phrase(phrase: str) -> str:
    """An expression in its own case, with single spaces, composed accents and plain apostrophes."""
    if not phrase.isascii():
        phrase = _INVISIBLE.sub("", phrase)
    return normalize("NFC", " ".join(phrase.translate(_PLAIN).split()))


def close_contractions(text: str) -> str:
    """Take out the space inside each.

    >>> close_contractions("I ca n't , and it 's so")
    "I can't , and it's so"
    """
    return str(_SPACE_IN_CONTRACTION.sub("", text))


def _in_full(stem: str, rest: str, language: str | None) -> str | None:
    """The word that a lower-case `stem` stands for before an apostrophe, or None if for none.

    >>> _in_full("s", "agit", "fr"), _in_full("s", "il", "fr"), _in_full("aujourd", "hui", "fr")
    ('se', 'si', None)
    """
    word = ELIDED.get(language, {}).get(stem)
    if word == "se" and rest in ("il", "ils"):
        return "si"
    return word


def _elided(word: str, following: str, language: str | None) -> str | None:
    """How a word is written if it is elided before another, or None if it has no such form."""
    if word.endswith("'"):
        return word
    if _in_full(word[:-1], following, language) == word:
        return f"{word[:-1]}'"
    return None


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


def segment_by_character(text: str) -> str:
    """As `segment`, but each Chinese or Japanese character stands alone, and so do ² and ½.

    Short phrases are compared so, since their words may be cut differently in each context.
    """
    if text.isascii():
        return text
    spaced = " ".join(_STANDS_ALONE.split(text))
    return segment(spaced) if SOUTHEAST_ASIAN.search(text) else spaced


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


def tokenisations(text: str, language: str | None, count: Count) -> list[Forms]:
    """The ways in which the corpus may have an expression, commonest first.

    There is one, except in unspaced scripts, where the corpus's own tokens or the words around an
    expression decide how it was cut. Spaces that are typed there say how to cut it.
    """
    if language in ("en", None):
        text = close_contractions(text)
    forms = phrase_forms(text, language)
    if not has_unspaced(text) or (len(forms) > 1 and " " in text and count(forms)):
        return [forms]
    found: list[Forms] = [()]
    for form in forms:
        found = [longer for before in found for longer in _continued(before, form, count)]
    found.sort(key=lambda cut: (-count(cut), cut))
    return found or [phrase_forms(segment(text), language)]


def _continued(before: Forms, form: str, count: Count) -> list[Forms]:
    """Each attested way to go on from some tokens with the letters of `form`."""
    found = []
    pending = [(before, form)]
    while pending:
        tokens, rest = pending.pop()
        if count((*tokens, rest)):
            found.append((*tokens, rest))
        for at in range(1, len(rest)):
            if LETTER.search(rest, at - 1, at + 1) and count((*tokens, rest[:at])):
                pending.append(((*tokens, rest[:at]), rest[at:]))
    return found


def spelled(forms: Forms, language: str | None, is_elided: Callable[[int], bool]) -> str:
    """Tokens joined by spaces, or by an apostrophe where `is_elided` says so of a word's place."""
    pieces = []
    for at, word in enumerate(forms[:-1]):
        short = _elided(word, forms[at + 1], language)
        if short and forms[at + 1] != PUNCTUATION and (short == word or is_elided(at)):
            pieces.append(short)
        else:
            pieces.append(f"{word} ")
    return "".join([*pieces, *forms[-1:]]).replace(f" {PUNCTUATION}", ",")


def without_spaces(words: Sequence[str]) -> str:
    """Words joined as they are written: with no space beside a letter of an unspaced script."""
    text = words[0]
    for word in words[1:]:
        text += word if LETTER.search(text[-1] + word[0]) else f" {word}"
    return text
