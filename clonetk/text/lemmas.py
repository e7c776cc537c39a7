"""The dictionary forms of English words, from the tables that lemminflect bundles."""

from functools import lru_cache

from clonetk.text.tokens import normalise

_LONGEST_WORD = 40
# An unknown word is guessed at only if it looks inflected.
_ENDINGS = {"NOUN": ("s",), "VERB": ("s", "ed", "ing"), "ADJ": ("er", "est")}


@lru_cache(maxsize=2**16)
def lemmas(word: str) -> frozenset[str]:
    """Every reading of a word, in lower case, the word itself included.

    No tagger chooses among them, so two words are forms of one another when their sets meet.

    >>> sorted(lemmas("Lay")), sorted(lemmas("goalposts"))
    (['lay', 'lie'], ['goalpost', 'goalposts'])
    """
    import lemminflect

    plain = normalise(word)
    found = [lemma for forms in lemminflect.getAllLemmas(plain).values() for lemma in forms]
    if not found and plain.isascii() and plain.isalpha() and 3 < len(plain) <= _LONGEST_WORD:
        for part, endings in _ENDINGS.items():
            if plain.endswith(endings):
                found += lemminflect.getAllLemmasOOV(plain, part).get(part, ())
    return frozenset([plain, *found])


@lru_cache(maxsize=2**16)
def word_classes(word: str) -> frozenset[str]:
    """Which of NOUN, VERB, AUX, ADJ and ADV a word can be; none if the tables lack it."""
    import lemminflect

    return frozenset(lemminflect.getAllLemmas(normalise(word)))
