"""Which spellings are one word. All of these take words as `normalise` gives them.

Some differences never count, and `folded` removes them. Others tell words apart where they are
written, but are often left out: Greek accents, which capitals drop, and Persian's zero-width
non-joiner. A word that lacks them is `bare`, and may be any word that has them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import regex

from clonetk.core.strings import normalize

# Hebrew points and accents, Arabic vowel and reading marks (not hamza or madda), tatweel, and any
# invisible character but Persian's non-joiner.
_OPTIONAL = regex.compile(
    r"(?V1)[[\u0591-\u05c7\u0610-\u061a\u064b-\u0652\u0656-\u0670\u06d6-\u06ed]&&\p{Mn}]|\u0640"
    r"|\p{Default_Ignorable_Code_Point}(?<!\p{Joining_Type=D}\p{M}*\u200c(?=\p{L}))"
)
# With a joiner, these are other letters: Malayalam's chillus and Marathi's eyelash ra.
_WITH_JOINER = {f"{a}്\u200d": b for a, b in zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True)}
# Old German print has a small e above a vowel for the umlaut, and a round r.
_FRAKTUR = {f"{a}\u0364": b for a, b in zip("aouAOU", "äöüÄÖÜ", strict=True)} | {"ꝛ": "r"}
_SAME_LETTERS = _WITH_JOINER | _FRAKTUR | {"र्\u200d": "ऱ्", "ٱ": "ا"}
_OTHER_SPELLING = regex.compile("|".join(_SAME_LETTERS))
# Capitals keep a diaeresis, and gain one where an accent parted two vowels: "Μάιος", "ΜΑΪΟΣ".
_PARTED_VOWEL = regex.compile(r"(?<=[αεο]\u0301)[ιυ](?!\p{Mn})")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\p{Mn}{0,3})(?!\u0308)\p{Mn}")
_MAY_CHANGE = regex.compile(r"[\p{Greek}\p{M}\p{Default_Ignorable_Code_Point}\u0640ٱꝛ]")
# Without its accent each of these is another word, and as common.
_NEVER_BARE = frozenset(("ή", "πού", "πώσ"))
# With "ss" each of these is another word, except in capitals and in Switzerland.
_NEEDS_SHARP_S = frozenset(("maße", "maßen", "buße", "bußen"))


def folded(word: str) -> str:
    """Unicode's full case folding, without vowel marks and invisible characters.

    >>> folded("fuß"), folded("فِي")
    ('fuss', 'في')
    """
    if word.isascii() or word in _NEEDS_SHARP_S:
        return word
    return normalize("NFC", without_optional_marks(word).casefold())


def without_optional_marks(word: str) -> str:
    """All of `folded` but the case, which may be any here."""
    if not _MAY_CHANGE.search(word):
        return word
    word = _OTHER_SPELLING.sub(lambda found: _SAME_LETTERS[found[0]], word)
    return str(_OPTIONAL.sub("", word)) or word


def bare(word: str) -> str:
    """The word `folded`, and without what a writer or capitals may leave out.

    >>> bare("ποτέ"), bare("ή"), bare("maße")
    ('ποτε', 'ή', 'masse')
    """
    if not _MAY_CHANGE.search(word):
        return word.casefold()
    if (word := folded(word)) in _NEVER_BARE:
        return word
    word = _PARTED_VOWEL.sub("\\g<0>\u0308", normalize("NFD", word))
    return normalize("NFC", _GREEK_ACCENT.sub("", word)).replace("\u200c", "")


def same_word(one: str, other: str) -> bool:
    """Whether two spellings may be one word.

    >>> same_word("ποτε", "ποτέ"), same_word("πότε", "ποτέ")
    (True, False)
    """
    return one == other or folded(one) in (folded(other), bare(other)) or bare(one) == folded(other)


def by_bare_form(words: Iterable[str]) -> dict[str, list[str]]:
    """The words that are not bare themselves, in the order given."""
    groups = defaultdict(list)
    for word in words:
        if not word.isascii() and (key := bare(word)) != word:
            groups[key].append(word)
    return dict(groups)


def usual_spellings(
    words: Iterable[str], count: Callable[[str], int], in_capitals: Callable[[str], int]
) -> dict[str, str]:
    """For each of a corpus's words that it mostly spells in another way, that spelling.

    Uses `in_capitals` say nothing of a spelling. A bare word that may be several is taken for the
    commonest of them.
    """

    def usualness(word: str) -> tuple[int, int, str]:
        return count(word) - in_capitals(word), count(word), word

    usual: dict[str, str] = {}
    for key, spellings in by_bare_form(words).items():
        groups = defaultdict(list)
        for word in filter(count, [key, *spellings]):
            groups[folded(word)].append(word)
        is_own_word = not _NEEDS_SHARP_S.isdisjoint(groups) and count(key) > in_capitals(key)
        if len(groups) > 1 and not is_own_word:
            unmarked = groups.pop(key, [])
            max(groups.values(), key=lambda group: max(map(usualness, group))).extend(unmarked)
        for group in groups.values():
            best = max(group, key=usualness)
            usual |= {word: best for word in group if word != best}
    return usual
