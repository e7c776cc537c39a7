"""One word of a pattern that is given by a part of it, its lemma or its class, as in CQL."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import regex

from clonetk.core import DataError, excerpt
from clonetk.text.folding import folded
from clonetk.text.function_words import FUNCTION_WORDS
from clonetk.text.languages import is_english
from clonetk.text.lemmas import english_lemmas, is_known, readings, usual_lemma
from clonetk.text.tags import UPOS
from clonetk.text.tokens import normalise

_CONDITION = regex.compile(
    r"""\s*(?P<name>\w+)\s*=\s*(?:["“](?P<quoted>[^"“”]*)["”]|'(?P<quoted>.*)'|(?P<bare>\S+))\s*"""
)
_FRENCH_PRONOUNS = regex.compile(
    r"(?:-(?:t|ils?|elles?|on|je|tu|[nv]ous|moi|toi|lui|leur|les?|la|ce|y|en))+$"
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


@lru_cache(maxsize=2**16)
def headwords(word: str, language: str | None) -> frozenset[str]:
    """The lemmas that a word may have. It is among them only if it can be a lemma itself.

    >>> sorted(headwords("took", "en")), sorted(headwords("saw", "en"))
    (['take'], ['saw', 'see'])
    """
    if is_english(language):
        listed = () if word in FUNCTION_WORDS else english_lemmas(word)
        return frozenset(map(str.lower, listed)) or readings(word)
    if language == "fr" and not is_known(word, "fr"):
        word = _FRENCH_PRONOUNS.sub("", word)  # "dit-il"
    found = frozenset(map(folded, readings(word, language)))
    if language != "de":
        return found
    spellings = (word, word.capitalize())
    is_lemma = any(is_known(w, "de") and usual_lemma(w, "de") == w for w in spellings)
    return found if is_lemma else found - {folded(word)} or found


def fits(choices: Iterable[str], value: str, language: str | None = None) -> bool:
    """Whether a word, a lemma or a tag is one of the choices. Case does not count."""
    return _compiled(tuple(choices), language).fullmatch(folded(value.lower())) is not None


@lru_cache(maxsize=2**10)
def _compiled(choices: tuple[str, ...], language: str | None) -> regex.Pattern[str]:
    plain = (folded(normalise(choice, language)) for choice in choices)
    return regex.compile("|".join(".*".join(map(regex.escape, each.split("*"))) for each in plain))
