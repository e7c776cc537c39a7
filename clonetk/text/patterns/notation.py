"""Dictionary notation: an expression read as text, choices, optional words and slots.

A slot may also be a query, as in CQL: one word, given by a part of it, its lemma or its class.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import regex

from clonetk.core import DataError, excerpt
from clonetk.text.folding import folded
from clonetk.text.function_words import GRAMMARS
from clonetk.text.lemmas import readings
from clonetk.text.tags import UPOS
from clonetk.text.tokens import ELIDED, normalise


def _any_of(words: Iterable[str]) -> str:
    """A pattern for these words. The first letter may be a capital, but "QC" is not "qc"."""
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    choices = (f"(?i:{word[0]}){regex.escape(word[1:])}" for word in longest_first)
    return "|".join(choices).replace("'", "['’]")


# What the dictionaries of other languages write for "someone" and "something".
_IN_FULL = frozenset().union(*(grammar.placeholders for grammar in GRAMMARS.values()))
_ABBREVIATED = frozenset().union(*(grammar.abbreviations for grammar in GRAMMARS.values()))
_OWNING = frozenset().union(*(grammar.owners for grammar in GRAMMARS.values()))

_MOST_VARIANTS = 256
_START, _END = r"(?<![\w'’-])", r"(?![\w-]|['’]\w)"
_OWNER = "['’]s"
_WILDCARD = rf"\*+|\.{{3,}}|…|{_START}[XY](?=(?:{_OWNER})?{_END})"
_SHORT = r"(?i:(?:sb|sth|smb|smth)(?:\.(?=[ /'’]))?|s\.(?:o|b|th)\b\.?)"
_SPELLED = rf"(?:(?i:someone|somebody|something|one(?={_OWNER}))|{_any_of(_IN_FULL)})"
_NOUN_PHRASE = rf"(?:{_SHORT}|{_SPELLED}|(?:{_any_of(_ABBREVIATED)})(?:\.(?!\.))?)"
# German dictionaries name a slot's case: "sich (Dat.)", "an etw. [+Akk]".
_CASE = r"[(\[]\+? ?(?:Nom|Gen|Dat|Akk)\.?[)\]]"
_OPTIONAL_LETTERS = r"\([\p{LC}'’]+\)"
_BRACKETED = r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}"
_WORD = r"\p{L}[\p{L}\p{M}'’-]*+"
# Scripts without spaces have none around a slot either.
_SPACED = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_ELISION = rf"\b(?i:{'|'.join(ELIDED[None])})['’]"
_IN_WORD = r"[\w'’*-]"
_PART_OF_WORD = (
    rf"(?:(?<={_ELISION})|(?<!{_IN_WORD}|[.\\\]]))(?!{_ELISION})"
    rf"(?={_IN_WORD}*?(?:{_SPACED}\p{{M}}*-?\*|\*-?{_SPACED})){_IN_WORD}++"
)
_CONDITIONS = r"(?<![^\s(\]'’])\[[^\[\]=]*=[^\[\]]*\](?![^\s()\[,])"
_QUERY = regex.compile(rf"(?V1){_CONDITIONS}|{_PART_OF_WORD}")
# Beside a query in brackets, as in CQL, a word may stand in quotation marks.
_QUOTED_WORD = regex.compile(r'\[[^\]]*\](*SKIP)(*FAIL)|(?<![^\s(\]])"[^"\s]+"')
_ALTERNATIVE = rf"(?:{_PART_OF_WORD}|{_WORD})"
_NOTATION = regex.compile(
    rf"(?V1)(?P<case>{_CASE})"
    rf"|(?P<query>{_CONDITIONS}|{_PART_OF_WORD}(?!/))"
    rf"|{_START}(?P<spellings>\p{{LC}}+{_OPTIONAL_LETTERS}\p{{LC}}*|{_OPTIONAL_LETTERS}\p{{LC}}+)"
    rf"|\((?P<optional>[^()]*)\)"
    rf"|(?:(?P<wildcard>{_WILDCARD})|{_BRACKETED})(?P<owner>{_OWNER})?"
    rf"|{_START}{_NOUN_PHRASE}(?:(?:{_OWNER})?/{_NOUN_PHRASE})*(?P<owner>{_OWNER})?{_END}"
    rf"|{_START}(?P<choice>{_ALTERNATIVE}(?:/{_ALTERNATIVE})+)"
)
_SPELLED_SLOT = regex.compile(rf"{_SPELLED}(?:{_OWNER})?")
_PERSON = regex.compile(r"(?i)\b(?:someone|somebody|sm?b|s\.[ob])\b")
_THING = regex.compile(r"(?i)\b(?:something|sm?th|s\.th)\b")
_ENGLISH = regex.compile(rf"(?i){_SHORT}|some(?:one|body|thing)|one{_OWNER}")
_LETTER = regex.compile(r"[\p{L}\p{N}]")

_TAG = (
    r"(?:ADJ[AD]?|ADP|ADV|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|VERB"
    r"|N[NE][A-Z\d]?|V[BV][A-Z\d]{0,3}|JJ[RS]?|RB|AJ0|DT)\b"
)
_REST_OF_CQL = regex.compile(r'[<>{}?!%&+:;"“]|\((?:meet|union)\b|\bwithin (?:s|p|doc|text)$|^MU\b')
_NOT_UNDERSTOOD = {
    "another tool's wildcard": (
        rf"{_SPACED}[-.]?\*|\*[-.]?{_SPACED}|(?<=^|\s|{_SPACED})\?{_SPACED}",
        "Write `*` for any letters, as in hand*, or list the words, as in hand/hands.",
    ),
    "another form of query": (
        r"(?i:\[\W*(?:lemma|[ux]?pos)\b)|"
        rf"=|[\[<{{]{_TAG}|(?<=^|[\s\p{{Ll}}*])[_/]{_TAG}|[\[<{{][^\]>}}]*[\"*]|\w\" +\"\w|</?s/?>",
        "Write [lemma=hand] or [upos=ADJ] for one word, in round brackets if it is optional.",
    ),
    "a regular expression": (
        rf"[|\\^]|\.[*+]|(?<=^|[\s\p{{Ll}})\]])\+(?!\+)|[\p{{Ll}})\]]\$|[)\]]\*|[)\]]\?(?= ?\w)"
        rf"|\(\?|{_SPACED}[\[<{{]|[\]>}}]{_SPACED}|\[(?:\w-\w)*\]|\{{[\d, ]*\}}",
        "Write a choice as hay/sack, optional words as (to), and any words as `*`.",
    ),
    "brackets that are nested or not closed": (
        r"\([^()]*\(|\([^)]*$|\[[^\]]*(?:\[|$)|\{[^}]*(?:\{|$)|^[^\[]*\]|^[^{]*\}",
        "Close each pair before the next, or list the variants one a line.",
    ),
}
_CONDITION = regex.compile(
    r"""\s*(?P<name>\w+)\s*=\s*(?:["“](?P<quoted>[^"“”]*)["”]|'(?P<quoted>.*)'|(?P<bare>\S+))\s*"""
)
_VALUE = regex.compile(r"(?:[\w'’:*-]|\\?\$)+")


@dataclass(frozen=True)
class Query:
    """The choices for each attribute, or none if it is free. `*` in one stands for any letters.

    `tag` is the part of speech as the corpus itself gives it.
    """

    word: tuple[str, ...] = ()
    lemma: tuple[str, ...] = ()
    upos: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()

    @property
    def canonical(self) -> str:
        """One spelling, without spaces, for all ways of writing it."""
        given = {name: "|".join(own).lower() for name, own in vars(self).items() if own}
        return f"[{'&'.join(f'{name}={value}' for name, value in given.items())}]"

    @property
    def headword(self) -> str | None:
        """The one word or lemma that it names, if it leaves no choice."""
        named = (own[0] for own in (self.lemma, self.word) if len(own) == 1 and "*" not in own[0])
        return next(map(normalise, named), None)

    def accepts(self, word: str, language: str | None) -> bool:
        """Whether a word of a lone sentence, which has no tags, may be the one meant."""
        if self.upos or self.tag:
            cause = f"{self.canonical} can be looked for only in a corpus"
            raise DataError(cause, "Give the idiom's `span`, as `clonetk find` does.")
        return (not self.word or fits(self.word, word, language)) and (
            not self.lemma or any(fits(self.lemma, own) for own in readings(word, language))
        )


class Text(NamedTuple):
    """Words as they are written, perhaps with punctuation."""

    written: str


class Slot(NamedTuple):
    """Room for one to four words.

    A `wildcard` (`*`, `...`, `X`) takes any words. Other slots stand for a noun phrase, and an
    `owner` for a possessive one. If `only` has words, one of those alone can fill the slot.
    `after_preposition` is set only outside English. With a `query`, it is one word that fits that.
    """

    written: str
    wildcard: bool
    owner: bool
    only: tuple[str, ...] = ()
    after_preposition: bool = False
    query: Query | None = None

    @property
    def names(self) -> frozenset[str]:
        """The placeholders of a language other than English that it is written with."""
        if _ENGLISH.match(self.written):
            return frozenset()
        return _names(self.written) & (_IN_FULL | _ABBREVIATED)

    @property
    def pronouns(self) -> tuple[str, ...]:
        """The words that "sb", "something" and the like are written for. Other slots have none."""
        people = ("someone", "somebody") if _PERSON.search(self.written) else ()
        things = ("something",) if _THING.search(self.written) else ()
        return () if self.owner else people + things

    @property
    def letter(self) -> str | None:
        """Slots with the same letter hold the same words."""
        return self.written[0] if self.written[0] in "XY" and not self.query else None

    @property
    def is_spelled(self) -> bool:
        """Whether it is an ordinary word, as "someone" is, which an exact search takes as text."""
        return _SPELLED_SLOT.fullmatch(self.written) is not None


Variant = tuple[Text | Slot, ...]


class Choice(NamedTuple):
    """Alternatives. An optional part has the empty one last."""

    variants: tuple[Variant, ...]


Parts = tuple[Text | Slot | Choice, ...]


@lru_cache(maxsize=2**13)
def parse(expression: str) -> Parts:
    """The parts of an expression, in order.

    >>> [type(part).__name__ for part in parse("(to) give sb a/the push")]
    ['Choice', 'Text', 'Slot', 'Choice', 'Text']
    """
    parts = tuple(_parts(_without_quotes(expression)))
    # "and/or" and "(sic)" have nothing but the notation's marks, so they are meant as written.
    is_one_choice = len(parts) == 1 and isinstance(parts[0], Choice) and not has_query(expression)
    if is_one_choice and not regex.search(r"\p{LC}\(|\)\p{LC}", expression):
        return (Text(expression),)
    return parts


def check_notation(expression: str) -> None:
    """Refuse the notation of other tools, which `parse` would take for something else."""
    text = regex.sub(_CASE, " ", _without_quotes(expression))
    is_cql = regex.search(_CONDITIONS, text)
    if has_query(text):
        read = {part.written for variant in variants(parse(expression)) for part in variant}
        text = _QUERY.sub(lambda query: "word" if query[0] in read else query[0], text)
    if is_cql and (rest := _REST_OF_CQL.search(text)):
        cause = f"{excerpt(expression)} has CQL's {excerpt(rest[0])}, which patterns do not allow"
        raise DataError(cause, "Write an optional word in round brackets, and any words as `*`.")
    for kind, (pattern, fix) in _NOT_UNDERSTOOD.items():
        if regex.search(pattern, text, flags=regex.V1):
            raise DataError(f"{excerpt(expression)} has {kind}, which patterns do not allow", fix)


def has_query(expression: str) -> bool:
    """Whether it gives any word by a part of it, or by its lemma or class."""
    return _QUERY.search(expression) is not None


def _without_quotes(expression: str) -> str:
    is_cql = regex.search(_CONDITIONS, expression)
    return _QUOTED_WORD.sub(r"[word=\g<0>]", expression) if is_cql else expression


def is_plain(parts: Parts) -> bool:
    """Whether an exact search takes all of it as text."""
    return all(isinstance(p, Text) or (isinstance(p, Slot) and p.is_spelled) for p in parts)


def variants(parts: Parts) -> list[Variant]:
    """Each way of making the choices."""
    options = [part.variants if isinstance(part, Choice) else ((part,),) for part in parts]
    if prod(map(len, options)) > _MOST_VARIANTS:
        cause = f"{excerpt(canonical(parts))} has more than {_MOST_VARIANTS} variants"
        raise DataError(cause, "Split it into several expressions.")
    return [tuple(part for option in chosen for part in option) for chosen in product(*options)]


def places_in(parts: Parts) -> list[list[tuple[int, int]]]:
    """For each of the `variants`, which part each of its own comes from, and its place in that."""
    sizes = [map(len, part.variants) if isinstance(part, Choice) else [1] for part in parts]
    return [[(at, k) for at, n in enumerate(own) for k in range(n)] for own in product(*sizes)]


def canonical(parts: Sequence[Text | Slot | Choice]) -> str:
    """One spelling for patterns that differ only in case, spacing or the sign for a wildcard."""
    return " ".join(map(_spelling, parts))


def has_words(parts: Sequence[Text | Slot]) -> bool:
    """Whether a variant has any word to search for."""
    return any(
        _LETTER.search(part.written) if isinstance(part, Text) else part.is_spelled or part.query
        for part in parts
    )


def _spelling(part: Text | Slot | Choice) -> str:
    if isinstance(part, Choice):
        return f"({'/'.join(map(canonical, part.variants))})"
    if isinstance(part, Slot) and part.query:
        return part.query.canonical
    if isinstance(part, Slot) and part.wildcard:
        return (part.letter or "*") + ("'s" if part.owner else "")
    return " ".join(part.written.lower().split())


def _parts(expression: str) -> Iterator[Text | Slot | Choice]:
    end = 0
    for match in _NOTATION.finditer(expression):
        if text := expression[end : match.start()].strip():
            yield Text(text)
        end = match.end()
        if match["query"]:
            yield Slot(match[0], True, False, query=read_query(match[0]))
        elif match["spellings"]:
            before, letters, after = regex.split(r"[()]", match[0])
            yield Choice((_alternative(before + after), _alternative(before + letters + after)))
        elif match["optional"] is not None:
            yield Choice((*variants(tuple(_parts(match["optional"]))), ()))
        elif match["choice"]:
            yield Choice(tuple(_alternative(word) for word in match["choice"].split("/")))
        elif not match["case"]:
            is_owner = bool(match["owner"]) or not _OWNING.isdisjoint(_names(match[0]))
            yield Slot(match[0], bool(match["wildcard"]), is_owner)
    if text := expression[end:].strip():
        yield Text(text)


def _names(written: str) -> frozenset[str]:
    """Each of a slot's alternatives, with and without its last full stop."""
    names = [normalise(name).removesuffix("'s") for name in written.split("/")]
    return frozenset([*names, *(name.removesuffix(".") for name in names)])


def _alternative(word: str) -> Variant:
    return tuple(part for part in _parts(word) if not isinstance(part, Choice))


def read_query(written: str) -> Query:
    """The query that `hand*` or `[lemma="hand" & upos=VERB]` is.

    >>> read_query('[word="un.*|in.*" & upos=adj]').canonical
    '[word=in*|un*&upos=adj]'
    """
    if not written.startswith("["):
        return Query(word=(written,))
    values: dict[str, tuple[str, ...]] = {}
    for condition in written[1:-1].split("&"):
        found = _CONDITION.fullmatch(condition)
        if not found or (name := found["name"].lower()) not in vars(Query()) or name in values:
            fix = 'Give word, lemma, upos or tag, each once: [lemma="hand|foot" & upos=NOUN].'
            raise _refusal(written, "a condition", fix)
        values[name] = _choices(found["bare"] or found["quoted"], not found["bare"], written)
    if "upos" in values:
        known = {
            choice: [name for name in UPOS if fits([choice], name)] for choice in values["upos"]
        }
        if not all(known.values()):
            fix = f"The classes of words are {', '.join(UPOS)}. [tag=...] takes a corpus's own."
            raise _refusal(written, "a class", fix)
        values["upos"] = tuple(sorted({name for names in known.values() for name in names}))
    return Query(**values)


def _choices(value: str, is_quoted: bool, written: str) -> tuple[str, ...]:
    """In CQL a quoted value is a regular expression, where `*` alone would repeat a letter."""
    choices = value.replace(".*", "*").replace(r"\$", "$").split("|")
    if not all(map(_VALUE.fullmatch, choices)) or (is_quoted and "*" in value.replace(".*", "")):
        fix = 'A value is one word, or several with | between. "hand.*" or hand* takes any ending.'
        raise _refusal(written, "a value", fix)
    return tuple(sorted(set(choices)))


def _refusal(written: str, what: str, fix: str) -> DataError:
    return DataError(f"{excerpt(written)} has {what} that patterns do not allow", fix)


def fits(choices: Iterable[str], value: str, language: str | None = None) -> bool:
    """Whether a word, a lemma or a tag is one of the choices. Case does not count."""
    return _compiled(tuple(choices), language).fullmatch(folded(value.lower())) is not None


@lru_cache(maxsize=2**10)
def _compiled(choices: tuple[str, ...], language: str | None) -> regex.Pattern[str]:
    plain = (folded(normalise(choice, language)) for choice in choices)
    return regex.compile("|".join(".*".join(map(regex.escape, each.split("*"))) for each in plain))
