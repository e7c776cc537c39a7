"""Words as the locator sees them, and the closed classes of English that its rules name."""

from functools import lru_cache
from typing import NamedTuple

import regex

from clonetk.core.strings import normalize
from clonetk.text.function_words import CLOSED_CLASSES, WordClass
from clonetk.text.lemmas import lemmas, word_classes
from clonetk.text.tokens import has_unspaced, normalise, segment

# MERGED words:
# Words as the locator sees them, and the closed classes of English that its rules name.

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
"""Scripts with no spaces between words, in which each character counts as one."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = _set("a an the")
POSSESSIVES = _set("my your his her its our their thy whose 's")
REFLEXIVES = _set(
    "oneself myself yourself himself herself itself ourselves yourselves themselves thyself"
)
PRONOUNS = _set("i you he she it we they me him her us them")
PARTICLES = _set("up down in out on off over away back around round about through aside")
PREPOSITIONS = PARTICLES | _set(
    "of to for with at by from into onto upon under against across behind between without like"
)
CONJUNCTIONS = _set("and or but as if when while because than that which who where so")
AUXILIARIES = _set(
    "be is are was were am been being get gets got getting have has had having will would can "
    "could shall should may might must 's 're 'm 've 'd 'll"
)
FUNCTION_WORDS = ARTICLES | POSSESSIVES | PRONOUNS | PREPOSITIONS | CONJUNCTIONS
COMMON_WORDS = FUNCTION_WORDS | AUXILIARIES | _set("do go come all one not no there")
"""Words too common to tell an idiom from its surroundings."""
SUBJECTS = _set("i he she we they")
CONTRACTED = _set("it he she that what who there here where how let")
"""Words after which "'s" marks no owner."""

_CLASSES = CLOSED_CLASSES["en"]
ALL_PREPOSITIONS = frozenset(
    word for word in _CLASSES if _CLASSES[word] in (WordClass.PREPOSITION, WordClass.PARTICLE)
)
_CLAUSE_WORDS = (CONJUNCTIONS - {"that", "so"}) | _set("not n't then there now again nor")
_NEVER_OPEN_OBJECTS = ALL_PREPOSITIONS | AUXILIARIES | SUBJECTS | _CLAUSE_WORDS
_DEGREES = _set("so too very much more most less least enough")

_LETTER = rf"[^\W_{UNSPACED}]"
_NOT = rf"[nN]['’‘´][tT](?!{_LETTER})"
_CLITIC = rf"{_NOT}|['’‘´](?i:s|re|ve|ll|d|m)(?!{_LETTER})"
_WORD = regex.compile(
    rf"[a-zA-Z]++(?![\w'’‘´\u00ad])|{_CLITIC}|{_LETTER}+(?={_NOT})"
    rf"|{_LETTER}+(?:\u00ad{_LETTER}+)*|[\p{{L}}&]"
)
SHORT_FORMS = {
    "n't": "not",
    "ca": "can",
    "wo": "will",
    "'ll": "will",
    "'d": "would",
    "'ve": "have",
    "'re": "be",
    "'m": "be",
    "'s": "be",
    "&": "and",
    "n": "and",
    "upon": "on",
    "em": "them",
    "ya": "you",
}
_BRITISH = regex.compile(r"(?<=\w{3})(?:our|ise|ence)$|(?<=\w{2}[bt])re$|^grey$")
_AMERICAN = {"our": "or", "ise": "ize", "ence": "ense", "re": "er", "grey": "gray"}
_LONGEST_WORD = 200
_FOLDED = str.maketrans({"œ": "oe", "æ": "ae"})
_TURKISH_CAPITALS = str.maketrans("Iİ", "ıi")
# Unless the language is known to be Turkish, "I" may be the capital of either "i" or "ı".
_DOTLESS = str.maketrans("ı", "i", "\u0307")


class Word(NamedTuple):
    """A normalised word and its place. `before` is what stands between it and the word before."""

    form: str
    start: int
    end: int
    before: str


def is_english(language: str | None) -> bool:
    """Text in no known language is taken for English."""
    return language in (None, "en")


def can_open_object(form: str) -> bool:
    """Whether an English noun phrase that is an object can begin with this word."""
    if form in _NEVER_OPEN_OBJECTS:
        return False
    classes = word_classes(form)
    if form in FUNCTION_WORDS or form in _DEGREES or _CLASSES.get(form) == WordClass.DETERMINER:
        return True
    # What is left out can only be an adverb or a finite verb.
    return not classes or bool(classes & {"NOUN", "ADJ"}) or form.endswith(("ing", "ed", "en"))


def words_of(text: str, language: str | None = None) -> list[Word]:
    """Hyphens separate words, and clitics are words: "hair's-breadth" is hair, 's, breadth."""
    words, end = [], 0
    for match in _WORD.finditer(text):
        start, written = match.start(), match[0]
        # Thai, Lao, Khmer and Burmese spell with letters, so a run of them is cut into words.
        for piece in segment(written).split() if has_unspaced(written) else (written,):
            words.append(Word(_form(piece, language), start, start + len(piece), text[end:start]))
            start = end = start + len(piece)
    return words


def _form(word: str, language: str | None) -> str:
    # Composing a long run of accents takes quadratic time, and no real word is so long.
    if len(word) > _LONGEST_WORD:
        return word.lower()
    if language in ("tr", "az"):
        return normalise(normalize("NFKC", word).translate(_TURKISH_CAPITALS))
    if word.isascii():
        return word.lower()
    return normalize("NFKC", normalise(word)).translate(_FOLDED).translate(_DOTLESS)


@lru_cache(maxsize=2**16)
def readings(form: str, language: str | None = None) -> frozenset[str]:
    """A word's lemmas, in both British and American spelling, and in full if it is contracted."""
    if len(form) > _LONGEST_WORD:
        return frozenset((form,))
    if not is_english(language):
        return lemmas(form, language)
    if form in SHORT_FORMS:
        return frozenset((form, SHORT_FORMS[form]))
    if form in FUNCTION_WORDS:
        return frozenset((form,))
    found = lemmas(form)
    if form.endswith("in") and len(form) > 4 and not word_classes(form):  # spillin'
        found |= lemmas(form + "g")
    return found | {_BRITISH.sub(lambda ending: _AMERICAN[ending[0]], lemma) for lemma in found}


def spellings(word: str) -> set[str]:
    """A word, and how it would end in British spelling."""
    endings = [(ours, theirs) for theirs, ours in _AMERICAN.items() if word.endswith(ours)]
    return {word, *(word.removesuffix(ours) + theirs for ours, theirs in endings)}


# MERGED inflection:
# The other forms that an English word may take.

OWNERS = {"my", "your", "his", "her", "its", "our", "their", "one's", "someone's", "somebody's"}
OBJECTS = {"me", "you", "him", "her", "us", "them", "someone", "somebody"}
SELVES = REFLEXIVES - {"thyself"}


def other_forms(word: str) -> set[str]:
    """A word, its inflections, and for a pronoun the same one of any other person.

    >>> sorted(other_forms("took") - {"took"})
    ['take', 'taken', 'takes', 'taking']
    """
    import lemminflect

    # "her" is in two classes and stands for both. "you" may be a subject, so it stands for none.
    classes = [forms for forms in (OWNERS, OBJECTS, SELVES) if word in forms and word != "you"]
    if classes:
        return set().union(*classes)
    # Degree changes an expression: "at best" has no form "at good".
    readings = lemminflect.getAllLemmas(word)
    graded = {lemma for part in ("ADJ", "ADV") for lemma in readings.get(part, ())} - {word}
    forms = set(lemmas(word) - graded)
    for lemma in lemmas(word) - graded:
        known = lemminflect.getAllInflections(lemma)
        for tag, inflected in known.items():
            if not tag.startswith(("JJ", "RB")):
                forms.update(map(str.lower, inflected))
        if (
            not known
            and not word_classes(lemma)
            and f"{lemma}s" != word
            and lemma in lemmas(f"{lemma}s")
        ):
            forms.add(f"{lemma}s")
    return forms


def possible_forms(lemma: str) -> set[str]:
    """Every spelling that might be a form of a lemma, and many that are no words."""
    import lemminflect

    forms = {short for short, full in SHORT_FORMS.items() if full == lemma}
    for base in spellings(lemma):
        forms.update(*lemminflect.getAllInflections(base).values(), [base])
        for stem in (base, base[:-1], base + base[-1:], base[:-1] + "i"):
            forms.update(stem + ending for ending in ("s", "es", "ed", "ing", "in", "er", "est"))
    return forms
