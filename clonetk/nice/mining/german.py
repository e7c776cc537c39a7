"""German expressions: how a verb phrase is ordered and cited, and which types are sure.

A verb may open or close its phrase, and a noun beside it may be its subject. A comma sets off every
clause. So the rules of `types` say less here than they do in English or French.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clonetk.text.function_words import CLOSED_CLASSES, GERMAN_DETERMINERS, WordClass
from clonetk.text.lemmas import infinitive, is_known, separated

MAY_BE_NOUNS = (WordClass.OPEN, WordClass.VERB, WordClass.PARTICLE, WordClass.AUXILIARY)
"""With a capital, a word of these classes is a noun: "Wissen", "Weg", "Würde"."""

# Patterns over the letters of `WordClass`, with N for a noun.
_NOUN_PHRASE = "[dwq]?[nv]?N"
_COMPLEMENT = re.compile(f"f?(p?{_NOUN_PHRASE}|n|v)?")
_SURE = {
    "adverbial": f"p{_NOUN_PHRASE}|p[naq]|aa+|p?NpN",
    "linking": f"p{_NOUN_PHRASE}p|[apc]c",
    "formula": "(?![vx].*N|.*[stch]).*[^pdwk]",
    "binomial": r"p?([Nnv])k\1|[arp]k[arp]|pNkpN",
}
_LEAST_CLOSURE, _CLOSURE_OF_PARTICLE, _LEAST_CLOSURE_OF_PHRASE = 0.02, 0.3, 0.1
_OPENING_OF_SPEECH_TAG = 0.5


class VerbPhrase(NamedTuple):
    """The places of a phrase's parts. After its verb may stand a `particle` or a `preposition`."""

    verb: int
    complement: range
    particle: bool
    preposition: bool
    has_object: bool
    """False if its noun may be the subject, as in "sagte die Mutter"."""


def shape_of(words: Sequence[str], capitals: Sequence[float]) -> str:
    def letter(word: str, share: float) -> str:
        closed = CLOSED_CLASSES["de"]
        if share > 0.5 and closed.get(word, WordClass.OPEN) in MAY_BE_NOUNS:
            return "N"
        if word in closed:
            return closed[word]
        return closed.get(verb, "v") if (verb := infinitive(word, "de")) else "n"

    return "".join(map(letter, words, capitals))


def verb_phrase(
    words: Sequence[str], shape: str, opening: float, closure: float
) -> VerbPhrase | None:
    """The parts of a verb and what goes with it, or None if they cannot be told.

    >>> verb_phrase(["fing", "an"], "vp", opening=0.1, closure=0.6).particle
    True
    """
    last = len(words) - 1
    is_last = shape[-1] == "v" and (shape[0] != "v" or infinitive(words[0], "de") == words[0])
    particle = preposition = False
    is_infinitive = is_last and infinitive(words[-1], "de") == words[-1]
    # A clause goes on after "in diesem Augenblick trat", and a noun after "machte große".
    is_open = closure < _LEAST_CLOSURE_OF_PHRASE
    if is_open and (shape[-1] == "n" or (is_last and not is_infinitive)):
        return None
    if is_last:
        verb, complement = last, range(last - (words[-2] == "zu"))
    elif shape[0] == "v":
        whole = f"{words[-1]}{infinitive(words[0], 'de')}"
        may_be_particle = shape[-1] != "N" and is_known(whole, "de") and separated(whole, "de")
        particle = bool(may_be_particle)
        if particle and closure < _CLOSURE_OF_PARTICLE:  # "fing an zu", but "dachte an ihn"
            return None
        preposition = is_open and shape[-1] == "p" and words[-1] not in GERMAN_DETERMINERS
        verb, complement = 0, range(1, len(words) - (particle or preposition))
    else:
        return None
    own = shape[complement.start : complement.stop]
    if not _COMPLEMENT.fullmatch(own) or not (own or particle or preposition):
        return None
    # "mich" and "uns" may be plain objects, and a second verb must be an infinitive.
    for word, letter in zip(words[complement.start :], own, strict=False):
        if (letter == "f" and word != "sich") or (own == "v" and infinitive(word, "de") != word):
            return None
    has_object = True
    if noun := re.match(f"f?({_NOUN_PHRASE})", own):
        first = words[complement[noun.start(1)]]
        is_bare = noun[1] == "N" and not is_last and opening < _OPENING_OF_SPEECH_TAG
        is_oblique = noun[1][0] in "dwq" and first.endswith(("en", "em"))
        has_object = is_bare or is_oblique or (is_last and words[-2] == "zu")
        has_object |= noun[1] == "N" and is_infinitive
    return VerbPhrase(verb, complement, particle, preposition, has_object)


def is_sure(
    name: str, words: Sequence[str], capitals: Sequence[float], opening: float, closure: float
) -> bool:
    """Whether a phrase has a shape in which the type of this name can be trusted."""
    shape = shape_of(words, capitals)
    if name == "verbal":
        parts = verb_phrase(words, shape, opening, closure)
        return parts is not None and parts.has_object
    is_whole = name == "linking" or shape[-1] == "N" or closure >= _LEAST_CLOSURE
    return is_whole and name in _SURE and re.fullmatch(_SURE[name], shape) is not None
